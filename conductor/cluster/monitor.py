"""Following the workers as they join, leave and stop answering during a run."""

import contextlib
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

import trio

from conductor.cluster.connection import WorkerInfo
from conductor.cluster.machines import Cluster
from conductor.cluster.threads import in_own_thread
from conductor.cluster.worker import Worker
from conductor.errors import ConductorError

POLL_SECONDS = 0.5
RECONNECT_SECONDS = 2


@dataclass(frozen=True)
class _Heartbeat:
    last_seen: float = 0
    """By the scheduler's clock."""
    silent_seconds: float = 0
    """Counted in polls and not by a clock, because this process may be suspended."""

    def after_poll(self, last_seen: float) -> "_Heartbeat":
        if last_seen == self.last_seen:
            return _Heartbeat(last_seen, self.silent_seconds + POLL_SECONDS)
        return _Heartbeat(last_seen)


class Monitor:
    """Keeps a cluster's list of workers up to date."""

    def __init__(self, cluster: Cluster, warn: Callable[[str], None]) -> None:
        self._cluster = cluster
        self._warn = warn
        self._heartbeats: dict[str, _Heartbeat] = {}
        self._known = set(cluster.workers)
        """The addresses that are admitted, rejected or being checked."""
        self._being_asked: set[Worker] = set()
        self.scheduler_failure = ""
        """Why the scheduler was given up, for as long as it is."""

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Poll until the block is left, even if it is cancelled.

        A job that is being stopped must still learn that its worker has gone.
        """
        scope = trio.CancelScope(shield=True)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._poll_within, scope)
            try:
                yield
            finally:
                scope.cancel()

    async def _poll_within(self, scope: trio.CancelScope) -> None:
        with scope:
            while True:
                async with trio.open_nursery() as admissions:
                    await self._poll_until_scheduler_fails(admissions)
                    admissions.cancel_scope.cancel()
                await self._wait_for_scheduler()

    async def _wait_for_scheduler(self) -> None:
        """A run has ended long before, but a watching drain goes on when its cluster is back."""
        connection = self._cluster.connection
        while self.scheduler_failure:
            await trio.sleep(RECONNECT_SECONDS)
            with contextlib.suppress(ConductorError):
                await in_own_thread(connection.reconnect)
                self.scheduler_failure = ""
        self._known = set()
        self._warn(f"the scheduler at {connection.address} was lost, and is back")

    async def _poll_until_scheduler_fails(self, admissions: trio.Nursery) -> None:
        while True:
            await trio.sleep(POLL_SECONDS)
            try:
                listed = await in_own_thread(self._cluster.connection.list_workers)
            except ConductorError as error:
                self.scheduler_failure = str(error)
                for address in self._cluster.workers:
                    self._cluster.remove_worker(address)
                return
            alive = self._update_heartbeats(listed)
            for address, worker in self._cluster.workers.items():
                if address not in alive:
                    self._warn(f"{worker.machine_name} has left the cluster, or stopped answering")
                    self._cluster.remove_worker(address)
            for address in alive - self._known:
                admissions.start_soon(self._admit, address, listed[address])
            self._known = alive
            for worker in self._cluster.workers.values():
                if worker not in self._being_asked and self._cluster.roles.has_questions_for(
                    worker
                ):
                    self._being_asked.add(worker)
                    admissions.start_soon(self._ask_about_roles, worker)

    def _update_heartbeats(self, listed: dict[str, WorkerInfo]) -> set[str]:
        """Record a poll, and return the addresses that have not been silent for too long."""
        alive = set()
        for address, info in listed.items():
            previous = self._heartbeats.get(address, _Heartbeat())
            heartbeat = previous.after_poll(info["last_seen"])
            self._heartbeats[address] = heartbeat
            if heartbeat.silent_seconds < self._cluster.connection.timeout:
                alive.add(address)
        return alive

    async def _admit(self, address: str, info: WorkerInfo) -> None:
        workers, rejections = await in_own_thread(self._cluster.check_workers, {address: info})
        self._cluster.add_workers(workers)
        for rejection in rejections:
            self._warn(rejection.warning)
            if not rejection.is_unusable:
                # It was only out of reach, so a later poll checks it again.
                await trio.sleep(self._cluster.connection.timeout)
                self._known.discard(address)

    async def _ask_about_roles(self, worker: Worker) -> None:
        try:
            for warning in await in_own_thread(self._cluster.roles.ask_open_questions, worker):
                self._warn(warning)
        finally:
            self._being_asked.remove(worker)
