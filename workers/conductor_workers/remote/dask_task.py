"""What runs inside a Dask worker: a job as a task, and the checks on an agent.

A task reports through Dask's events, not its return value, because a cancelled task has none.
"""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import trio
from distributed import Worker, get_worker

from conductor_workers import ask
from conductor_workers.agent import Agent, Reply
from conductor_workers.git import GitError
from conductor_workers.job import Job, LocalWorkers, Result
from conductor_workers.process import job_environment
from conductor_workers.remote import clone
from conductor_workers.remote.clone import Origin

TICK = 0.2
CHUNK = 2**16
"""The scheduler keeps a topic's last thousand events, so this bounds its memory."""

Tell = Callable[[str, object], None]


def topic(origin: Origin) -> str:
    return f"conductor-{origin.key}"


def perform(origin: Origin, job: Job, key: str) -> None:
    """`job.ref` is a name on the remote. The last event is always the result."""
    worker = get_worker()

    def tell(kind: str, what: object) -> None:
        worker.log_event(
            topic(origin), [key, kind, what if isinstance(what, bytes) else json.dumps(what)]
        )

    try:
        site = clone.site_of(origin)
        if not clone.claim(site, job.run, job.start, job.ref.replace("/work/", "/claim/", 1)):
            return tell("result", asdict(Result(fault="lost", reason="its worker was restarted")))
    except (GitError, OSError) as error:
        return tell("result", asdict(Result(fault="lost", reason=str(error))))
    try:
        result = trio.run(
            _while_wanted, LocalWorkers(site), job, tell, lambda: _is_wanted(worker, key)
        )
    except* (GitError, OSError) as group:
        trouble: BaseException = group
        while isinstance(trouble, BaseExceptionGroup):
            trouble = trouble.exceptions[0]
        result = Result(fault="environment", reason=str(trouble))
    for secret, why in clone.hand_in(site, origin, f"{job.ref}*").values():
        tell("log", os.fsencode(f"{why}\n"))
        result = Result(fault="work" if secret else "environment", reason=why, reply=result.reply)
    tell("result", asdict(result))


def _is_wanted(worker: Worker, key: str) -> bool:
    """Dask only marks a running task as cancelled, whether its client let go of it or died."""
    task = worker.state.tasks.get(key)
    return (
        task is not None
        and task.state == "executing"
        and worker.status.name in ("running", "paused")
    )


async def _while_wanted(
    workers: LocalWorkers, job: Job, tell: Tell, wanted: Callable[[], bool]
) -> Result:
    result = Result(fault="lost", reason="its worker was shut down")

    def watch(reply: Reply) -> bool:
        tell("usage", {"tokens": reply.tokens, "cost": reply.cost})
        return False

    def forward() -> None:
        while chunk := log.read(CHUNK):
            tell("log", chunk)

    async def work() -> None:
        nonlocal result
        result = await workers.work(
            job, Path(log.name), lambda _, slot: tell("placed", slot), watch
        )
        nursery.cancel_scope.cancel()

    with tempfile.NamedTemporaryFile(prefix="conductor-", buffering=0) as log:
        async with trio.open_nursery() as nursery:
            if wanted():
                nursery.start_soon(work)
            while wanted():
                await trio.sleep(TICK)
                forward()
            nursery.cancel_scope.cancel()
        forward()
    return result


def check(agent: Agent, project: dict[str, bytes], priced: bool) -> tuple[Agent, bool]:
    """The agent with its model, and if asked whether it reports its cost. `project` is committed configuration."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in project.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_bytes(content)
        agent = ask.check(agent, Path(folder), job_environment())
        return agent, priced and ask.reports_cost(agent, Path(folder))


async def in_thread(function: Callable[..., Any], *args: Any) -> Any:
    """`Client.run` calls on the worker's event loop, which must go on sending heartbeats."""
    return await asyncio.to_thread(function, *args)
