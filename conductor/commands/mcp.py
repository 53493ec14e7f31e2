"""`conductor mcp`."""

from pathlib import Path

from conductor.errors import ConductorError


def main(repository: Path) -> int:
    try:
        # The SDK is optional.
        from conductor.mcp import server
    except ImportError as error:
        hint = "Install conductor again with its `mcp` extra, or add `mcp>=2` to its environment."
        message = f"this command needs the MCP SDK, version 2 or later ({error})"
        raise ConductorError(message, hint) from None
    server(repository).run("stdio")
    return 0
