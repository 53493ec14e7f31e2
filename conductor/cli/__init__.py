"""The command line: one module per command or family of commands, and the one place where errors are shown."""

import errno
import io
import sys
from importlib import import_module
from typing import get_args

from conductor.cli.app import Group, app, first_error, say
from conductor.errors import ConductorError
from conductor_queue.files import Damaged, NewerFormat
from conductor_workers.agent import Unusable
from conductor_workers.git import GitError

# In the order of `--help`.
MODULES: list[str] = [
    "run",
    "plans",
    "status",
    "report",
    "drain",
    "queue",
    "step_in",
    "init",
    "install",
    "agents",
    "doctor",
    "mcp",
    "memory",
    "demo",
]
EXPECTED = (ConductorError, NewerFormat, Damaged, Unusable, GitError, OSError)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    for module in MODULES:
        import_module(f"conductor.cli.{module}")
    places = [*get_args(Group), *(f"conductor.cli.{module}" for module in MODULES)]
    order = {place: number for number, place in enumerate(places)}
    app.registered_commands.sort(key=lambda c: (order.get(str(c.rich_help_panel), 0), order[c.callback.__module__]))
    try:
        app(prog_name="conductor")
    except EXPECTED as error:
        _leave(error)
    except ExceptionGroup as group:
        if group.split(EXPECTED)[1]:
            raise
        _leave(group)


def _leave(error: BaseException) -> None:
    error = first_error(error)
    say(f"conductor: {error}", err=True)
    if isinstance(error, ConductorError):
        if error.hint:
            say(error.hint, err=True)
        sys.exit(error.code)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        say("Nothing is lost. Free some space, then `conductor resume` or `conductor drain`.", err=True)
    sys.exit(1 if isinstance(error, GitError | OSError) else 2)
