"""Keeping the board at the bottom of the terminal, from a thread, so that it holds nothing up.

The cursor rests on an empty line above the board, and the terminal's modes are never changed. So a
resize, a key, a line on stderr or SIGKILL cannot spoil the screen, as with rich's `Live`.
"""

import contextlib
import os
import sys
import threading
from collections import deque
from collections.abc import Iterator

from conductor.git.repository import Repo
from conductor.state.events import Entry, GatesStarted, LaunchStarted, Queued
from conductor.state.run import Listener, Run
from conductor.views.board import draw
from conductor.views.board_model import BoardReader
from conductor.views.lines import Lines
from conductor_queue.spool import Spool

FRAME_SECONDS = 0.25
SHOWN_ON_THE_BOARD = (LaunchStarted, Queued, GatesStarted)
"""Other events get a line above the board, which stays."""
ERASE_LINE = "\x1b[K"
ERASE_BELOW = "\x1b[J"


@contextlib.contextmanager
def painting(repo: Repo, spool: Spool, run_id: str | None) -> Iterator[Listener]:
    painter = _Painter(BoardReader(repo, spool, run_id))
    thread = threading.Thread(target=painter.paint_until_stopped, daemon=True)
    thread.start()
    try:
        yield painter.hear
    finally:
        painter.stop()
        thread.join()


class _Painter:
    def __init__(self, reader: BoardReader) -> None:
        self._reader = reader
        self._fd = sys.stdout.fileno()
        self._heard: deque[tuple[str, Entry]] = deque()
        self._stopped = threading.Event()
        self._lines = Lines()
        self._shown_board: list[str] = []

    def hear(self, run: Run, entry: Entry) -> None:
        self._heard.append((run.id, entry))

    def stop(self) -> None:
        self._stopped.set()

    def paint_until_stopped(self) -> None:
        while not self._stopped.wait(FRAME_SECONDS):
            self._paint(is_last=False)
        self._paint(is_last=True)

    def _paint(self, is_last: bool) -> None:
        if not self._is_in_foreground():
            # A job in the background must not draw over the shell.
            self._write(self._new_lines(has_board=False))
            self._shown_board = []
            return
        new_lines = self._new_lines(has_board=True)
        board = [] if is_last else self._draw()
        if new_lines or is_last or board != self._shown_board:
            self._write(_repaint(new_lines, board))
        self._shown_board = board

    def _new_lines(self, has_board: bool) -> str:
        text = ""
        while self._heard:
            run_id, entry = self._heard.popleft()
            self._reader.hear(run_id, entry.event)
            if has_board and isinstance(entry.event, SHOWN_ON_THE_BOARD):
                continue
            line = self._lines.line_for(entry)
            if line:
                text += f"{line}\n"
        return text

    def _draw(self) -> list[str]:
        try:
            size = os.get_terminal_size(self._fd)
            return draw(self._reader.read(), (size.columns or 80) - 1, (size.lines or 24) - 1)
        except Exception:
            # If something is really wrong, the run itself says so.
            return self._shown_board

    def _is_in_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self._fd) == os.getpgrp()
        except OSError:
            return True

    def _write(self, text: str) -> None:
        # The terminal may have gone.
        with contextlib.suppress(OSError), open(self._fd, "wb", closefd=False) as terminal:
            terminal.write(text.encode(sys.stdout.encoding, "replace"))


def _repaint(new_lines: str, board: list[str]) -> str:
    """The text that prints the lines, draws the board below them, and takes the cursor back."""
    if not board:
        return f"\r{ERASE_BELOW}{new_lines}"
    # With no lines to make room for, the board is drawn over itself, which does not flicker.
    text = f"\r{ERASE_BELOW}{new_lines}" if new_lines else f"\r{ERASE_LINE}"
    text += "".join(f"\n{line}{ERASE_LINE}" for line in board)
    cursor_up = f"\x1b[{len(board)}A"
    return f"{text}{ERASE_BELOW}\r{cursor_up}"
