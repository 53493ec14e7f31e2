"""The options of the commands that set things up."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from conductor import commands
from conductor.cli.help import Section
from conductor.cli.options import Json, Runner

section = Section("Set up")

Project = Annotated[
    bool,
    typer.Option("--project", help="Use this repository's .opencode/, not ~/.config/opencode."),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="List what would change, and change nothing.")
]


class SchemaOf(StrEnum):
    plan = "plan"
    settings = "settings"


@section.command("schema plan > plan.schema.json")
def schema(
    subject: Annotated[SchemaOf, typer.Argument(help="plan or settings.")] = SchemaOf.plan,
) -> int:
    """Print the JSON Schema of plans or of conductor.toml, for editors."""
    return commands.schema.main(subject.value)


@section.command("init --yes --model PROVIDER/MODEL")
def init(
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Write the proposal without asking.")
    ] = False,
    model: Annotated[
        str | None, typer.Option(help="The main model, for roles that have none of their own.")
    ] = None,
    fast_model: Annotated[
        str | None, typer.Option(help="The model for small changes, searches and docs.")
    ] = None,
    runner: Runner = None,
    orxa_file: Annotated[
        Path | None, typer.Option("--orxa", help="The orxa.json to take settings from.")
    ] = None,
    no_orxa: Annotated[bool, typer.Option("--no-orxa", help="Ignore any orxa.json.")] = False,
) -> int:
    """Detect this project's setup and tests, and propose a conductor.toml."""
    return commands.init.main(runner, model, fast_model, orxa_file, no_orxa=no_orxa, yes=yes)


@section.command("install")
def install(
    project: Project = False,
    dry_run: DryRun = False,
    rollback: Annotated[
        bool,
        typer.Option("--rollback", help="Undo the last install. Repeat it to go further back."),
    ] = False,
) -> int:
    """Add /orchestrate and the other commands, agents and skills to OpenCode, or upgrade them."""
    return commands.install.main(project=project, dry_run=dry_run, rollback=rollback)


@section.command("uninstall")
def uninstall(project: Project = False, dry_run: DryRun = False) -> int:
    """Remove conductor's files from OpenCode. Files that you wrote or edited stay."""
    return commands.install.uninstall(project=project, dry_run=dry_run)


@section.command("agents --json")
def agents(as_json: Json = False) -> int:
    """List the roles, with their models and where each is defined."""
    return commands.agents.main(as_json)


@section.command("doctor --run")
def doctor(
    run: Annotated[
        bool,
        typer.Option("--run", help="Also run setup and the gates in a fresh worktree, timed."),
    ] = False,
    as_json: Json = False,
) -> int:
    """Check git, the settings, the sandbox, the gates, and the agent CLIs and their logins."""
    return commands.doctor.main(run=run, as_json=as_json)


@section.command("mcp")
def mcp(
    repository: Annotated[
        Path,
        typer.Option(
            "--repository", "-C", help="The repository to work in.", exists=True, file_okay=False
        ),
    ] = Path(),
) -> int:
    """Let an MCP client plan, start and follow runs, over stdio."""
    return commands.mcp.main(repository)


@section.command("demo")
def demo(
    folder: Annotated[
        Path | None, typer.Argument(help="Create the sample here, and keep it.", metavar="FOLDER")
    ] = None,
) -> int:
    """Run a plan on a sample project. It needs no key and no agent CLI."""
    return commands.demo.main(folder)


memory = Section()


@memory.command("memory show")
def show(as_json: Json = False) -> int:
    """Print the notes."""
    return commands.memory.show(as_json)


@memory.command('memory add "Run the tests with make check"')
def add(text: Annotated[list[str], typer.Argument(help="The note.")]) -> int:
    """Add a note."""
    return commands.memory.add(text)


@memory.command('memory forget "make check"')
def forget(
    text: Annotated[
        list[str], typer.Argument(help="The note, or words that match only that note.")
    ],
) -> int:
    """Remove one note."""
    return commands.memory.forget(text)


@memory.command("memory clear")
def clear() -> int:
    """Remove all the notes."""
    return commands.memory.clear()
