"""The typer application. Its groups and their commands are listed in the order of `--help`."""

from importlib import metadata
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from conductor.cli import merge_queue, plan_and_run, set_up, step_in, watch
from conductor.views.terminal import say


def _exit_with(code: int, **_: object) -> None:
    """Every command returns its exit code."""
    raise typer.Exit(code)


def _show_version(wanted: bool) -> None:
    if wanted:
        say(f"conductor {metadata.version('worktree-conductor')}")
        raise typer.Exit


class _Root(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        """typer adds the switches for completion itself, so `options.switch` cannot reach them."""
        parameters = super().get_params(ctx)
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


app = typer.Typer(
    cls=_Root,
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


for group in (plan_and_run.group, watch.group, merge_queue.group, step_in.group, set_up.group):
    group.add_to(app)
app.add_typer(
    set_up.memory,
    name="memory",
    rich_help_panel=set_up.group.title,
    epilog="Example: conductor memory show",
)
