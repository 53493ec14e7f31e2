"""A workspace: a slot at a commit, with the included files and `setup`, saved on the way out.

Workers, the reviewer, the architect, `verify`, the gates and `conductor resolve` all work in one.
"""

import contextlib
import hashlib
import os
import zlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from conductor_workers import process, worktree
from conductor_workers.agent import Agent, Reply, Watcher
from conductor_workers.ask import ask
from conductor_workers.commit import Committed, commit_all
from conductor_workers.git import Git, nul_separated
from conductor_workers.included import copy_included_files
from conductor_workers.process import Exit, ProcessContext
from conductor_workers.slots import IDENTITY, Slot, SlotPool, SlotRecord, lease

FIRST_PORT = 10000
PORTS_PER_SLOT = 20


@dataclass(frozen=True)
class Setup:
    command: str | None = None
    inputs: tuple[str, ...] = ()
    timeout: float = 1800


@dataclass(frozen=True)
class SaveAs:
    """Whatever differs from `base` is pinned at `ref`, however the work ends."""

    ref: str
    base: str
    run: str


@dataclass(frozen=True)
class WorkspaceSpec:
    commit: str
    setup: Setup
    workstream: str
    attempt: int
    log: Path
    save_as: SaveAs | None
    """None where nothing that is made there is worth keeping, as for the gates."""
    slot: str | None = None
    """The slot's name, if it must be a particular one."""


@dataclass(frozen=True)
class Workspace:
    slot: Slot
    spec: WorkspaceSpec
    setup_failure: Exit | None = None
    setup_digest: str = ""

    @property
    def path(self) -> Path:
        return self.slot.path

    @property
    def git(self) -> Git:
        return self.slot.git

    async def run(self, command: str, timeout: float) -> Exit:
        context = _process_context(self.slot, self.spec)
        return await process.shell(command, context, log=self.spec.log, timeout=timeout)

    async def ask(
        self, agent: Agent, brief: str, timeout: float, silence: float, watcher: Watcher
    ) -> Reply:
        context = _process_context(self.slot, self.spec)
        log = self.spec.log
        return await ask(
            agent, brief, context, log=log, timeout=timeout, silence=silence, watcher=watcher
        )

    async def commit(self, message: str, timeout: float) -> Committed:
        """Commit everything as work that may land, and pin it. Raises Uncommittable."""
        context = _process_context(self.slot, self.spec)
        committed = await commit_all(self.slot, message, context, self.spec.log, timeout)
        await self.pin(committed.head)
        return committed

    async def pin(self, commit: str) -> None:
        """Keep this commit as the work. The files are then no longer saved on the way out."""
        await trio.to_thread.run_sync(self.slot.pin, commit)

    async def save(self) -> str | None:
        """Pin the work as it is, unfinished, and return its commit if there is any."""
        return await trio.to_thread.run_sync(self.slot.save)

    def write_tree(self) -> str:
        """Store the files as they are now, less what setup and the included files added."""
        return worktree.write_tree(self.git, self.slot.kept)

    async def discard_changes(self) -> None:
        """Put the tracked files back as the commit has them."""
        arguments = [*worktree.NO_HOOKS, "reset", "-q", "--hard", self.spec.commit]
        await trio.to_thread.run_sync(self.git, *arguments)

    async def move_to(self, commit: str) -> Exit | None:
        """Prepare again at another commit, and return setup's exit if it failed."""
        return await _prepare(self.slot, replace(self.spec, commit=commit))

    def keep_setup(self) -> None:
        """Let the slot's next user skip setup, unless its inputs have changed."""
        if self.setup_digest and self.setup_digest == _setup_digest(self.slot, self.spec.setup):
            self.slot.store_setup_digest(self.setup_digest)

    def times_of_kept_files(self) -> dict[str, int]:
        """When each file that will not be committed was written, unless git ignores it anyway."""
        paths = {path for path in self.slot.kept if not path.endswith("/")}
        if not paths:
            return {}
        ignored = self.git.run("check-ignore", "-z", "--stdin", stdin=nul_separated(paths)).stdout
        paths -= set(os.fsdecode(ignored).split("\0"))
        present = [path for path in paths if os.path.lexists(self.path / path)]
        return {path: (self.path / path).lstat().st_mtime_ns for path in present}


@contextlib.asynccontextmanager
async def open_workspace(
    pool: SlotPool, spec: WorkspaceSpec, on_slot: Callable[[int], None] | None = None
) -> AsyncIterator[Workspace]:
    """Wait for a slot and prepare it. `on_slot` is told its number before setup runs."""
    async with lease(pool, spec.slot) as slot:
        if on_slot:
            on_slot(slot.number)
        setup_failure = await _prepare(slot, spec)
        setup_digest = slot.record.setup
        # Work that is cut off may leave what setup made half changed. See `keep_setup`.
        slot.store_setup_digest("")
        if spec.save_as:
            slot.guard(spec.save_as.ref, spec.save_as.base, spec.save_as.run)
        yield Workspace(slot, spec, setup_failure, setup_digest)


@contextlib.asynccontextmanager
async def reopen_workspace(pool: SlotPool, spec: WorkspaceSpec) -> AsyncIterator[Workspace | None]:
    """Go back into a person's workspace, as they have left it. None if it is gone."""
    async with lease(pool, spec.slot) as slot:
        if slot.record.directory and slot.path.is_dir():
            yield Workspace(slot, spec)
        else:
            yield None


async def remove_workspace(pool: SlotPool, name: str, save: bool) -> None:
    """Remove a person's workspace."""
    async with lease(pool, name) as slot:
        if not save:
            slot.guard(ref="", start="", run="")
        slot.remove()


async def adopt_worktree(pool: SlotPool, name: str, path: Path, save_as: SaveAs) -> None:
    """Make a worktree that has no slot's record into a person's workspace."""
    directories = worktree.git_directories(pool.common, path)
    async with lease(pool, name) as slot:
        if directories and not slot.record.path:
            slot.store(SlotRecord(path=str(path), directory=str(directories[0])))
            slot.guard(save_as.ref, save_as.base, save_as.run)


async def _prepare(slot: Slot, spec: WorkspaceSpec) -> Exit | None:
    """Check the commit out and run setup if that is due. Returns setup's exit if it failed."""
    setup = spec.setup
    if not setup.command and not slot.pool.included:
        slot.store(replace(slot.record, kept=[]))
        await slot.check_out(spec.commit)
        return None

    await slot.check_out(spec.commit)
    is_intact = all((slot.path / path).exists() for path in slot.record.kept)
    await trio.to_thread.run_sync(copy_included_files, slot)
    digest = await trio.to_thread.run_sync(_setup_digest, slot, setup)
    is_up_to_date = is_intact and digest != "" and digest == slot.record.setup
    if is_up_to_date and not slot.pool.included:
        return None

    failure = None
    if setup.command and not is_up_to_date:
        slot.store_setup_digest("")
        context = _process_context(slot, spec)
        exit = await process.shell(setup.command, context, log=spec.log, timeout=setup.timeout)
        if not exit.ok:
            failure = exit
            digest = ""
    await trio.to_thread.run_sync(_record_what_was_added, slot, spec.commit, digest)
    return failure


def _setup_digest(slot: Slot, setup: Setup) -> str:
    """A digest of the command and its inputs. Empty if setup has to run every time."""
    if not setup.command or not setup.inputs:
        return ""
    patterns = [f"--exclude={pattern}" for pattern in setup.inputs]
    inputs = slot.git.raw("ls-files", "-z", "--stage", "--ignored", "--cached", *patterns)
    return hashlib.sha256(setup.command.encode() + b"\0" + inputs).hexdigest()


def _record_what_was_added(slot: Slot, commit: str, digest: str) -> None:
    status = worktree.status(slot.git, ignored=True)
    if status.changed or status.head != commit:
        # An installer may have rewritten a tracked file, such as its lock file.
        worktree.check_out(slot.git, commit, set(status.untracked))
    slot.store(replace(slot.record, kept=status.untracked, setup=digest))


def _process_context(slot: Slot, spec: WorkspaceSpec) -> ProcessContext:
    env = process.job_environment()
    for name, value in slot.pool.git.env.items():
        if name.startswith(IDENTITY):
            env[name] = value
    env["CONDUCTOR_WORKSTREAM"] = spec.workstream
    env["CONDUCTOR_ATTEMPT"] = str(spec.attempt)
    env["CONDUCTOR_SLOT"] = str(slot.number)
    env["CONDUCTOR_PORT"] = str(_first_port(slot))
    env["CONDUCTOR_REPOSITORY"] = slot.pool.folder.name
    python_path = [str(slot.path / folder) for folder in slot.pool.python_folders]
    if python_path:
        if env.get("PYTHONPATH"):
            python_path.append(env["PYTHONPATH"])
        env["PYTHONPATH"] = os.pathsep.join(python_path)
    return ProcessContext(slot.path, env, (slot.lock.fd,))


def _first_port(slot: Slot) -> int:
    """Ports are below the ephemeral ones, and mostly apart from other repositories' slots."""
    repository_offset = zlib.crc32(bytes(slot.pool.common)) % 100 * 8
    return FIRST_PORT + (repository_offset + slot.number) * PORTS_PER_SLOT
