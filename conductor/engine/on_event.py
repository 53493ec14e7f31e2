"""The user's `on_event` command, told of one event at a time, in order, without holding up the run."""

import contextlib
import json
import math
import os
from collections.abc import AsyncIterator

import trio

from conductor.config.settings import Settings
from conductor.state.journal import Event
from conductor.state.runs import Run
from conductor.steps.context import Session
from conductor_workers import git, process

TIMEOUT = 60
_NAMES = {
    "landed": "landed",
    "failed": "failed",
    "held": "held",
    "unapproved": "held",
    "delayed": "delayed",
}


def _public(run: Run, event: Event) -> Event | None:
    if event["event"] == "closed":
        return {"event": "ended", "run": run.id, "code": event["code"], "reason": event["reason"]}
    if event["event"] == "settled" and event["kind"] == "failed" and run.of(event["id"]).verdict:
        return None  # Its verdict has been told.
    name = _NAMES.get(event["kind"]) if event["event"] == "settled" and not event["again"] else None
    name = "failed" if event["event"] == "verdict" and event["state"] == "failed" else name
    if name is None:
        return None
    commit = event["commit"] if name == "landed" else None
    return {
        "event": name,
        "run": run.id,
        "workstream": event["id"],
        "reason": event["reason"],
        "commit": commit,
    }


@contextlib.asynccontextmanager
async def telling(
    session: Session, settings: Settings, signals: AsyncIterator[int]
) -> AsyncIterator[None]:
    send, receive = trio.open_memory_channel[tuple[str, Run, Event]](math.inf)

    def hear(run: Run, event: Event) -> None:
        if event["by"] == os.getpid() and (public := _public(run, event)):
            command = settings.on_event if run.header.kind == "drain" else run.settings.on_event
            if command:
                send.send_nowait((command, run, public))

    async def tell() -> None:
        place = process.ProcessContext(session.repo.git.cwd, git.environment())
        async for command, run, event in receive:
            stdin = json.dumps(event).encode() + b"\n"
            done = await process.shell(
                command, place, log=run.log("on_event"), timeout=TIMEOUT, stdin=stdin
            )
            if not done.ok:
                run.record(
                    "warning",
                    reason=f"the on_event command {done}; its output is in {run.log('on_event')}",
                )
        nursery.cancel_scope.cancel()

    async def give_up_on_signal() -> None:
        await anext(signals)
        nursery.cancel_scope.cancel()

    session.listeners.append(hear)
    failure = None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(tell)
        try:
            yield
        except Exception as error:  # Raised here, it would cancel the telling of itself.
            failure = error
        session.listeners.remove(hear)
        send.close()
        nursery.start_soon(give_up_on_signal)
    if failure:
        raise failure
