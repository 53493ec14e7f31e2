"""The notes that go into every brief."""

from typing import Annotated

import typer

from conductor.agents import memory as notes
from conductor.cli.app import Json, app, own_repo, say, say_json
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.text import one_line

memory = typer.Typer(help="Manage the notes that agents get in their briefs.", no_args_is_help=True)
app.add_typer(
    memory, name="memory", rich_help_panel="Set up", epilog="Example: conductor memory show"
)


@memory.command(epilog="Example: conductor memory show")
def show(as_json: Json = False) -> None:
    """Print the notes."""
    repo = Repo.find()
    if as_json:
        return say_json({"file": str(notes.path(repo)), "notes": notes.read(repo)})
    say("\n".join(f"- {note}" for note in notes.read(repo)) or "there are no notes")
    say(f"they are kept in {notes.path(repo)}", err=True)


@memory.command(epilog='Example: conductor memory add "Run the tests with make check"')
def add(text: Annotated[list[str], typer.Argument(help="The note.")]) -> None:
    """Add a note."""
    if not (note := one_line(" ".join(text), 2000)):
        raise ConductorError("the note is empty")
    notes.add(own_repo(), [note])


@memory.command(epilog="Example: conductor memory clear")
def clear() -> None:
    """Remove all the notes."""
    notes.clear(own_repo())
