"""What the commands' declarations share: their groups in `--help`, and common options."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import typer

from conductor_workers.runners import CLI_NAMES

Declaration = Callable[..., int]


@dataclass(frozen=True)
class Group:
    title: str
    _commands: list[tuple[Declaration, dict[str, Any]]] = field(default_factory=list)

    def command(
        self, example: str, name: str | None = None, hidden: bool = False
    ) -> Callable[[Declaration], Declaration]:
        def declare(function: Declaration) -> Declaration:
            details = {"name": name, "epilog": f"Example: conductor {example}", "hidden": hidden}
            self._commands.append((function, details))
            return function

        return declare

    def add_to(self, app: typer.Typer) -> None:
        for function, details in self._commands:
            app.command(rich_help_panel=self.title, **details)(function)


def switch(*names: str, help: str) -> Any:
    """An option that takes no value. Without the empty metavar, typer prints `<bool>` beside it."""
    return typer.Option(*names, help=help, metavar="")


Json = Annotated[bool, switch("--json", help="Print only JSON on stdout.")]
Detach = Annotated[
    bool, switch("--detach", help="Print an id at once, and go on in the background.")
]
RunId = Annotated[
    str | None, typer.Argument(help="A run's id; by default the latest.", metavar="RUN")
]
InRun = Annotated[
    str | None,
    typer.Option("--run", help="The run to look in; by default the latest that has it."),
]
Id = Annotated[str, typer.Argument(help="A workstream or ticket.")]
Ids = Annotated[list[str], typer.Argument(help="Workstreams or tickets.", metavar="ID...")]
Target = Annotated[
    str | None,
    typer.Option(help="The branch to land on; it is made if it is new.", metavar="BRANCH"),
]
Remote = Annotated[
    str | None, typer.Option(help="Use the queue on this git remote.", metavar="NAME")
]
Runner = Annotated[str | None, typer.Option(help=f"The agent CLI: {', '.join(CLI_NAMES)}.")]
GoalFile = Annotated[Path | None, typer.Option(help="Read the goal from a file.")]
