"""A plan's side of the engine: where each of its workstreams is, and which to start."""

from collections.abc import Collection

import trio

from conductor.plan.model import Workstream
from conductor.state import status
from conductor.steps.context import Context
from conductor_queue.spool import Contents
from conductor_queue.ticket import FOR_AGENTS

RESERVE_SECONDS = 1.0


class Agenda:
    def __init__(self, context: Context) -> None:
        self.context = context
        self._started: set[str] = set()
        self._queued_at: dict[str, float] = {}
        self._load()

    def _load(self) -> None:
        from conductor.engine.schedule import (
            Schedule,  # Brings in networkx, which a drain can do without.
        )

        run = self.context.run
        self._resets = run.tally.resets
        rows = status.rows(run)
        done = {row.id for row in rows if row.state in status.DONE}
        open_tickets = {ticket.id for ticket in self.context.session.spool.contents().tickets()}
        self.queued = {
            row.ticket: row.id for row in rows if row.ticket in open_tickets and row.ticket
        }
        """The workstreams that have an open ticket, by its id."""
        failed = {row.id for row in rows if row.state == "failed"}
        # One whose ticket closed between the two looks above is followed up like any that has been started.
        self._started |= {row.id for row in rows if row.state in ("queued", "resolving")} - set(
            self.queued.values()
        )
        self._schedule = Schedule(run.plan, done, {*failed, *self.queued.values(), *self._started})

    def follow(self, queue: Contents, resting: Collection[str]) -> None:
        """See what has become of the workstreams that were started or queued."""
        run, spool = self.context.run, self.context.session.spool
        if run.tally.resets != self._resets:  # A person has retried something.
            run.forget_plan()
            self._load()
        for ticket in [
            id for id in self.queued if id not in queue.waiting and id not in queue.aside
        ]:
            self._started.add(self.queued.pop(ticket))
        for id in self._started - self.context.busy - set(resting):
            self._started.remove(id)
            progress = run.of(id)
            if progress.ticket and (
                progress.ticket in queue.waiting or progress.ticket in queue.aside
            ):
                self.queued[progress.ticket] = id
                self._queued_at[id] = trio.current_time()
            elif progress.verdict:
                if progress.verdict.state in status.DONE:
                    self._schedule.finish(id)
            elif not (progress.ticket and (closed := spool.closed(progress.ticket))):
                self._schedule.put_back(id)
            elif closed.kind in status.DONE:
                self._schedule.finish(id)

    def next(self, free: int, queue: Contents, merging: bool) -> list[Workstream]:
        if free <= 0 or not self._schedule.has_ready:
            return []
        waiting = (
            [id for ticket, id in self.queued.items() if ticket in queue.waiting] if merging else []
        )
        back = [
            self.queued[id]
            for id, aside in queue.aside.items()
            if id in self.queued and aside.kind in FOR_AGENTS
        ]
        landing = [
            id
            for id in waiting
            if trio.current_time() < self._queued_at.get(id, 0) + RESERVE_SECONDS
        ]
        taken = self._schedule.take(free, {*self.context.busy, *waiting, *back}, landing)
        self._started.update(workstream.id for workstream in taken)
        return taken
