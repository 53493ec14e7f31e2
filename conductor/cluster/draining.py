"""A cluster as a drain uses it: for the tickets of any run, and perhaps for weeks."""

import contextlib
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import trio

from conductor.cluster.machines import Cluster
from conductor.cluster.origin import committed_agent_config
from conductor.cluster.peeking import remember_cluster
from conductor.cluster.threads import in_own_thread
from conductor.cluster.workers import ClusterWorkers, working_on
from conductor.config.settings import Settings
from conductor.landing.queue import Queue
from conductor.landing.target import Target
from conductor.state import runs
from conductor.state.open_runs import OpenRuns
from conductor.state.run import Options, Run
from conductor.text import unique
from conductor_workers.agent import Agent, Watcher
from conductor_workers.job import Began, Job, Placed, Result, Workers
from conductor_workers.steering import Inbox

SECONDS_BETWEEN_CLEANINGS = 60


@contextlib.asynccontextmanager
async def open_drain_workers(
    queue: Queue, open_runs: OpenRuns, options: Options, settings: Settings
) -> AsyncIterator["DrainWorkers"]:
    """The gate runs' refs on the remote, and all warnings, belong to today's run of drains."""
    repo = queue.repo
    cluster = await in_own_thread(Cluster, repo, options, settings, _tips_of_targets(queue))
    run = open_runs.get(runs.todays_drain(repo).id)
    with contextlib.closing(cluster), run.claim():
        async with working_on(cluster, run, settings) as workers, trio.open_nursery() as nursery:
            nursery.start_soon(_keep_remote_clean, workers)
            yield DrainWorkers(cluster, workers)
            nursery.cancel_scope.cancel()


def _tips_of_targets(queue: Queue) -> list[str]:
    """The workers are checked against these at the start, and later against each job's commit."""
    names = unique(ticket.target for ticket in queue.spool.contents().tickets())
    if not names:
        names = [queue.repo.default_branch() or "main"]
    tips = [queue.target(name).tip() for name in names]
    return [tip for tip in tips if tip]


async def _keep_remote_clean(workers: ClusterWorkers) -> None:
    while True:
        await trio.sleep(SECONDS_BETWEEN_CLEANINGS)
        await workers.clean_remote_if_idle()


@dataclass(frozen=True)
class DrainWorkers:
    cluster: Cluster
    for_gates: ClusterWorkers

    def for_repairs(self, run: Run, target: Target) -> Workers:
        return _RepairWorkers(self.cluster, self.for_gates, run, target)


@dataclass(frozen=True)
class _RepairWorkers:
    """For one run's tickets on one target."""

    cluster: Cluster
    workers: ClusterWorkers
    run: Run
    target: Target

    @property
    def name(self) -> str:
        return self.workers.name

    @property
    def capacity(self) -> int:
        return self.workers.capacity

    def check(self, agent: Agent) -> Agent:
        config = committed_agent_config(self.run.repo, self.target.tip())
        return self.cluster.roles.check(agent, config, self.cluster.workers.values())

    def reports_cost(self, agent: Agent) -> bool:
        return self.workers.reports_cost(agent)

    def check_sandbox(self) -> None:
        self.workers.check_sandbox()

    def reserve_slot(
        self, run_id: str, workstream: str, agent: Agent | None
    ) -> AbstractContextManager[None]:
        return self.workers.reserve_slot(run_id, workstream, agent)

    async def work(
        self,
        job: Job,
        log: Path,
        placed: Placed,
        watcher: Watcher,
        inbox: Inbox | None = None,
        began: Began | None = None,
    ) -> Result:
        remember_cluster(self.run, self.cluster.options)
        return await self.workers.work(job, log, placed, watcher, inbox, began)
