"""`conductor memory`: the notes that go into every brief."""

from conductor.agents import memory
from conductor.commands.common.repository import own_repo
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.state import paths
from conductor.text import one_line
from conductor.views.terminal import say, say_json


def show(as_json: bool) -> int:
    repo = Repo.find()
    notes = memory.read_notes(repo)
    if as_json:
        say_json({"file": str(paths.notes(repo)), "notes": notes})
        return 0
    say("\n".join(f"- {note}" for note in notes) or "there are no notes")
    say(f"they are kept in {paths.notes(repo)}", stderr=True)
    return 0


def add(words: list[str]) -> int:
    note = one_line(" ".join(words), 2000)
    if not note:
        raise ConductorError("the note is empty")
    memory.add_notes(own_repo(), [note])
    return 0


def clear() -> int:
    memory.clear_notes(own_repo())
    return 0
