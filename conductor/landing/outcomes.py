"""Telling a ticket's run what has become of the ticket."""

from collections.abc import Iterable
from itertools import groupby

from conductor.agents import memory
from conductor.state.events import Flaked, Settled
from conductor.state.open_runs import OpenRuns
from conductor.state.run import Run
from conductor_queue.spool import Spool
from conductor_queue.ticket import Outcome


class Outcomes:
    def __init__(self, spool: Spool, runs: OpenRuns) -> None:
        self._spool = spool
        self._runs = runs
        self.latest: dict[str, Outcome] = {}
        """Of each ticket that this process has dealt with, by its id."""

    def settle(self, outcome: Outcome) -> None:
        """Store and report an outcome, unless its ticket has been replaced or closed meanwhile."""
        self.report(self._spool.settle([outcome]))

    def report(self, outcomes: Iterable[Outcome]) -> None:
        """Record in the journals outcomes that the spool already has."""
        for run, neighbours in groupby(outcomes, lambda each: self._runs.of_ticket(each.ticket)):
            of_run = list(neighbours)
            for outcome in of_run:
                self.remember(outcome)
            run.record(*(_settled(run, outcome) for outcome in of_run))
            for outcome in of_run:
                if outcome.kind == "landed":
                    _keep_findings(run, outcome.ticket.name)

    def remember(self, outcome: Outcome) -> None:
        self.latest[outcome.ticket.id] = outcome


def _settled(run: Run, outcome: Outcome) -> Settled:
    ticket = outcome.ticket
    earlier = run.progress.of(ticket.name).settled
    has_same_reason = earlier is not None and earlier.reason == outcome.reason
    return Settled(
        id=ticket.name,
        ticket=ticket.id,
        title=ticket.title,
        target=ticket.target,
        kind=outcome.kind,
        reason=outcome.reason,
        commit=outcome.commit,
        again=outcome.kind == "delayed" and has_same_reason,
    )


def _keep_findings(run: Run, name: str) -> None:
    """A worker's notes, and a gate's flakiness, count only once the work has landed."""
    built = run.progress.of(name).built
    if built and built.notes:
        memory.add_notes(run.repo, built.notes, built.changed)
    if built and built.suspected_flake:
        reason = f"{built.suspected_flake}, and then passed on the same work: it is flaky"
        run.record(Flaked(name, reason))
