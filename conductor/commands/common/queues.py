"""Opening a queue, and what the commands that step in on its tickets share."""

import contextlib
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.landing.queue import LocalQueue, Queue
from conductor.landing.remote.queue import RemoteQueue
from conductor.state import paths
from conductor.state.lookup import Work
from conductor.state.status import Stage
from conductor.views.next_command import command_that_resumes
from conductor_queue import files
from conductor_queue.locks import try_lock
from conductor_queue.spool import Spool
from conductor_queue.ticket import Ticket


def open_queue(repo: Repo, remote: str | None, target: str | None = None) -> Queue:
    if remote:
        return RemoteQueue(repo, remote, target)
    return LocalQueue(repo, target)


def command_on(queue: Queue, arguments: str) -> str:
    """A command for a hint, with `--remote` if the queue needs it."""
    if queue.remote_name:
        return f"conductor {arguments} --remote {queue.remote_name}"
    return f"conductor {arguments}"


def claim_work(spool: Spool, work: Work) -> AbstractContextManager[object]:
    """Keep agents off some work, or refuse if one is on it."""
    hint = "Wait for that to end, or `conductor stop`."
    is_busy = ConductorError(f"{work.name} is being worked on", hint, code=1)
    if work.run_of_workstream and work.status.is_running:
        raise is_busy
    if work.ticket_id is None:
        return contextlib.nullcontext()
    claim = try_lock(paths.ticket_lock(spool, work.ticket_id))
    if claim is None:
        raise is_busy
    return claim


def who_lands(queue: Queue, work: Work) -> str:
    """Say what happens to work that has just gone back into the queue."""
    if queue.remote_name:
        return f"the next drain of {queue.remote_name} lands it"
    run = work.run_of_workstream
    if run is None:
        return "`conductor drain` lands it"
    run.refresh()
    if run.is_alive() and not run.progress.closed:
        return "its run continues with it"
    return f"`{command_that_resumes(run)}` lands it"


def ticket_to_approve(queue: Queue, work: Work) -> Ticket | None:
    """Its open ticket or, if a resolution waits for approval, the ticket that this would be."""
    ticket = work.open_ticket
    outcome = work.entry.outcome if work.entry else None
    if work.status.stage is not Stage.NEEDS_RESOLUTION_APPROVAL:
        return ticket
    assert ticket and outcome
    if outcome.commit is None:
        return ticket
    tip = queue.repo.git("rev-parse", f"{outcome.commit}^")
    return replace(ticket, base=tip, head=outcome.commit)


def remember_shown(repo: Repo, ticket: Ticket) -> None:
    files.write(_last_shown(repo, ticket), {"head": ticket.head})


def refuse_if_changed_since_shown(queue: Queue, ticket: Ticket) -> None:
    """What a person approves must be what they saw."""
    last_shown = _last_shown(queue.repo, ticket)
    shown = files.read_optional(last_shown)
    if shown and shown["head"] != ticket.head:
        command = command_on(queue, f"diff {ticket.name}")
        hint = f"Look again with `{command}`."
        raise ConductorError(f"{ticket.name} has changed since it was last shown", hint, code=1)
    last_shown.unlink(missing_ok=True)


def _last_shown(repo: Repo, ticket: Ticket) -> Path:
    # By name and not by id, because a workstream that starts afresh gets another ticket.
    return paths.last_shown(repo, ticket.name)
