"""`conductor logs`."""

import time

from conductor.git.repository import Repo
from conductor.landing.queue import LocalQueue
from conductor.state import runs
from conductor.state.facts import run_statuses
from conductor.state.run import Run
from conductor.state.status import DONE, STUCK
from conductor.views import live
from conductor.views.logs import LogReader, logs_of
from conductor.views.terminal import say, say_json
from conductor_queue.spool import Spool


def main(id: str, run_id: str | None, follow: bool, raw: bool, as_json: bool) -> int:
    repo = Repo.find()
    queue = LocalQueue(repo)
    work = queue.find(id, run_id)
    name = work.name
    # A ticket that is at the gates for the first time is not yet in its drain's list.
    run = work.run or _latest_drain(repo)
    if run is None:
        if as_json:
            say_json({"id": name, "logs": []})
        else:
            say(f"nothing has run for {name} yet")
        return 0

    reader = LogReader(run, raw)
    if follow:
        _follow(run, queue.spool, name, None if as_json else reader)
    if as_json:
        logs = [
            {"title": log.title, "lines": list(reader.lines(log))} for log in logs_of(run, name)
        ]
        say_json({"id": name, "run": run.id, "logs": logs})
        return 0
    for line in reader.new_lines(name):
        say(line)
    if not logs_of(run, name):
        say(f"nothing has run for {name} yet")
    return 0


def _latest_drain(repo: Repo) -> Run | None:
    for run in runs.every(repo):
        if run.is_drain:
            return run
    return None


def _follow(run: Run, spool: Spool, name: str, reader: LogReader | None) -> None:
    """Wait until the work is done or stuck, and meanwhile print what the reader gives."""
    entries_seen = -1
    while run.is_alive():
        if reader:
            for line in reader.new_lines(name, with_unfinished_line=False):
                if not say(line):
                    return
        run.refresh()
        if run.progress.entries != entries_seen:
            entries_seen = run.progress.entries
            status = run_statuses(run, spool).get(name)
            if status and status.state in (*DONE, *STUCK):
                return
        time.sleep(live.POLL_SECONDS)
