"""The working directory of an in-memory merge.

git reads attributes from it, and runs merge drivers in it. Both must come from the target, and not
from the user's checkout. git 2.39 has no `--attr-source`.
"""

import os
import posixpath
import tempfile
import weakref
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from conductor.git.entries import file_at
from conductor.git.hunks import MARKER_SIZE
from conductor.git.objects import Objects
from conductor_workers import folders
from conductor_workers.git import NO_HOOKS, Git

ATTRIBUTES = ".gitattributes"
_PLAIN_INDEX = (
    "-c", "core.splitIndex=false", "-c", "core.ignoreStat=false", "-c", "index.sparse=false",
)  # fmt: skip

_checkouts: weakref.WeakKeyDictionary[Objects, Path] = weakref.WeakKeyDictionary()


def git_in(objects: Objects, scratch: Path) -> Git:
    """git for the repository, with its working directory and its index in `scratch`."""
    directory = objects.git("rev-parse", "--absolute-git-dir")
    work = scratch / "work"
    work.mkdir(exist_ok=True)
    return objects.git.at(work).using(
        GIT_DIR=directory, GIT_WORK_TREE=str(work), GIT_INDEX_FILE=str(scratch / "index")
    )


def write_attributes(objects: Objects, commit: str, paths: Iterable[str], work: Path) -> None:
    """Write those of the commit's attribute files that can apply to `paths`."""
    nearest = {PurePosixPath(folder) for folder in set(map(posixpath.dirname, paths))}
    above = nearest.union(*(folder.parents for folder in nearest))
    _write_files(objects, commit, [str(folder / ATTRIBUTES) for folder in above], work)
    # In a checkout it may be a link. git does not follow that, and nothing is written through it.
    top = folders.read(work / ATTRIBUTES)
    rules = top.content if isinstance(top, folders.File) else b""
    rules += f"\n* conflict-marker-size={MARKER_SIZE}\n".encode()
    folders.write(work / ATTRIBUTES, folders.File(rules))


def check_out_for_drivers(objects: Objects, commit: str, commands: Iterable[str]) -> Git:
    """Check the commit out, as sparsely as the user's checkout is, and return git in that folder.

    The folder lasts as long as `objects`, so a chain of picks pays for one whole checkout.
    """
    if objects not in _checkouts:
        _checkouts[objects] = Path(tempfile.mkdtemp(prefix="conductor-"))
        weakref.finalize(objects, folders.delete, _checkouts[objects])
    git = git_in(objects, _checkouts[objects])
    git(*NO_HOOKS, *_PLAIN_INDEX, "read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    git(*_PLAIN_INDEX, "clean", "-qffdx")
    # A sparse checkout may leave out a driver's own script.
    text = "\n".join(commands)
    named = [path for path in git.fields(*_PLAIN_INDEX, "ls-files", "-z") if path in text]
    _write_files(objects, commit, named, git.cwd)
    return git


def _write_files(objects: Objects, commit: str, paths: list[str], work: Path) -> None:
    """Write those that are plain files in the commit, and are not there yet."""
    tree = objects.commit(commit).tree
    for path in paths:
        entry = file_at(objects, tree, path)
        if entry is None or not entry.mode.startswith("100") or ".." in path.split("/"):
            continue
        if not os.path.lexists(work / path):
            (work / path).parent.mkdir(parents=True, exist_ok=True)
            content = objects.read("blob", entry.id)
            folders.write(work / path, folders.File(content, entry.mode == "100755"))
