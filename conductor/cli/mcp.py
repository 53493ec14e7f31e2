"""`mcp`: conductor as tools for an agent."""

from pathlib import Path
from typing import Annotated

import typer

from conductor.cli.app import command
from conductor.errors import ConductorError


@command("Set up", "mcp")
def mcp(
    repository: Annotated[
        Path,
        typer.Option(
            "--repository", "-C", help="The repository to work in.", exists=True, file_okay=False
        ),
    ] = Path(),
) -> None:
    """Serve plan, run, status, wait and logs to an MCP client, over stdio."""
    try:
        from conductor.mcp import server
    except ImportError as error:
        hint = "Install conductor again with its `mcp` extra, or add `mcp>=2` to its environment."
        raise ConductorError(
            f"this command needs the MCP SDK, version 2 or later ({error})", hint
        ) from None
    server(repository).run("stdio")
