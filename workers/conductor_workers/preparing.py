"""Getting a slot ready for work at a commit: its files, the included files, and `setup`."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import trio

from conductor_workers import cone, process, worktree, worktree_status
from conductor_workers.included import copy_included_files
from conductor_workers.own_git import directory, history, submodules
from conductor_workers.process import Exit, ProcessContext, stoppable, strays
from conductor_workers.sandbox.writable import make_missing
from conductor_workers.slots import Confinement, Slot, recycling, saving


@dataclass(frozen=True)
class Setup:
    command: str | None = None
    inputs: tuple[str, ...] = ()
    timeout: float = 1800
    sparse_checkout: tuple[str, ...] = ()
    """The folders to check out. With none, the whole tree."""


async def prepare(
    slot: Slot,
    commit: str,
    setup: Setup,
    confinement: Confinement,
    log: Path,
    process_context: Callable[[], ProcessContext],
) -> Exit | None:
    """Check the commit out and run setup if that is due. Returns setup's exit if it failed."""
    await stoppable.in_thread(partial(_check_out, slot, commit, setup, confinement))
    failure = None
    if setup.command or slot.pool.included:
        failure = await _add_files(slot, setup, log, process_context)
    if (slot.directory / "modules").exists():
        slot.update(submodules=submodules.digest(slot.own_git))
    return failure


def setup_digest(slot: Slot, setup: Setup) -> str:
    """A digest of the command and its inputs. Empty if setup has to run every time."""
    if not setup.command or not setup.inputs:
        return ""
    patterns = [f"--exclude={pattern}" for pattern in setup.inputs]
    inputs = slot.git.raw("ls-files", "-z", "--stage", "--ignored", "--cached", *patterns)
    return hashlib.sha256(setup.command.encode() + b"\0" + inputs).hexdigest()


def _check_out(
    slot: Slot, commit: str, setup: Setup, confinement: Confinement, started: stoppable.Started
) -> None:
    saving.save(slot)
    if not _may_keep_what_setup_made(slot, commit, setup, confinement):
        slot.update(kept=[], setup="")
    recycling.check_out(slot, commit, setup.sparse_checkout, confinement, started)
    if confinement.has_sandbox:
        make_missing(slot.pool.git.env, confinement.writable, slot.path)
    slot.update(mark=strays.new_mark())


def _may_keep_what_setup_made(
    slot: Slot, commit: str, setup: Setup, confinement: Confinement
) -> bool:
    if not setup.command and not slot.pool.included:
        return False
    had_sandbox = slot.record.writable is not None
    if had_sandbox and not confinement.has_sandbox:
        # An agent could change those files, and now they would run unconfined.
        return False
    if not setup.command or setup.inputs or slot.record.commit in ("", commit):
        return True
    # A build leaves the output of a source that is gone, and a gate could pass on that.
    options = ["-r", "--quiet", "--no-renames", "--diff-filter=D"]
    return slot.users_git.maybe("diff-tree", *options, slot.record.commit, commit) is not None


async def _add_files(
    slot: Slot, setup: Setup, log: Path, process_context: Callable[[], ProcessContext]
) -> Exit | None:
    is_intact = all((slot.path / path).exists() for path in slot.record.kept)
    await trio.to_thread.run_sync(copy_included_files, slot)
    digest = await trio.to_thread.run_sync(setup_digest, slot, setup)
    is_up_to_date = is_intact and digest != "" and digest == slot.record.setup
    if is_up_to_date:
        directory.reinstall(slot.own_git)
        if not slot.pool.included:
            return None

    failure = None
    if setup.command and not is_up_to_date:
        slot.update(setup="")
        before = await trio.to_thread.run_sync(directory.read_installable, slot.own_git, slot.git)
        context = process_context()
        exit = await process.shell(setup.command, context, log=log, timeout=setup.timeout)
        if not exit.ok:
            failure = exit
            digest = ""
        if history.has_fetched(slot.own_git) or cone.read(slot.directory) != slot.cone:
            # Refs, objects and added folders do not outlast the job, so setup must get them again.
            digest = ""
        if digest:
            await trio.to_thread.run_sync(_remember_installed, slot, before)
    await trio.to_thread.run_sync(_record_what_was_added, slot, digest)
    return failure


def _remember_installed(slot: Slot, before: directory.Installable) -> None:
    after = directory.read_installable(slot.own_git, slot.git)
    directory.remember_installed(slot.own_git, before, after)


def _record_what_was_added(slot: Slot, digest: str) -> None:
    worktree.reattach(slot.git, slot.directory)
    status = worktree_status.status(slot.git, ignored=True)
    if status.changed or status.head != slot.record.commit:
        # An installer may have rewritten a tracked file, such as its lock file.
        recycling.restore_files(slot, slot.git, set(status.unknown))
    slot.update(kept=status.unknown, setup=digest)
