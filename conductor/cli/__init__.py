"""The command line: one module per command or family of commands, and the one place where errors are shown."""

import sys
from importlib import import_module

from conductor.cli.app import app, say
from conductor.errors import ConductorError
from conductor_queue.files import Damaged, NewerFormat
from conductor_workers.agent import Unusable
from conductor_workers.git import GitError

# In the order of `--help`.
MODULES: list[str] = ["plans", "init", "install", "agents", "doctor"]
EXPECTED = (ConductorError, NewerFormat, Damaged, Unusable, GitError, OSError)


def main() -> None:
    for module in MODULES:
        import_module(f"conductor.cli.{module}")
    try:
        app(prog_name="conductor")
    except EXPECTED as error:
        _leave(error)
    except ExceptionGroup as group:
        if group.split(EXPECTED)[1]:
            raise
        _leave(group)


def _leave(error: BaseException) -> None:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    say(f"conductor: {error}", err=True)
    if isinstance(error, ConductorError):
        if error.hint:
            say(error.hint, err=True)
        sys.exit(error.code)
    sys.exit(1 if isinstance(error, GitError | OSError) else 2)
