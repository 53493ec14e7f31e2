"""A run's side of taking turns with the repository's other runs, where their `files` overlap."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field

from conductor.plan.patterns import overlap
from conductor.state import paths, turns
from conductor.state.events import Noted
from conductor.state.run import Run
from conductor.state.turns import Entry, FilesById, Rival
from conductor_queue.locks import lock


@dataclass
class Turn:
    """The run's scheduler keeps clear of `busy_files`, and fills in the rest."""

    busy_files: list[str]
    changing: FilesById = field(default_factory=dict)
    awaiting: FilesById = field(default_factory=dict)


class OtherRuns:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._changing: FilesById = {}
        self._said: dict[str, tuple[str, str]] = {}
        """For each workstream that waits, the run and workstream that it was said to wait for."""

    @contextlib.contextmanager
    def turn(self, between_attempts: list[str]) -> Iterator[Turn]:
        """No other run starts a workstream with `files` meanwhile.

        Workstreams that are `between_attempts` keep their files from those who wait for them.
        """
        repo = self._run.repo
        kept_files = [pattern for id in between_attempts for pattern in self._changing.get(id, [])]
        with lock(paths.turns_lock(repo)):
            entries = turns.read_entries(repo)
            rivals = turns.rivals_of(self._run, entries)
            rivals = [
                rival
                for rival in rivals
                if rival.has_started or not overlap(rival.files, kept_files)
            ]
            turn = Turn([pattern for rival in rivals for pattern in rival.files])
            yield turn
            self._store(entries, turn)
        self._say_what_waits(turn.awaiting, rivals)

    def leave(self) -> None:
        """Let go of all files, also of those that an earlier process of this run had."""
        entries = turns.read_entries(self._run.repo)
        if any(entry.run == self._run.id for entry in entries):
            with self.turn([]):
                pass

    def _store(self, entries: list[Entry], turn: Turn) -> None:
        own = Entry(self._run.id, self._run.header.target, turn.changing, turn.awaiting)
        self._changing = turn.changing
        if any(_keeps_place(entry, own) for entry in entries):
            updated = [own if entry.run == own.run else entry for entry in entries]
        else:
            updated = [entry for entry in entries if entry.run != own.run]
            if own.changing or own.awaiting:
                updated.append(own)
        if updated != entries:
            turns.write_entries(self._run.repo, updated)

    def _say_what_waits(self, awaiting: FilesById, rivals: list[Rival]) -> None:
        said = {}
        for id, patterns in awaiting.items():
            rival = turns.first_in_the_way(patterns, rivals)
            assert rival
            said[id] = (rival.run, rival.id)
            if self._said.get(id) != said[id]:
                self._run.record(Noted(f"{id} waits for {rival.describe()}"))
        self._said = said


def _keeps_place(earlier: Entry, now: Entry) -> bool:
    """A run goes to the back when it begins to wait, and whenever it starts a workstream.

    So a long plan lets others in between its workstreams.
    """
    if earlier.run != now.run:
        return False
    if earlier == now:
        return True
    has_started_more = bool(now.changing.keys() - earlier.changing.keys())
    return bool(earlier.awaiting) and bool(now.awaiting) and not has_started_more
