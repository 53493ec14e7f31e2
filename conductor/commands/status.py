"""`conductor status`."""

import time

from conductor.git.repository import Repo
from conductor.state import runs
from conductor.state.queue_folder import open_spool
from conductor.state.run import Run
from conductor.views import live, summary
from conductor.views.rows import overview_of
from conductor.views.terminal import say, say_json
from conductor_queue.spool import Spool


def main(run_id: str | None, watch: bool, as_json: bool) -> int:
    repo = Repo.find()
    spool = open_spool(repo)
    if watch:
        run = runs.find_current(repo, run_id)
        _follow(run, spool, as_json)
    else:
        run = runs.find(repo, run_id)
    overview = overview_of(run, spool)
    if as_json:
        say_json(summary.as_json(run, overview))
    else:
        say(summary.as_text(run, overview, everything=True))
    return 0


def _follow(run: Run, spool: Spool, as_json: bool) -> None:
    run.refresh()
    if not run.is_alive():
        return
    say(f"following run {run.id}; Ctrl-C leaves it going", stderr=True)
    with live.showing(run.repo, spool, run.id, as_json) as listener, run.listening(listener):
        while run.is_alive():
            time.sleep(live.POLL_SECONDS)
            run.refresh()
        run.refresh()
