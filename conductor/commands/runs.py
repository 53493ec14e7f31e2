"""`conductor runs`."""

from itertools import islice

from conductor.git.repository import Repo
from conductor.state import runs
from conductor.state.facts import run_statuses
from conductor.state.queue_folder import open_spool
from conductor.state.run import MissingRun, Run
from conductor.state.status import State
from conductor.text import one_line
from conductor.views import summary
from conductor.views.terminal import say, say_json


def main(most: int, as_json: bool) -> int:
    repo = Repo.find()
    spool = open_spool(repo)
    records = []
    lines = []
    for run in islice(runs.every(repo), most):
        try:
            states = [status.state for status in run_statuses(run, spool).values()]
            record = summary.run_as_json(run)
        except MissingRun as error:
            say(f"warning: {error}", stderr=True)
            continue
        records.append({**record, "workstreams": summary.count_states(states)})
        lines.append(_line(run, states))
    if as_json:
        say_json({"runs": records})
    else:
        say("\n".join(lines) or "nothing has run in this repository yet")
    return 0


def _line(run: Run, states: list[State]) -> str:
    is_alive = run.is_alive()
    if run.progress.phase == "working":
        standing = summary.describe_states(states)
    elif run.progress.phase == "proposed":
        standing = "planned"
    else:
        standing = "planning" if is_alive else "no plan"
    if is_alive:
        standing += " (going)"
    about = one_line(run.header.goal or run.header.source or "", 60)
    return f"{run.id:<21}{standing}  {about}".rstrip()
