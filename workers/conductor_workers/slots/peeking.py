"""Reading what a running job has changed so far, without touching its worktree or its git."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from conductor_workers import cone, litter, worktree
from conductor_workers.git import NO_HOOKS, Git, nul_separated
from conductor_workers.slots import record
from conductor_workers.slots.pool import SlotPool

_PLAIN_WORKTREE = (
    "-c", "core.fsmonitor=false", "-c", "core.sparseCheckout=false", "-c", "core.bare=false",
    "-c", "core.splitIndex=false", "-c", "core.ignoreStat=false", *NO_HOOKS,
)  # fmt: skip


@dataclass(frozen=True)
class Changes:
    worktree: Path
    base: str
    patch: str


def changes_so_far(pool: SlotPool, ref: str) -> Changes | None:
    """None unless a slot holds work that is to be pinned at `ref`."""
    held = next((each for each in record.recycled(pool).values() if each.ref == ref), None)
    if held is None:
        return None
    path = Path(held.path)
    with tempfile.TemporaryDirectory(prefix="conductor-") as scratch:
        # It is the user's git directory, because the job can put any command into its own config.
        git = pool.git.at(path).using(
            GIT_DIR=str(pool.common),
            GIT_WORK_TREE=str(path),
            GIT_INDEX_FILE=f"{scratch}/index",
            GIT_OBJECT_DIRECTORY=scratch,
        )
        (Path(scratch) / "info").mkdir()
        (Path(scratch) / "info/alternates").write_bytes(bytes(pool.common / "objects"))
        git(*_PLAIN_WORKTREE, "read-tree", held.start)
        _skip_files_outside_the_cone(git, Path(held.directory))
        new = git.fields(*_PLAIN_WORKTREE, "ls-files", "-z", "--others", "--exclude-standard")
        left_out = {*held.kept, *litter.find(path, new)}
        shown = [name for name in new if not worktree.covered(name, left_out) and name[-1] != "/"]
        # A file may be gone by the time that it is looked at again.
        git.run(
            *_PLAIN_WORKTREE,
            *["update-index", "--add", "--remove", "-z", "--stdin"],
            stdin=nul_separated(shown),
        )
        options = ["-p", "-M", "--ignore-submodules=all"]
        patch = git.raw(*_PLAIN_WORKTREE, "diff-index", *options, held.start, "--")
    return Changes(path, held.start, patch.decode(errors="replace"))


def _skip_files_outside_the_cone(git: Git, directory: Path) -> None:
    """Mark the files that a sparse worktree leaves out, so that they do not show as deleted."""
    held = cone.read(directory)
    if held is None:
        return
    absent = git.fields(*_PLAIN_WORKTREE, "ls-files", "-z", "--deleted")
    outside = nul_separated(path for path in absent if not held.holds_file(path))
    git(*_PLAIN_WORKTREE, "update-index", "--skip-worktree", "-z", "--stdin", stdin=outside)
