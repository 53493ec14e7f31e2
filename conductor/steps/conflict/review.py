"""Having the reviewer rule on a resolution, and putting the ticket back into the queue."""

from dataclasses import replace

import trio

from conductor.agents import background, conflict_briefs
from conductor.git.trees import merge_with_git
from conductor.landing.conflict import files
from conductor.landing.remote.branch import RemoteBranch
from conductor.state.events import Resolved, Ruled
from conductor.state.status import for_approval
from conductor.steps import reviewer, screen
from conductor.steps.conflict import ahead, outcomes, sides
from conductor.steps.conflict.outcomes import Refused
from conductor.steps.context import StepContext
from conductor.steps.listening import all_words
from conductor.steps.reviewer import Ruling
from conductor.text import listing, one_line
from conductor_queue.ticket import Outcome, Ticket


async def review_resolution(context: StepContext, conflict: Outcome) -> None:
    """End with the ticket queued, closed, refused, or held for a person to approve."""
    ticket = conflict.ticket
    progress = context.run.progress.of(ticket.name)
    resolved = progress.latest_resolution
    assert resolved
    ruling = Ruling()
    if resolved.needs_review:
        brief = await trio.to_thread.run_sync(_brief, context, conflict, resolved)
        ruling = await reviewer.ask(
            context, brief, "ruling", commit=resolved.head, name=ticket.name, ticket_id=ticket.id
        )

    resolved = await ahead.on_the_target(context, ticket, resolved)
    context.run.refresh()
    if not progress.has_resolution_for(conflict):
        # The user has said something since, and the architect goes on with that.
        return
    if resolved is None:
        context.spool.put_back(ticket)
        return
    if ruling.findings:
        reason = f"the reviewer sent it back: {one_line(ruling.findings, 300)}"
        context.run.record(Ruled(ticket.name, resolved.key, objection=reason))
        details = f"In full:\n\n{ruling.findings}\n\n`git show {resolved.head}` shows what it saw."
        outcomes.refuse(context, conflict, Refused(reason, details))
        return
    has_objected = progress.latest_ruling is not None and bool(progress.latest_ruling.objection)
    if ruling.undecided and (resolved.choices or ruling.has_spoken or has_objected):
        _hold_for_approval(context, conflict, resolved, ruling.undecided)
    elif _is_out_of_date(context, conflict, resolved):
        context.spool.put_back(ticket)
    else:
        context.run.record(Ruled(ticket.name, resolved.key, why_unread=ruling.undecided))
        _accept(context, ticket, resolved)


def _is_out_of_date(context: StepContext, conflict: Outcome, resolved: Resolved) -> bool:
    # Any other resolution is picked onto the new tip, which shows whether it still fits.
    changed = ahead.paths_between(context, resolved.tip, context.tip())
    return resolved.is_superseded and not changed.isdisjoint(conflict.paths)


def _accept(context: StepContext, ticket: Ticket, resolved: Resolved) -> None:
    if resolved.is_superseded:
        context.outcomes.settle(outcomes.superseded(ticket, "the reviewer agrees"))
    else:
        context.spool.put_back(replace(ticket, base=resolved.tip, head=resolved.head))


def _hold_for_approval(
    context: StepContext, conflict: Outcome, resolved: Resolved, why_undecided: str
) -> None:
    parts = [listing(resolved.choices, 4) or "its resolution needs a review"]
    # To approve the resolution is to approve what screening would find in it.
    parts += screen.reasons_for_approval(context, resolved.tip, resolved.head)
    if resolved.reasons:
        parts.append(f"its author says: {one_line(resolved.reasons, 300)}")
    hold = "; ".join([*parts, why_undecided])
    held = replace(conflict, reason=outcomes.describe(context, conflict, hold))

    if resolved.is_superseded:
        reason = f"{held.reason.removesuffix('.')}. Approving closes it with nothing landed"
        context.outcomes.settle(for_approval(replace(held, reason=reason), resolution=None))
    elif isinstance(context.target, RemoteBranch):
        # On a remote, a person can see and approve only a ticket.
        resolution = replace(conflict.ticket, base=resolved.tip, head=resolved.head, hold=hold)
        context.spool.put_back(resolution)
    else:
        context.outcomes.settle(for_approval(held, resolved.head))


def _brief(context: StepContext, conflict: Outcome, resolved: Resolved) -> str:
    ticket = conflict.ticket
    tip = resolved.tip
    objects = context.open_objects()
    change = files.unlanded_span(objects, ticket, context.target, tip)
    paths = [file["path"] for file in resolved.files] + conflict.paths
    landed = sides.landed_in(context, change, tip, paths)
    tree_with_markers, _ = merge_with_git(objects, change.base, tip, change.head)
    return conflict_briefs.review(
        target_name=ticket.target,
        paths=conflict.paths,
        target=sides.target_side(context, change, tip, paths, landed),
        ticket=sides.ticket_side(
            context, ticket, change, tip, [] if resolved.is_superseded else paths
        ),
        resolved=resolved,
        edits=sides.diff(context, tree_with_markers, resolved.head, []),
        earlier_refusal=conflict.output if conflict.refusals else "",
        words=all_words(context.run, ticket.name),
        background=background.of_run(context.run, context.config, paths),
    )
