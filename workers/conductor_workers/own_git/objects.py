"""Objects on their way between the user's git directory and a slot's."""

import hashlib
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

from conductor_queue import files, sharing
from conductor_workers import folders
from conductor_workers.cone import Cone
from conductor_workers.git import Git, GitError

_FLAWS_OF_OLD_HISTORY = (
    "badDate", "badDateOverflow", "badEmail", "badName", "badTimezone", "missingEmail",
    "missingNameBeforeEmail", "missingSpaceBeforeDate", "missingSpaceBeforeEmail",
    "zeroPaddedDate", "zeroPaddedFilemode", "badFilemode",
)  # fmt: skip
_TOLERATED = ",".join(f"{flaw}=ignore" for flaw in _FLAWS_OF_OLD_HISTORY)


def bring_back(slots_git: Git, users_git: Git, wanted: Collection[str], known: str) -> None:
    """Copy what some commits or trees need into the user's repository, which has `known`.

    They go as a pack and not as files, so that only what is needed arrives, and git checks it.
    """
    revisions = "".join(f"{revision}\n" for revision in [*wanted, f"^{known}"])
    packing = ["pack-objects", "-q", "--revs", "--local", "--window=0", "--compression=0"]
    with tempfile.TemporaryFile() as pack:
        slots_git.into_file(pack, *packing, "--stdout", stdin=revisions.encode())
        pack.seek(0)
        users_git.raw("unpack-objects", "-q", f"--strict={_TOLERATED}", stdin=pack)


def bring_back_lfs(own_storage: Path, users_storage: Path) -> None:
    for source in own_storage.glob("objects/??/??/*"):
        copy = users_storage / source.relative_to(own_storage)
        if copy.exists() or not source.is_file():
            continue
        with source.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != source.name:
                raise GitError(f"the LFS object {source.name} is damaged")
        files.make_folder(copy.parent)
        draft = users_storage / f"draft-{own_storage.parent.parent.name}"
        folders.delete(draft)
        shutil.copyfile(source, draft)
        sharing.share(draft)
        draft.replace(copy)


def fetch_missing(users_git: Git, commit: str, cone: Cone | None) -> None:
    """Fetch a commit's files into a partial clone. A slot would fetch them anew for each job."""
    # Listing the files fetches their trees.
    in_cone = _files_in(users_git, commit, cone) if cone else None
    for _ in ("trees", "blobs"):
        listed = users_git("rev-list", "--objects", "--no-walk", "--missing=print", commit)
        missing = [line[1:] for line in listed.split("\n") if line.startswith("?")]
        if in_cone is not None:
            missing = [id for id in missing if id in in_cone]
        if not missing:
            return
        # Asked for a pack, git fetches all that it lacks in one request.
        with tempfile.TemporaryFile() as unused:
            arguments = ["pack-objects", "-q", "--window=0", "--stdout"]
            users_git.into_file(unused, *arguments, stdin="\n".join([*missing, ""]).encode())


def fetch_files_beside_changes(
    slots_git: Git, users_git: Git, wanted: Collection[str], known: str, cone: Cone
) -> None:
    """Fetch in one request what `bring_back` would make a partial clone fetch file by file.

    git checks that each file of a new tree exists, and those outside the cone are not there yet.
    """
    changed = []
    for revision in wanted:
        changed += slots_git.fields("diff-tree", "-r", "-z", "--name-only", known, revision)
    outside = frozenset(path for path in changed if not cone.holds_file(path))
    if outside:
        # A cone of files holds what lies directly in the folders above them.
        fetch_missing(users_git, known, Cone(outside))


def _files_in(git: Git, commit: str, cone: Cone) -> set[str]:
    """Their object ids."""
    ids = set()
    for entry in git.fields("ls-tree", "-r", "-z", "--full-tree", commit):
        details, _, path = entry.partition("\t")
        if cone.holds_file(path):
            ids.add(details.split()[2])
    return ids
