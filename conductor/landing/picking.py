"""Choosing the tickets that are due, and picking them by the settings that apply to each."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import TypeVar

import trio

from conductor.config.resolver import resolve, resolve_stored
from conductor.config.settings import Settings
from conductor.config.sparse_checkout import refuse_missing_folders
from conductor.errors import ConductorError
from conductor.git.objects import Objects
from conductor.landing.batch import Batch, Pick, assemble
from conductor.landing.checkout import Busy
from conductor.landing.decisions import Delays
from conductor.landing.gates import gates_digest
from conductor.landing.queue import Queue
from conductor.landing.rules import TicketRules, rules_for, withdraw_if_called_back
from conductor.landing.target import Target
from conductor.state.open_runs import OpenRuns
from conductor.state.run import MissingRun, Run
from conductor_queue.ticket import Ticket

T = TypeVar("T")

USERS_GIT_SECONDS = 30
"""How long a step waits for the user's own git commands, before its tickets are delayed."""


@dataclass(frozen=True)
class Step:
    """A target at one tip. Its settings are those of the first ticket that is picked there."""

    objects: Objects
    target: Target
    tip: str
    settings: Settings
    settings_of: Callable[[Ticket], Settings]

    @cached_property
    def gates(self) -> str:
        return gates_digest(self.settings)


class Picker:
    def __init__(
        self, queue: Queue, runs: OpenRuns, is_wanted: Callable[[Ticket], bool], delays: Delays
    ) -> None:
        self.files_were_in_the_way = False
        self._queue = queue
        self._runs = runs
        self._is_wanted = is_wanted
        self._delays = delays

    def due(self, tip_of: Callable[[str], str | None], due_by: float) -> list[Ticket]:
        """A delayed ticket is due if its time had come at `due_by`, or its target has moved."""
        contents = self._queue.spool.contents()
        self._delays.notice_open_tickets({*contents.waiting, *contents.aside})
        waiting = filter(self._is_wanted, contents.waiting.values())
        return [ticket for ticket in waiting if self._delays.is_due(ticket, tip_of, due_by)]

    def open_step(self, objects: Objects, target: Target, tip: str, first: Ticket) -> Step:
        project = replace(target.project_files(), tip=lambda: tip)

        @cache
        def settings_of_run(run_id: str | None) -> Settings:
            if run_id is None:
                from_files = resolve(project).settings
                # A run has checked its own when it started.
                refuse_missing_folders(self._queue.repo, from_files, tip)
                return from_files
            run = self._runs.get(run_id)
            return resolve_stored(run.config, project, run.has_agents).settings

        settings = settings_of_run(first.run)
        objects.limit_timeout(settings.commit_timeout_minutes * 60)
        return Step(objects, target, tip, settings, lambda ticket: settings_of_run(ticket.run))

    async def pick(self, step: Step, ahead: list[Pick], due: list[Ticket], most: int) -> Batch:
        """Pick up to `most` tickets from the front, on top of those `ahead`."""
        rules = {}
        tickets = []
        with_same_gates = _with_same_gates(step, due[:most])
        for ticket in with_same_gates:
            run = self.current_run_of(ticket)
            if not withdraw_if_called_back(self._queue, run, ticket):
                settings = step.settings_of(ticket)
                own_rules = rules_for(self._queue, run, ticket, settings, step.tip)
                rules[ticket.id] = replace(
                    own_rules, will_be_taken_up=self._runs.will_be_taken_up(ticket)
                )
                tickets.append(ticket)
        if not tickets:
            return Batch(step.tip, list(ahead))
        batch = await when_git_is_idle(partial(self._assemble, step, ahead, tickets, rules))
        batch.is_closed |= len(with_same_gates) < len(due[:most])
        return batch

    def have_settings_changed(self, step: Step, tip: str, picks: list[Pick]) -> bool:
        """Since these were picked. An edit in the checkout counts, and does not move the target."""
        try:
            latest = self.open_step(step.objects, step.target, tip, picks[0].ticket)
            return any(latest.settings_of(pick.ticket) != pick.settings for pick in picks)
        except ConductorError:
            # The next step says what is wrong with them.
            return True

    def current_run_of(self, ticket: Ticket) -> Run:
        run = self._runs.of_ticket(ticket)
        if ticket.workstream:
            run.refresh()
        return run

    def _assemble(
        self, step: Step, ahead: list[Pick], tickets: list[Ticket], rules: dict[str, TicketRules]
    ) -> Batch:
        in_the_way = None
        # With no gate run to waste, the user's files need a look only once they were in the way.
        if step.settings.gates or self.files_were_in_the_way:
            in_the_way = step.target.survey()
        delays = self._delays.ahead_of(tickets[0])
        overtaken = [delay for delay in delays if self._queue.spool.is_waiting(delay.ticket)]
        start = Batch(step.tip, list(ahead))
        return assemble(step.objects, self._queue, start, tickets, rules, in_the_way, overtaken)


async def when_git_is_idle(function: Callable[[], T]) -> T:
    """Call the function in a thread, and again for as long as the user's git keeps it waiting."""
    deadline = trio.current_time() + USERS_GIT_SECONDS
    while True:
        try:
            return await trio.to_thread.run_sync(function)
        except Busy:
            if trio.current_time() > deadline:
                raise
        await trio.sleep(0.1)


def _with_same_gates(step: Step, due: list[Ticket]) -> list[Ticket]:
    """Take tickets from the front for as long as they have the first one's gates."""
    tickets = [due[0]]
    for ticket in due[1:]:
        if ticket.run != tickets[-1].run:
            try:
                if gates_digest(step.settings_of(ticket)) != step.gates:
                    break
            except MissingRun:
                # It is held when it comes to the front.
                break
        tickets.append(ticket)
    return tickets
