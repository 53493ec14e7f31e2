"""The command line: one module per command or family of commands, and the one place where errors are shown."""

import atexit
import errno
import gc
import io
import sys
from importlib import import_module
from typing import get_args

from conductor.cli.idle import PLAIN_DRAINS, why_idle
from conductor.errors import ConductorError, first_error
from conductor.git.repository import Repo
from conductor.text import printable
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
    try:
        if sys.argv[1:] not in PLAIN_DRAINS or not (why := why_idle(Repo.find())):
            _dispatch()
        elif len(sys.argv) == 2:
            print(why)
    except EXPECTED as error:
        _leave(error)
    except ExceptionGroup as group:
        if group.split(EXPECTED)[1]:
            raise
        _leave(first_error(group))


def _dispatch() -> None:
    # Imports make many objects and no garbage; looking for some was a tenth of a short drain.
    gc.set_threshold(20_000, 1, 1)
    atexit.register(gc.freeze)
    from conductor.cli.app import Group, app

    for module in MODULES:
        import_module(f"conductor.cli.{module}")
    places = [*get_args(Group), *(f"conductor.cli.{module}" for module in MODULES)]
    order = {place: number for number, place in enumerate(places)}
    app.registered_commands.sort(
        key=lambda c: (order.get(str(c.rich_help_panel), 0), order[c.callback.__module__])
    )
    app(prog_name="conductor")


def _leave(error: BaseException) -> None:
    hint, code = "", 1 if isinstance(error, GitError | OSError) else 2
    if isinstance(error, ConductorError):
        hint, code = error.hint, error.code
    elif isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        hint = "Nothing is lost. Free some space, then `conductor resume` or `conductor drain`."
    print(printable(f"conductor: {error}\n{hint}").rstrip(), file=sys.stderr)
    sys.exit(code)
