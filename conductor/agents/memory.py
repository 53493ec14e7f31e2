"""Notes for later runs: a plain list that people may edit. Workers suggest, conductor writes."""

from collections.abc import Iterable

from conductor.config.sources import read_if_present
from conductor.git.repository import Repo
from conductor.state import paths
from conductor.text import decode, one_line
from conductor_queue import files
from conductor_queue.locks import lock

HEADING = "# conductor's notes, format 1"
MOST_SUGGESTIONS = 3


def as_notes(suggestions: list[str]) -> list[str]:
    return [one_line(note, 300) for note in suggestions[:MOST_SUGGESTIONS]]


def read_notes(repo: Repo) -> list[str]:
    lines = [line for line in _read_text(repo).splitlines() if not line.startswith("#")]
    return [line.strip().removeprefix("- ") for line in lines if line.strip()]


def add_notes(repo: Repo, notes: Iterable[str]) -> None:
    with lock(paths.notes_lock(repo)):
        known = set(read_notes(repo))
        new_lines = []
        for note in notes:
            if note not in known:
                known.add(note)
                new_lines.append(f"- {note}\n")
        if new_lines:
            text = _read_text(repo).rstrip() or HEADING
            files.replace(paths.notes(repo), f"{text}\n{''.join(new_lines)}".encode())


def clear_notes(repo: Repo) -> None:
    paths.notes(repo).unlink(missing_ok=True)


def _read_text(repo: Repo) -> str:
    path = paths.notes(repo)
    return decode(read_if_present(path) or b"", str(path))
