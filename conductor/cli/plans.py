"""Commands that only read a plan. They need no repository and no agent CLI."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from conductor.cli.app import Json, command, say, say_json
from conductor.errors import ConductorError
from conductor.text import plural

Tag = Annotated[str | None, typer.Option(help="Which list of a Task Master file to read.")]


class Subject(StrEnum):
    plan = "plan"
    settings = "settings"


@command("Plan and run", "import tasks.md --output plan.json", "import")
def import_plan(
    file: Annotated[
        str,
        typer.Argument(help="An Orxa, Task Master, tasks.md, Beads or ralph file, or - for stdin."),
    ],
    tag: Tag = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to this file, not to stdout.")
    ] = None,
) -> None:
    """Turn another tool's plan into conductor's own JSON."""
    from conductor.plan.read import read

    plan = read(file, tag)
    data = plan.as_data()
    if output is None or str(output) == "-":
        return say_json(data)
    try:
        if file != "-" and output.exists() and output.samefile(file):
            raise ConductorError(
                f"{output} is the file being imported", "Give --output another name."
            )
        output.write_text(json.dumps(data, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")
    except OSError as error:
        raise ConductorError(f"cannot write {output}: {error.strerror}") from None
    say(f"Wrote {plural(len(plan.workstreams), 'workstream')} to {output}")


@command("Plan and run", "graph plan.json --mermaid")
def graph(
    plan: Annotated[
        str, typer.Argument(help="A plan in any format that `run` takes, or - for stdin.")
    ],
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
    tag: Tag = None,
    as_json: Json = False,
) -> None:
    """Draw a plan's dependencies, with the longest path marked."""
    from shutil import get_terminal_size

    from conductor.plan.read import read
    from conductor.views import graph as view

    if mermaid and as_json:
        raise ConductorError("--mermaid and --json are two kinds of output", "Choose one.")
    found = read(plan, tag)
    if as_json:
        say_json(view.as_json(found))
    else:
        say(view.as_mermaid(found) if mermaid else view.as_text(found, get_terminal_size().columns))


@command("Set up", "schema plan > plan.schema.json")
def schema(
    subject: Annotated[Subject, typer.Argument(help="Which file to describe.")] = Subject.plan,
) -> None:
    """Print the JSON Schema of plans or of conductor.toml, for editors."""
    from conductor.plan.schema import of_plan, of_settings

    say_json(of_plan() if subject is Subject.plan else of_settings())
