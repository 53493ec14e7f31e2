"""The user's `on_event` command, told of one event at a time without holding up the run."""

import contextlib
import json
import math
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass

import trio

from conductor.git.repository import Repo
from conductor.state.events import Asked, Closed, Entry, Event, Finished, Settled, Warned
from conductor.state.run import Run
from conductor_workers import git, process

TIMEOUT = 60
LOG_KEY = "on_event"
_PUBLIC_NAMES = {
    "landed": "landed",
    "failed": "failed",
    "held": "held",
    "unapproved": "held",
    "delayed": "delayed",
}

PublicEvent = dict[str, object]


@dataclass(frozen=True)
class _Delivery:
    command: str
    run: Run
    event: PublicEvent


class Notifier:
    def __init__(self, repo: Repo, drain_command: str | None) -> None:
        """`drain_command` is for tickets that have no run. A run has its own setting."""
        self._repo = repo
        self._drain_command = drain_command
        self._send, self._receive = trio.open_memory_channel[_Delivery](math.inf)

    def hear(self, run: Run, entry: Entry) -> None:
        if entry.process != os.getpid():
            return
        event = _public_event(run, entry.event)
        if event is None:
            return
        command = self._drain_command if run.is_drain else run.config.settings.on_event
        if command:
            self._send.send_nowait(_Delivery(command, run, event))

    @contextlib.asynccontextmanager
    async def delivering(self, signals: AsyncIterator[int]) -> AsyncIterator[None]:
        """On the way out, wait until all has been delivered, or until a signal."""

        async def deliver_all() -> None:
            async for delivery in self._receive:
                await self._deliver(delivery)
            nursery.cancel_scope.cancel()

        async def give_up_on_signal() -> None:
            await anext(signals)
            nursery.cancel_scope.cancel()

        failure = None
        async with trio.open_nursery() as nursery:
            nursery.start_soon(deliver_all)
            try:
                yield
            except Exception as error:
                # Raised inside the nursery, it would cancel the delivery of the news of itself.
                failure = error
            self._send.close()
            nursery.start_soon(give_up_on_signal)
        if failure:
            raise failure

    async def _deliver(self, delivery: _Delivery) -> None:
        env = git.environment()
        for name in self._repo.withheld:
            # The command runs in the user's checkout, which may hold an agent's scripts.
            env.pop(name, None)
        context = process.ProcessContext(self._repo.git.cwd, env)
        log = delivery.run.paths.log(LOG_KEY)
        stdin = json.dumps(delivery.event).encode() + b"\n"
        exit = await process.shell(delivery.command, context, log=log, timeout=TIMEOUT, stdin=stdin)
        if not exit.ok:
            delivery.run.record(Warned(f"the on_event command {exit}; its output is in {log}"))


def _public_event(run: Run, event: Event) -> PublicEvent | None:
    """The event as docs/json.md lists it, or None if it is not among those."""
    if isinstance(event, Closed):
        ended = {"event": "ended", "run": run.id, "code": event.code, "reason": event.reason}
        if run.header.destination:
            ended["pull_request"] = run.progress.pull_request.url or None
        return ended
    if isinstance(event, Finished) and event.state == "failed":
        return _workstream_event("failed", run, event, commit=None)
    if isinstance(event, Asked):
        return _workstream_event("held", run, event, commit=None)
    if not isinstance(event, Settled) or event.again or event.kind not in _PUBLIC_NAMES:
        return None
    if event.kind == "failed" and run.progress.of(event.id).finished:
        # The failure of its workstream has already been told.
        return None
    commit = event.commit if event.kind == "landed" else None
    return _workstream_event(_PUBLIC_NAMES[event.kind], run, event, commit)


def _workstream_event(
    name: str, run: Run, event: Asked | Finished | Settled, commit: str | None
) -> PublicEvent:
    return {
        "event": name,
        "run": run.id,
        "workstream": event.id,
        "reason": event.reason,
        "commit": commit,
    }
