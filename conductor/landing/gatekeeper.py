"""Gating the points of a chain, and knowing whether the target is red by itself."""

from dataclasses import dataclass

import trio

from conductor.config.settings import Settings
from conductor.landing.batch import Pick
from conductor.landing.decisions import REGATE_SECONDS
from conductor.landing.gates import Red, UnderTest, commands_for, gates_digest, run_gates
from conductor.landing.moves import TARGET
from conductor.landing.picking import Step
from conductor.state.open_runs import OpenRuns
from conductor.state.run import Run
from conductor_queue.ticket import Outcome, Ticket
from conductor_workers.job import Workers


@dataclass(frozen=True)
class _RedTarget:
    tip: str
    gates: str
    red: Red
    trusted_until: float


class Gatekeeper:
    def __init__(
        self, runs: OpenRuns, own_run: Run | None = None, cluster: Workers | None = None
    ) -> None:
        """A run sends only its own work to its `cluster`. A drain has no run, and sends any."""
        self._runs = runs
        self._own_run_id = own_run.id if own_run else None
        self._cluster = cluster
        self._red_target: _RedTarget | None = None

    async def gate_point(self, step: Step, tip: str, picks: list[Pick], point: int) -> Red | None:
        if point == TARGET:
            # Only the first ticket can be excused by the target, so its gates are the question.
            run = self._runs.of_ticket(picks[0].ticket)
            return await self.gate_target(run, step.settings, tip, _changed(step, tip, picks[0]))
        tickets = [pick.ticket for pick in picks[:point]]
        last = picks[point - 1]
        names = tuple(ticket.name for ticket in tickets)
        tested = UnderTest(last.commit, tip, names, _changed(step, tip, last))
        cluster = self._cluster_for([ticket.run for ticket in tickets])
        return await run_gates(self._runs.of_ticket(last.ticket), step.settings, tested, cluster)

    async def gate_target(
        self, run: Run, settings: Settings, tip: str, changed: tuple[str, ...] | None = None
    ) -> Red | None:
        """Test the target by itself, and go by the result for a while."""
        cluster = self._cluster_for([run.id])
        red = await run_gates(run, settings, UnderTest(tip, tip, changed=changed), cluster)
        self._red_target = None
        if red:
            trusted_until = trio.current_time() + REGATE_SECONDS
            self._red_target = _RedTarget(tip, gates_digest(settings), red, trusted_until)
        return red

    async def is_target_red(self, step: Step, first: Ticket, delay: Outcome | None) -> bool:
        """Find out, if there is reason to think so. `delay` is from the ticket's last try."""
        if self._trusted_red(step, step.tip):
            return True
        if delay and delay.target_red and delay.commit == step.tip:
            run = self._runs.of_ticket(first)
            return await self.gate_target(run, step.settings, step.tip) is not None
        return False

    def known_red_of_target(self, step: Step, tip: str, first: Pick) -> Red | None:
        """A gate that this pick does not have to pass is no excuse for it."""
        known = self._red_target
        if known is None or (known.tip, known.gates) != (tip, step.gates):
            return None
        return known.red if known.red.command in (None, *gates_of(step, tip, first)) else None

    def _cluster_for(self, run_ids: list[str | None]) -> Workers | None:
        if self._own_run_id is None or set(run_ids) == {self._own_run_id}:
            return self._cluster
        return None

    def _trusted_red(self, step: Step, tip: str) -> bool:
        known = self._red_target
        if known and trio.current_time() >= known.trusted_until:
            self._red_target = known = None
        return known is not None and (known.tip, known.gates) == (tip, step.gates)


def gates_of(step: Step, tip: str, pick: Pick) -> list[str]:
    """The commands that have to pass for the target to move from the tip to this pick."""
    return commands_for(step.settings, _changed(step, tip, pick))


def _changed(step: Step, tip: str, pick: Pick) -> tuple[str, ...] | None:
    if all(isinstance(gate, str) for gate in step.settings.gates):
        return None
    return tuple(change.path for change in step.objects.changes_between(tip, pick.commit))
