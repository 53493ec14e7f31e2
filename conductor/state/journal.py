"""A run's journal: one JSON event a line, only ever appended to, by any number of processes.

A writer may be killed, or the disk may fill, in the middle of a line. So a reader skips a line that
is not JSON, and a writer starts on a fresh one.
"""

import os
from pathlib import Path
from typing import Any, get_args

from conductor.state import format_1
from conductor.state.events import Entry, Event
from conductor_queue import files
from conductor_queue.locks import lock

_EVENT_TYPES = {event_type.TAG: event_type for event_type in get_args(Event)}


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._bytes_read = 0

    def append(self, *entries: Entry, durable: bool = False) -> None:
        lines = b"".join(map(_line_of, entries))
        with lock(self.path) as held:
            size = os.lseek(held.fd, 0, os.SEEK_END)
            if size > 0 and os.pread(held.fd, 1, size - 1) != b"\n":
                lines = b"\n" + lines
            with open(held.fd, "wb", closefd=False) as file:
                file.write(lines)
            if durable:
                os.fsync(held.fd)

    def read_new(self) -> list[Entry]:
        """Read the entries that this reader has not yet seen. Raises Damaged for an unknown one."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._bytes_read)
                lines = [line for line in file if line.endswith(b"\n")]
        except FileNotFoundError:
            return []
        entries = []
        for line in lines:
            try:
                record = files.loads(line, self.path)
            except files.Damaged:
                continue
            entries += self._decode(record)
        self._bytes_read += sum(map(len, lines))
        return entries

    def _decode(self, record: dict[str, Any]) -> list[Entry]:
        try:
            return [_entry_of(current) for current in format_1.upgrade_event(record)]
        except (KeyError, TypeError):
            tag = record.get("event")
            raise files.Damaged(f"{self.path} has an event `{tag}` that cannot be read") from None


def _line_of(entry: Entry) -> bytes:
    event = entry.event
    return files.dumps({"time": entry.time, "by": entry.process, "event": event.TAG, **vars(event)})


def _entry_of(record: dict[str, Any]) -> Entry:
    fields = dict(record)
    time = fields.pop("time")
    if not files.is_time(time):
        raise TypeError("not a time")
    process = fields.pop("by")
    event_type = _EVENT_TYPES[fields.pop("event")]
    return Entry(time, process, event_type(**fields))
