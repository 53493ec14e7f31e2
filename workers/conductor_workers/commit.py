"""Turning what a worker left in its slot into commits that may land."""

from dataclasses import dataclass
from pathlib import Path

import trio

from conductor_workers import worktree
from conductor_workers.process import ProcessContext, supervise
from conductor_workers.slots import Slot

COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
HOOK_REFUSED = 1
SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class Committed:
    head: str
    changed: list[str]
    """The paths that differ from the base."""


class Uncommittable(Exception):
    def __init__(self, reason: str, output: str = "", worker_can_fix: bool = True) -> None:
        super().__init__(reason)
        self.output = output
        self.worker_can_fix = worker_can_fix


async def commit_all(
    slot: Slot, message: str, context: ProcessContext, log: Path, timeout: float
) -> Committed:
    """Commit everything in a guarded slot, with the user's hooks, filters and signing."""
    text = message.encode(errors="replace")
    committed = await trio.to_thread.run_sync(_commit_without_hooks, slot, text)
    if committed:
        return committed

    argv = ["git", "commit", "-q", "--cleanup=whitespace", "-F", "-"]
    exit = await supervise(argv, context, log=log, timeout=timeout, stdin=text)
    # A hook that formats fails once, and has fixed the files.
    if exit.code == HOOK_REFUSED and await trio.to_thread.run_sync(_stage_what_hooks_fixed, slot):
        exit = await supervise(argv, context, log=log, timeout=timeout, stdin=text)
    if not exit.ok and slot.git.run("diff-index", "--cached", "--quiet", "HEAD").returncode:
        # No worker can fix anything but a hook's refusal, such as a signer that fails or hangs.
        worker_can_fix = exit.code == HOOK_REFUSED
        raise Uncommittable(f"`git commit` {exit}", exit.output, worker_can_fix)
    return await trio.to_thread.run_sync(lambda: _inspect(slot, slot.git("rev-parse", "HEAD")))


def _commit_without_hooks(slot: Slot, message: bytes) -> Committed | None:
    """Stage everything, and commit it unless that needs `git commit`, which rereads every file."""
    head, has_changes = _stage(slot)
    if has_changes:
        if _needs_git_commit(slot):
            return None
        head = slot.git("commit-tree", "-p", head, slot.git("write-tree"), stdin=message)
        slot.git("update-ref", "--no-deref", "HEAD", head)
    return _inspect(slot, head)


def _needs_git_commit(slot: Slot) -> bool:
    if Path(slot.record.directory, "MERGE_HEAD").exists():
        return True
    if any((slot.pool.common / "hooks" / name).exists() for name in COMMIT_HOOKS):
        return True
    signing_or_hooks = r"^(commit\.gpgsign$|core\.hookspath$|hook\.)"
    return bool(slot.git.maybe("config", "--get-regexp", signing_or_hooks))


def _stage_what_hooks_fixed(slot: Slot) -> bool:
    if slot.git.run("diff-files", "--quiet").returncode == 0:
        return False
    _, has_changes = _stage(slot)
    return has_changes


def _stage(slot: Slot) -> tuple[str, bool]:
    """Stage everything. Returns the head, and whether there is anything to commit on it."""
    git = slot.git
    kept = slot.kept
    directory = Path(slot.record.directory)
    worktree.reattach(slot.path, directory)
    # Left to itself, `git status` rewrites the index, which staging is about to do anyway.
    status = worktree.status(git.using(GIT_OPTIONAL_LOCKS="0"))
    if status.unmerged or any(directory.glob("rebase-*")):
        raise Uncommittable("it left a merge or rebase unfinished")

    new_paths = [path for path in status.untracked if not worktree.covered(path, kept)]
    repositories = [path for path in new_paths if path.endswith("/")]
    _refuse_nested_work(slot, [*status.submodules, *repositories])
    if repositories:
        raise Uncommittable(
            f"it left another repository in {repositories[0]}; make that a submodule or plain files"
        )

    if _take_back_amend(slot, status.head):
        return _stage(slot)
    if not (status.changed or status.submodules or new_paths):
        return status.head, False
    if status.on_branch:
        # The branch may be one of the user's, and must not move.
        git("update-ref", "--no-deref", "HEAD", status.head)
    worktree.stage_all(git, status, kept)
    return status.head, True


def _take_back_amend(slot: Slot, head: str) -> bool:
    """If the worker amended its base, put HEAD back there: what it means is the difference."""
    base = slot.record.start
    if head == base:
        return False
    fork = slot.git.maybe("merge-base", base, head)
    if fork == base:
        return False
    if fork not in slot.git("rev-parse", f"{base}^@").split():
        raise Uncommittable(
            f"it rewrote commits that the target already has; its work must build on {base}"
        )
    slot.git("update-ref", f"{slot.record.ref}-amended", head)
    slot.git("update-ref", "--no-deref", "HEAD", base)
    return True


def _refuse_nested_work(slot: Slot, paths: list[str]) -> None:
    pinned = worktree.pin_nested(slot.git, slot.record.ref, paths)
    if pinned:
        raise Uncommittable(
            f"it changed the nested repository {pinned[0]}, whose commits cannot land from here"
        )


def _inspect(slot: Slot, head: str) -> Committed:
    """Take setup's files out of the commits, and list what they change."""
    git = slot.git
    base = slot.record.start
    if head == base:
        return Committed(head, [])
    cleaned = worktree.without(git, base, head, slot.kept)
    if cleaned != head:
        git("update-ref", "--no-deref", "HEAD", cleaned)
        git("read-tree", "--reset", "HEAD")
    options = ["-r", "-z", "--no-renames", "--ignore-submodules=none", "--merge-base"]
    fields = git.fields("diff-tree", *options, base, cleaned)
    new_modes = {}
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        new_modes[path] = details.split()[1]
    _refuse_nested_work(slot, [path for path, mode in new_modes.items() if mode == SUBMODULE_MODE])
    return Committed(cleaned, list(new_modes))
