"""Notes for later runs: a plain list that people may edit. Workers suggest them, and only conductor writes."""

import re
from collections.abc import Iterable
from pathlib import Path

from conductor.git.repository import Repo
from conductor.text import decode, one_line
from conductor_queue.locks import lock

HEADING = "# conductor's notes, format 1\n"
_SUGGESTION = re.compile(r"^[ \t>*-]*NOTE:\**[ \t]*(\S.*)$", re.MULTILINE)


def path(repo: Repo) -> Path:
    return repo.state / "notes.md"


def suggested(message: str) -> list[str]:
    return [one_line(note, 300) for note in _SUGGESTION.findall(message)[:3]]


def read(repo: Repo) -> list[str]:
    lines = (
        decode(path(repo).read_bytes(), str(path(repo))).splitlines() if path(repo).exists() else []
    )
    return [
        line.strip().removeprefix("- ")
        for line in lines
        if line.strip() and not line.startswith("#")
    ]


def add(repo: Repo, notes: Iterable[str]) -> None:
    with lock(repo.state / "locks/notes"):
        known = read(repo)
        if new := [note for note in dict.fromkeys(notes) if note not in known]:
            text = (
                decode(path(repo).read_bytes(), str(path(repo))).rstrip() + "\n"
                if path(repo).exists()
                else HEADING
            )
            draft = path(repo).with_suffix(".draft")
            draft.write_text(text + "".join(f"- {note}\n" for note in new), encoding="utf-8")
            draft.replace(path(repo))


def clear(repo: Repo) -> None:
    path(repo).unlink(missing_ok=True)
