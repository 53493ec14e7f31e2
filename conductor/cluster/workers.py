"""Jobs on the cluster, behind the same interface as local ones."""

import contextlib
import json
import math
import os
from collections import Counter
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import trio

from conductor.cluster.connection import words
from conductor.cluster.machines import Member, Roster
from conductor.cluster.transfer import Depot, abroad
from conductor.errors import ConductorError, Halt
from conductor.state.events import Warned
from conductor.state.run import Run
from conductor_workers import process
from conductor_workers.agent import Reply, Unusable, Watcher
from conductor_workers.git import GitError
from conductor_workers.job import Job, Placed, Result
from conductor_workers.remote import clone
from conductor_workers.remote.dask_task import perform, topic

T = TypeVar("T")
TICK = 0.25
SURVEY = 0.5
MOST_LOSSES = 3
WAY_ON = "bring it back, or give `conductor resume` another with --cluster"


async def _call(function: Callable[..., T], *args: Any) -> T:
    """With a thread of its own: waiting for the network must not keep the merger from trio's shared ones."""
    return await trio.to_thread.run_sync(
        function, *args, abandon_on_cancel=True, limiter=trio.CapacityLimiter(1)
    )


@dataclass
class Sent:
    """A job that is out. `future` is None once it has been told to stop."""

    member: Member
    future: Any
    news: trio.MemoryReceiveChannel[tuple[str, Any]]
    log: Path
    placed: Placed
    watcher: Watcher
    over_budget: Reply | None = None

    def stop(self) -> None:
        if self.future:
            self.future.release()
        self.future = None


class Cluster(Roster):
    name = "the cluster"

    def __init__(self, run: Run) -> None:
        super().__init__(run.repo, run.header, run.config.settings)
        self.run = run
        self.depot = Depot(self.remote, run)
        self.down = ""
        """What has become of the scheduler."""
        self._out: list[Member] = []
        self._news: dict[str, trio.MemorySendChannel[tuple[str, Any]]] = {}
        self._losses: dict[str, list[str]] = {}
        self._known: set[str] = set()
        self._at_remote = trio.CapacityLimiter(2)

    @property
    def capacity(self) -> int:
        """Never 0, so that some job waits for a worker, and ends the run if none comes."""
        settings, slots = self.run.config.settings, max(self.slots, 1)
        capped = "max_parallel_workstreams" in settings.model_fields_set
        return min(slots, settings.max_parallel_workstreams) if capped else slots

    async def work(self, job: Job, log: Path, placed: Placed, watcher: Watcher) -> Result:
        if found := await trio.to_thread.run_sync(
            self.depot.offer, job.base, job.start, limiter=self._at_remote
        ):
            reason = f"its earlier work adds {found}, which must not reach the shared remote; retry it with --fresh"
            return Result(fault="environment", reason=reason)
        losses = self._losses.setdefault(job.workstream, [])
        member = await self._vacancy(losses)
        with self._sent(job, member, log, placed, watcher) as sent:
            result = None
            try:
                result = await self._outcome(sent)
            finally:
                with trio.CancelScope(shield=True):
                    sent.stop()
                    result = result or await self._outcome(sent)
                    await trio.to_thread.run_sync(
                        self.depot.collect, job.ref, limiter=self._at_remote
                    )
        if result.fault == "lost" and sent.over_budget:
            return Result(fault="work", reason=sent.over_budget.detail, reply=sent.over_budget)
        if result.head and result.head != self.run.repo.git.commit_of(job.ref):
            raise Halt(
                f"{member.name} pushed to {self.origin.url}, but its work cannot be fetched from {self.remote.name}"
            )
        if result.fault in ("lost", "environment") or (result.fault and not result.head):
            result = replace(result, reason=f"{result.reason} (on {member.name})")
        if result.fault == "lost":
            losses.append(member.machine)
            if self.down:
                raise Halt(f"{self.down}; {WAY_ON}")
            if len(losses) >= MOST_LOSSES:
                raise Halt(
                    f"{job.workstream} was lost {MOST_LOSSES} times, last because: {result.reason}"
                )
            self.warn(f"{job.workstream} starts again: {result.reason}")
        return result

    async def _vacancy(self, shunned: list[str]) -> Member:
        """A worker on the least busy machine, and if possible not on one that has lost this workstream."""
        waited = 0.0
        while not self.down and waited < self.link.patience:
            load = Counter(member.machine for member in self._out)
            free = [
                m
                for m in self.members.values()
                if load[m.machine] < clone.SLOTS and self._out.count(m) < m.threads
            ]
            if free:
                return min(
                    free, key=lambda member: (member.machine in shunned, load[member.machine])
                )
            await trio.sleep(TICK)
            waited = 0 if self.members else waited + TICK
        trouble = self.down or f"the cluster at {self.link.address} has no workers left"
        raise Halt(f"{trouble}; {WAY_ON}")

    @contextlib.contextmanager
    def _sent(
        self, job: Job, member: Member, log: Path, placed: Placed, watcher: Watcher
    ) -> Iterator[Sent]:
        key, there = f"conductor-{os.urandom(8).hex()}", replace(job, ref=abroad(job.run, job.ref))
        try:
            future = self.link.client.submit(
                perform, self.origin, there, key, key=key, workers=[member.address]
            )
        except Exception as error:
            raise Halt(
                f"the scheduler at {self.link.address} takes no jobs: {words(error)}"
            ) from None
        self._news[key], news = trio.open_memory_channel[tuple[str, Any]](math.inf)
        self._out.append(member)
        try:
            yield Sent(member, future, news, log, placed, watcher)
        finally:
            self._out.remove(member)
            del self._news[key]

    def _hear(self, key: str, kind: str, what: Any) -> None:
        if key in self._news:  # Anything else is another run's, or an attempt's that was given up.
            self._news[key].send_nowait(
                (kind, what if isinstance(what, bytes) else json.loads(what))
            )

    async def _outcome(self, sent: Sent) -> Result:
        """Pass on what the job tells, until it has ended or is given up."""
        overdue = 0.0
        while (
            overdue < 1.5 * self.link.patience
        ):  # Longer than the survey takes to notice a silent worker.
            kind: str | None = None
            with trio.move_on_after(TICK):
                kind, what = await sent.news.receive()
            match kind:
                case "placed":
                    sent.placed(sent.member.name, what)
                    process.log_line(sent.log, f"on {sent.member.name}, in slot {what}")
                case "log":
                    with sent.log.open("ab") as file:
                        file.write(what)
                case "usage" if sent.watcher(Reply(**what)):
                    sent.over_budget = Reply(
                        **what, trouble="stopped", detail="the agent was stopped"
                    )
                    sent.stop()
                case "result":
                    return Result(**{**what, "reply": what["reply"] and Reply(**what["reply"])})
                case None if sent.member.address not in self.members:
                    return Result(
                        fault="lost", reason=self.down or "its worker died or stopped answering"
                    )
                case None if sent.future and sent.future.status == "error":
                    return Result(fault="lost", reason=words(await _call(sent.future.exception)))
                case None if not sent.future or sent.future.done():
                    overdue += TICK
        return Result(fault="lost", reason="its worker did not report back")

    async def survey(self, nursery: trio.Nursery) -> None:
        """Follow the workers as they come and go. Silence is counted in rounds, as this process may be suspended."""
        heard: dict[str, tuple[float, float]] = {}
        self._known = set(self.members)
        while True:
            await trio.sleep(SURVEY)
            try:
                listed = await _call(self.link.workers)
            except ConductorError as error:
                self.down, self.members = str(error), {}
                return
            for address, info in listed.items():
                last, silence = heard.get(address, (0, 0))
                heard[address] = (
                    info["last_seen"],
                    silence + SURVEY if info["last_seen"] == last else 0,
                )
            alive = {address for address in listed if heard[address][1] < self.link.patience}
            for address in self.members.keys() - alive:
                self.warn(
                    f"{self.members[address].name} has left the cluster, or stopped answering"
                )
            self.members = {
                address: member for address, member in self.members.items() if address in alive
            }
            for address in alive - self._known:
                nursery.start_soon(self._admit, address, listed[address])
            self._known = alive

    async def _admit(self, address: str, info: dict[str, Any]) -> None:
        fit, unfit = await _call(self.examine, {address: info})
        self.members = self.members | fit
        for name, error in unfit:
            self.warn(f"{name} is left out: {words(error)}")
            if not isinstance(
                error, Unusable
            ):  # It was only out of reach, so it gets another chance.
                await trio.sleep(self.link.patience)
                self._known.discard(address)

    async def gather(self, wait: bool, remove_worktrees: bool) -> None:
        """Bring home whatever the machines and the remote still hold."""
        machines = {
            member.address: member
            for member in {m.machine: m for m in self.members.values()}.values()
        }
        call = clone.settle, self.origin, self.run.id, wait, remove_worktrees
        for address, answer in (await _call(self.on, machines, self.link.patience, *call)).items():
            for why in (
                [f"it was not tidied: {words(answer)}"]
                if isinstance(answer, BaseException)
                else answer
            ):
                self.warn(f"{machines[address].name}: {why}")
        for warning in await trio.to_thread.run_sync(self.depot.sweep):
            self.warn(warning)

    def warn(self, reason: str) -> None:
        self.run.record(Warned(reason))


@contextlib.asynccontextmanager
async def serving(run: Run) -> AsyncIterator[Cluster]:
    """Inside, the context's work goes to its run's cluster."""
    cluster = await _call(Cluster, run)
    token = trio.lowlevel.current_trio_token()
    try:
        await _call(cluster.admit_workers)
        cluster.link.client.subscribe_topic(
            topic(cluster.origin), lambda e: token.run_sync_soon(cluster._hear, *e[1])
        )
        await cluster.gather(wait=True, remove_worktrees=False)
        async with trio.open_nursery() as nursery:
            following = await nursery.start(_follow, cluster)
            try:
                yield cluster
            finally:
                with trio.CancelScope(shield=True):
                    try:
                        await cluster.gather(
                            wait=False, remove_worktrees=run.config.settings.cleanup_worktrees
                        )
                    except GitError as error:
                        cluster.warn(f"{cluster.remote.name} was not tidied: {error}")
                    finally:
                        following.cancel()
    finally:
        cluster.close()


async def _follow(cluster: Cluster, task_status: trio.TaskStatus[trio.CancelScope]) -> None:
    """Shielded: jobs that are being stopped must still learn that their worker has gone."""
    with trio.CancelScope(shield=True) as scope:
        task_status.started(scope)
        async with trio.open_nursery() as nursery:
            await cluster.survey(nursery)
            nursery.cancel_scope.cancel()
