"""The life of a workstream. Each call takes it one step, from whatever the journal and the queue hold."""

from dataclasses import replace

from conductor.plan.model import Workstream
from conductor.state.progress import Built
from conductor.steps.context import Context
from conductor.steps.resolve import resolve
from conductor.steps.review import review
from conductor.steps.work import attempt, attempts_spent
from conductor.text import plural
from conductor_queue.ticket import Outcome, Ticket, new_id


async def advance(context: Context, workstream: Workstream | None, aside: Outcome | None) -> None:
    """`aside` is its ticket, if that has come back from the merger. A ticket from `enqueue` has no workstream."""
    if aside and aside.kind != "red":
        return await resolve(context, aside)
    if workstream is None:
        assert aside
        return context.session.settle(replace(aside, kind="failed"))
    if aside:
        _send_back(context, workstream, aside)
    elif context.run.of(workstream.id).verdict:  # It was discarded while it waited.
        return

    progress = context.run.of
    if not progress(workstream.id).built and not attempts_spent(context, workstream):
        await attempt(context, workstream, _ticket_id(context, workstream))
    if progress(workstream.id).built and not progress(workstream.id).reviewed:
        context.at_home.add(workstream.id)
        await review(context, workstream)

    if built := progress(workstream.id).built:
        _enqueue(context, workstream, built)
    elif not progress(workstream.id).verdict and attempts_spent(context, workstream):
        context.run.record(
            "verdict", id=workstream.id, state="failed", reason=_last_words(context, workstream)
        )
    if aside and (verdict := progress(workstream.id).verdict):
        kind = "unchanged" if verdict.state == "unchanged" else "failed"
        context.session.settle(replace(aside, kind=kind, reason=verdict.reason))  # type: ignore[arg-type]


def _ticket_id(context: Context, workstream: Workstream) -> str:
    """Chosen before there is a ticket, to name the refs. It is kept until the ticket is closed."""
    id = context.run.of(workstream.id).ticket
    return id if id and not context.session.spool.closed(id) else new_id(workstream.id)


def _send_back(context: Context, workstream: Workstream, red: Outcome) -> None:
    progress, ticket = context.run.of(workstream.id), red.ticket
    if all(setback.sequence != ticket.sequence for setback in progress.setbacks):
        role = next(
            (launch.role for launch in reversed(progress.launches) if launch.purpose == "work"),
            None,
        )
        details = {
            "base": ticket.base,
            "head": ticket.head,
            "tip": red.commit,
            "sequence": ticket.sequence,
        }
        told = {"reason": red.reason, "output": red.output, "target_red": red.target_red}
        context.run.record("setback", id=workstream.id, kind="gate", role=role, **told, **details)


def _enqueue(context: Context, workstream: Workstream, built: Built) -> None:
    run, id = context.run, context.run.of(workstream.id).ticket
    assert id
    target, title, source = context.target.name, workstream.title, workstream.source
    ticket = Ticket(
        id, target, built.base, built.head, title, source, run.id, workstream.id, built.hold
    )
    run.record("queued", id=workstream.id, head=built.head)
    context.session.spool.add(ticket)


def _last_words(context: Context, workstream: Workstream) -> str:
    spent = context.run.of(workstream.id).spent
    return spent[-1].reason + (
        f" (after {plural(len(spent), 'attempt')})" if len(spent) > 1 else ""
    )
