"""A workstream's logs, oldest first, with agents' event streams made readable."""

import contextlib
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from conductor.config.settings import DEFAULTS
from conductor.state import final_check
from conductor.state.progress import Launch
from conductor.state.run import Run
from conductor.state.slots import slot_pool
from conductor.text import one_line
from conductor.views.summary import describe_launch
from conductor_workers import secret_text
from conductor_workers.ask import readable
from conductor_workers.runners import runner_class

TAIL_BYTES = 64 * 1024
TAIL_LINES = 200


@dataclass(frozen=True)
class Log:
    key: str
    title: str
    started: float
    is_stream: bool = False


def is_event_stream(launch: Launch) -> bool:
    return launch.runner is not None and runner_class(launch.runner).prints_events


def logs_of(run: Run, name: str) -> list[Log]:
    logs = []
    for launch in run.progress.launches.values():
        if launch.id == name:
            title = describe_launch(launch)
            logs.append(Log(launch.key, title, launch.started, is_event_stream(launch)))
    for gate_run in run.progress.gate_runs.values():
        if name in gate_run.tickets or (gate_run.is_final and name == final_check.NAME):
            logs.append(Log(gate_run.key, f"gates on {gate_run.commit[:10]}", gate_run.started))
    return sorted(logs, key=lambda log: log.started)


def secrets_of(run: Run) -> list[str]:
    """The values to blank out of its logs, which people share and agents read."""
    return list(slot_pool(run.repo, DEFAULTS).secret_values())


def read_tail(log: Path, size: int) -> tuple[bytes, int]:
    """Read the end of a log, and say how many bytes come before it."""
    try:
        with log.open("rb") as file:
            skipped = file.seek(max(log.stat().st_size - size, 0))
            return file.read(size), skipped
    except FileNotFoundError:
        return b"", 0
    except PermissionError:
        return b"(only the user who ran it can read this log)\n", 0


def last_words(log: Path, is_stream: bool, secrets: Collection[str]) -> str:
    """The last line that says anything."""
    tail, skipped = read_tail(log, TAIL_BYTES)
    if is_stream:
        # An event that is half written cannot be read.
        tail = tail[: tail.rfind(b"\n") + 1]
    lines = tail.splitlines()
    if skipped:
        lines = lines[1:]
    for data in reversed(lines[-TAIL_LINES:]):
        line = secret_text.redact(data.decode(errors="replace"), secrets)
        if is_stream:
            line = readable(line) or ""
        words = one_line(line, 300)
        if words:
            return words
    return ""


class LogReader:
    """Gives each line once, so that it can be asked again while the logs grow."""

    def __init__(self, run: Run, raw: bool = False) -> None:
        self._run = run
        self._raw = raw
        self._secrets = secrets_of(run)
        self._bytes_read: dict[str, int] = {}

    def new_lines(self, name: str, with_unfinished_line: bool = True) -> Iterator[str]:
        """What is new in all of a workstream's logs, each under its title."""
        self._run.refresh()
        for log in logs_of(self._run, name):
            if log.key not in self._bytes_read:
                self._bytes_read[log.key] = 0
                clock = time.strftime("%H:%M:%S", time.localtime(log.started))
                yield f"== {log.title}, {clock} =="
            yield from self.lines(log, with_unfinished_line)

    def lines(self, log: Log, with_unfinished_line: bool = True) -> Iterator[str]:
        path = self._run.paths.log(log.key)
        with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
            file.seek(self._bytes_read.setdefault(log.key, 0))
            for data in file:
                if not with_unfinished_line and not data.endswith(b"\n"):
                    return
                self._bytes_read[log.key] += len(data)
                line = data.decode(errors="replace").rstrip("\r\n")
                line = secret_text.redact(line, self._secrets)
                shown = readable(line) if log.is_stream and not self._raw else line
                if shown is not None:
                    yield shown
