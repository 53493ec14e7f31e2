"""The options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from conductor_workers.runners import CLI_NAMES

Json = Annotated[bool, typer.Option("--json", help="Print only JSON on stdout.")]
Detach = Annotated[
    bool, typer.Option("--detach", help="Run in the background, and print the run's id.")
]
RunId = Annotated[
    str | None, typer.Argument(help="A run's id; by default the latest.", metavar="RUN")
]
InRun = Annotated[
    str | None,
    typer.Option("--run", help="The run to look in; by default the latest with that id."),
]
Id = Annotated[str, typer.Argument(help="A workstream or ticket.")]
Ids = Annotated[list[str], typer.Argument(help="Workstreams or tickets.", metavar="ID...")]
Target = Annotated[
    str | None,
    typer.Option(help="The branch to land on; created if it does not exist.", metavar="BRANCH"),
]
Remote = Annotated[
    str | None, typer.Option(help="Use the queue on this git remote.", metavar="NAME")
]
Runner = Annotated[str | None, typer.Option(help=f"The agent CLI: {', '.join(CLI_NAMES)}.")]
GoalFile = Annotated[Path | None, typer.Option(help="Read the goal from a file, or - for stdin.")]
Insecure = Annotated[
    bool, typer.Option("--insecure", help="Allow a cluster that is neither TLS nor loopback.")
]
