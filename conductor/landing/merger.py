"""The merger's step: pick a chain, gate it, and move the target as far as it is green.

Each step rereads the queue under the merger's lock, so any process can take the next one. A step
ends when its chain is empty, when a ticket is blamed, or when someone else moves the target.
"""

import contextlib
from collections.abc import Callable
from enum import Enum, auto
from functools import cache, partial
from typing import assert_never

import trio

from conductor.errors import ConductorError
from conductor.git import refs
from conductor.git.objects import Objects
from conductor.landing import at_the_gates, decisions, moves, passed
from conductor.landing.batch import Batch, Pick
from conductor.landing.chain import Chain, open_chain
from conductor.landing.checkout import NotNow
from conductor.landing.decisions import BatchSize, Culprit, Delays
from conductor.landing.gatekeeper import Gatekeeper, gates_of
from conductor.landing.gates import Red
from conductor.landing.outcomes import Outcomes
from conductor.landing.picking import Picker, Step, when_git_is_idle
from conductor.landing.queue import Queue
from conductor.landing.rules import may_repair_red_target
from conductor.landing.target import Blocked, recover
from conductor.state import paths
from conductor.state.events import Noted
from conductor.state.open_runs import OpenRuns
from conductor.state.run import MissingRun
from conductor.state.status import DONE
from conductor.text import listing
from conductor_queue.locks import lock, try_lock
from conductor_queue.ticket import Outcome, Ticket
from conductor_workers.git import GitError

LARGEST_UNGATED_BATCH = 500
POLL_SECONDS = 0.1
"""While gates run, how often to look for tickets that have come or gone."""
TIP_POLL_SECONDS = 1


class MergeResult(Enum):
    TRIED_TICKETS = auto()
    NOTHING_DUE = auto()
    ANOTHER_MERGER = auto()


class _OutOfDate(Exception):
    """Pick again: the target or settings changed, a ticket was withdrawn, or a pick is gone."""


class Merger:
    def __init__(
        self,
        queue: Queue,
        runs: OpenRuns,
        outcomes: Outcomes,
        gatekeeper: Gatekeeper,
        is_wanted: Callable[[Ticket], bool],
        retry_seconds: float,
    ) -> None:
        self._queue = queue
        self._runs = runs
        self._outcomes = outcomes
        self._gatekeeper = gatekeeper
        self._batch_size = BatchSize()
        self._delays = Delays(retry_seconds)
        self._picker = Picker(queue, runs, is_wanted, self._delays)

    async def step(self, due_by: float) -> MergeResult:
        """Decide on some tickets. A delayed one is tried only if its time had come at `due_by`."""
        merger_lock = try_lock(paths.merger_lock(self._queue.spool))
        if merger_lock is None:
            return MergeResult.ANOTHER_MERGER
        with merger_lock:
            at_the_gates.withdraw(self._queue.spool)
            objects = Objects(self._queue.repo.committing, self._queue.repo.common)
            obstacle = await self._recover_checkout(objects)
            tip_of = cache(self._tip_of)
            due = self._picker.due(tip_of, due_by)
            if not due:
                return MergeResult.NOTHING_DUE
            name = due[0].target
            tickets = [ticket for ticket in due if ticket.target == name]
            tip = tip_of(name)
            if obstacle or tip is None:
                await self._delay_all(tickets, obstacle or f"the branch {name} does not exist", tip)
            else:
                await self._try(objects, tip, tickets, due_by)
            return MergeResult.TRIED_TICKETS

    def _tip_of(self, name: str) -> str | None:
        return self._queue.target(name).tip()

    async def _recover_checkout(self, objects: Objects) -> str:
        """Clear up after an update that was cut off. Returns why that cannot be done yet."""
        try:
            await trio.to_thread.run_sync(recover, self._queue.repo, objects)
        except (GitError, NotNow) as error:
            return f"an update of your checkout was cut off, and cannot be undone yet: {error}"
        return ""

    async def _try(self, objects: Objects, tip: str, due: list[Ticket], due_by: float) -> None:
        try:
            step = self._picker.open_step(objects, self._queue.target(due[0].target), tip, due[0])
            if step.settings.gates:
                await self._gate_and_land(step, due, due_by)
            else:
                await self._land_ungated(step, due)
        except MissingRun as error:
            await self._settle([Outcome(due[0], "held", str(error))])
        except (NotNow, ConductorError) as error:
            await self._delay_all(due, str(error), tip)
        except _OutOfDate:
            pass

    async def _land_ungated(self, step: Step, due: list[Ticket]) -> None:
        batch = await self._picker.pick(step, [], due, LARGEST_UNGATED_BATCH)
        await self._settle(batch.outcomes)
        if batch.picks:
            await self._land(step, step.tip, batch.picks)

    async def _gate_and_land(self, step: Step, due: list[Ticket], due_by: float) -> None:
        spool = self._queue.spool
        is_target_red = await self._gatekeeper.is_target_red(step, due[0], spool.delay(due[0]))
        if is_target_red:
            already_tried = self._delays_on_red_target(step, due)
            if already_tried:
                await self._settle(already_tried)
                return
        # On a red target, a search would blame every ticket in front of the one that fixes it.
        batch = await self._picker.pick(step, [], due, 1 if is_target_red else self._room(step))
        # A remote's queue is fetched only between steps.
        batch.is_closed |= is_target_red or self._queue.remote_name is not None

        async with open_chain(step.tip, partial(self._gate, step)) as chain:
            try:
                await self._take_in(step, chain, batch)
                green = passed.point_that_passed(spool, step, chain.picks)
                if green:
                    await self._land_front(step, chain, green)
                await self._work_through(step, chain, due_by)
            except _OutOfDate:
                self._say_if_gates_restart(step, chain)
            finally:
                at_the_gates.withdraw(spool)

    def _room(self, step: Step) -> int:
        """One more than the slots can take is picked, as it may show a conflict to resolve."""
        settings = step.settings
        tested_at_once = self._batch_size.within(settings.gate_batch) * settings.gate_slots
        return tested_at_once if self._queue.remote_name else tested_at_once + 1

    async def _work_through(self, step: Step, chain: Chain, due_by: float) -> None:
        settings = step.settings
        tip_checked_at = trio.current_time()
        while chain.picks:
            known_red = self._gatekeeper.known_red_of_target(step, chain.tip, chain.picks[0])
            batch_size = self._batch_size.within(settings.gate_batch)
            limits = moves.Limits(settings.gate_slots, batch_size, settings.gate_batch)
            move = moves.next_move(chain.facts(known_red is not None), limits)
            match move:
                case moves.Land():
                    await self._land_front(step, chain, move.point)
                case moves.BlameFirst():
                    await self._blame_first(step, chain, known_red or chain.result(moves.TARGET))
                    return
                case moves.Gate():
                    chain.gate_only(move.points)
                    await chain.wait_for_a_result(POLL_SECONDS)
                case _:
                    assert_never(move)

            if trio.current_time() > tip_checked_at + TIP_POLL_SECONDS:
                tip_checked_at = trio.current_time()
                _stop_if_moved(step, chain)
            self._drop_withdrawn(step, chain)
            await self._add_arrivals(step, chain, due_by)

    def _drop_withdrawn(self, step: Step, chain: Chain) -> None:
        for point, pick in enumerate(chain.picks):
            if not self._queue.spool.is_waiting(pick.ticket):
                chain.cut_after(point)
                chain.is_closed = self._queue.remote_name is not None
                at_the_gates.publish(self._queue.spool, step.target.name, chain.picks)
                return

    async def _add_arrivals(self, step: Step, chain: Chain, due_by: float) -> None:
        room = self._room(step) - len(chain.picks)
        if not chain.picks or chain.is_closed or chain.has_red or room <= 0:
            return
        name = step.target.name
        picked = {pick.ticket.id for pick in chain.picks}
        due = self._picker.due(
            lambda each: chain.tip if each == name else self._tip_of(each), due_by
        )
        due = [ticket for ticket in due if ticket.id not in picked]
        if not due:
            return
        # Unless it is opened again below, the next step takes these tickets.
        chain.is_closed = True
        if due[0].target != name:
            return
        with contextlib.suppress(NotNow, ConductorError):
            latest = self._picker.open_step(step.objects, step.target, chain.tip, due[0])
            if latest.gates == step.gates:
                own = [ticket for ticket in due if ticket.target == name]
                await self._take_in(
                    step, chain, await self._picker.pick(latest, chain.picks, own, room)
                )

    async def _take_in(self, step: Step, chain: Chain, batch: Batch) -> None:
        chain.picks = batch.picks
        chain.is_closed = batch.is_closed
        # First, so that a conflict with these picks is resolved on top of them.
        at_the_gates.publish(self._queue.spool, step.target.name, chain.picks)
        await self._settle(batch.outcomes)

    async def _gate(self, step: Step, tip: str, picks: list[Pick], point: int) -> Red | None:
        red = await self._gatekeeper.gate_point(step, tip, picks, point)
        if red and red.is_machines_fault:
            _pick_again_if_pruned(step, tip, picks)
        return red

    async def _land_front(self, step: Step, chain: Chain, point: int) -> None:
        if not chain.has_red:
            self._batch_size.grow(step.settings.gate_batch)
        await self._land(step, chain.tip, chain.picks[:point])
        chain.drop_landed(point, gates_of(step, chain.tip, chain.picks[point - 1]))
        at_the_gates.publish(self._queue.spool, step.target.name, chain.picks)
        if chain.picks and self._picker.have_settings_changed(step, chain.tip, chain.picks):
            raise _OutOfDate

    async def _blame_first(self, step: Step, chain: Chain, target_red: Red | None) -> None:
        _stop_if_moved(step, chain)
        red = chain.result(1)
        assert red
        ticket = chain.picks[0].ticket
        self._batch_size.shrink(step.settings.gate_batch)
        may_repair = may_repair_red_target(self._picker.current_run_of(ticket), ticket)
        culprit = Culprit(ticket, red, chain.tip)
        await self._settle(
            [decisions.outcome_of_culprit(culprit, target_red, may_repair, step.gates)]
        )

    def _say_if_gates_restart(self, step: Step, chain: Chain) -> None:
        left = [pick.ticket for pick in chain.picks if self._queue.spool.is_waiting(pick.ticket)]
        if left and step.target.tip() != chain.tip:
            names = listing(ticket.name for ticket in left)
            reason = f"{step.target.name} has a new commit, so the gates start again for {names}"
            self._runs.of_ticket(left[-1]).record(Noted(reason))

    def _delays_on_red_target(self, step: Step, due: list[Ticket]) -> list[Outcome]:
        delays = []
        for ticket in due:
            delay = self._queue.spool.delay(ticket)
            if delay and decisions.was_tried_on_red_target(delay, step.tip, step.gates):
                delays.append(delay)
        return delays

    async def _land(self, step: Step, tip: str, picks: list[Pick]) -> None:
        try:
            stored = await when_git_is_idle(partial(self._move_target, step, tip, picks))
        except NotNow as error:
            _pick_again_if_pruned(step, tip, picks)
            if step.settings.gates:
                passed.remember(self._queue.spool, step, tip, picks[-1])
            if not isinstance(error, Blocked) or self._picker.files_were_in_the_way:
                raise
            # The next batch finds out which of its tickets the files hold up.
            self._picker.files_were_in_the_way = True
            raise _OutOfDate from None
        self._report(stored)

    def _move_target(self, step: Step, tip: str, picks: list[Pick]) -> list[Outcome]:
        spool = self._queue.spool
        with lock(paths.commit_point_lock(spool)):
            if not all(spool.is_waiting(pick.ticket) for pick in picks):
                raise _OutOfDate
            top = picks[-1].commit
            warnings: list[str] = []
            if top != tip and not step.target.move(tip, top, step.objects, warnings.append):
                raise _OutOfDate
            return self._store(decisions.outcomes_of_landing(picks, warnings))

    async def _delay_all(self, tickets: list[Ticket], reason: str, tip: str | None) -> None:
        # The step may have set some of them aside.
        waiting = filter(self._queue.spool.is_waiting, tickets)
        await self._settle([Outcome(ticket, "delayed", reason, tip) for ticket in waiting])

    async def _settle(self, outcomes: list[Outcome]) -> None:
        if outcomes:
            self._report(await trio.to_thread.run_sync(self._store, outcomes))

    def _store(self, outcomes: list[Outcome]) -> list[Outcome]:
        done = {outcome.ticket.id for outcome in outcomes if outcome.kind in DONE}
        with refs.marking_landed(self._queue.repo.git, done):
            return self._queue.spool.settle(outcomes)

    def _report(self, outcomes: list[Outcome]) -> None:
        now = trio.current_time()
        news = [outcome for outcome in outcomes if self._delays.update(outcome, now)]
        self._outcomes.report(news)


def _stop_if_moved(step: Step, chain: Chain) -> None:
    if step.target.tip() != chain.tip:
        raise _OutOfDate


def _pick_again_if_pruned(step: Step, tip: str, picks: list[Pick]) -> None:
    """No ref leads to a pick, so `git gc --prune=now` deletes it. Its ticket keeps its place."""
    selection = [picks[-1].commit, f"^{tip}", "--"]
    if step.objects.git.maybe("rev-list", "--quiet", "--objects", *selection) is None:
        raise _OutOfDate
