"""`report`: a run as one HTML file."""

import os
from pathlib import Path
from typing import Annotated

import typer

from conductor.cli.app import Json, command, say, say_json
from conductor.cli.run import RunId
from conductor.errors import ConductorError
from conductor.git.repository import Repo


@command("Watch", "report --output report.html")
def report(
    run_id: RunId = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write here, not in the run's folder.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a run's timeline, graph, conflicts, gates and costs as one HTML file."""
    from conductor.state import runs
    from conductor.views.report import html

    run = runs.find(Repo.find(), run_id)
    page, path = html(run), Path(os.path.abspath(output or run.folder / "report.html"))
    if str(output) == "-" and not as_json:
        return print(page)
    try:
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise ConductorError(f"cannot write {path}: {error.strerror}") from None
    say_json({"run": run.id, "file": str(path)}) if as_json else say(str(path))
