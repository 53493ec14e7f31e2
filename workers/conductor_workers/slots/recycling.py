"""Making a slot hold a commit and nothing of the job before, and taking a slot away."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from conductor_workers import folders, worktree
from conductor_workers.git import NO_HOOKS, Git, GitError
from conductor_workers.own_git import config, directory, objects, snapshot, submodules
from conductor_workers.process.stoppable import Started
from conductor_workers.slots import deleting, saving
from conductor_workers.slots.record import SlotRecord, commit_ref
from conductor_workers.slots.slot import GATES, Confinement, Slot


def check_out(
    slot: Slot,
    commit: str,
    sparse_checkout: Sequence[str],
    confinement: Confinement,
    started: Started,
) -> None:
    """Of what the slot held, only the record's `kept` stays. Its work must have been saved."""
    if _is_reusable(slot) and slot.record.sparse_checkout == list(sparse_checkout):
        with contextlib.suppress(GitError, OSError):
            _reset(slot, commit, confinement, started)
            is_exact = _update_files(slot, started)
            if is_exact and not worktree.has_misspelt_files(slot.git):
                return
    remove(slot)
    slot.update(path=str(next_path(slot)), sparse_checkout=list(sparse_checkout))
    try:
        _delete_folders(slot)
        slot.path.mkdir(parents=True)
        _reset(slot, commit, confinement, started)
        _update_files(slot, started)
        worktree.backdate_new_files(replace(slot.git, started=started))
    except GitError:
        remove(slot)
        raise
    slot.update(directory=str(slot.own_git.directory))


def restore_files(slot: Slot, git: Git, kept: set[str]) -> bool:
    """Make the worktree hold exactly the slot's commit, and besides that only `kept`.

    Returns False if git cannot vouch for a file. See `worktree.check_out`.
    """
    is_exact = worktree.check_out(git, slot.record.commit, kept, is_sparse=slot.cone is not None)
    users = submodules.UsersCopy(slot.users_git, slot.pool.checkout, slot.pool.common)
    submodules.check_out(git, slot.own_git.directory, slot.own_git, users, slot.cone)
    return is_exact


def remove(slot: Slot, patience: float | None = None) -> None:
    """Save the work, and remove the worktree. For `patience`, see `deleting.delete_worktree`."""
    saving.save(slot)
    slot.end_strays()
    generation = _next_generation(slot)
    if slot.record.path:
        slot.update(directory="")
        _delete_folders(slot, patience)
        worktree.unregister(slot.pool.common, slot.path)
    if slot.record.commit:
        slot.users_git.maybe(*NO_HOOKS, "update-ref", "-d", commit_ref(slot.pool, slot.name))
    slot.store(SlotRecord(generation=generation))
    slot.may_have_strays = False


def _is_reusable(slot: Slot) -> bool:
    record = slot.record
    if not record.directory or slot.path != next_path(slot):
        return False
    if slot.may_have_strays or not slot.has_own_git or not folders.is_folder(slot.path):
        return False
    modules = slot.directory / "modules"
    if modules.is_symlink():
        return False
    return not modules.exists() or submodules.digest(slot.own_git) == record.submodules


def next_path(slot: Slot) -> Path:
    """Where the worktree will be after `check_out`."""
    if not slot.is_recycled:
        return slot.pool.folder / slot.name
    name = f"{slot.pool.prefix}-{'gates' if slot.name == GATES else slot.name}"
    generation = _next_generation(slot)
    if generation:
        name += f".{generation}"
    return slot.pool.folder / name


def _next_generation(slot: Slot) -> int:
    if slot.may_have_strays and slot.is_recycled:
        # One that has dropped the mark from its environment may be left.
        return slot.record.generation + 1
    return slot.record.generation


def _reset(slot: Slot, commit: str, confinement: Confinement, started: Started) -> None:
    """Make the slot's git directory a fresh copy of the user's, with HEAD at the commit."""
    users_git = slot.users_git
    slot.snapshot = snapshot.take(users_git, slot.pool.common)
    writable = None
    if confinement.has_sandbox:
        writable = list(confinement.writable)
        if config.last_value(slot.snapshot.config, "lfs.storage"):
            # Slots share such a store, as several repositories can.
            writable.append(str(directory.lfs_storage(slot.snapshot)))

    is_another_commit = commit != slot.record.commit
    hidden = list(confinement.hidden_variables)
    slot.update(commit=commit, writable=writable, hidden_variables=hidden)
    if is_another_commit:
        ref = commit_ref(slot.pool, slot.name)
        # Only the slot's holder writes this ref, so a lock on it is left from a killed git.
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            (slot.pool.common / f"{ref}.lock").unlink()
        users_git(*NO_HOOKS, "update-ref", ref, commit)
        if config.is_partial_clone(slot.snapshot.config):
            objects.fetch_missing(replace(users_git, started=started), commit, slot.cone)
    worktree.attach(slot.path, slot.own_git.directory)
    slot.config_file = directory.reset(
        slot.own_git,
        slot.snapshot,
        slot.path,
        commit,
        slot.cone,
        may_push=confinement.may_push,
        may_sign=not confinement.has_sandbox,
    )


def _update_files(slot: Slot, started: Started) -> bool:
    if not slot.record.kept:
        deleting.delete_or_set_aside(slot.build_folder)
    return restore_files(slot, replace(slot.git, started=started), slot.kept)


def _delete_folders(slot: Slot, patience: float | None = None) -> None:
    deleting.delete_worktree(slot.path, patience)
    deleting.delete_or_set_aside(slot.build_folder)
    deleting.delete_or_set_aside(slot.own_git.home)
