"""The runs that one process has open, and which of them a ticket belongs to."""

import contextlib
import os
from collections.abc import Sequence
from typing import Self

from conductor.git.repository import Repo
from conductor.state import runs
from conductor.state.events import Entry
from conductor.state.run import Listener, MissingRun, Run
from conductor_queue.ticket import Ticket


class OpenRuns:
    """Its listeners hear all of the process's own run, and what the process does in any other."""

    def __init__(
        self, repo: Repo, own: Run | None = None, listeners: Sequence[Listener] = ()
    ) -> None:
        self._repo = repo
        self._own = own
        self._listeners = listeners
        self._runs: dict[str, Run] = {}
        self._held = contextlib.ExitStack()

    def __enter__(self) -> Self:
        if self._own:
            self._open(self._own)
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def get(self, id: str) -> Run:
        return self._runs.get(id) or self._open(Run(self._repo, id))

    def of_ticket(self, ticket: Ticket) -> Run:
        """The ticket's own run, or if that is missing or it has none, today's run of drains."""
        if ticket.run:
            run = self.get(ticket.run)
            with contextlib.suppress(MissingRun):
                if run.header and run.progress:
                    return run
        open_drain = self._runs.get(runs.id_of_todays_drain())
        if open_drain and open_drain.exists():
            return open_drain
        drain = runs.todays_drain(self._repo)
        if drain.id not in self._runs:
            self._held.enter_context(drain.claim())
            self._open(drain)
        return self._runs[drain.id]

    def will_be_taken_up(self, ticket: Ticket) -> bool:
        """Whether a running process takes the ticket up if the merger sets it aside.

        A drain takes up any ticket, and a run only its own.
        """
        if self._own is None or ticket.run == self._own.id:
            return True
        return ticket.run is not None and self.get(ticket.run).is_alive()

    def _open(self, run: Run) -> Run:
        self._held.enter_context(run.listening(self._pass_on))
        self._runs[run.id] = run
        runs.withhold_token(run)
        return run

    def _pass_on(self, run: Run, entry: Entry) -> None:
        if run is self._own or entry.process == os.getpid():
            for listener in self._listeners:
                listener(run, entry)
