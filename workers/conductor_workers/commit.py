"""Turning what a worker left in its slot into commits that may land."""

from pathlib import Path

import trio

from conductor_workers import worktree
from conductor_workers.process import ProcessContext, supervise
from conductor_workers.slots import Slot

COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")


class Uncommittable(Exception):
    def __init__(self, reason: str, output: str = "", mendable: bool = True) -> None:
        super().__init__(reason)
        self.output = output
        self.mendable = mendable


async def commit_all(
    slot: Slot, base: str, message: str, place: ProcessContext, log: Path, timeout: float
) -> tuple[str, list[str]]:
    """Commit with the user's hooks, filters and signing. Returns the head, and the paths that differ from `base`."""
    text = message.encode(errors="replace")
    if done := await trio.to_thread.run_sync(_commit_plainly, slot, base, text):
        return done
    for again in (False, True):  # A formatting hook fails once, having mended the files.
        if again and not await trio.to_thread.run_sync(_stage_mended, slot):
            break
        argv = ["git", "commit", "-q", "--cleanup=whitespace", "-F", "-"]
        if (result := await supervise(argv, place, log=log, timeout=timeout, stdin=text)).code != 1:
            break
    if not result.ok and slot.git.run("diff-index", "--cached", "--quiet", "HEAD").returncode:
        # A hook's refusal is exit 1. Anything else, such as a signer that fails or hangs, no worker can mend.
        raise Uncommittable(f"`git commit` {result}", result.output, mendable=result.code == 1)
    return await trio.to_thread.run_sync(
        lambda: _inspect(slot, base, slot.git("rev-parse", "HEAD"))
    )


def _commit_plainly(slot: Slot, base: str, message: bytes) -> tuple[str, list[str]] | None:
    """Stages everything. Where `git commit` would only look at every file once more, it finishes the job too."""
    git, (head, staged) = slot.git, _stage(slot)
    if staged:
        hooks = [slot.site.common / "hooks" / name for name in COMMIT_HOOKS]
        configured = git.maybe(
            "config", "--get-regexp", r"^(commit\.gpgsign$|core\.hookspath$|hook\.)"
        )
        if configured or any(
            path.exists() for path in [*hooks, Path(slot.note.directory, "MERGE_HEAD")]
        ):
            return None
        head = git("commit-tree", "-p", head, git("write-tree"), stdin=message)
        git("update-ref", "--no-deref", "HEAD", head)
    return _inspect(slot, base, head)


def _stage_mended(slot: Slot) -> bool:
    return slot.git.run("diff-files", "--quiet").returncode != 0 and _stage(slot)[1]


def _stage(slot: Slot) -> tuple[str, bool]:
    """Returns the head, and whether there is anything to commit on it."""
    git, kept = slot.git, set(slot.note.kept)
    worktree.reattach(slot.path, Path(slot.note.directory))
    found = worktree.status(git)
    if found.unmerged or any(Path(slot.note.directory).glob("rebase-*")):
        raise Uncommittable("it left a merge or rebase unfinished")
    new = [path for path in found.untracked if not worktree.covered(path, kept)]
    _refuse_nested(slot, [*found.submodules, *(path for path in new if path.endswith("/"))])
    if nested := [path for path in new if path.endswith("/")]:
        raise Uncommittable(
            f"it left another repository in {nested[0]}; make that a submodule or plain files"
        )
    base = slot.note.start
    if found.head != base and (fork := git.maybe("merge-base", base, found.head)) != base:
        if fork not in git("rev-parse", f"{base}^@").split():
            raise Uncommittable(
                f"it rewrote commits that the target already has; its work must build on {base}"
            )
        # It amended the commit that it was given. What it means is the difference from that.
        git("update-ref", f"{slot.note.ref}-amended", found.head)
        git("update-ref", "--no-deref", "HEAD", base)
        return _stage(slot)
    if not (found.changed or found.submodules or new):
        return found.head, False
    if found.on_branch:  # It may be one of the user's.
        git("update-ref", "--no-deref", "HEAD", found.head)
    worktree.stage_all(git, found, kept)
    return found.head, True


def _refuse_nested(slot: Slot, paths: list[str]) -> None:
    if pinned := worktree.pin_nested(slot.git, slot.note.ref, paths):
        raise Uncommittable(
            f"it changed the nested repository {pinned[0]}, whose commits cannot land from here"
        )


def _inspect(slot: Slot, base: str, head: str) -> tuple[str, list[str]]:
    git = slot.git
    if head == base:
        return head, []
    if head != (head := worktree.without(git, base, head, set(slot.note.kept))):
        git("update-ref", "--no-deref", "HEAD", head)
        git("read-tree", "--reset", "HEAD")
    raw = git.fields(
        "diff-tree",
        "-r",
        "-z",
        "--no-renames",
        "--ignore-submodules=none",
        "--merge-base",
        base,
        head,
    )
    changes = dict(zip(raw[1::2], raw[::2], strict=True))
    _refuse_nested(slot, [path for path, entry in changes.items() if entry.split()[1] == "160000"])
    return head, list(changes)
