"""What runs inside a Dask worker: a job as a task, and the checks on an agent.

A task reports through Dask's events, not its return value, because a cancelled task has none.
"""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, Any

import trio
from distributed import Worker, get_worker

from conductor_workers import ask
from conductor_workers.agent import Agent, Reply, Unusable
from conductor_workers.git import GitError
from conductor_workers.job import Job, Result
from conductor_workers.local_workers import LocalWorkers
from conductor_workers.process import job_environment
from conductor_workers.programs import missing_program
from conductor_workers.remote import clone
from conductor_workers.remote.blanked_log import BlankedLog
from conductor_workers.remote.blanking import Blanker, machines_blanker, with_blanked_errors
from conductor_workers.remote.clone import Origin
from conductor_workers.remote.dask_variables import without_dask_variables
from conductor_workers.remote.mailbox import Mailbox, open_mailbox
from conductor_workers.runners import COMMAND
from conductor_workers.side_refs import side_label
from conductor_workers.slots import SlotPool

TICK = 0.2
CHUNK = 2**16
"""The scheduler keeps a topic's last thousand events, so this bounds its memory."""


def topic(origin: Origin) -> str:
    return f"conductor-{origin.key}"


@dataclass(frozen=True)
class _Task:
    """A running Dask task, and its events to the conductor that submitted it, less any secrets."""

    worker: Worker
    topic: str
    key: str
    mailbox: Mailbox | None
    blanker: Blanker

    def is_wanted(self) -> bool:
        # When its client cancels it or dies, Dask marks a running task but does not stop it.
        state = self.worker.state.tasks.get(self.key)
        if state is None or state.state != "executing":
            return False
        return self.worker.status.name in ("running", "paused")

    def send(self, kind: str, value: object) -> None:
        self.worker.log_event(self.topic, [self.key, kind, self.blanker.json(json.dumps(value))])

    def send_log_line(self, line: str) -> None:
        self._send_log(os.fsencode(self.blanker.text(f"{line}\n")))

    def forward_log(self, file: IO[bytes], log: BlankedLog, is_complete: bool = False) -> None:
        if new := file.read():
            self._send_log(log.add(new))
        if is_complete:
            self._send_log(log.finish())

    def _send_log(self, blanked: bytes) -> None:
        for start in range(0, len(blanked), CHUNK):
            self.worker.log_event(self.topic, [self.key, "log", blanked[start : start + CHUNK]])

    def on_placed(self, machine: str, slot: int, path: str) -> None:
        self.send("placed", {"slot": slot, "path": path})

    def on_began(self) -> None:
        # What came in the last moments of setup belongs in the first brief too.
        self.fill_inbox()
        self.send("began", None)

    def fill_inbox(self) -> None:
        if self.mailbox:
            self.mailbox.fill_inbox()

    def on_usage(self, reply: Reply) -> bool:
        self.send("usage", {"tokens": reply.tokens, "cost": reply.cost})
        return False  # conductor holds the budget, and cancels the task when that is spent.


def perform(origin: Origin, job: Job, key: str, first_messages: list[str] | None) -> None:
    """Run a job whose `ref` is a name on the remote. The last event is always the result."""
    with_blanked_errors(_perform, origin, job, key, first_messages)


def _perform(origin: Origin, job: Job, key: str, first_messages: list[str] | None) -> None:
    job = without_dask_variables(job, get_worker())
    with open_mailbox(key, first_messages) as mailbox:
        task = _Task(get_worker(), topic(origin), key, mailbox, machines_blanker())
        result = _claim_and_run(origin, job, task)
    task.send("result", asdict(result))


def _claim_and_run(origin: Origin, job: Job, task: _Task) -> Result:
    try:
        pool = clone.slot_pool(origin)
        clone.prepare_for_checkout(pool, origin)
        clone.fetch_start(pool, job.run, job.start)
        claimed = clone.claim(pool.git, job.start, job.ref.replace("/work/", "/claim/", 1))
    except Unusable as error:
        return Result(fault="environment", reason=str(error))
    except (GitError, OSError) as error:
        return Result(fault="lost", reason=str(error))
    if not claimed:
        return Result(fault="lost", reason="its worker was restarted")

    try:
        result = trio.run(_run_while_wanted, pool, job, task)
    except* (GitError, OSError) as group:
        result = Result(fault="environment", reason=str(_first_error(group)))

    for work in clone.push_work(pool, origin, f"{job.ref}*"):
        task.send_log_line(work.reason)
        if side_label(work.ref):
            # These commits were never going to land, so the work itself can.
            continue
        failure = Result(reason=work.reason, reply=result.reply, words_heard=result.words_heard)
        if work.has_secrets:
            result = replace(failure, fault="work")
        else:
            result = replace(failure, fault="environment")
    return result


def _first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


async def _run_while_wanted(pool: SlotPool, job: Job, task: _Task) -> Result:
    result = Result(fault="lost", reason="its worker was shut down")

    async def run_job(log: Path, scope: trio.CancelScope) -> None:
        nonlocal result
        inbox = task.mailbox.inbox if task.mailbox else None
        workers = LocalWorkers(pool)
        result = await workers.work(job, log, task.on_placed, task.on_usage, inbox, task.on_began)
        scope.cancel()

    blanked_log = BlankedLog(task.blanker)
    with tempfile.NamedTemporaryFile(prefix="conductor-", buffering=0) as log:
        async with trio.open_nursery() as nursery:
            if task.is_wanted():
                nursery.start_soon(run_job, Path(log.name), nursery.cancel_scope)
            while task.is_wanted():
                await trio.sleep(TICK)
                task.fill_inbox()
                task.forward_log(log, blanked_log)
            nursery.cancel_scope.cancel()
        task.forward_log(log, blanked_log, is_complete=True)
    return result


@dataclass(frozen=True)
class Ability:
    """A worker's answer for an agent that it can run."""

    agent: Agent
    """With its model."""
    reports_cost: bool
    """False unless it was asked for."""
    missing_program: str | None
    """Of a role that is a command. `setup` may yet install it."""


def check(agent: Agent, project: dict[str, bytes], priced: bool) -> Ability:
    """Raise Unusable unless the agent can run here. `priced` asks whether it reports its cost.

    `project` holds the content of the project's committed config files, by path.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, content in project.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        agent = ask.check(agent, folder, job_environment())
        reports_cost = priced and ask.reports_cost(agent, folder)
    missing = None
    if agent.runner == COMMAND and agent.command:
        missing = missing_program(agent.command, job_environment())
    return Ability(agent, reports_cost, missing)


async def in_thread(function: Callable[..., Any], *args: Any) -> Any:
    """Call `function` off the worker's event loop, which must go on sending heartbeats.

    `Client.run` by itself would call it on that loop.
    """
    return await asyncio.to_thread(with_blanked_errors, function, *args)
