"""The command line: the commands' options, and the one place where errors are shown.

It holds no logic. What a command does is in `conductor/commands/`.
"""

import atexit
import gc
import io
import sys

from conductor import commands
from conductor.cli.error_handler import handling_errors
from conductor.commands.common.idle import answer_if_idle

PLAIN_DRAINS = (["drain"], ["drain", "--quiet"], ["drain", "-q"])
"""What cron runs every minute. These do without typer, which is slow to import."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    arguments = sys.argv[1:]
    with handling_errors():
        if arguments in PLAIN_DRAINS:
            sys.exit(_plain_drain(quiet=arguments != ["drain"]))
        _dispatch()


def collect_garbage_seldom() -> None:
    """Imports make many objects and no garbage. Looking for some took a tenth of a short drain."""
    gc.set_threshold(20_000, 1, 1)
    atexit.register(gc.freeze)


def _plain_drain(quiet: bool) -> int:
    if answer_if_idle(quiet):
        return 0
    collect_garbage_seldom()
    return commands.drain.main(remote=None, target=None, quiet=quiet, watch=False, as_json=False)


def _dispatch() -> None:
    collect_garbage_seldom()
    from conductor.cli.app import app

    app(prog_name="conductor")
