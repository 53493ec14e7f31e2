"""The `files` that each live run is changing or waiting for, so that runs can take turns.

One stored list has an entry for each such run, and its order is the order of their turns. Each run
keeps its own entry up to date, so a list that is lost or damaged is soon whole again.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from conductor.git.repository import Repo
from conductor.plan.patterns import overlap
from conductor.state import paths
from conductor.state.run import Run
from conductor_queue import files

FilesById = dict[str, list[str]]


@dataclass(frozen=True)
class Entry:
    run: str
    target: str
    changing: FilesById
    awaiting: FilesById
    """The workstreams that wait for another run."""


@dataclass(frozen=True)
class Rival:
    """Another run's workstream that goes first."""

    run: str
    id: str
    files: list[str]
    has_started: bool

    def describe(self) -> str:
        verb = "changes" if self.has_started else "is next to change"
        return f"{self.id} of run {self.run}, which {verb} the same files"


def read_entries(repo: Repo) -> list[Entry]:
    """Those of the runs that are alive. A killed run cannot remove its own."""
    records = files.read_optional(paths.turns(repo)).get("runs", [])
    entries = [Entry(**record) for record in records]
    return [entry for entry in entries if Run(repo, entry.run).is_alive()]


def write_entries(repo: Repo, entries: list[Entry]) -> None:
    files.write(paths.turns(repo), {"runs": [vars(entry) for entry in entries]})


def rivals_of(run: Run, entries: list[Entry]) -> list[Rival]:
    """What other runs are changing on its target, and then what those ahead of it wait for.

    The first run in line waits only for work in progress, so runs cannot wait for each other.
    """
    started = []
    waiting = []
    is_ahead = True
    for entry in entries:
        if entry.run == run.id:
            # It has a place in line only while it waits.
            is_ahead = not entry.awaiting
        elif entry.target == run.header.target:
            started += _as_rivals(entry.run, entry.changing, has_started=True)
            if is_ahead:
                waiting += _as_rivals(entry.run, entry.awaiting, has_started=False)
    return started + waiting


def first_in_the_way(patterns: list[str], rivals: Iterable[Rival]) -> Rival | None:
    return next((rival for rival in rivals if overlap(patterns, rival.files)), None)


def _as_rivals(run_id: str, by_id: FilesById, has_started: bool) -> list[Rival]:
    return [Rival(run_id, id, patterns, has_started) for id, patterns in by_id.items()]
