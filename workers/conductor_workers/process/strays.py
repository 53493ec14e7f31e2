"""Ending a job's processes by a mark in their environment, where the shim could not.

That is so if the shim itself was killed, and on a system with no subreaper, such as macOS.
"""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import psutil

VARIABLE = "CONDUCTOR_JOB"
MOST_ROUNDS = 100


def new_mark() -> str:
    return os.urandom(12).hex()


def marked(mark: str) -> "Iterator[psutil.Process]":
    """Yield every process that has the mark. Blocks."""
    import psutil  # It is slow to import, and many runs on Linux never need it.

    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.environ().get(VARIABLE) == mark:
                yield process


def end(mark: str) -> None:
    """Kill every process that has the mark. Blocks."""
    import psutil

    # A stray may start another just before it is killed.
    for _ in range(MOST_ROUNDS):
        found_one = False
        for process in marked(mark):
            found_one = True
            with contextlib.suppress(psutil.Error, OSError):
                process.kill()
        if not found_one:
            return
        time.sleep(0.01)
