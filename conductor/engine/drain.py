"""A drain: the loop with no plan of its own.

It lands what is queued, and takes up the returned tickets of any run that is not alive to do so.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import trio

from conductor.config.settings import Settings
from conductor.engine.loop import TICK, MergeTask, Wakeup, run_loop
from conductor.engine.returned_tickets import ReturnedTickets
from conductor.engine.session import Session, open_session, step_context
from conductor.engine.step_tasks import StepTasks
from conductor.landing.gatekeeper import Gatekeeper
from conductor.landing.merger import Merger, MergeResult
from conductor.landing.queue import Queue
from conductor.landing.remote.queue import RemoteQueue
from conductor.state import paths
from conductor.state.facts import queue_entry
from conductor.state.run import Listener, Options
from conductor.state.status import INTERRUPTED, Facts, QueueEntry, exit_code, status_of
from conductor.steps.context import StepContext
from conductor_queue.locks import lock
from conductor_queue.spool import Contents
from conductor_queue.ticket import CLOSED, Ticket
from conductor_workers.git import GitError

if TYPE_CHECKING:
    from conductor.cluster import DrainCluster


@dataclass(frozen=True)
class DrainResult:
    closed: list[QueueEntry]
    stuck: list[QueueEntry]
    """The tickets that this drain tried and could not land."""
    problems: list[str]
    """What needs a person, apart from single tickets."""
    interrupted: bool

    @property
    def code(self) -> int:
        if self.interrupted:
            return INTERRUPTED
        if self.problems:
            return 1
        return exit_code(status_of(Facts(entry=entry)).state for entry in self.stuck)


class DrainScheduler:
    def __init__(
        self,
        session: Session,
        tasks: StepTasks,
        watch_seconds: float | None,
        cluster: "DrainCluster | None" = None,
    ) -> None:
        """With `watch_seconds` it never ends, and looks for work that often."""
        self._session = session
        self._tasks = tasks
        self._watch_seconds = watch_seconds
        self._cluster = cluster
        self._contexts: dict[tuple[str, str], StepContext] = {}
        spool = session.queue.spool
        self._returned = ReturnedTickets(spool, session.outcomes, tasks, self._context_of)

    def start_steps(
        self, nursery: trio.Nursery, contents: Contents, is_merging: bool
    ) -> float | None:
        if not self._tasks.any_active:
            # Settings, roles and logins may change while a drain goes on.
            self._contexts.clear()
        self._tasks.stop_discarded()
        self._returned.start_steps(nursery, contents, is_merging, self._is_ours)
        if is_merging or self._tasks.any_active:
            return TICK
        return self._watch_seconds

    def _is_ours(self, ticket: Ticket) -> bool:
        return _has_no_live_run(self._session, ticket)

    def _context_of(self, ticket: Ticket) -> StepContext:
        session = self._session
        run = session.runs.of_ticket(ticket)
        key = (run.id, ticket.target)
        if key not in self._contexts:
            workers = None
            if self._cluster:
                workers = self._cluster.for_repairs(run, session.queue.target(ticket.target))
            self._contexts[key] = step_context(
                session.queue, session.outcomes, run, ticket.target, workers
            )
        return self._contexts[key]


async def drain(
    queue: Queue,
    watch: bool,
    listeners: Sequence[Listener],
    warn: Callable[[str], object],
    cluster_options: Options | None = None,
) -> DrainResult:
    """`warn` is told of trouble that a watching drain outlasts."""
    settings = queue.drain_settings()
    poll_seconds = settings.queue_poll_interval_ms / 1000

    last_trouble = ""

    def sync() -> bool:
        nonlocal last_trouble
        try:
            queue.sync()
        except GitError as error:
            if not watch:
                raise
            if str(error) != last_trouble:
                warn(str(error))
            last_trouble = str(error)
            return False
        last_trouble = ""
        return True

    async def sync_and_merge(merger: Merger, due_by: float) -> MergeResult:
        if not await trio.to_thread.run_sync(sync):
            # The gates would run for a push that cannot be made.
            return MergeResult.NOTHING_DUE
        return await merger.step(due_by)

    def read_queue() -> Contents:
        contents = session.read_queue()
        if watch and contents.damaged:
            for message in queue.spool.set_aside_damaged():
                warn(message)
        return contents

    changed = Wakeup()
    tasks = StepTasks(changed, never_gives_up=watch)

    async def work() -> bool:
        async with _open_cluster(session, cluster_options, settings) as cluster:
            scheduler = DrainScheduler(session, tasks, poll_seconds if watch else None, cluster)
            gatekeeper = Gatekeeper(session.runs, cluster=cluster.for_gates if cluster else None)
            merger = Merger(
                queue, session.runs, session.outcomes, gatekeeper, lambda _: True, poll_seconds
            )
            merge_task = MergeTask(partial(sync_and_merge, merger), poll_seconds, changed)
            await run_loop(scheduler, merge_task, read_queue, changed)
        return True

    async with open_session(queue, settings, None, listeners) as session:
        found_waiting = list(queue.spool.contents().waiting.values())
        with lock(paths.drains_lock(queue.spool), shared=True):
            interrupted = await session.until_signal(work) is None
        if queue.remote_name is None:
            _remember_outcomes_from_other_mergers(session, found_waiting)
        sync()
        problems = queue.spool.set_aside_damaged() + [str(halt) for halt in tasks.halts()]
        stuck = _stuck(session)
        if isinstance(queue, RemoteQueue):
            stuck += queue.unreadable_entries()
        return DrainResult(_closed(session), stuck, problems, interrupted)


def _open_cluster(
    session: Session, options: Options | None, settings: Settings
) -> "AbstractAsyncContextManager[DrainCluster | None]":
    if options is None:
        return nullcontext()
    # Cron may start a drain every minute, so one without a cluster imports none of this.
    from conductor import cluster

    return cluster.open_for_drain(session.queue, session.runs, options, settings)


def _has_no_live_run(session: Session, ticket: Ticket) -> bool:
    return ticket.run is None or not session.runs.get(ticket.run).is_alive()


def _remember_outcomes_from_other_mergers(session: Session, tickets: list[Ticket]) -> None:
    """A drain answers for the tickets that it was started for, also if a run has tried them."""
    spool = session.queue.spool
    contents = spool.contents()
    for ticket in tickets:
        if ticket.id in session.outcomes.latest or not _has_no_live_run(session, ticket):
            continue
        entry = queue_entry(spool, contents, ticket.id)
        if entry and entry.outcome and entry.outcome.kind not in ("discarded", "superseded"):
            session.outcomes.remember(entry.outcome)


def _closed(session: Session) -> list[QueueEntry]:
    outcomes = session.outcomes.latest.values()
    return [QueueEntry(outcome.ticket, outcome) for outcome in outcomes if outcome.kind in CLOSED]


def _stuck(session: Session) -> list[QueueEntry]:
    spool = session.queue.spool
    contents = spool.contents()
    stuck = []
    for ticket in contents.tickets():
        entry = queue_entry(spool, contents, ticket.id)
        if ticket.id not in session.outcomes.latest or entry is None or entry.outcome is None:
            continue
        progress = session.runs.of_ticket(ticket).progress.of(ticket.name)
        postponed = progress.postponed or progress.question
        is_for_an_agent = status_of(Facts(entry=entry)).state in ("waiting", "resolving")
        if not is_for_an_agent:
            stuck.append(entry)
        elif postponed:
            # Without that, it is the business of its own run or of another drain.
            outcome = replace(entry.outcome, reason=f"{entry.outcome.reason}; {postponed.reason}")
            stuck.append(QueueEntry(ticket, outcome))
    return stuck
