"""Pinning a job's work in the user's repository, whether it is finished or not."""

import contextlib
from pathlib import Path

from conductor_workers import worktree, worktree_status
from conductor_workers.git import NO_HOOKS, Git, GitError
from conductor_workers.own_git import history, objects
from conductor_workers.own_git.directory import OwnGit
from conductor_workers.side_refs import ASIDE, BORROWED_START, DRAFT
from conductor_workers.slots.slot import Slot


def guard(slot: Slot, ref: str, start: str, run: str) -> None:
    """Record that, from now on, whatever differs from `start` is somebody's work."""
    slot.update(ref=ref, start=start, run=run)


def end_guard(slot: Slot) -> None:
    guard(slot, ref="", start="", run="")


def pin(slot: Slot, commit: str) -> None:
    """Pin the work at the guarded ref, and the job's other commits beside it. End the guard."""
    _pin(slot, slot.git, commit)


def keep(slot: Slot, suffix: str, commit: str) -> None:
    """Pin one more commit, beside the guarded ref."""
    _pin_all(slot, slot.git, {slot.record.ref + suffix: commit})


def bring_back_tree(slot: Slot, tree: str) -> None:
    _bring_back(slot, slot.git, {tree}, known=f"{slot.record.commit}^{{tree}}")


def save(slot: Slot) -> str | None:
    """Pin unfinished work, and return its commit if there is any."""
    if not slot.record.ref:
        return None
    if not slot.pool.common.is_dir():
        # The record has moved with the repository, so the work can be saved from there.
        raise GitError(f"the repository is no longer at {slot.pool.common}")
    slot.end_strays()
    start = slot.record.start
    try:
        if slot.path.is_dir():
            commit = _snapshot(slot)
            pin(slot, commit)
        else:
            commit = _pin_last_commit(slot)
    except GitError as error:
        unsaved = _set_unsaved_work_aside(slot)
        raise GitError(
            f"unfinished work could not be committed, so its files are in {unsaved}: {error}"
        ) from None
    return None if commit == start else commit


def _snapshot(slot: Slot) -> str:
    """Commit the files. Work that this commit cannot hold gets refs of its own."""
    git = slot.git
    kept = slot.kept
    worktree.reattach(git, slot.directory)
    status = worktree_status.status(git)
    untracked = [path for path in status.untracked if not worktree.covered(path, kept)]
    worktree.pin_nested(git, slot.users_git, slot.record.ref, [*status.submodules, *untracked])
    for head_file in slot.directory.glob("rebase-*/orig-head"):
        keep(slot, "-before-rebase", head_file.read_text().strip())
    snapshot = worktree.snapshot(git, kept)
    return worktree.without(git, slot.record.start, snapshot, kept)


def _pin_last_commit(slot: Slot) -> str:
    """Pin what the job had committed, when its files are no longer there."""
    start = slot.record.start
    if not slot.record.directory or not slot.directory.is_dir():
        end_guard(slot)
        return start
    git = slot.git.at_git_directory(slot.directory)
    head = worktree.without(git, start, git.commit_of("HEAD") or start, slot.kept)
    _pin(slot, git, head)
    return head


def set_files_aside(slot: Slot, ref: str) -> Path:
    """Move the worktree to where no later job touches it. `ref` names the work."""
    unsaved = slot.path.with_name(f"unsaved-{ref.replace('/', '-')}")
    with contextlib.suppress(FileNotFoundError):
        slot.path.rename(unsaved)
    return unsaved


def _set_unsaved_work_aside(slot: Slot) -> Path:
    unsaved = set_files_aside(slot, slot.record.ref)
    try:
        _pin_last_commit(slot)
    except GitError:
        # Its commits exist only in its own git directory, so that stays with the files.
        if slot.has_own_git:
            moved = OwnGit(slot.own_git.home.rename(slot.own_git.home.with_name(unsaved.name)))
            with contextlib.suppress(OSError):
                worktree.attach(unsaved, moved.directory)
        end_guard(slot)
    return unsaved


def keep_side_commits(slot: Slot) -> None:
    """Pin the commits that HEAD does not lead to, where the work itself is not wanted."""
    if slot.record.ref and slot.directory.is_dir():
        _pin_side_commits(slot, slot.git.at_git_directory(slot.directory), slot.record.start)


def _pin(slot: Slot, git: Git, commit: str) -> None:
    record = slot.record
    if commit != record.start:
        commits_by_ref = {record.ref: commit}
        start = history.borrowed_start(slot.own_git, git, record.start, commit)
        if start:
            commits_by_ref[record.ref + BORROWED_START] = start
        _pin_all(slot, git, commits_by_ref)
    _pin_side_commits(slot, git, commit)
    end_guard(slot)


def _pin_side_commits(slot: Slot, git: Git, work: str) -> None:
    if not slot.has_own_git:
        return
    record = slot.record
    accounted_for = {record.start, work}
    given = history.first_head(slot.own_git, record.commit)
    if given == record.start or not history.went_behind(slot.own_git, git, given, by="checkout"):
        accounted_for.add(record.commit)
    side = history.side_commits(slot.own_git, git, accounted_for)
    commits_by_ref = {}
    for label, tips in ((ASIDE, side.aside), (DRAFT, side.drafts)):
        for tip in tips:
            cleaned = worktree.without(git, record.start, tip, slot.kept)
            commits_by_ref[f"{record.ref}{label}{tip[:10]}"] = cleaned
    _pin_all(slot, git, commits_by_ref)


def _pin_all(slot: Slot, git: Git, commits_by_ref: dict[str, str]) -> None:
    if not commits_by_ref:
        return
    _bring_back(slot, git, set(commits_by_ref.values()), known=slot.record.start)
    updates = "".join(f"update {ref} {commit}\n" for ref, commit in commits_by_ref.items())
    # After a kill, any command may do this, with variables that the job's run kept from hooks.
    slot.users_git(*NO_HOOKS, "update-ref", "--stdin", stdin=updates.encode())


def _bring_back(slot: Slot, git: Git, wanted: set[str], known: str) -> None:
    if slot.has_own_git:
        objects.bring_back_lfs(slot.own_git.common / "lfs", slot.pool.common / "lfs")
        if slot.cone:
            objects.fetch_files_beside_changes(git, slot.users_git, wanted, known, slot.cone)
        objects.bring_back(git, slot.users_git, wanted, known)
