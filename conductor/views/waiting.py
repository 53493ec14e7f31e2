"""Why a workstream that could start has not, in a run that is going."""

import time
from collections.abc import Mapping

from conductor.plan.patterns import overlap
from conductor.state import turns
from conductor.state.run import Run
from conductor.state.status import Stage, Status

_AT_WORK = ("running", "queued", "resolving")
MOST_COMPARED = 200
"""Of the waiting workstreams, those whose files are compared. A board shows fewer."""


def reasons_for_waiting(run: Run, statuses: Mapping[str, Status]) -> dict[str, str]:
    """These take the place of the reasons from earlier attempts, which are stale."""
    rivals = turns.rivals_of(run, turns.read_entries(run.repo))
    workstreams = run.workstreams
    at_work = [id for id in workstreams if statuses[id].state in _AT_WORK and workstreams[id].files]
    reasons: dict[str, str] = {}
    for id, workstream in workstreams.items():
        status = statuses[id]
        if status.state != "waiting" or status.stage is Stage.WAITING_FOR_DEPENDENCIES:
            continue
        postponed = run.progress.of(id).postponed
        if postponed and (postponed.until is None or postponed.until > time.time()):
            continue
        reason = "it waits for a free slot"
        if run.progress.request:
            reason = "it waits for `conductor resume`"
        elif workstream.files and len(reasons) < MOST_COMPARED:
            own = [each for each in at_work if overlap(workstream.files, workstreams[each].files)]
            rival = turns.first_in_the_way(workstream.files, rivals)
            if own:
                reason = f"it waits for {own[0]}, which changes the same files"
            elif rival:
                reason = f"it waits for {rival.describe()}"
        reasons[id] = reason
    return reasons
