"""The merger's step: pick, gate, move the target. It rereads the queue each time, so any process can take the next."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Protocol

import trio

from conductor.config.settings import Settings
from conductor.errors import ConductorError
from conductor.git import refs as pins
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing.batch import Batch, Pick, assemble
from conductor.landing.checkout import NotNow
from conductor.landing.gates import Red, run_gates
from conductor.landing.target import Blocked, Target, recover
from conductor.state.runs import MissingRun, Run
from conductor_queue.locks import try_lock
from conductor_queue.spool import Spool
from conductor_queue.ticket import Outcome, Ticket
from conductor_workers.git import GitError
from conductor_workers.slots import SlotPool

REGATE_SECONDS = 300
"""How long a process trusts a red that was not the ticket's fault, while the target stands still."""


class Desk(Protocol):
    """What the merger asks of its caller."""

    repo: Repo
    spool: Spool

    def target(self, name: str) -> Target: ...
    def rules(self, run: str | None, target: str) -> Settings: ...
    def site(self, settings: Settings) -> SlotPool: ...
    def run_of(self, ticket: Ticket) -> Run: ...
    def can_repair(self, ticket: Ticket) -> bool: ...
    def report(self, outcome: Outcome) -> None: ...


class Moved(Exception):
    """The batch is out of date."""


class Merger:
    def __init__(self, desk: Desk, wanted: Callable[[Ticket], bool], patience: float) -> None:
        self.desk = desk
        self.wanted = wanted
        self.patience = patience
        self.size: float = math.inf
        self.surveying = False
        self.awoke = time.monotonic()
        """When it was last idle. Its clock stands still while it works, so that slow retries cannot go on for ever."""
        self.resting: dict[int, tuple[Outcome, float]] = {}
        """Delayed tickets by sequence number, with the time of their next try if the target stands still."""
        self.green: tuple[object, ...] = ()
        """The last tree that passed, so that a target that would not move does not cost another gate run."""
        self.red_target: dict[tuple[object, ...], tuple[Red, float]] = {}

    async def step(self) -> bool | None:
        """Decide on some tickets. False if there is nothing to try, None if another merger is at work."""
        if not (held := try_lock(self.desk.spool.home / "locks/merger")):
            return None
        with held:
            objects = Objects(self.desk.repo.committing, self.desk.repo.common)
            tips, rules = cache(lambda name: self.desk.target(name).tip()), cache(self.desk.rules)
            waiting = [
                ticket
                for ticket in self.desk.spool.contents().waiting.values()
                if self.wanted(ticket)
            ]
            try:
                await trio.to_thread.run_sync(recover, self.desk.repo, objects)
                trouble = ""
            except (GitError, NotNow) as error:
                trouble = (
                    f"an update of your checkout was cut off, and cannot be undone yet: {error}"
                )
            if not (due := [ticket for ticket in waiting if self._is_due(ticket, tips)]):
                return False
            first, tip = due[0], tips(due[0].target)
            same_target = [ticket for ticket in due if ticket.target == first.target]
            try:
                if trouble or not tip:
                    raise NotNow(trouble or f"the branch {first.target} does not exist")
                await self._try(
                    objects, tip, same_target, lambda ticket: rules(ticket.run, ticket.target)
                )
            except MissingRun as error:
                await self._settle([Outcome(first, "held", str(error))])
            except (NotNow, ConductorError) as error:
                await self._settle(
                    [Outcome(ticket, "delayed", str(error), tip) for ticket in same_target]
                )
            except Moved:
                pass
            return True

    def _is_due(self, ticket: Ticket, tips: Callable[[str], str | None]) -> bool:
        if not (rest := self.resting.get(ticket.sequence)):
            return True
        outcome, until = rest
        return self.awoke >= until or outcome.commit not in (None, tips(ticket.target))

    async def _try(
        self, objects: Objects, tip: str, due: list[Ticket], rules: Callable[[Ticket], Settings]
    ) -> None:
        settings, target = rules(due[0]), self.desk.target(due[0].target)
        objects.timeout = min(objects.timeout, settings.commit_timeout_minutes * 60)
        size = min(self.size, settings.gate_batch) if settings.gates else math.inf
        red_target = await self._known_red(settings, tip, due[0]) if settings.gates else None
        if red_target:
            size = 1  # A bisection would blame every ticket in front of the one that mends it.
            stored = [self.desk.spool.delay(ticket) for ticket in due]
            reason = _already_red(target.name, red_target)
            if tried := [
                delay for delay in stored if delay and (delay.commit, delay.reason) == (tip, reason)
            ]:
                return await self._settle(tried)

        tickets: list[Ticket] = []
        for ticket in due:
            with contextlib.suppress(MissingRun):
                if len(tickets) < size and _gates_of(rules(ticket)) == _gates_of(settings):
                    tickets.append(ticket)
                    continue
            break

        def prepare() -> Batch:
            # With no gate run to waste, the user's files need looking at only once they have been in the way.
            in_the_way = target.survey() if settings.gates or self.surveying else None
            before = [
                outcome
                for outcome, _ in self.resting.values()
                if outcome.ticket.sequence < due[0].sequence
            ]
            overtaken = [
                outcome for outcome in before if self.desk.spool.is_waiting(outcome.ticket)
            ]
            return assemble(objects, tip, tickets, rules, in_the_way, overtaken)

        batch = await trio.to_thread.run_sync(prepare)
        await self._settle(batch.outcomes)
        if batch.picks:
            await self._gate_and_land(objects, target, settings, batch, red_target)

    async def _gate_and_land(
        self,
        objects: Objects,
        target: Target,
        settings: Settings,
        batch: Batch,
        red_target: Red | None,
    ) -> None:
        """On red, bisect on prefixes: each green one lands at once, and the search goes on in the rest."""
        tip, picks = batch.tip, batch.picks
        tested = objects.commit(batch.top).tree, _gates_of(settings)
        red = (
            await self._gate(settings, batch.top, picks)
            if settings.gates and tested != self.green
            else None
        )
        if red is None:
            self.green = tested
            self.size = min(self.size, settings.gate_batch) * 2
            return await self._land(objects, target, tip, picks)
        while len(picks) > 1:
            front, back = picks[: len(picks) // 2], picks[len(picks) // 2 :]
            if worse := await self._gate(settings, front[-1].commit, front):
                picks, red = front, worse
            else:
                await self._land(objects, target, tip, front)
                tip, picks = front[-1].commit, back
        ticket = picks[0].ticket
        if (
            tip == batch.tip and not red_target
        ):  # Nothing has passed, so the target or the machine may be at fault.
            red_target = await self._gate_target(settings, tip, ticket)
        if target.tip() != tip:
            raise Moved
        outcome = Outcome(
            ticket, "red", red.reason, tip, output=red.output, target_red=bool(red_target)
        )
        if red_target and (red.cannot_start or not self.desk.can_repair(ticket)):
            outcome = replace(outcome, kind="delayed", reason=_already_red(target.name, red_target))
        elif red.cannot_start:
            outcome = replace(outcome, kind="delayed", commit=None)
        self.size = max(min(self.size, settings.gate_batch) // 2, 1)
        await self._settle([outcome])

    async def _gate(self, settings: Settings, commit: str, picks: list[Pick]) -> Red | None:
        last = picks[-1].ticket
        run = self.desk.run_of(last)
        names = [pick.ticket.name for pick in picks]
        return await run_gates(
            self.desk.site(settings), settings, commit, run, names, run.of(last.name).attempt or 1
        )

    async def _gate_target(self, settings: Settings, tip: str, ticket: Ticket) -> Red | None:
        red = await run_gates(
            self.desk.site(settings), settings, tip, self.desk.run_of(ticket), [], 1
        )
        self.red_target = (
            {(tip, _gates_of(settings)): (red, time.monotonic() + REGATE_SECONDS)} if red else {}
        )
        return red

    async def _known_red(self, settings: Settings, tip: str, first: Ticket) -> Red | None:
        red, until = self.red_target.get((tip, _gates_of(settings)), (None, 0))
        if time.monotonic() < until:
            return red
        delay = self.desk.spool.delay(first)
        return (
            await self._gate_target(settings, tip, first)
            if delay and delay.target_red and delay.commit == tip
            else None
        )

    async def _land(self, objects: Objects, target: Target, tip: str, picks: list[Pick]) -> None:
        def land() -> list[Outcome]:
            # A ticket may have been withdrawn, and the target may have moved, while the gates ran.
            if not all(self.desk.spool.is_waiting(pick.ticket) for pick in picks):
                raise Moved
            if picks[-1].commit != tip and not target.move(tip, picks[-1].commit, objects):
                raise Moved
            same = f"its change is already on {target.name}"
            return self._store(
                [
                    Outcome(
                        p.ticket,
                        "unchanged" if p.empty else "landed",
                        same if p.empty else p.remark,
                        p.commit,
                    )
                    for p in picks
                ]
            )

        try:
            self._report(await trio.to_thread.run_sync(land))
        except Blocked:
            if self.surveying:
                raise
            self.surveying = True
            raise Moved from None

    async def _settle(self, outcomes: list[Outcome]) -> None:
        if outcomes:
            self._report(await trio.to_thread.run_sync(self._store, outcomes))

    def _store(self, outcomes: list[Outcome]) -> list[Outcome]:
        with contextlib.suppress(GitError):  # `conductor clean` takes away what is left.
            pins.release(
                self.desk.repo.git,
                {o.ticket.id for o in outcomes if o.kind in ("landed", "unchanged")},
            )
        return self.desk.spool.settle(outcomes)

    def _report(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            earlier = self.resting.pop(outcome.ticket.sequence, None)
            if outcome.kind == "delayed":
                gated = outcome.target_red or outcome.commit is None
                self.resting[outcome.ticket.sequence] = (
                    outcome,
                    time.monotonic() + (REGATE_SECONDS if gated else self.patience),
                )
            if not earlier or (earlier[0].kind, earlier[0].reason) != (
                outcome.kind,
                outcome.reason,
            ):
                self.desk.report(outcome)


def _gates_of(settings: Settings) -> tuple[object, ...]:
    return (
        tuple(settings.gates),
        settings.setup,
        settings.gate_timeout_minutes,
        settings.gate_retries,
        settings.gate_batch,
    )


def _already_red(target: str, red: Red) -> str:
    if red.cannot_start:
        return f"{red.reason}, also on {target} by itself; check that its program is installed and on PATH"
    return f"{target} is already red by itself: {red.reason}"
