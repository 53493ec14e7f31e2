"""Turning what a worker left in its slot into commits that may land."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import trio

from conductor_workers import folders, litter, onto_base, worktree, worktree_status
from conductor_workers.git import WRITE_TREE
from conductor_workers.own_git import history
from conductor_workers.process import ProcessContext, supervise
from conductor_workers.process.supervision import with_refusal
from conductor_workers.slots import Slot

COMMITTED = "conductor: commit"
FOLDER_LOST = "its worktree was deleted while it worked"
COMMIT_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
SIGNING_OR_HOOKS = r"^(commit\.gpgsign$|core\.hookspath$|hook\.)"
HOOK_REFUSED = 1
UNBORN = "(initial)"
SUBMODULE_MODE = "160000"


@dataclass(frozen=True)
class Committed:
    head: str
    changed: list[str] = field(default_factory=list)
    """The paths that differ from the base."""
    litter: list[str] = field(default_factory=list)
    """What was left out as litter."""
    ignored: list[str] = field(default_factory=list)
    """As `git status` lists them."""
    may_hold_other_commits: bool = False
    """Whether the job moved HEAD itself, and so may have taken in commits that are not its own."""
    borrowed_start: str | None = None
    """A later commit than the base, on which it built without having made or merged it."""


class Uncommittable(Exception):
    def __init__(self, reason: str, output: str = "", worker_can_fix: bool = True) -> None:
        super().__init__(reason)
        self.output = output
        self.worker_can_fix = worker_can_fix


class MessageRefused(Uncommittable):
    pass


@dataclass(frozen=True)
class _Staged:
    head: str
    has_changes: bool
    litter: set[str]
    ignored: list[str]


async def commit_all(
    slot: Slot,
    message: str,
    context: ProcessContext,
    log: Path,
    timeout: float,
    is_agent: bool,
    is_squashed: bool,
) -> Committed:
    """Commit everything in a guarded slot, with the user's hooks, filters and signing.

    Litter is left out, and taken out of an agent's own commits. A command may commit it on purpose.
    Work that `is_squashed` later gets a last commit with the message even if nothing is left.
    """
    text = message.encode(errors="replace")
    staged, head = await trio.to_thread.run_sync(_commit_without_hooks, slot, text, is_squashed)
    if head is None:
        head = await _commit_with_hooks(slot, text, context, log, timeout)
    return await trio.to_thread.run_sync(_inspect, slot, head, staged, is_agent)


def _commit_without_hooks(
    slot: Slot, message: bytes, is_squashed: bool
) -> tuple[_Staged, str | None]:
    """Stage everything, and commit it unless that needs `git commit`, which rereads every file."""
    staged = _stage(slot)
    needs_message = is_squashed and staged.head != slot.record.start
    if not staged.has_changes and not needs_message:
        return staged, staged.head
    if _needs_git_commit(slot):
        return staged, None
    head = slot.git("commit-tree", "-p", staged.head, slot.git(*WRITE_TREE), stdin=message)
    slot.git("update-ref", "-m", COMMITTED, "--no-deref", "HEAD", head)
    return staged, head


async def _commit_with_hooks(
    slot: Slot, message: bytes, context: ProcessContext, log: Path, timeout: float
) -> str:
    argv = ["git", "commit", "-q", "--allow-empty", "--cleanup=whitespace", "-F", "-"]
    exit = await supervise(argv, context, log=log, timeout=timeout, stdin=message)
    # A hook that formats fails once, and has fixed the files.
    if exit.code == HOOK_REFUSED and await trio.to_thread.run_sync(_stage_what_hooks_fixed, slot):
        exit = await supervise(argv, context, log=log, timeout=timeout, stdin=message)
    if exit.ok:
        return await trio.to_thread.run_sync(slot.git, "rev-parse", "HEAD")

    # No worker can fix anything but a hook's refusal, such as a signer that fails or hangs.
    exit = with_refusal(exit, context)
    worker_can_fix = exit.code == HOOK_REFUSED and not exit.refused
    if worker_can_fix:
        await _refuse_bad_message(slot, message, context, log, timeout)
    raise Uncommittable(f"`git commit` {exit}", exit.output, worker_can_fix)


async def _refuse_bad_message(
    slot: Slot, message: bytes, context: ProcessContext, log: Path, timeout: float
) -> None:
    """git does not say which hook has refused a commit, so this one is asked by itself."""
    file = slot.directory / "COMMIT_EDITMSG"
    script = 'cat >"$0" && git hook run --ignore-missing commit-msg -- "$0"'
    argv = ["sh", "-c", script, str(file)]
    exit = await supervise(argv, context, log=log, timeout=timeout, stdin=message)
    if exit.ok:
        return
    text = message.decode(errors="replace")
    subject = text.partition("\n")[0]
    hooks_words = " ".join(exit.output.split())[:400]
    reason = f"the commit-msg hook refused `{subject}`: {hooks_words}"
    raise MessageRefused(reason, f"The hook said:\n{exit.output}\n\nThe message was:\n{text}")


def _needs_git_commit(slot: Slot) -> bool:
    if (slot.directory / "MERGE_HEAD").exists():
        return True
    if any((slot.own_git.common / "hooks" / name).exists() for name in COMMIT_HOOKS):
        return True
    if _has_plain_config(slot):
        return False
    return bool(slot.git.maybe("config", "--get-regexp", SIGNING_OR_HOOKS))


def _has_plain_config(slot: Slot) -> bool:
    """Whether the config that the job was given has no signing or hooks, and is as it was."""
    if slot.snapshot is None or folders.read(slot.own_git.common / "config") != slot.config_file:
        return False
    keys = [entry.key for entry in slot.snapshot.config]
    # An `includeIf` may apply to the slot and not to the user's checkout.
    return not any(re.match(SIGNING_OR_HOOKS, key) or key.startswith("includeif.") for key in keys)


def _stage_what_hooks_fixed(slot: Slot) -> bool:
    if slot.git.run("diff-files", "--quiet").returncode == 0:
        return False
    return _stage(slot).has_changes


def _stage(slot: Slot) -> _Staged:
    git = slot.git
    if worktree.reattach(git, slot.directory):
        raise Uncommittable(FOLDER_LOST, worker_can_fix=False)
    # Left to itself, `git status` rewrites the index, which staging is about to do anyway.
    status = worktree_status.status(git.using(GIT_OPTIONAL_LOCKS="0"), ignored=True)
    if status.unmerged or any(slot.directory.glob("rebase-*")):
        raise Uncommittable("it left a merge or rebase unfinished")

    found_litter = _untracked_litter(slot, [*status.untracked, *status.added])
    left_out = slot.kept | found_litter
    new_paths = [path for path in status.untracked if not worktree.covered(path, left_out)]
    repositories = [path for path in new_paths if path.endswith("/")]
    _refuse_nested_work(slot, [*status.submodules, *repositories])
    if repositories:
        raise Uncommittable(
            f"it left another repository in {repositories[0]}; make that a submodule or plain files"
        )
    clashes = [path for path in status.clashes if not worktree.covered(path, left_out)]
    if clashes:
        raise Uncommittable(
            f"its new file {clashes[0]} would replace files that the sparse checkout leaves out; "
            "give it another path"
        )

    if status.head == UNBORN:
        raise Uncommittable(f"it started a new history; its work must build on {slot.record.start}")
    if onto_base.take_back_amend(slot, status.head):
        return _stage(slot)
    if not (status.changed or status.submodules or new_paths):
        return _Staged(status.head, False, found_litter, status.ignored)
    if status.on_branch:
        # The branch stays as the job left it, for the summary to name.
        git("update-ref", "--no-deref", "HEAD", status.head)
    worktree.stage_all(git, status, left_out)
    return _Staged(status.head, True, found_litter, status.ignored)


def _untracked_litter(slot: Slot, new_paths: list[str]) -> set[str]:
    """A project that already tracks such a folder means to."""
    kept = slot.kept
    found = litter.find(slot.path, [path for path in new_paths if not worktree.covered(path, kept)])
    if not found:
        return found
    paths = sorted(found)
    names = "".join(f"{slot.record.start}:{path}\0" for path in paths)
    answers = slot.git("cat-file", "--batch-check=tracked", "-z", stdin=os.fsencode(names))
    pairs = zip(paths, answers.split("\n"), strict=False)
    return {path for path, answer in pairs if answer != "tracked"}


def _refuse_nested_work(slot: Slot, paths: list[str]) -> None:
    pinned = worktree.pin_nested(slot.git, slot.users_git, slot.record.ref, paths)
    if pinned:
        raise Uncommittable(
            f"it changed the nested repository {pinned[0]}, whose commits cannot land from here"
        )


def _on_what_it_was_given(slot: Slot, head: str) -> str:
    base = slot.record.start
    earlier_work = onto_base.earlier_work_left_behind(slot, head)
    if earlier_work is None and (head == base or slot.git.is_ancestor(base, head)):
        return head
    try:
        return onto_base.move_onto(slot, earlier_work or base, head)
    except onto_base.NotOnBase as error:
        raise Uncommittable(str(error)) from None


def _inspect(slot: Slot, head: str, staged: _Staged, is_agent: bool) -> Committed:
    """Put the commits on the base, take out what never lands, and list what they change."""
    git = slot.git
    base = slot.record.start
    moves = history.moves_of_head(slot.own_git)
    # The usual case needs no look at the history: one move of HEAD, which was conductor's commit.
    is_one_own_commit = moves == [history.Move(base, head, COMMITTED)]
    found_litter = staged.litter
    if not is_one_own_commit:
        head = _on_what_it_was_given(slot, head)
        if is_agent:
            found_litter |= _untracked_litter(slot, worktree.added_paths(git, base, head))
    committed = Committed(head, litter=sorted(found_litter), ignored=staged.ignored)
    if head == base:
        return committed

    cleaned = worktree.without(git, base, head, slot.kept | found_litter)
    if cleaned != head:
        onto_base.replace_head(git, cleaned)
        git("read-tree", "--reset", "HEAD")
    committed = replace(committed, head=cleaned, changed=_changed_paths(slot, cleaned))
    if is_one_own_commit:
        return committed
    start = history.borrowed_start(slot.own_git, git, base, cleaned)
    return replace(committed, may_hold_other_commits=True, borrowed_start=start)


def _changed_paths(slot: Slot, head: str) -> list[str]:
    options = ["-r", "-z", "--no-renames", "--ignore-submodules=none", "--merge-base"]
    fields = slot.git.fields("diff-tree", *options, slot.record.start, head)
    new_modes = {}
    for details, path in zip(fields[::2], fields[1::2], strict=True):
        new_modes[path] = details.split()[1]
    _refuse_nested_work(slot, [path for path, mode in new_modes.items() if mode == SUBMODULE_MODE])
    return list(new_modes)
