"""The options of the commands that look at runs."""

from pathlib import Path
from typing import Annotated

import typer

from conductor import commands
from conductor.cli.help import Section
from conductor.cli.options import Id, InRun, Json, RunId

section = Section("Watch")


@section.command("status --json")
def status(
    run_id: RunId = None,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Follow the run until it ends.")
    ] = False,
    as_json: Json = False,
) -> int:
    """Show where each workstream of a run stands."""
    return commands.status.main(run_id, watch=watch, as_json=as_json)


@section.command("wait --timeout 60")
def wait(
    run_id: RunId = None,
    timeout: Annotated[
        float, typer.Option(help="Return after this many seconds at the latest.", min=0)
    ] = 60,
    as_json: Json = False,
) -> int:
    """Return on a run's next change, with a short summary."""
    return commands.wait.main(run_id, timeout, as_json)


@section.command("runs")
def runs(
    most: Annotated[int, typer.Option("--most", "-n", help="How many to list.", min=1)] = 20,
    as_json: Json = False,
) -> int:
    """List runs, newest first."""
    return commands.runs.main(most, as_json)


@section.command("logs login --follow")
def logs(
    id: Id,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until it has ended.")
    ] = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="Leave agents' event streams as they are.")
    ] = False,
    run_id: InRun = None,
    as_json: Json = False,
) -> int:
    """Print what a workstream's workers, architect and gates printed."""
    return commands.logs.main(id, run_id, follow=follow, raw=raw, as_json=as_json)


@section.command("cost --json")
def cost(run_id: RunId = None, as_json: Json = False) -> int:
    """Show tokens and cost for each attempt and role, and for the run."""
    return commands.cost.main(run_id, as_json)


@section.command("report --output report.html")
def report(
    run_id: RunId = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not in the run's folder.")
    ] = None,
    as_json: Json = False,
) -> int:
    """Write a run's timeline, graph, conflicts, gates and costs as one HTML file."""
    return commands.report.main(run_id, output, as_json)
