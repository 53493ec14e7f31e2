"""The steps that are in progress, and those that were put off or halted."""

import contextlib
import math
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import trio

from conductor.engine.loop import Wakeup
from conductor.errors import ConductorError, Halt
from conductor.landing.queue import DISCARDED
from conductor.state.events import LaunchEnded, Postponed
from conductor.state.status import Facts, status_of
from conductor.steps.context import Later
from conductor.steps.subject import Subject, follows_at_once, workers_for
from conductor_queue.locks import Lock
from conductor_workers.git import GitError
from conductor_workers.job import NoFreeSlot, Workers

FIRST_HALT_SECONDS = 10
LONGEST_HALT_SECONDS = 900

TakeStep = Callable[[Subject, Facts, Collection[str]], Awaitable[None]]


async def _advance(subject: Subject, facts: Facts, busy: Collection[str]) -> None:
    # The steps are slow to import, and a drain whose tickets all land takes none.
    from conductor.steps.advance import advance

    await advance(subject, facts, busy)


class _Key(NamedTuple):
    run: str
    name: str


@dataclass(frozen=True)
class _Halted:
    halt: Halt
    until: float
    seconds: float


class StepTasks:
    def __init__(
        self,
        changed: Wakeup,
        never_gives_up: bool = False,
        take_step: TakeStep = _advance,
        wall_clock: Callable[[], float] = time.time,
    ) -> None:
        """With `never_gives_up`, as in a watching drain, every halt and limit is tried again."""
        self._changed = changed
        self._never_gives_up = never_gives_up
        self._take_step = take_step
        self._wall_clock = wall_clock
        self._active: dict[_Key, str] = {}
        """The name of the workers whose slot each one takes."""
        self._scopes: dict[_Key, tuple[Subject, trio.CancelScope]] = {}
        self._postponed_until: dict[_Key, float] = {}
        self._without_slot: dict[_Key, NoFreeSlot] = {}
        """These stand back, so that work for other machines can start."""
        self._waiting_since: dict[_Key, float] = {}
        self._halted: dict[str, _Halted] = {}

    def start(
        self, nursery: trio.Nursery, subject: Subject, workers: Workers, claim: Lock | None = None
    ) -> None:
        """Start its next step. `claim` is released when that ends."""
        key = _key_of(subject)
        self._active[key] = workers.name
        self._postponed_until.pop(key, None)
        self._without_slot.pop(key, None)
        nursery.start_soon(self._run, subject, claim)

    def stop_discarded(self) -> None:
        """Cancel the steps of the work that the user has discarded."""
        runs = {subject.context.run.id: subject.context.run for subject, _ in self._scopes.values()}
        for run in runs.values():
            run.refresh()
        for subject, scope in self._scopes.values():
            if subject.context.run.progress.of(subject.name).is_discarded:
                scope.cancel()

    @property
    def any_active(self) -> bool:
        return bool(self._active)

    @property
    def any_to_try_later(self) -> bool:
        if any(wait.is_still_so() for wait in self._without_slot.values()):
            return True
        now = self._wall_clock()
        return any(now < until < math.inf for until in self._postponed_until.values())

    def active_names(self, run_id: str) -> list[str]:
        return [key.name for key in self._active if key.run == run_id]

    def is_active(self, subject: Subject) -> bool:
        return _key_of(subject) in self._active

    def is_postponed(self, subject: Subject) -> bool:
        key = _key_of(subject)
        if key in self._without_slot:
            return self._without_slot[key].is_still_so()
        return self._postponed_until.get(key, -math.inf) > self._wall_clock()

    def free_slots(self, workers: Workers) -> int:
        return workers.capacity - list(self._active.values()).count(workers.name)

    def halt_of(self, run_id: str) -> Halt | None:
        halted = self._halted.get(run_id)
        if halted is None or halted.until <= trio.current_time():
            return None
        return halted.halt

    def halts(self) -> list[Halt]:
        return [halted.halt for run_id, halted in self._halted.items() if self.halt_of(run_id)]

    def lift_halt(self, run_id: str) -> None:
        self._halted.pop(run_id, None)

    async def _run(self, subject: Subject, claim: Lock | None) -> None:
        key = _key_of(subject)
        try:
            with claim or contextlib.nullcontext():
                await self._take_steps_until_discarded(subject)
            self._waiting_since.pop(key, None)
            if not self.halt_of(key.run):
                # The next halt starts again from the shortest wait.
                self.lift_halt(key.run)
        except Later as later:
            self._postpone(subject, later)
        except NoFreeSlot as wait:
            self._without_slot[key] = wait
        except Halt as halt:
            self._halt(subject, halt)
        except (GitError, ConductorError) as error:
            self._halt(subject, Halt(str(error)))
        finally:
            del self._active[key]
            self._changed.set()

    async def _take_steps_until_discarded(self, subject: Subject) -> None:
        run = subject.context.run
        try:
            with trio.CancelScope() as scope:
                self._scopes[_key_of(subject)] = (subject, scope)
                await self._take_steps(subject)
        finally:
            del self._scopes[_key_of(subject)]
        if scope.cancelled_caught:
            for launch in run.progress.of(subject.name).launches:
                if launch.is_open:
                    run.record(LaunchEnded(launch.key, DISCARDED))

    async def _take_steps(self, subject: Subject) -> None:
        context = subject.context
        facts = subject.facts(context.spool.contents())
        while True:
            stage = status_of(facts).stage
            self._active[_key_of(subject)] = workers_for(context, stage).name
            await self._take_step(subject, facts, self.active_names(context.run.id))
            facts = subject.facts(context.spool.contents())
            next_stage = status_of(facts).stage
            if next_stage is stage or not follows_at_once(next_stage):
                return

    def _postpone(self, subject: Subject, later: Later) -> None:
        seconds_left = later.until - self._wall_clock()
        if seconds_left <= 0:
            return
        key = _key_of(subject)
        waited = trio.current_time() - self._waiting_since.setdefault(key, trio.current_time())
        longest_wait = subject.context.settings.max_wait_hours * 3600
        when = time.strftime("%a %H:%M:%S", time.localtime(later.until))
        if self._never_gives_up or waited + seconds_left <= longest_wait:
            self._postponed_until[key] = later.until
            reason = f"{later}; next try {when}"
        else:
            self._postponed_until[key] = math.inf
            reason = f"{later}; the next try, {when}, is past max_wait_hours"
        subject.context.run.record(Postponed(subject.name, reason, later.until))

    def _halt(self, subject: Subject, halt: Halt) -> None:
        run = subject.context.run
        if not self.halt_of(run.id):
            seconds = math.inf
            if self._never_gives_up:
                earlier = self._halted.get(run.id)
                seconds = earlier.seconds * 2 if earlier else FIRST_HALT_SECONDS
                seconds = min(seconds, LONGEST_HALT_SECONDS)
            self._halted[run.id] = _Halted(halt, trio.current_time() + seconds, seconds)
        run.record(Postponed(subject.name, str(halt)))


def _key_of(subject: Subject) -> _Key:
    return _Key(subject.context.run.id, subject.name)
