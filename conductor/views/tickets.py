"""Tickets, as text and as JSON."""

import time
from typing import Any

from conductor.git import refs
from conductor.git.repository import Repo
from conductor.state.status import of_outcome
from conductor.text import one_line
from conductor.views.summary import INDENT
from conductor_queue.ticket import CLOSED, Outcome, Ticket


def age(seconds: float) -> str:
    size, unit = next(
        (size, unit)
        for size, unit in ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))
        if seconds >= size or size == 1
    )
    return f"{max(int(seconds / size), 0)}{unit}"


def _standing(
    ticket: Ticket, outcome: Outcome | None, remote: str | None
) -> tuple[str, str | None]:
    """Its state, and the command that continues."""
    if outcome is None or outcome.kind in CLOSED:
        return outcome.kind if outcome else "queued", None
    state, following = of_outcome(outcome, ticket.name)
    if remote and outcome.kind in ("failed", "held"):
        following = (
            f"mend it and enqueue it again, or conductor discard {ticket.id} --remote {remote}"
        )
    elif remote and following:
        following = ", then ".join(
            f"{command} --remote {remote}" for command in following.split(", then ")
        )
    return state, following


def as_json(ticket: Ticket, outcome: Outcome | None, remote: str | None = None) -> dict[str, Any]:
    state, following = _standing(ticket, outcome, remote)
    own = {
        name: getattr(ticket, name)
        for name in ("id", "workstream", "run", "title", "target", "base", "head")
    }
    return own | {
        "state": state,
        "age_seconds": round(time.time() - ticket.created),
        "reason": outcome.reason if outcome else "",
        "commit": outcome.commit if outcome and outcome.kind == "landed" else None,
        "output": outcome.output if outcome else "",
        "next": following,
    }


def listed(ticket: Ticket, outcome: Outcome | None, remote: str | None = None) -> str:
    state, following = _standing(ticket, outcome, remote)
    name = f"{ticket.name} ({ticket.id})" if ticket.workstream else ticket.id
    lines = [
        f"{state:<10}{name}  {age(time.time() - ticket.created)} old, for {ticket.target}  {one_line(ticket.title, 72)}"
    ]
    if outcome:
        landed = f"as {outcome.commit[:10]}" if outcome.kind == "landed" and outcome.commit else ""
        lines += filter(
            None,
            [
                landed,
                one_line(outcome.reason, 1000),
                *_output(outcome),
                following and f"continue: {following}",
            ],
        )
    return f"\n{INDENT}".join(lines)


def stuck(repo: Repo, outcome: Outcome, remote: str | None) -> str:
    ticket = outcome.ticket
    state, following = _standing(ticket, outcome, remote)
    ref = refs.ref_at(repo.git, ticket.id, ticket.head)
    pointers = "   ".join(filter(None, [ref and f"work kept at {ref}", f"continue: {following}"]))
    return f"\n{INDENT}".join(
        [f"{state:<10}{ticket.name}: {one_line(outcome.reason, 1000)}", *_output(outcome), pointers]
    )


def _output(outcome: Outcome) -> list[str]:
    """The end of a red gate's."""
    return (
        []
        if outcome.paths
        else [f"| {one_line(line, 300)}" for line in outcome.output.strip().splitlines()[-20:]]
    )
