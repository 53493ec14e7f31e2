"""A workspace: a slot at a commit, with the included files and `setup`, saved on the way out.

Workers, the reviewer, the architect, `verify`, the gates and `conductor resolve` all work in one.
"""

import contextlib
import os
import re
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import trio

from conductor_workers import (
    cone,
    folders,
    ignored,
    local_paths,
    process,
    programs,
    sandbox,
    secret_text,
    worktree,
    worktree_status,
)
from conductor_workers.agent import Agent, Reply, Watcher
from conductor_workers.ask import ask
from conductor_workers.commit import FOLDER_LOST, Committed, Uncommittable, commit_all
from conductor_workers.git import NO_HOOKS, WRITE_TREE, Git, GitError, nul_separated
from conductor_workers.ignored import IgnoredFiles
from conductor_workers.own_git import history, stale_locks
from conductor_workers.preparing import Setup, prepare, setup_digest
from conductor_workers.process import Exit, ProcessContext
from conductor_workers.slot_environment import process_context
from conductor_workers.slots import Confinement, Slot, SlotPool, lease, recycling, saving
from conductor_workers.steering import Inbox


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
    confinement: Confinement
    workstream: str
    attempt: int
    log: Path
    save_as: SaveAs | None
    """None where nothing that is made there is worth keeping, as for the gates."""
    slots: tuple[str, ...] = ()
    """The names of the slots that will do, if a worker's will not."""
    base: str | None = None
    """The commit of the target that `commit` is built on, if that is another."""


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
        exit = await process.shell(command, context, log=self.spec.log, timeout=timeout)
        return replace(exit, output=_redact(self.slot, exit.output))

    def why_cannot_start(self, command: str) -> str | None:
        """Name what keeps a command from starting here, whatever is changed in the files."""
        obstacle = programs.why_cannot_start(command, _process_context(self.slot, self.spec).env)
        if obstacle or self.spec.setup.command:
            return obstacle
        program = programs.ignored_program(command, self.git)
        if program:
            return f"git ignores {program}, and there is no `setup` to make it"
        return None

    async def ask(
        self,
        agent: Agent,
        brief: str,
        timeout: float,
        silence: float,
        watcher: Watcher,
        inbox: Inbox | None = None,
    ) -> Reply:
        """Run an agent here. A message from `inbox` interrupts it, and it goes on with that."""
        reply = await ask(
            agent,
            brief + self._about_its_folders(),
            _process_context(self.slot, self.spec),
            log=self.spec.log,
            timeout=timeout,
            silence=silence,
            watcher=watcher,
            inbox=inbox,
            after_interruption=self._remove_stale_locks,
            keeper=self.slot,
        )
        message = _redact(self.slot, reply.message)
        # It goes into a commit's message, and to agents that work in other slots.
        message = local_paths.shorten(message, re.escape(str(self.slot.path)), ".")
        denied = [_redact(self.slot, text) for text in reply.denied]
        return replace(
            reply, message=message, detail=_redact(self.slot, reply.detail), denied=denied
        )

    def _about_its_folders(self) -> str:
        """The last part of every brief in a sparse worktree."""
        held = cone.read(self.slot.directory)
        if held is None:
            return ""
        return (
            "\n### Sparse checkout\n\n"
            f"Of the repository's folders, you have only {', '.join(sorted(held.folders))}. "
            "`git show HEAD:PATH` prints any other file or folder. Before you write in another "
            "folder, get its files with `git sparse-checkout add FOLDER`.\n"
        )

    def widen_to(self, paths: list[str]) -> None:
        """If the worktree is sparse, check out the folders of these files too. Changes are lost."""
        held = cone.read(self.slot.directory)
        if held is None:
            return
        # Not `git sparse-checkout add`, which deletes ignored files, such as the included ones.
        folders.mirror(self.slot.directory / "info", held.widened_to(paths).as_info_folder())
        self.git(*NO_HOOKS, "reset", "-q", "--hard")

    def _remove_stale_locks(self) -> None:
        # The user's own git directory may be in use, so its locks are never touched.
        if self.slot.has_own_git:
            stale_locks.remove(self.slot.own_git.common)

    async def commit(
        self, message: str, timeout: float, is_agent: bool, is_squashed: bool
    ) -> Committed:
        """Commit everything as work that may land. Raises Uncommittable."""
        context = _process_context(self.slot, self.spec)
        try:
            return await commit_all(
                self.slot, message, context, self.spec.log, timeout, is_agent, is_squashed
            )
        except Uncommittable as error:
            error.output = _redact(self.slot, error.output)
            raise

    async def keep_ignored_files(self, listed: list[str] | None = None) -> IgnoredFiles:
        """Pin the new files that git ignores. Must come before the work itself is pinned."""
        if listed == [] or not (self.path / ".git").is_file():
            return IgnoredFiles()
        if listed is None:
            status = await trio.to_thread.run_sync(worktree_status.status, self.git, True)
            # A snapshot cannot hold the clashes either.
            listed = [*status.ignored, *status.clashes]
        return await trio.to_thread.run_sync(ignored.keep, self.slot, listed)

    async def pin(self, commit: str) -> None:
        """Keep this commit as the work. The files are then no longer saved on the way out."""
        await trio.to_thread.run_sync(saving.pin, self.slot, commit)

    async def save(self) -> str | None:
        """Pin the work as it is, unfinished, and return its commit if there is any."""
        return await trio.to_thread.run_sync(saving.save, self.slot)

    def write_tree(self) -> str:
        """Store the files as they are now, less what setup and the included files added."""
        self.check_folder()
        tree = worktree.write_tree(self.git, self.slot.kept)
        saving.bring_back_tree(self.slot, tree)
        return tree

    def write_tree_with(self, tree: str, paths: list[str]) -> str:
        """Store `tree` with these paths as the worktree now has them."""
        self.check_folder()
        git = self.git
        git("read-tree", tree)
        worktree.stage(git, paths)
        changed_tree = git(*WRITE_TREE)
        saving.bring_back_tree(self.slot, changed_tree)
        return changed_tree

    def check_folder(self) -> None:
        """Raise GitError if the worktree has been deleted since it was prepared."""
        if worktree.reattach(self.git, self.slot.directory):
            raise GitError(FOLDER_LOST)

    def made_refs(self) -> list[str]:
        """The tags and branches that were made or moved here. They go when the slot is reused."""
        git = self.git.at_git_directory(self.slot.directory)
        changed = history.changed_refs(self.slot.own_git, git)
        return [ref for ref in changed if ref.startswith(("refs/tags/", "refs/heads/"))]

    async def discard_changes(self) -> None:
        """Put the tracked files back as the commit has them."""
        await trio.to_thread.run_sync(self.check_folder)
        arguments = [*NO_HOOKS, "reset", "-q", "--hard", self.spec.commit]
        await trio.to_thread.run_sync(self.git, *arguments)

    async def move_to(self, commit: str) -> Exit | None:
        """Prepare again at another commit, and return setup's exit if it failed."""
        return await _prepare(self.slot, self.spec, commit)

    def keep_setup(self) -> None:
        """Let the slot's next user skip setup, unless its inputs have changed."""
        if self.setup_digest and self.setup_digest == setup_digest(self.slot, self.spec.setup):
            self.slot.update(setup=self.setup_digest)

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
    pool: SlotPool, spec: WorkspaceSpec, on_slot: Callable[[int, str], None] | None = None
) -> AsyncIterator[Workspace]:
    """Wait for a slot and prepare it. `on_slot` is told its number and path before setup runs.

    Raises SandboxUnavailable, rather than do without a sandbox that was asked for.
    """
    if spec.confinement.has_sandbox:
        sandbox.check()
    async with lease(pool, *spec.slots) as slot:
        if on_slot:
            on_slot(slot.number, str(recycling.next_path(slot)))
        setup_failure = await _prepare(slot, spec, spec.commit)
        digest = slot.record.setup
        # Work that is cut off may leave what setup made half changed. See `keep_setup`.
        slot.update(setup="")
        if spec.save_as:
            saving.guard(slot, spec.save_as.ref, spec.save_as.base, spec.save_as.run)
        yield Workspace(slot, spec, setup_failure, digest)


@contextlib.asynccontextmanager
async def reopen_workspace(pool: SlotPool, spec: WorkspaceSpec) -> AsyncIterator[Workspace | None]:
    """Go back into a person's workspace, as they have left it. None if it is gone."""
    async with lease(pool, *spec.slots) as slot:
        if slot.record.directory and slot.path.is_dir():
            yield Workspace(slot, spec)
        else:
            yield None


async def remove_workspace(pool: SlotPool, name: str, save: bool) -> None:
    """Remove a person's workspace."""
    async with lease(pool, name) as slot:
        if not save:
            saving.keep_side_commits(slot)
            saving.end_guard(slot)
        recycling.remove(slot)


async def adopt_worktree(pool: SlotPool, name: str, path: Path, save_as: SaveAs) -> None:
    """Make a worktree that has no slot's record into a person's workspace."""
    directories = worktree.git_directories(pool.common, path)
    async with lease(pool, name) as slot:
        if directories and not slot.record.path:
            slot.update(path=str(path), directory=str(directories[0]))
            saving.guard(slot, save_as.ref, save_as.base, save_as.run)


async def _prepare(slot: Slot, spec: WorkspaceSpec, commit: str) -> Exit | None:
    context = partial(_process_context, slot, spec)
    failure = await prepare(slot, commit, spec.setup, spec.confinement, spec.log, context)
    if failure is None:
        return None
    return replace(failure, output=_redact(slot, failure.output))


def _redact(slot: Slot, text: str) -> str:
    """What a job prints goes on into summaries, briefs and tickets."""
    return secret_text.redact(text, slot.pool.secret_values())


def _process_context(slot: Slot, spec: WorkspaceSpec) -> ProcessContext:
    return process_context(slot, spec.workstream, spec.attempt, spec.base or spec.commit)
