"""Closing held and failed workstreams that are no longer needed.

They would otherwise keep the pull request a draft, and a merge would keep later ones from starting.
"""

from conductor.state.events import Finished
from conductor.state.facts import queue_entry
from conductor.state.pull_request import comment_in
from conductor.state.pull_request_events import Replied
from conductor.state.queue_folder import open_spool
from conductor.state.run import Run
from conductor.state.status import STUCK, Stage, Status
from conductor_queue.ticket import Outcome


def close_stuck_merges(run: Run, statuses: dict[str, Status]) -> None:
    """For when a person has ended the conflict."""
    for id in run.progress.pull_request.merge_ids:
        status = statuses.get(id)
        if status and status.state in STUCK and not status.is_given_up:
            _close(run, id, "the branch no longer conflicts with its base")


def can_be_taken_over(run: Run, id: str, status: Status) -> bool:
    """Whether a reviewer's next words may start its work anew. Finished work is not given up."""
    settled = run.progress.of(id).settled
    if status.is_given_up or (settled and settled.kind == "landed"):
        return False
    return status.stage in (Stage.NEEDS_ANSWER, Stage.FAILED)


def close_work_that_was_taken_over(run: Run, statuses: dict[str, Status]) -> None:
    progress = run.progress.pull_request
    taken = progress.taken_comments(run.workstreams)
    for id, keys in progress.comment_keys.items():
        if id not in statuses or not can_be_taken_over(run, id, statuses[id]):
            continue
        takers = [taken[comment_in(key)].workstream for key in keys]
        if id not in takers:
            # The reviewer hears from the later workstream.
            run.record(Replied(id))
            _close(run, id, f"{takers[-1]} has taken it over, with the reviewer's later words")


def _close(run: Run, id: str, reason: str) -> None:
    spool = open_spool(run.repo)
    entry = queue_entry(spool, spool.contents(), run.progress.of(id).ticket)
    if entry and not entry.is_closed:
        spool.settle([Outcome(entry.ticket, "superseded", reason)])
    run.record(Finished(id, "unchanged", reason))
