"""A workstream's logs, in the order in which they were written, with agents' event streams made readable."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass

from conductor.state.runs import Run
from conductor_workers.ask import readable
from conductor_workers.runners import runner_class


@dataclass(frozen=True)
class Log:
    key: str
    title: str
    started: float
    is_stream: bool = False


def logs_of(run: Run, name: str) -> list[Log]:
    found = [
        Log(
            each.key,
            f"{each.purpose} {each.attempt} by {each.role or 'its command'}",
            each.started,
            bool(each.runner and runner_class(each.runner).prints_events),
        )
        for each in run.of(name).launches
    ]
    found += [
        Log(gate.key, f"gates on {gate.commit[:10]}", gate.started)
        for gate in run.tally.gates.values()
        if name in gate.tickets
    ]
    return sorted(found, key=lambda log: log.started)


class Reader:
    """Gives each line once, so that it can be asked again while the logs grow."""

    def __init__(self, run: Run, raw: bool = False) -> None:
        self.run = run
        self.raw = raw
        self._offsets: dict[str, int] = {}

    def lines(self, log: Log, to_the_end: bool = True) -> Iterator[str]:
        with contextlib.suppress(FileNotFoundError), self.run.log(log.key).open("rb") as file:
            file.seek(self._offsets.setdefault(log.key, 0))
            for data in file:
                if to_the_end or data.endswith(b"\n"):
                    self._offsets[log.key] += len(data)
                    line = data.decode(errors="replace").rstrip("\r\n")
                    if (
                        shown := readable(line) if log.is_stream and not self.raw else line
                    ) is not None:
                        yield shown

    def news(self, name: str, to_the_end: bool = True) -> Iterator[str]:
        self.run.refresh()
        for log in logs_of(self.run, name):
            if log.key not in self._offsets:
                self._offsets[log.key] = 0
                yield f"== {log.title}, {time.strftime('%H:%M:%S', time.localtime(log.started))} =="
            yield from self.lines(log, to_the_end)
