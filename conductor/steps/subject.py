"""What steps are taken for, and where and when each runs. The steps are in `advance.py`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from conductor.state.facts import queue_entry
from conductor.state.status import Facts, Stage
from conductor.steps.context import StepContext
from conductor_queue.spool import Contents
from conductor_queue.ticket import Ticket
from conductor_workers.job import Workers

if TYPE_CHECKING:
    from conductor.plan.model import Workstream


@dataclass(frozen=True)
class Subject:
    """What steps are taken for."""

    context: StepContext
    name: str
    workstream: "Workstream | None"
    """None for a ticket from `enqueue` or `undo`."""
    ticket_id: str | None = None
    """Its ticket, if the steps are for one that came back from the merger."""
    queued_dependencies: Sequence[Ticket] = ()
    """In an early start, the tickets that it builds on, each after its own dependencies."""

    def facts(self, contents: Contents) -> Facts:
        """Its dependencies are left out: it is only started once they are done or queued."""
        progress = self.context.run.progress.of(self.name)
        ticket_id = self.ticket_id or progress.ticket
        return Facts(progress, queue_entry(self.context.spool, contents, ticket_id))


def workers_for(context: StepContext, stage: Stage) -> Workers:
    """Whose slot the step of a stage takes."""
    if stage in (Stage.NEEDS_WORK, Stage.NEEDS_REPAIR):
        return context.workers
    return context.local_workers


def follows_at_once(stage: Stage) -> bool:
    """Whether a stage's step completes the one before, and so does not wait its turn."""
    return stage in (Stage.NEEDS_REVIEW, Stage.NEEDS_TICKET, Stage.NEEDS_RULING)
