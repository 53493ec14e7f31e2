"""Git LFS in a cluster machine's clone."""

import re

from conductor_workers import lfs_store
from conductor_workers.git import Git

TIMEOUT = 1800
IDS_PER_PUSH = 500

_OBJECT_ID = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)


def set_up(git: Git) -> None:
    """Configure the filter in the clone, if the machine has the program but has not done so."""
    if git.optional("config", "filter.lfs.clean") is None:
        git.maybe("lfs", "install", "--local", "--skip-repo")


def upload(git: Git, revisions: list[str]) -> None:
    """Upload the files that some commits add. `revisions` are arguments of `git rev-list`.

    LFS's own hook would try those of the whole history, most of which this clone never had.
    """
    store = lfs_store.folder(git, git.cwd)
    if not store.is_dir():
        return
    ids = [id for id in _ids_in_pointers(git, revisions) if lfs_store.path_in(store, id).is_file()]
    for first in range(0, len(ids), IDS_PER_PUSH):
        batch = ids[first : first + IDS_PER_PUSH]
        git("lfs", "push", "--object-id", "origin", *batch, timeout=TIMEOUT)


def _ids_in_pointers(git: Git, revisions: list[str]) -> list[str]:
    only_small_files = f"--filter=blob:limit={lfs_store.LARGEST_POINTER}"
    objects = git.raw("rev-list", "--objects", "--no-object-names", only_small_files, *revisions)
    contents = git.raw("cat-file", "--batch", stdin=objects)
    return sorted({id.decode() for id in _OBJECT_ID.findall(contents)})
