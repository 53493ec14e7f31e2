"""Following a run from another process: to its end, or in short calls, as an agent with a time limit must."""

import sys
import time
from dataclasses import dataclass
from typing import Any

from conductor.git.repository import Repo
from conductor.state import runs, status
from conductor.state.journal import Event
from conductor.state.runs import Run
from conductor.text import listing
from conductor.views import live, summary
from conductor.views.lines import line

POLL = 0.2
MOST_LINES = 12


@dataclass(frozen=True)
class News:
    run: Run
    going: bool
    rows: list[status.Row]
    lines: list[str]

    @property
    def code(self) -> int:
        closed = self.run.tally.closed
        if self.going or (
            self.run.header.kind != "goal" and all(row.state in status.DONE for row in self.rows)
        ):
            return 0
        if closed is None:
            return 130
        return int(closed["code"] or self.run.header.kind != "goal")

    @property
    def plan(self) -> str | None:
        return (self.run.tally.closed or {}).get("shown")

    def text(self) -> str:
        if not self.going:
            return f"{self.plan or summary.text(self.run, self.rows)}\nended with exit code {self.code}"
        busy = [row.id for row in self.rows if row.state in ("running", "resolving")]
        stands = "planning" if self.run.header.kind == "goal" else summary.counts(self.rows)
        return "\n".join(
            [*self.lines, f"still going: {stands}{f' (at work: {listing(busy)})' if busy else ''}"]
        )

    def as_json(self) -> dict[str, Any]:
        planned = {"plan": self.plan, "plan_file": (self.run.tally.closed or {}).get("file")}
        return summary.as_json(self.run, self.rows) | {
            "running": self.going,
            "code": self.code,
            **planned,
        }


def watch(repo: Repo, run_id: str | None, as_json: bool) -> Run:
    """Returns the run once it has ended. One that only planned is followed into the run of its plan."""
    run = runs.current(repo, run_id)
    run.refresh()
    if not run.is_alive():
        return run
    print(f"following run {run.id}; Ctrl-C leaves it going", file=sys.stderr)
    with live.showing(repo, repo.spool, run.id, as_json) as listener:
        run.listeners.append(listener)
        while run.is_alive():
            time.sleep(POLL)
            run.refresh()
        run.refresh()
        run.listeners.remove(listener)
    return run if runs.current(repo, run.id).id == run.id else watch(repo, run.id, as_json)


def next_change(repo: Repo, run_id: str | None, timeout: float) -> News:
    run, deadline = runs.current(repo, run_id), time.monotonic() + timeout
    heard: list[Event] = []
    run.refresh()
    run.listeners.append(lambda _, event: heard.append(event))
    while run.is_alive() and time.monotonic() < deadline and not any(map(line, heard)):
        time.sleep(POLL)
        run.refresh()
    going = run.is_alive()
    if not going and (latest := runs.current(repo, run.id)).id != run.id:
        run, going = latest, latest.is_alive()
    return News(run, going, status.rows(run), list(filter(None, map(line, heard)))[-MOST_LINES:])
