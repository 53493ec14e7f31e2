"""Showing a run as it goes: the board on a terminal, and plain lines anywhere else."""

import contextlib
import os
import sys
from collections.abc import Iterator

from conductor.git.repository import Repo
from conductor.state.run import Listener
from conductor.views.lines import LinePrinter
from conductor_queue.spool import Spool

POLL_SECONDS = 0.2
"""How often another process looks at a run that it follows."""


@contextlib.contextmanager
def showing(repo: Repo, spool: Spool, run_id: str | None, as_json: bool) -> Iterator[Listener]:
    """Give the listener that shows a run, or without one a drain."""
    if as_json or not _can_draw_a_board():
        yield LinePrinter(stderr=as_json)
        return
    # Plain lines do without rich, which is slow to import.
    from conductor.views.painter import painting

    with painting(repo, spool, run_id) as listener:
        yield listener


def _can_draw_a_board() -> bool:
    if sys.stdout is None or not sys.stdout.isatty():
        return False
    return os.environ.get("TERM", "") not in ("", "dumb", "unknown")
