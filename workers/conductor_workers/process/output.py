"""A program's output, in a log of bounded size."""

import os
from pathlib import Path
from typing import BinaryIO, Literal

from conductor_queue import sharing
from conductor_queue.files import make_folder

LOG_LIMIT = 16 * 2**20
TAIL_LIMIT = 64 * 2**10

Stream = Literal["stdout", "stderr"]
STREAMS: tuple[Stream, ...] = ("stdout", "stderr")


class BoundedLog:
    """Appends to a log until it is full. After that, only the end of the output is kept."""

    def __init__(self, file: BinaryIO) -> None:
        self.tail = b""
        self._file = file
        self._room = max(LOG_LIMIT - file.tell(), 0)
        self._skipped = 0

    def write(self, chunk: bytes) -> None:
        self.tail = (self.tail + chunk)[-TAIL_LIMIT:]
        kept = chunk[: self._room]
        self._file.write(kept)
        self._room -= len(kept)
        self._skipped += len(chunk) - len(kept)

    def finish(self) -> None:
        """Append the end of the output that did not fit."""
        if self._skipped > TAIL_LIMIT:
            self._file.write(b"\n[... %d bytes left out ...]\n" % (self._skipped - TAIL_LIMIT))
        if self._skipped:
            self._file.write(self.tail[-self._skipped :])


class JoinedStreams:
    """Writes both streams to one log. stderr waits while stdout is in the middle of a line.

    An agent CLI's event can take several reads, and is no longer JSON with a warning inside it.
    """

    def __init__(self, log: BoundedLog) -> None:
        self._log = log
        self._is_line_open = False
        self._waiting = b""

    def write(self, stream: Stream, chunk: bytes) -> None:
        if stream == "stderr":
            self._waiting += chunk
            if not self._is_line_open or len(self._waiting) > TAIL_LIMIT:
                self.flush()
            return
        lines, newline, open_line = chunk.rpartition(b"\n")
        if newline:
            self._log.write(lines + newline)
            self.flush()
        if open_line:
            self._log.write(open_line)
        self._is_line_open = bool(open_line)

    def flush(self) -> None:
        if self._waiting:
            self._log.write(self._waiting)
            self._waiting = b""


def open_log(path: str | Path, flags: int) -> int:
    """An `opener` that keeps a new log from other users, since a job may print secrets.

    Those who share the repository can still read it.
    """
    is_new = not os.path.lexists(path)
    fd = os.open(path, flags, 0o600)
    if is_new:
        sharing.share(path)
    return fd


def log_line(log: Path, line: str) -> None:
    make_folder(log.parent)
    with open(log, "a", encoding="utf-8", errors="replace", opener=open_log) as file:
        print(line, file=file)
