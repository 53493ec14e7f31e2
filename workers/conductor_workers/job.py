"""Job in, commit out."""

import platform
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

import trio

from conductor_workers import process, worktree
from conductor_workers.agent import Agent, Reply, Watcher
from conductor_workers.ask import ask, check, reports_cost
from conductor_workers.commit import Uncommittable, commit_all
from conductor_workers.git import GitError
from conductor_workers.prepare import Setup, inputs_digest, prepare, stamps
from conductor_workers.slots import Slot, SlotPool, lease


@dataclass(frozen=True)
class Job:
    run: str
    workstream: str
    attempt: int
    base: str
    """The commit of the target that the work is measured from."""
    start: str
    """`base`, or earlier work on top of it."""
    ref: str
    """Where to pin the work, finished or not."""
    task: str | Agent
    """A shell command, or the agent that gets `brief`."""
    brief: str = ""
    message: str = ""
    """For the commit of what the worker leaves uncommitted."""
    verify: str | None = None
    setup: Setup = field(default_factory=Setup)
    timeout: float = 7200
    silence: float = 1200
    commit_timeout: float = 600


Fault = Literal["work", "verify", "environment", "lost"]
"""`work` and `verify` are the worker's doing. `lost` is a machine that went away."""


@dataclass(frozen=True)
class Result:
    head: str | None = None
    """The work, pinned. With no fault it is fit to land."""
    changed: list[str] = field(default_factory=list)
    fault: Fault | None = None
    reason: str = ""
    output: str = ""
    reply: Reply | None = None
    left_out: list[str] = field(default_factory=list)
    """What it changed of the files that setup or `.worktreeinclude` put there, which are never committed."""


Placed = Callable[[str, int], None]
"""Told the machine and the slot, when a job has one."""


class Machines(Protocol):
    """What can be asked before any job starts. Both calls block."""

    def check(self, agent: Agent) -> Agent:
        """Returns the agent with its model filled in, or raises Unusable."""

    def reports_cost(self, agent: Agent) -> bool: ...


class Workers(Machines, Protocol):
    """Where jobs run."""

    @property
    def capacity(self) -> int: ...

    async def work(self, job: Job, log: Path, placed: Placed, watcher: Watcher) -> Result:
        """Cancelling it ends the job's processes, and leaves what it had made at `job.ref`."""


@dataclass(frozen=True)
class LocalWorkers:
    site: SlotPool

    @property
    def capacity(self) -> int:
        return self.site.count

    def check(self, agent: Agent) -> Agent:
        return check(agent, self.site.git.cwd, process.job_environment())

    def reports_cost(self, agent: Agent) -> bool:
        return reports_cost(agent, self.site.git.cwd)

    async def work(self, job: Job, log: Path, placed: Placed, watcher: Watcher) -> Result:
        async with lease(self.site) as slot:
            placed(platform.node(), slot.number)
            try:
                return await work(slot, job, log, watcher)
            except GitError as error:
                process.log_line(log, str(error))
                return Result(fault="environment", reason=str(error))


async def work(slot: Slot, job: Job, log: Path, watcher: Watcher) -> Result:
    who = job.workstream, job.attempt
    failed_setup = await prepare(slot, job.start, job.setup, who, log)
    if (
        failed_setup and job.start == job.base
    ):  # Otherwise its own earlier work may have broken it, and it can mend that.
        return Result(
            fault="environment", reason=f"setup {failed_setup}", output=failed_setup.output
        )
    if job.start != job.base:
        worktree.reopen_snapshot(slot.git)
    good_setup, place = slot.note.setup, slot.place(*who)
    slot.remember(setup="")
    slot.guard(job.ref, job.base, job.run)

    before, read_only = stamps(slot), isinstance(job.task, Agent) and job.task.read_only
    result = await _perform(job, place, log, watcher)
    if result.fault or read_only:
        result = replace(result, head=await trio.to_thread.run_sync(slot.rescue))
    else:
        result = await _commit(slot, job, result, place, log)
    if good_setup and not result.fault and inputs_digest(slot, job.setup) == good_setup:
        slot.remember(setup=good_setup)

    if before and not (result.fault or read_only):
        after = stamps(slot)
        result = replace(
            result, left_out=sorted(path for path in before if after.get(path) != before[path])
        )
    return (
        await _verify(slot, job, job.verify, result, log)
        if job.verify and not result.fault
        else result
    )


async def _verify(slot: Slot, job: Job, command: str, result: Result, log: Path) -> Result:
    who = job.workstream, job.attempt
    # What setup built before the work would now be stale.
    if (
        job.setup.command
        and result.changed
        and (failed := await prepare(slot, result.head or "", job.setup, who, log))
    ):
        return replace(
            result, fault="verify", reason=f"after its change, setup {failed}", output=failed.output
        )
    done = await process.shell(command, slot.place(*who), log=log, timeout=job.timeout)
    if done.ok:
        return result
    own_script = any(word.removeprefix("./") in result.changed for word in command.split())
    fault: Fault = "environment" if done.cannot_start and not own_script else "verify"
    return replace(
        result, fault=fault, reason=f"its verify command `{command}` {done}", output=done.output
    )


async def _perform(job: Job, place: process.ProcessContext, log: Path, watcher: Watcher) -> Result:
    if isinstance(job.task, str):
        done = await process.shell(job.task, place, log=log, timeout=job.timeout)
        return (
            Result()
            if done.ok
            else Result(fault="work", reason=f"its command {done}", output=done.output)
        )
    reply = await ask(
        job.task,
        job.brief,
        place,
        log=log,
        timeout=job.timeout,
        silence=job.silence,
        watcher=watcher,
    )
    if reply.finished and not reply.trouble:
        return Result(reply=reply)
    return Result(
        fault="work", reason=reply.detail or "the agent ended without finishing", reply=reply
    )


async def _commit(
    slot: Slot, job: Job, result: Result, place: process.ProcessContext, log: Path
) -> Result:
    try:
        head, changed = await commit_all(
            slot, job.base, job.message, place, log, min(job.commit_timeout, job.timeout)
        )
    except (Uncommittable, GitError) as error:
        unfinished = await trio.to_thread.run_sync(slot.rescue)
        if isinstance(error, GitError):
            return replace(result, head=unfinished, fault="environment", reason=str(error))
        fault: Fault = "work" if error.mendable else "environment"
        return replace(result, head=unfinished, fault=fault, reason=str(error), output=error.output)
    await trio.to_thread.run_sync(slot.pin, head)
    return replace(result, head=head if head != job.base else None, changed=changed)
