"""Slots: recycled worktrees, which processes share by way of locks.

Each slot has a record on disk. While a job may have made something that is not yet pinned, the
record says where to pin it, so whoever takes the slot next saves that work first, even after a
SIGKILL. To work in a slot, use `workspace.py`.
"""

import contextlib
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import trio

from conductor_queue import files
from conductor_queue.locks import Lock, try_lock
from conductor_workers import worktree
from conductor_workers.git import Git, GitError
from conductor_workers.process import job_environment, stoppable
from conductor_workers.python_path import imported_folders
from conductor_workers.runners import cli_runners

GATES = "0"
"""The merger's slot. Workers' slots are numbered from 1; any other name is a person's."""
IDENTITY = ("GIT_AUTHOR_", "GIT_COMMITTER_")


@dataclass(frozen=True)
class SlotPool:
    """A repository's slots."""

    git: Git
    common: Path
    checkout: Path | None
    folder: Path
    """Holds the worktrees."""
    prefix: str = "conductor"
    count: int = 5

    @property
    def state(self) -> Path:
        return self.common / files.STATE_FOLDER

    @cached_property
    def included(self) -> list[str]:
        """The checkout's untracked files that slots get too."""
        if self.checkout is None:
            return []
        git = self.git.at(self.checkout)
        paths = []
        if (self.checkout / ".worktreeinclude").is_file():
            options = ["--others", "--ignored", "--exclude-from=.worktreeinclude"]
            paths += git.fields("ls-files", "-z", *options)
        for runner in cli_runners():
            present = [name for name in runner.included_paths if (self.checkout / name).exists()]
            if present:
                exclusions = [f":!{name}" for name in runner.excluded_paths]
                paths += git.fields("ls-files", "-z", "--others", "--", *present, *exclusions)
        return paths

    @cached_property
    def python_folders(self) -> list[Path]:
        if self.checkout is None:
            return []
        return imported_folders(self.checkout, job_environment())


@dataclass(frozen=True)
class SlotRecord:
    path: str = ""
    directory: str = ""
    """The worktree's git directory, once the worktree is complete."""
    kept: list[str] = field(default_factory=list)
    """What setup and `.worktreeinclude` put there."""
    setup: str = ""
    """A digest of the setup command and its inputs, while what it made is still good."""
    ref: str = ""
    """Where to pin whatever differs from `start`. Empty when there is nothing to save."""
    start: str = ""
    run: str = ""


class Slot:
    def __init__(self, pool: SlotPool, name: str, lock: Lock) -> None:
        self.pool = pool
        self.name = name
        self.lock = lock
        self.record = _read_record(pool, name)

    @property
    def is_recycled(self) -> bool:
        """False for a person's slot, which stays as it is until it is removed."""
        return self.name.isdigit()

    @property
    def number(self) -> int:
        if self.is_recycled:
            return int(self.name)
        return self.pool.count + 1

    @property
    def path(self) -> Path:
        return Path(self.record.path)

    @property
    def git(self) -> Git:
        return replace(self.pool.git.at(self.path), holding=(self.lock.fd,))

    @property
    def kept(self) -> set[str]:
        return set(self.record.kept)

    def store(self, record: SlotRecord) -> None:
        if record != self.record:
            files.write(_record_file(self.pool, self.name), vars(record))
            self.record = record

    def store_setup_digest(self, digest: str) -> None:
        self.store(replace(self.record, setup=digest))

    async def check_out(self, commit: str) -> None:
        await stoppable.in_thread(lambda started: self._check_out(commit, started))

    def _check_out(self, commit: str, started: stoppable.Started) -> None:
        self.save()
        if self._is_reusable():
            with contextlib.suppress(GitError, OSError):
                if not worktree.has_marked_files(self.git):
                    worktree.check_out(replace(self.git, started=started), commit, self.kept)
                    return
        self.remove()
        self.store(SlotRecord(path=str(self._wanted_path())))
        worktree.remove(self.pool.common, self.path)
        try:
            git = replace(self.pool.git, holding=(self.lock.fd,))
            directory = worktree.add(git, self.pool.common, self.path, commit)
            worktree.check_out(replace(self.git, started=started), commit, ())
        except GitError:
            self.remove()
            raise
        self.store(replace(self.record, directory=str(directory)))

    def _wanted_path(self) -> Path:
        if self.name == GATES:
            return self.pool.folder / f"{self.pool.prefix}-gates"
        if self.is_recycled:
            return self.pool.folder / f"{self.pool.prefix}-{self.name}"
        return self.pool.folder / self.name

    def _is_reusable(self) -> bool:
        if not self.record.directory or self.path != self._wanted_path():
            return False
        if not (self.path / ".git").is_file():
            return False
        directory = Path(self.record.directory)
        return not any((directory / name).exists() for name in worktree.LEFT_BEHIND)

    def guard(self, ref: str, start: str, run: str) -> None:
        """Record that, from now on, whatever differs from `start` is somebody's work."""
        self.store(replace(self.record, ref=ref, start=start, run=run))

    def pin(self, commit: str) -> None:
        """Pin the work at the guarded ref, and end the guard."""
        if commit != self.record.start:
            self.pool.git("update-ref", self.record.ref, commit)
        self.guard(ref="", start="", run="")

    def save(self) -> str | None:
        """Pin unfinished work, and return its commit if there is any."""
        if not self.record.ref:
            return None
        if not self.pool.common.is_dir():
            # The record has moved with the repository, so the work can be saved from there.
            raise GitError(f"the repository is no longer at {self.pool.common}")
        if not self.path.is_dir():
            self._pin_last_commit()
            return None
        start = self.record.start
        try:
            commit = self._snapshot()
        except GitError as error:
            unsaved = self.path.with_name(f"unsaved-{self.record.ref.replace('/', '-')}")
            self.path.rename(unsaved)
            self._pin_last_commit()
            raise GitError(
                f"unfinished work could not be committed, so its files are in {unsaved}: {error}"
            ) from None
        self.pin(commit)
        return None if commit == start else commit

    def _snapshot(self) -> str:
        """Commit the files. Work that this commit cannot hold gets refs of its own."""
        directory = Path(self.record.directory)
        kept = self.kept
        worktree.reattach(self.path, directory)
        status = worktree.status(self.git)
        untracked = [path for path in status.untracked if not worktree.covered(path, kept)]
        worktree.pin_nested(self.git, self.record.ref, [*status.submodules, *untracked])
        for head_file in directory.glob("rebase-*/orig-head"):
            head = head_file.read_text().strip()
            self.pool.git("update-ref", f"{self.record.ref}-before-rebase", head)
        snapshot = worktree.snapshot(self.git, kept)
        return worktree.without(self.git, self.record.start, snapshot, kept)

    def _pin_last_commit(self) -> None:
        """Pin what the job had committed, when its files are no longer there."""
        directory = Path(self.record.directory)
        head = None
        if directory.is_dir():
            head = self.pool.git.at_git_directory(directory).commit_of("HEAD")
        self.pin(head or self.record.start)

    def remove(self) -> None:
        """Save the work, and remove the worktree."""
        self.save()
        if self.record.path:
            self.store(replace(self.record, directory=""))
            worktree.remove(self.pool.common, self.path)
        _record_file(self.pool, self.name).unlink(missing_ok=True)
        self.record = SlotRecord()


def _record_file(pool: SlotPool, name: str) -> Path:
    return pool.state / "slots" / f"{name}.json"


def _read_record(pool: SlotPool, name: str) -> SlotRecord:
    record = SlotRecord(**files.read_optional(_record_file(pool, name)))
    directory = Path(record.directory)
    if not record.directory or directory.is_relative_to(pool.common):
        return record
    own_directory = pool.common / "worktrees" / directory.name
    if not directory.exists():
        # The repository was moved.
        return replace(record, directory=str(own_directory))
    # The repository was copied, and the worktree belongs to the original.
    worktree.delete(own_directory)
    _record_file(pool, name).unlink(missing_ok=True)
    return SlotRecord()


def _recycled_records(pool: SlotPool) -> dict[str, SlotRecord]:
    names = [path.stem for path in pool.state.glob("slots/[0-9]*.json")]
    return {name: _read_record(pool, name) for name in names}


def _take_first_free(pool: SlotPool, names: Iterable[str]) -> Slot | None:
    for name in names:
        lock = try_lock(pool.state / "locks" / f"slot-{name}")
        if lock:
            try:
                return Slot(pool, name, lock)
            except BaseException:
                lock.release()
                raise
    return None


@contextlib.asynccontextmanager
async def lease(pool: SlotPool, name: str | None = None) -> AsyncIterator[Slot]:
    """Hold the named slot, or any free worker's slot. A recycled one is saved on the way out."""
    names = [name] if name else [str(number) for number in range(1, pool.count + 1)]
    slot = _take_first_free(pool, names)
    while slot is None:
        # Other processes have them all, and flock cannot wait for one of several.
        await trio.sleep(0.05)
        slot = _take_first_free(pool, names)
    with slot.lock:
        try:
            yield slot
        finally:
            if slot.is_recycled and slot.record.ref:
                with trio.CancelScope(shield=True):
                    await trio.to_thread.run_sync(slot.save)


async def recover(pool: SlotPool, run: str | None = None) -> None:
    """Pin what killed jobs left. For the jobs of `run`, wait until their processes have gone."""
    for name, record in _recycled_records(pool).items():
        if not record.ref:
            continue
        if record.run == run:
            async with lease(pool, name):
                continue
        slot = _take_first_free(pool, [name])
        if slot:
            with slot.lock:
                await trio.to_thread.run_sync(slot.save)


async def remove_idle(pool: SlotPool, dry_run: bool = False) -> list[Path]:
    """Remove the recycled worktrees that nobody is using, and return their paths."""
    removed = []

    def remove(slot: Slot) -> None:
        with slot.lock:
            removed.append(slot.path)
            if not dry_run:
                slot.remove()

    with trio.CancelScope(shield=True):
        async with trio.open_nursery() as nursery:
            for name in _recycled_records(pool):
                slot = _take_first_free(pool, [name])
                if slot:
                    nursery.start_soon(trio.to_thread.run_sync, remove, slot)
    if not dry_run:
        with contextlib.suppress(OSError):
            pool.folder.rmdir()
    return removed
