"""Tickets, as text and as JSON. `remote` is the name of the remote whose queue they are in."""

import time
from typing import Any

from conductor.git import refs
from conductor.git.repository import Repo
from conductor.landing.remote.refusals import is_refused_move
from conductor.landing.remote.unreadable import is_unreadable
from conductor.state.status import Facts, QueueEntry, Stage, Status, status_of
from conductor.text import listing, one_line
from conductor.views.next_command import commands_for, in_turn
from conductor.views.summary import INDENT, STATE_WIDTH

MOST_OUTPUT_LINES = 20
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60}


def as_json(entry: QueueEntry, remote: str | None = None) -> dict[str, Any]:
    ticket = entry.ticket
    status = _status(entry)
    return {
        "id": ticket.id,
        "workstream": ticket.workstream,
        "run": ticket.run,
        "title": ticket.title,
        "target": ticket.target,
        "base": ticket.base,
        "head": ticket.head,
        "state": _state(entry),
        "age_seconds": round(time.time() - ticket.created),
        "reason": status.reason,
        "commit": status.commit,
        "output": entry.outcome.output if entry.outcome else "",
        "next": _next_command(entry, remote),
    }


def as_listed(entry: QueueEntry, remote: str | None) -> str:
    """As `conductor queue` shows it."""
    ticket = entry.ticket
    status = _status(entry)
    name = f"{ticket.name} ({ticket.id})" if ticket.workstream else ticket.id
    about = f"{_age(time.time() - ticket.created)} old, for {ticket.target}"
    # `superseded` fills the whole column.
    state = f"{_state(entry)} "
    lines = [f"{state:<{STATE_WIDTH}}{name}  {about}  {one_line(ticket.title, 72)}"]
    if status.commit:
        lines.append(f"as {status.commit[:10]}")
    if status.reason:
        lines.append(one_line(status.reason, 1000))
    lines += _gate_output(entry)
    command = _next_command(entry, remote)
    if command:
        lines.append(f"continue: {command}")
    return f"\n{INDENT}".join(lines)


def as_stuck(repo: Repo, entry: QueueEntry, remote: str | None) -> str:
    """As a drain shows one that it could not land."""
    ticket = entry.ticket
    heading = (
        f"{_state(entry):<{STATE_WIDTH}}{ticket.name}: {one_line(_status(entry).reason, 1000)}"
    )
    pointers = f"continue: {_next_command(entry, remote)}"
    ref = refs.ref_at(repo.git, ticket.id, ticket.head)
    if ref:
        pointers = f"work kept at {ref}   {pointers}"
    return f"\n{INDENT}".join([heading, *_gate_output(entry), pointers])


def as_refused(entries: list[QueueEntry], remote: str | None) -> str:
    """As a drain shows the tickets whose push the host has refused."""
    first = entries[0]
    names = listing(entry.ticket.name for entry in entries)
    lines = [
        f"{_state(first):<{STATE_WIDTH}}{names}: {one_line(_status(first).reason, 1000)}",
        f"continue: {_next_command(first, remote)}",
    ]
    return f"\n{INDENT}".join(lines)


def _status(entry: QueueEntry) -> Status:
    return status_of(Facts(entry=entry))


def _state(entry: QueueEntry) -> str:
    """A closed ticket says how it closed, which may be `discarded` or `superseded`."""
    if entry.outcome and entry.is_closed:
        return entry.outcome.kind
    return _status(entry).state


def _next_command(entry: QueueEntry, remote: str | None) -> str | None:
    if entry.outcome is None or entry.is_closed:
        return None
    status = _status(entry)
    commands = commands_for(status.stage, entry.ticket.name)
    if remote is None:
        return in_turn(commands)
    discard = f"conductor discard {entry.ticket.id} --remote {remote}"
    if is_unreadable(status.reason):
        return f"use a conductor that can read it, or {discard}"
    if is_refused_move(status.reason):
        return _remedy_for_refusal(entry.ticket.target, remote)
    retry = f"conductor retry {entry.ticket.id} --remote {remote}"
    if status.stage in (Stage.FAILED, Stage.NEEDS_RETRY):
        return f"fix it and enqueue it again, or {retry}"
    if status.stage in (Stage.ARCHITECT_UNAVAILABLE, Stage.NEEDS_MANUAL_RESOLUTION):
        # `resolve` works on a local queue only.
        return f"rebase it and enqueue it again, or {retry}"
    return in_turn([f"{command} --remote {remote}" for command in commands])


def _remedy_for_refusal(target: str, remote: str) -> str:
    return (
        f"have {remote} let the drain's account push this to {target}; or, if {target} must stay "
        "protected, enqueue and drain with `--target` for a branch that is not, and open a pull "
        "request from there"
    )


def _gate_output(entry: QueueEntry) -> list[str]:
    # A conflict's `output` is the refusal that its reason already gives.
    if entry.outcome is None or entry.outcome.paths:
        return []
    lines = entry.outcome.output.strip().splitlines()[-MOST_OUTPUT_LINES:]
    return [f"| {one_line(line, 300)}" for line in lines]


def _age(seconds: float) -> str:
    for unit, size in _SECONDS_IN.items():
        if seconds >= size:
            return f"{int(seconds / size)}{unit}"
    return f"{max(int(seconds), 0)}s"
