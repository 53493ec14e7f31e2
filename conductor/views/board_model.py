"""What the board shows, read from disk. Nothing here shares an object with the engine, which is on another thread."""

import contextlib
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from conductor.git.repository import Repo
from conductor.state import status
from conductor.state.journal import Event
from conductor.state.progress import GateRun, Launch
from conductor.state.runs import Run
from conductor.state.status import Row
from conductor.text import one_line
from conductor_queue.spool import Spool
from conductor_queue.ticket import CLOSED
from conductor_workers.ask import readable
from conductor_workers.runners import runner_class

TAIL = 64 * 1024
MOST_CLOSED = 500


@dataclass
class Scene:
    title: str = ""
    since: float = field(default_factory=time.time)
    rows: list[Row] = field(default_factory=list)
    queue: list[str] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    gate: GateRun | None = None
    doing: dict[str, str] = field(default_factory=dict)
    """The last words of each launch and gate that is going, by its key."""
    request: str | None = None


def last_words(log: Path, is_stream: bool = False) -> str:
    with contextlib.suppress(FileNotFoundError), log.open("rb") as file:
        start = file.seek(max(log.stat().st_size - TAIL, 0))
        data = file.read(TAIL)
        lines = (data[: data.rfind(b"\n") + 1] if is_stream else data).splitlines()[bool(start) :]
        for line in (line.decode(errors="replace") for line in reversed(lines[-200:])):
            if words := one_line((readable(line) or "") if is_stream else line, 300):
                return words
    return ""


class Lookout:
    """Over the run with that id, or else over a drain of the queue."""

    def __init__(self, repo: Repo, spool: Spool, id: str | None = None) -> None:
        self.repo = replace(repo)
        self.spool = Spool(spool.home)
        self.spool.damage = (
            spool.damage
        )  # Whoever reads a damaged ticket first moves it, and the drain must report it.
        self.runs = {id: Run(self.repo, id)} if id else {}
        self.own = self.runs.get(id or "")
        self.scene = Scene("Draining the queue")
        self._closed: dict[str, Row] = {}
        self._events = -1
        self._earliest = self._latest = 0.0

    def hear(self, id: str, event: Event) -> None:
        self.runs.setdefault(id, Run(self.repo, id))
        if not self.own and event["event"] == "settled" and event["kind"] in CLOSED:
            state: status.State = "landed" if event["kind"] == "landed" else "unchanged"
            row = Row(
                event["id"],
                event["title"],
                state,
                event["reason"],
                event["commit"],
                ticket=event["ticket"],
            )
            self._closed = dict([*self._closed.items(), (event["ticket"], row)][-MOST_CLOSED:])

    def look(self) -> Scene:
        scene, runs = self.scene, list(self.runs.values())
        for run in runs:
            run.refresh()
        if own := self.own:
            scene.title = own.header.goal or Path(own.header.source or f"Run {own.id}").name
            scene.since, scene.request = own.tally.opened or own.header.created, own.tally.request
        events, now = sum(run.tally.events for run in runs), time.monotonic()
        if now >= (self._earliest if events != self._events else self._latest):
            self._survey()
            # The rows cost git calls and the queue's lock, so they get at most a tenth of the time.
            self._events, self._earliest = events, now + 10 * (time.monotonic() - now)
            self._latest = self._earliest + 2

        scene.launches, scene.gate, said, scene.doing = [], None, scene.doing, {}
        for run in runs:
            for launch in run.tally.launches.values():
                if own or launch.started >= scene.since:
                    scene.launches.append(launch)
                if launch.ended is None and launch.started >= scene.since:
                    words = last_words(
                        run.log(launch.key),
                        bool(launch.runner and runner_class(launch.runner).prints_events),
                    )
                    scene.doing[launch.key] = words or said.get(launch.key, "")
            gate = next(reversed(run.tally.gates.values()), None)
            if gate and gate.ended is None and gate.started >= scene.since:
                scene.gate, scene.doing[gate.key] = gate, last_words(run.log(gate.key))
        return scene

    def _survey(self) -> None:
        queue = self.spool.contents()
        self.scene.queue = [ticket.name for ticket in queue.waiting.values()]
        if self.own:
            self.scene.rows = status.rows(self.own, self.spool)
            return
        rows = dict(self._closed)
        for ticket in queue.tickets():
            row = rows[ticket.id] = Row(ticket.name, ticket.title, "queued", ticket=ticket.id)
            if outcome := queue.aside.get(ticket.id) or self.spool.delay(ticket):
                row.state, row.reason = status.of_outcome(outcome, row.id)[0], outcome.reason
        for row in rows.values():
            for progress in (run.of(row.id) for run in self.runs.values()):
                if progress.ticket == row.ticket:
                    row.attempts, row.reason = progress.launches, progress.waiting or row.reason
                    if row.state == "waiting" and row.attempts and row.attempts[-1].ended is None:
                        row.state = "running"
        self.scene.rows = list(rows.values())
