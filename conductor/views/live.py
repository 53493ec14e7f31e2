"""Showing a run as it goes: the board on a terminal, and plain lines anywhere else."""

import contextlib
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from conductor.git.repository import Repo
from conductor.state.journal import Event
from conductor.state.runs import Listener
from conductor.views.lines import Lines
from conductor_queue.spool import Spool

if TYPE_CHECKING:
    from conductor.views.board_model import Lookout

FRAME = 0.25
ON_THE_BOARD = ("started", "queued", "gating")
"""The other events also get a line above it, which stays."""


@contextlib.contextmanager
def showing(repo: Repo, spool: Spool, run_id: str | None, as_json: bool) -> Iterator[Listener]:
    """A run, or without one a drain. The board has a thread to itself, so a slow terminal holds nothing up."""
    if (
        as_json
        or not (sys.stdout and sys.stdout.isatty())
        or os.environ.get("TERM", "") in ("", "dumb", "unknown")
    ):
        yield Lines(sys.stderr if as_json else sys.stdout)
        return
    from conductor.views.board_model import Lookout

    heard, over = deque[tuple[str, Event]](), threading.Event()
    painter = threading.Thread(
        target=_paint, args=(Lookout(repo, spool, run_id), heard, over), daemon=True
    )
    painter.start()
    try:
        yield lambda run, event: heard.append((run.id, event))
    finally:
        over.set()
        painter.join()


def _paint(lookout: "Lookout", heard: deque[tuple[str, Event]], over: threading.Event) -> None:
    """The cursor rests on an empty line above the board, and the terminal's modes are never changed.

    So a resize, a key, a line on stderr or SIGKILL cannot spoil the screen, as each would with rich's `Live`.
    """
    from conductor.views.board import draw

    fd, lines, shown, ending = sys.stdout.fileno(), Lines(), list[str](), False
    while not ending:
        ending, in_front, board = over.wait(FRAME), _in_front(fd), []
        events = [heard.popleft() for _ in range(len(heard))]
        news = [
            lines.new(event)
            for _, event in events
            if not (in_front and event["event"] in ON_THE_BOARD)
        ]
        for id, event in events:
            lookout.hear(id, event)
        if in_front and not ending:
            board = shown
            with contextlib.suppress(
                Exception
            ):  # Ctrl-C also hits its git calls. What is really wrong, the run says.
                size = os.get_terminal_size(fd)
                board = draw(lookout.look(), (size.columns or 80) - 1, (size.lines or 24) - 1)
        text = "".join(f"{each}\n" for each in news if each)
        if in_front and (text or ending or board != shown):
            text = "\r\x1b[J" + text if text or not board else "\r\x1b[K"
            text += "".join(f"\n{each}\x1b[K" for each in board) + (
                f"\x1b[J\r\x1b[{len(board)}A" if board else ""
            )
        shown = board
        with (
            contextlib.suppress(OSError),
            open(fd, "wb", closefd=False) as terminal,
        ):  # It may have gone.
            terminal.write(text.encode(sys.stdout.encoding, "replace"))


def _in_front(fd: int) -> bool:
    """A job in the background must not draw over the shell."""
    try:
        return os.tcgetpgrp(fd) == os.getpgrp()
    except OSError:
        return True
