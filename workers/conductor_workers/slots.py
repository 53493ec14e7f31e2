"""Slots: recycled worktrees, shared between processes by locks. Slot 0 is the merger's, for gates.

Each slot has a note on disk. While a job may have made something that is not yet pinned, the note says where to pin
it, so whoever takes the slot next saves that work first, even after a SIGKILL.
"""

import contextlib
import os
import zlib
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import trio

from conductor_queue import files
from conductor_queue.locks import Lock, try_lock
from conductor_workers import stoppable, worktree
from conductor_workers.git import Git, GitError
from conductor_workers.process import ProcessContext, job_environment
from conductor_workers.python_path import imported_folders
from conductor_workers.runners import cli_runners

GATES = 0
PORTS_PER_SLOT = 20
IDENTITY = ("GIT_AUTHOR_", "GIT_COMMITTER_")


@dataclass(frozen=True)
class SlotPool:
    """A repository, as its slots need to know it."""

    git: Git
    common: Path
    checkout: Path | None
    folder: Path
    prefix: str = "conductor"
    count: int = 5

    @property
    def state(self) -> Path:
        return self.common / "conductor"

    @cached_property
    def included(self) -> list[str]:
        """The checkout's untracked files that worktrees get too: `.worktreeinclude`'s, and the agent CLIs' own setup."""
        if self.checkout is None:
            return []
        git, found = self.git.at(self.checkout), []
        if (self.checkout / ".worktreeinclude").is_file():
            found += git.fields(
                "ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude"
            )
        for runner in cli_runners():
            paths = [path for path in runner.included_paths if (git.cwd / path).exists()]
            if paths:
                excluded = [f":!{path}" for path in runner.excluded_paths]
                found += git.fields("ls-files", "-z", "--others", "--", *paths, *excluded)
        return found

    @cached_property
    def python_folders(self) -> list[Path]:
        return imported_folders(self.checkout, job_environment()) if self.checkout else []


@dataclass
class Note:
    path: str = ""
    directory: str = ""
    """The worktree's git directory, once it is whole."""
    kept: list[str] = field(default_factory=list)
    """What setup and `.worktreeinclude` put there."""
    setup: str = ""
    """A digest of the setup command and its inputs, while what it made is still good."""
    ref: str = ""
    start: str = ""
    run: str = ""


class Slot:
    def __init__(self, site: SlotPool, number: int, held: Lock) -> None:
        self.site = site
        self.number = number
        self.lock = held
        self.note = _note(site, number)
        self._home = site.folder / f"{site.prefix}-{number or 'gates'}"

    @property
    def path(self) -> Path:
        return Path(self.note.path)

    @property
    def git(self) -> Git:
        return replace(self.site.git.at(self.path), holding=(self.lock.fd,))

    def place(self, workstream: str, attempt: int) -> ProcessContext:
        # Below the ephemeral ports, and mostly apart from other repositories' slots.
        port = (
            10000 + (zlib.crc32(bytes(self.site.common)) % 100 * 8 + self.number) * PORTS_PER_SLOT
        )
        own = {"WORKSTREAM": workstream, "ATTEMPT": attempt, "SLOT": self.number, "PORT": port}
        identity = {
            name: value for name, value in self.site.git.env.items() if name.startswith(IDENTITY)
        }
        env = (
            job_environment()
            | identity
            | {f"CONDUCTOR_{name}": str(value) for name, value in own.items()}
        )
        if folders := [str(self.path / folder) for folder in self.site.python_folders]:
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*folders, env.get("PYTHONPATH")]))
        return ProcessContext(
            self.path, env | {"CONDUCTOR_REPOSITORY": self.site.folder.name}, (self.lock.fd,)
        )

    def remember(self, **changes: str | list[str]) -> None:
        if (note := replace(self.note, **changes)) != self.note:  # type: ignore[arg-type]
            files.write(_note_file(self.site, self.number), vars(note))
            self.note = note

    async def check_out(self, commit: str) -> None:
        await stoppable.in_thread(lambda started: self._check_out(commit, started))

    def _check_out(self, commit: str, started: stoppable.Started) -> None:
        self.rescue()
        if self._is_reusable():
            with contextlib.suppress(GitError, OSError):
                if not worktree.has_marked_files(self.git):
                    return worktree.check_out(
                        replace(self.git, started=started), commit, set(self.note.kept)
                    )
        self.remove()
        self.remember(path=str(self._home))
        worktree.remove(self.site.common, self.path)
        try:
            git = replace(self.site.git, holding=(self.lock.fd,))
            directory = worktree.add(git, self.site.common, self.path, commit)
            worktree.check_out(replace(self.git, started=started), commit, ())
        except GitError:
            self.remove()
            raise
        self.remember(directory=str(directory))

    def _is_reusable(self) -> bool:
        directory = Path(self.note.directory)
        whole = self.note.directory and self.path == self._home and (self.path / ".git").is_file()
        return bool(whole) and not any((directory / name).exists() for name in worktree.LEFT_BEHIND)

    def guard(self, ref: str, start: str, run: str) -> None:
        """From now on, whatever differs from `start` is somebody's work."""
        self.remember(ref=ref, start=start, run=run)

    def pin(self, commit: str) -> None:
        if commit != self.note.start:
            self.site.git("update-ref", self.note.ref, commit)
        self.remember(ref="", start="", run="")

    def rescue(self) -> str | None:
        """Pin unfinished work, and return it if there is any."""
        if not self.note.ref:
            return None
        start, directory = self.note.start, Path(self.note.directory)
        if not self.path.is_dir():
            self.pin(
                self.site.git.at(directory).commit_of("HEAD") or start
                if directory.is_dir()
                else start
            )
            return None
        try:
            worktree.reattach(self.path, directory)
            found, kept = worktree.status(self.git), set(self.note.kept)
            nested = [path for path in found.untracked if not worktree.covered(path, kept)]
            worktree.pin_nested(self.git, self.note.ref, [*found.submodules, *nested])
            for rebased in directory.glob("rebase-*/orig-head"):
                self.site.git(
                    "update-ref", f"{self.note.ref}-before-rebase", rebased.read_text().strip()
                )
            commit = worktree.without(self.git, start, worktree.snapshot(self.git, kept), kept)
        except GitError as error:
            aside = self.path.rename(
                self.path.with_name(f"unsaved-{self.note.ref.replace('/', '-')}")
            )
            self.pin(
                self.site.git.at(directory).commit_of("HEAD") or start
                if directory.is_dir()
                else start
            )
            raise GitError(
                f"unfinished work could not be committed, so its files are in {aside}: {error}"
            ) from None
        self.pin(commit)
        return commit if commit != start else None

    def remove(self) -> None:
        self.rescue()
        if self.note.path:
            self.remember(directory="")
            worktree.remove(self.site.common, self.path)
        _note_file(self.site, self.number).unlink(missing_ok=True)
        self.note = Note()


def _note_file(site: SlotPool, number: int) -> Path:
    return site.state / "slots" / f"{number}.json"


def _note(site: SlotPool, number: int) -> Note:
    note = Note(**files.read_optional(_note_file(site, number)))
    if not note.directory or Path(note.directory).is_relative_to(site.common):
        return note
    own = site.common / "worktrees" / Path(note.directory).name
    if not Path(note.directory).exists():  # The repository was moved.
        return replace(note, directory=str(own))
    worktree.delete(own)  # It was copied, and the worktree is the original's.
    _note_file(site, number).unlink(missing_ok=True)
    return Note()


def _take(site: SlotPool, numbers: Iterable[int]) -> Slot | None:
    for number in numbers:
        if held := try_lock(site.state / "locks" / f"slot-{number}"):
            try:
                return Slot(site, number, held)
            except BaseException:
                held.release()
                raise
    return None


@contextlib.asynccontextmanager
async def lease(site: SlotPool, number: int | None = None) -> AsyncIterator[Slot]:
    """Any free worker slot, or the one asked for. Whatever happens inside, the work is pinned on the way out."""
    while not (slot := _take(site, range(1, site.count + 1) if number is None else [number])):
        await trio.sleep(
            0.05
        )  # Another process has them all, and flock cannot wait for one of several.
    with slot.lock:
        try:
            yield slot
        finally:
            if slot.note.ref:
                with trio.CancelScope(shield=True):
                    await trio.to_thread.run_sync(slot.rescue)


def notes(site: SlotPool) -> dict[int, Note]:
    return {
        int(path.stem): _note(site, int(path.stem)) for path in site.state.glob("slots/[0-9]*.json")
    }


async def recover(site: SlotPool, run: str | None = None) -> None:
    """Wait for a dead run's processes to go, and pin what they made. Other dead runs' work is pinned in passing."""
    for number, note in notes(site).items():
        if note.ref and note.run == run:
            async with lease(site, number):
                pass
        elif note.ref and (slot := _take(site, [number])):
            with slot.lock:
                await trio.to_thread.run_sync(slot.rescue)


async def remove_idle(site: SlotPool, dry_run: bool = False) -> list[Path]:
    """Remove the worktrees that nobody is using, and return them."""
    removed = []

    def remove(slot: Slot) -> None:
        with slot.lock:
            removed.append(slot.path)
            if not dry_run:
                slot.remove()

    with trio.CancelScope(shield=True):
        async with trio.open_nursery() as nursery:
            for number in notes(site):
                if slot := _take(site, [number]):
                    nursery.start_soon(trio.to_thread.run_sync, remove, slot)
    if not dry_run:
        with contextlib.suppress(OSError):
            site.folder.rmdir()
    return removed
