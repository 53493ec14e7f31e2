"""A run's journal: one JSON event a line, only ever appended to, by any number of processes.

A writer may be killed, or the disk may fill, in the middle of a line. So a reader skips a line that it cannot parse,
and a writer starts on a fresh one.
"""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from conductor_queue import files
from conductor_queue.locks import lock

Event = dict[str, Any]


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._offset = 0

    def append(self, event: Mapping[str, Any]) -> None:
        with lock(self.path) as held:
            end = os.lseek(held.fd, 0, os.SEEK_END)
            torn = end > 0 and os.pread(held.fd, 1, end - 1) != b"\n"
            with open(held.fd, "wb", closefd=False) as file:
                file.write(b"\n" * torn + files.dumps(event))

    def news(self) -> Iterator[Event]:
        """The events that this reader has not yet seen."""
        with contextlib.suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self._offset)
            lines = [line for line in file if line.endswith(b"\n")]
            self._offset += sum(map(len, lines))
            for line in lines:
                with contextlib.suppress(files.Damaged):
                    yield files.loads(line, self.path)
