"""Printing. All text goes through here, so that a terminal never obeys any of it."""

import errno
import json
import os
import sys

from conductor.text import printable


def say(text: str, stderr: bool = False) -> bool:
    """Print a line, and return False if that shows that its reader has gone.

    A closed terminal or a `| head` is no error: the command goes on, and its exit code counts.
    """
    stream = sys.stderr if stderr else sys.stdout
    if stream is None:
        return False
    try:
        print(printable(text), file=stream, flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EIO):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True


def say_json(value: object) -> None:
    say(json.dumps(value, indent=2))
