"""The typer application. Its sections and their commands are listed in the order of `--help`."""

from importlib import metadata
from typing import Annotated

import typer

from conductor.cli import merge_queue, plan_and_run, set_up, step_in, watch
from conductor.cli.help import PlainGroup
from conductor.views.terminal import say


def _exit_with(code: int, **_: object) -> None:
    """Every command returns its exit code."""
    raise typer.Exit(code)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"conductor {metadata.version('worktree-conductor')}")
        raise typer.Exit


app = typer.Typer(
    cls=PlainGroup,
    help="Run coding agents in parallel git worktrees, and land their tested work on your branch.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback(result_callback=_exit_with)
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            callback=_show_version,
            is_eager=True,
            help="Print the version.",
        ),
    ] = False,
) -> None:
    pass


for module in (plan_and_run, watch, merge_queue, step_in, set_up):
    module.section.add_to(app)

memory = typer.Typer(
    cls=PlainGroup, help="Manage the notes that agents get in their briefs.", no_args_is_help=True
)
set_up.memory.add_to(memory)
app.add_typer(
    memory,
    name="memory",
    rich_help_panel=set_up.section.title,
    epilog="Example: conductor memory show",
)
