"""The nursery. One task merges; the main loop rereads the queue after every change and starts what it frees.

A drain is the same with no plan: it takes up the tickets of any run that is not alive to do so itself.
"""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import replace

import trio

from conductor.engine.agenda import Agenda
from conductor.errors import ConductorError
from conductor.landing.merger import Merger
from conductor.plan.model import Workstream
from conductor.state.runs import MissingRun
from conductor.steps.advance import advance
from conductor.steps.context import Context, Halt, Later, Session
from conductor.steps.resolve import MOST_REFUSALS
from conductor_queue.locks import Lock, try_lock
from conductor_queue.spool import Contents
from conductor_queue.ticket import FOR_AGENTS, Outcome, Ticket
from conductor_workers.git import GitError

TICK = 0.25
"""How often to look for what other processes did: `stop`, `approve`, another merger's outcomes."""


class Engine:
    def __init__(
        self, session: Session, agenda: Agenda | None, poll: float, watch: bool = False
    ) -> None:
        self.session = session
        self.agenda = agenda
        self.poll = poll
        self.watch = watch
        self.sync: Callable[[], None] | None = None
        """Blocks; exchanges tickets and outcomes with a remote, around each of the merger's steps."""
        self.merging = not agenda or agenda.context.settings.auto_merge
        self.active = 0
        self.resting: dict[tuple[str, str], float] = {}
        """What must not start before a time, by run and name."""
        self._merger = Merger(session, self._is_ours_to_land, poll) if self.merging else None
        self._waited_since: dict[tuple[str, str], float] = {}
        self._resolving: dict[str, set[str]] = {}
        self._working: set[str] = set()
        self._tried_again: set[int] = set()
        self._seen: set[int] = set()
        self._changed = self._arrived = trio.Event()

    async def go(self) -> None:
        """Until nothing more can move."""
        async with trio.open_nursery() as nursery:
            if self._merger:
                nursery.start_soon(self._merge, self._merger)
            while True:
                self._changed = trio.Event()
                if not self._turn(nursery):
                    break
                with trio.move_on_after(TICK if self.agenda or self.active else self.poll):
                    await self._changed.wait()
            nursery.cancel_scope.cancel()

    async def _merge(self, merger: Merger) -> None:
        while True:
            self.merging, self._arrived = True, trio.Event()
            if self.sync:
                await trio.to_thread.run_sync(self.sync)
            moved = await merger.step()
            if moved is None:
                await trio.sleep(0.05)
                continue
            self._changed.set()
            if not moved and not self._arrived.is_set():
                self.merging = False
                with trio.move_on_after(self.poll):
                    await self._arrived.wait()
                merger.awoke = time.monotonic()

    def _is_ours_to_land(self, ticket: Ticket) -> bool:
        with contextlib.suppress(MissingRun):
            return (
                not (self.agenda and ticket.run)
                or self.session.run(ticket.run or "").settings.auto_merge
            )
        return True

    def _turn(self, nursery: trio.Nursery) -> bool:
        """Start what can start. Returns whether anything can still move."""
        agenda, queue = self.agenda, self.session.spool.contents()
        sequences = {ticket.sequence for ticket in queue.waiting.values()}
        if self._merger and sequences - self._seen:
            self.merging = True
            self._arrived.set()
        self._seen = sequences
        landing = set(queue.waiting) if self.merging else set()
        self._resolving = {
            id: paths for id, paths in self._resolving.items() if id in self._working | landing
        }
        for key in [key for key, until in self.resting.items() if until <= time.time()]:
            del self.resting[key]
        if agenda is None:
            self._mend(nursery, queue)
            return self.watch or self.merging or self.active > 0

        context = agenda.context
        context.run.refresh()
        if context.run.tally.request == "stop":
            return False
        agenda.follow(queue, {name for run, name in self.resting if run == context.run.id})
        expecting = False
        if not (context.halted or context.run.tally.request):
            expecting = self._mend(nursery, queue) or any(map(math.isfinite, self.resting.values()))
            for workstream in agenda.next(context.room(self.active), queue, self.merging):
                self._start(nursery, context, workstream.id, workstream, None, None)
        return expecting or self.active > 0 or any(id in landing for id in agenda.queued)

    def _mend(self, nursery: trio.Nursery, queue: Contents) -> bool:
        """Start on the tickets that came back. Returns whether another process is at work on one."""
        elsewhere = False
        for id, aside in queue.aside.items():
            if id in self._working or not self._is_ours_to_mend(aside):
                continue
            ticket = aside.ticket
            try:
                context = self.session.context(self.session.run_of(ticket), ticket.target)
                workstream = context.run.workstreams.get(ticket.workstream or "")
            except ConductorError as error:
                self._tried_again.add(ticket.sequence)
                self.session.settle(replace(aside, kind="held", reason=str(error)))
                continue
            # Conflicts in one file go one at a time, each on the result of the last.
            clashing = any(paths.intersection(aside.paths) for paths in self._resolving.values())
            if clashing or context.halted or (context.run.id, ticket.name) in self.resting:
                continue
            if context.room(self.active, at_home=aside.kind != "red") <= 0:
                continue
            if not (claim := try_lock(self.session.spool.home / "locks/tickets" / id)):
                elsewhere = True
            elif self.session.spool.contents().aside.get(id) != aside:
                claim.release()
                elsewhere = True
            else:
                self._tried_again.add(ticket.sequence)
                self._resolving[id] = set(aside.paths)
                self._working.add(id)
                self.session.outcomes[id] = aside
                context.run.refresh()
                self._start(nursery, context, ticket.name, workstream, aside, claim)
        return elsewhere

    def _is_ours_to_mend(self, aside: Outcome) -> bool:
        # A conflict that was held for want of an architect gets one more chance from each process, which may have one.
        unseen = aside.kind == "held" and aside.paths and aside.refusals < MOST_REFUSALS
        if aside.kind not in FOR_AGENTS and not (
            unseen and aside.ticket.sequence not in self._tried_again
        ):
            return False
        if self.agenda:
            return aside.ticket.id in self.agenda.queued
        return not (aside.ticket.run and self.session.run(aside.ticket.run).is_alive())

    def _start(
        self,
        nursery: trio.Nursery,
        context: Context,
        name: str,
        workstream: Workstream | None,
        aside: Outcome | None,
        claim: Lock | None,
    ) -> None:
        async def step() -> None:
            try:
                with claim or contextlib.nullcontext():
                    await self._advance(context, name, workstream, aside)
            finally:
                self.active -= 1
                context.busy.discard(name)
                context.at_home.discard(name)
                self._working.discard(aside.ticket.id if aside else "")
                self._changed.set()

        self.active += 1
        context.busy.add(name)
        if aside and aside.kind != "red":
            context.at_home.add(name)
        nursery.start_soon(step)

    async def _advance(
        self, context: Context, name: str, workstream: Workstream | None, aside: Outcome | None
    ) -> None:
        try:
            await advance(context, workstream, aside)
            self._waited_since.pop((context.run.id, name), None)
        except Later as later:
            if later.until:
                self._rest(context, name, later)
        except (Halt, GitError, ConductorError) as error:
            context.halted = context.halted or str(error)
            context.run.record("waiting", id=name, reason=str(error))

    def _rest(self, context: Context, name: str, later: Later) -> None:
        key, hours = (context.run.id, name), context.settings.max_wait_hours
        waited = trio.current_time() - self._waited_since.setdefault(key, trio.current_time())
        patient = self.watch or waited + later.until - time.time() <= hours * 3600
        self.resting[key] = later.until if patient else math.inf
        when = time.strftime("%a %H:%M:%S", time.localtime(later.until))
        outlook = f"next try {when}" if patient else f"the next try, {when}, is past max_wait_hours"
        context.run.record("waiting", id=name, reason=f"{later}; {outlook}", until=later.until)
