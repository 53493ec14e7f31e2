"""Choosing the worker for each job, and keeping count of the slots that are taken."""

import contextlib
from collections import Counter
from collections.abc import AsyncIterator, Collection, Iterator

import trio

from conductor.cluster.machines import Cluster
from conductor.cluster.monitor import Monitor
from conductor.cluster.worker import Worker
from conductor_workers.agent import Agent
from conductor_workers.job import NoFreeSlot

POLL_SECONDS = 0.25


class NoWorker(Exception):
    """The scheduler has gone, or there has been no worker for a job for too long."""


class Placement:
    """In each call, `agent` is None for a job that any worker can run.

    `avoid` has the ids of the machines to take only if no other is free.
    """

    def __init__(self, cluster: Cluster, monitor: Monitor) -> None:
        self._cluster = cluster
        self._monitor = monitor
        self._working: list[Worker] = []
        """A worker is here once for each job that it has."""
        self._reserved: dict[str, Worker] = {}

    @contextlib.contextmanager
    def reserve(self, key: str, agent: Agent, avoid: Collection[str]) -> Iterator[None]:
        """Keep a slot for the `take` with the same key. Raises NoFreeSlot."""
        if self._are_all_busy(agent):
            raise NoFreeSlot(lambda: self._are_all_busy(agent))
        worker = self._choose_free_worker(agent, avoid)
        # If no worker is left for the role, `take` waits for one, and then says so.
        if worker:
            self._reserved[key] = worker
        try:
            yield
        finally:
            self._reserved.pop(key, None)

    @contextlib.asynccontextmanager
    async def take(
        self, key: str, agent: Agent | None, avoid: Collection[str]
    ) -> AsyncIterator[Worker]:
        """Hold a slot of a worker, waiting for one if need be. Raises NoWorker."""
        worker = self._reserved.pop(key, None)
        if worker is None or worker.address not in self._cluster.workers:
            worker = await self._wait_for_free_worker(agent, avoid)
        self._working.append(worker)
        try:
            yield worker
        finally:
            self._working.remove(worker)

    async def _wait_for_free_worker(self, agent: Agent | None, avoid: Collection[str]) -> Worker:
        connection = self._cluster.connection
        seconds_without_workers = 0.0
        while seconds_without_workers < connection.timeout:
            if self._monitor.scheduler_failure:
                raise NoWorker(self._monitor.scheduler_failure)
            worker = self._choose_free_worker(agent, avoid)
            if worker:
                return worker
            await trio.sleep(POLL_SECONDS)
            if self._able_workers(agent):
                seconds_without_workers = 0
            else:
                seconds_without_workers += POLL_SECONDS
        message = f"the cluster at {connection.address} has no workers left"
        if agent and self._cluster.workers:
            message += f" that can run the role {agent.role}"
        raise NoWorker(message)

    def _able_workers(self, agent: Agent | None) -> list[Worker]:
        workers = list(self._cluster.workers.values())
        if agent is None:
            return workers
        self._cluster.roles.forget_old_refusals(agent)
        return self._cluster.roles.able_workers(agent, workers)

    def _are_all_busy(self, agent: Agent) -> bool:
        """False too if there is no worker for it at all."""
        able_workers = self._able_workers(agent)
        return bool(able_workers) and not self._free_among(able_workers)

    def _choose_free_worker(self, agent: Agent | None, avoid: Collection[str]) -> Worker | None:
        jobs_by_machine = self._jobs_by_machine()

        def rank(worker: Worker) -> tuple[bool, int, int]:
            # A machine that can run more roles is left free for the jobs that need it.
            roles = self._cluster.roles.count_for(worker)
            return worker.machine_id in avoid, roles, jobs_by_machine[worker.machine_id]

        return min(self._free_among(self._able_workers(agent)), key=rank, default=None)

    def _free_among(self, workers: list[Worker]) -> list[Worker]:
        jobs_by_worker = Counter(self._taken())
        jobs_by_machine = self._jobs_by_machine()
        return [
            worker
            for worker in workers
            if jobs_by_worker[worker] < worker.threads
            and jobs_by_machine[worker.machine_id] < self._cluster.most_jobs_on(worker.machine_id)
        ]

    def _jobs_by_machine(self) -> Counter[str]:
        return Counter(worker.machine_id for worker in self._taken())

    def _taken(self) -> list[Worker]:
        return [*self._working, *self._reserved.values()]
