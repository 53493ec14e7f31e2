"""The typer application. Commands import what they need when they run, so that an idle `drain` starts quickly."""

import errno
import json
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from conductor.text import printable

if TYPE_CHECKING:
    from conductor.git.repository import Repo

F = TypeVar("F", bound=Callable[..., Any])
Group = Literal["Plan and run", "Watch", "Merge queue", "Step in", "Set up"]
Json = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]

app = typer.Typer(
    help="Run coding agents in parallel git worktrees, and land their work, tested, on your branch.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def command(group: Group, example: str, name: str | None = None) -> Callable[[F], F]:
    return app.command(name, rich_help_panel=group, epilog=f"Example: conductor {example}")


def say(text: str, err: bool = False) -> None:
    try:
        typer.echo(printable(text), err=err)
    except OSError as error:
        if error.errno != errno.EIO:
            raise
        os.dup2(
            os.open(os.devnull, os.O_WRONLY), 2 if err else 1
        )  # The terminal has gone; the exit code still counts.


def own_repo() -> "Repo":
    """For commands that change things, which a job may not do to the run that it belongs to."""
    from conductor.git.repository import Repo

    repo = Repo.find()
    repo.refuse_nesting()
    return repo


def say_json(value: object) -> None:
    typer.echo(json.dumps(value, indent=2))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(f"conductor {version('worktree-conductor')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    pass
