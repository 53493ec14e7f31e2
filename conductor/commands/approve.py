"""`conductor approve`."""

from conductor.commands.common.queues import (
    command_on,
    open_queue,
    refuse_if_changed_since_shown,
    ticket_to_approve,
    who_lands,
)
from conductor.commands.common.repository import own_repo
from conductor.errors import ConductorError
from conductor.landing.new_tickets import ticket_for_work
from conductor.landing.outcomes import Outcomes
from conductor.landing.queue import Queue
from conductor.landing.remote.queue import RemoteQueue
from conductor.state.events import Built, Queued, Ruled
from conductor.state.lookup import Work
from conductor.state.open_runs import OpenRuns
from conductor.state.status import Stage
from conductor.steps.conflict.outcomes import superseded
from conductor.views.terminal import say
from conductor_queue.ticket import Ticket

# A ticket can be approved before the merger has asked for that.
APPROVABLE = (Stage.NEEDS_APPROVAL, Stage.NEEDS_RESOLUTION_APPROVAL, Stage.QUEUED)


def main(ids: list[str], remote: str | None) -> int:
    queue = open_queue(own_repo(), remote)
    for id in ids:
        work = queue.find(id)
        status = work.status
        if status.stage is Stage.NEEDS_ANSWER:
            _queue_blocked_work(queue, work)
            continue
        ticket = ticket_to_approve(queue, work)
        if ticket is None or status.stage not in APPROVABLE:
            message = f"{work.name} is not waiting for approval"
            if status.reason:
                message += f": {status.reason}"
            raise ConductorError(message, f"`{command_on(queue, 'queue')}` lists what is.")
        refuse_if_changed_since_shown(queue, ticket)
        if status.stage is Stage.NEEDS_RESOLUTION_APPROVAL:
            _record_ruling(work)
            if ticket == work.open_ticket:
                _close_as_superseded(queue, ticket)
                continue
        queue.approve(ticket)
        say(f"approved {work.name} at {ticket.head[:10]}; {who_lands(queue, work)}")
    return 0


def _record_ruling(work: Work) -> None:
    resolved = work.progress.latest_resolution
    if resolved and work.run:
        work.run.record(Ruled(resolved.id, resolved.key))


def _close_as_superseded(queue: Queue, ticket: Ticket) -> None:
    if isinstance(queue, RemoteQueue):
        # Others read this reason too, and a remote keeps no closed ticket's commits.
        queue.close(superseded(ticket, "a person has agreed"))
        say(f"closed {ticket.name} as unchanged; it was at {ticket.head}")
        return
    with OpenRuns(queue.repo) as runs:
        Outcomes(queue.spool, runs).settle(superseded(ticket, "you have agreed"))
    say(f"closed {ticket.name} as unchanged; its work, {ticket.head[:10]}, is kept")


def _queue_blocked_work(queue: Queue, work: Work) -> None:
    run = work.run_of_workstream
    question = work.progress.question
    assert run and question
    if question.head is None:
        hint = f"`conductor retry {work.name}` starts its agent again."
        raise ConductorError(f"{work.name} has no work that could land", hint)
    built = Built(work.name, question.base, question.head, reviewed=True, summary=question.words)
    ticket = ticket_for_work(run, run.workstreams[work.name], built)
    refuse_if_changed_since_shown(queue, ticket)
    # The ticket goes first, so that a live run finds it queued when it hears of the work.
    queue.approve(ticket)
    run.record(built)
    run.record(Queued(work.name, ticket.head))
    say(f"approved {work.name} at {ticket.head[:10]}; {who_lands(queue, work)}")
