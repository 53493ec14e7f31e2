"""Starting a workstream on its dependencies' queued work.

Its base is the tip with their tickets picked on top, so its own ticket holds none of their commits.
The merger keeps that ticket back until they land, and picks it onto whatever they have become.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import trio

from conductor.git.history import history_since
from conductor.git.pick import Conflict, pick
from conductor.git.span import span
from conductor.state.dependencies import missing_dependencies
from conductor.state.events import DependencyChanged, Finished, FinishedEarly
from conductor.state.facts import queue_entry
from conductor.state.status import QueueEntry
from conductor.steps import screen
from conductor.steps.context import StepContext
from conductor_queue.ticket import Ticket


@dataclass(frozen=True)
class EarlyBase:
    commit: str
    tickets: Sequence[Ticket]
    """Those that it has on top of the target's tip."""


async def early_base(context: StepContext, id: str, tickets: Sequence[Ticket]) -> EarlyBase | None:
    """Pick the tickets onto the tip, in order. None if the workstream has to wait for them."""
    tip = context.tip()
    names = {ticket.name for ticket in tickets}
    if missing_dependencies(context.run, context.spool, id, tip, built_on=names):
        return None
    return await trio.to_thread.run_sync(_pick_onto, context, tip, tickets)


def _pick_onto(context: StepContext, tip: str, tickets: Sequence[Ticket]) -> EarlyBase | None:
    if _any_needs_approval(context, tickets):
        return None
    objects = context.open_objects()
    # A landing is in git before it is in the queue, and may have come since that was read.
    landed = history_since(objects.git, tip, {ticket.base for ticket in tickets}).tickets
    top = tip
    for ticket in tickets:
        if ticket.id in landed:
            continue
        picked = pick(objects, span(objects, ticket.base, ticket.head, tip), top, sign=False)
        if isinstance(picked, Conflict):
            return None
        top = picked
    return EarlyBase(top, tickets)


def _any_needs_approval(context: StepContext, tickets: Sequence[Ticket]) -> bool:
    """Nothing is run on such work. The merger will hold it, but may not have seen it yet."""
    # What another workstream has started on was screened for that one.
    screened: set[str] = set()
    for ticket in tickets:
        screened.update(context.run.progress.of(ticket.name).built_on.values())
    for ticket in tickets:
        is_approved = ticket.approved == ticket.head
        if is_approved or ticket.head in screened:
            continue
        if ticket.hold or context.settings.require_merge_approval:
            return True
        if screen.reasons_for_approval(context, ticket.base, ticket.head):
            return True
    return False


def provisional(finished: Finished) -> FinishedEarly:
    assert finished.state != "landed"
    return FinishedEarly(
        finished.id, finished.state, finished.reason, finished.summary, finished.environment
    )


def confirmed(finish: FinishedEarly) -> Finished:
    return Finished(
        finish.id,
        finish.state,
        finish.reason,
        summary=finish.summary,
        environment=finish.environment,
    )


def void_outdated_attempts(context: StepContext, id: str) -> None:
    """Its attempts may have gone wrong only because of work that has been replaced since."""
    run = context.run
    built_on = run.progress.of(id).built_on
    if not built_on:
        return
    contents = context.spool.contents()
    changed = []
    for name, head in built_on.items():
        entry = queue_entry(context.spool, contents, run.progress.of(name).ticket)
        if entry is None or not _brings(entry, head):
            changed.append(name)
    if changed:
        run.record(DependencyChanged(id, changed))


def _brings(entry: QueueEntry, head: str) -> bool:
    """Whether the ticket has landed this very work, or still may."""
    if entry.ticket.head != head:
        return False
    return entry.outcome is None or entry.outcome.kind in ("delayed", "landed")
