"""What a ticket's settings and its run say about landing it."""

import contextlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from conductor.config.settings import Settings
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.landing.queue import Queue
from conductor.landing.screening.secrets import SecretValues
from conductor.state.dependencies import missing_dependencies
from conductor.state.run import Run
from conductor.state.slots import slot_pool
from conductor_queue.ticket import Ticket


@dataclass(frozen=True)
class TicketRules:
    settings: Settings
    holds: list[str]
    """Why it needs approval, whatever it changes."""
    secret_values: SecretValues
    missing_dependencies: list[str]
    plan_path: str | None
    """In the repository, the file from which its run takes commands again when it is resumed."""
    is_for_a_host: bool = False
    """Its messages are pushed for a pull request, where they must not set anything off."""
    will_be_taken_up: bool = True
    """If it is set aside, some process that is running will take it up."""


def rules_for(queue: Queue, run: Run, ticket: Ticket, settings: Settings, tip: str) -> TicketRules:
    holds = [ticket.hold] if ticket.hold else []
    if settings.require_merge_approval:
        holds.append("require_merge_approval is set")
    has_missed_review = has_agent(run, ticket) and not run.progress.of(ticket.name).seen_by_reviewer
    if settings.review and not ticket.hold and has_missed_review:
        holds.append("review was turned on after it was queued")
    secret_values = slot_pool(queue.repo, settings).secret_values()
    if ticket.workstream not in run.workstreams:
        return TicketRules(settings, holds, secret_values, [], None)
    missing = missing_dependencies(run, queue.spool, ticket.name, tip)
    plan_path = plan_path_of(run)
    is_for_a_host = run.header.destination is not None
    return TicketRules(settings, holds, secret_values, missing, plan_path, is_for_a_host)


def has_agent(run: Run, ticket: Ticket) -> bool:
    workstream = run.workstreams.get(ticket.name)
    return workstream is not None and workstream.role is not None


def may_repair_red_target(run: Run, ticket: Ticket) -> bool:
    """Its agent gets one try. After that the ticket waits for the target, as any other does."""
    setbacks = run.progress.of(ticket.name).setbacks
    return has_agent(run, ticket) and not any(setback.target_red for setback in setbacks)


def withdraw_if_called_back(queue: Queue, run: Run, ticket: Ticket) -> bool:
    """`tell` and `discard` do this themselves, unless they came before the ticket, or died."""
    progress = run.progress.of(ticket.name)
    if ticket.workstream is None or progress.ticket != ticket.id:
        return False
    if progress.is_discarded:
        queue.withdraw(ticket)
    elif progress.has_unheard_words:
        queue.spool.remove(ticket)
    return progress.is_discarded or progress.has_unheard_words


def plan_path_of(run: Run) -> str | None:
    return _plan_path(run.repo, run.header.source)


@cache
def _plan_path(repo: Repo, source: str | None) -> str | None:
    """None for a file outside the repository, and for a checklist, whose boxes workers tick."""
    # A drain of enqueued branches does without this import.
    from conductor.plan.importers.checklist import is_checklist

    if source is None or not Path(source).parent.is_dir():
        return None
    file = Path(source)
    try:
        found = Repo.find(file.parent)
    except ConductorError:
        return None
    if found.common != repo.common or found.checkout is None:
        return None
    with contextlib.suppress(ConductorError):
        if is_checklist(file):
            return None
    return file.relative_to(found.checkout.resolve()).as_posix()
