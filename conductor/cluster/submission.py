"""A job as a Dask task: submitting it, and following its events until it ends."""

import contextlib
import json
import math
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import trio

from conductor.cluster.connection import describe_error
from conductor.cluster.courier import Courier
from conductor.cluster.machines import Cluster
from conductor.cluster.monitor import Monitor
from conductor.cluster.threads import in_own_thread
from conductor.cluster.transfer import name_on_remote
from conductor.cluster.worker import Worker
from conductor.errors import Halt
from conductor_workers import process
from conductor_workers.agent import Reply, Watcher
from conductor_workers.checks import CheckResults, Failure
from conductor_workers.ignored import IgnoredFiles
from conductor_workers.job import Began, Job, Placed, Result
from conductor_workers.process import Exit
from conductor_workers.process.output import open_log
from conductor_workers.remote import dask_task
from conductor_workers.remote.clone import Origin
from conductor_workers.report import Report
from conductor_workers.steering import Inbox

POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Event:
    """One report from `dask_task.perform`."""

    kind: str
    value: Any


@dataclass(frozen=True)
class Listeners:
    """Where a job's progress goes."""

    log: Path
    placed: Placed
    watcher: Watcher
    began: Began | None


class Submission:
    """A job that has been submitted to a worker."""

    def __init__(
        self,
        worker: Worker,
        future: Any,
        events: trio.MemoryReceiveChannel[Event],
        listeners: Listeners,
        courier: Courier,
    ) -> None:
        self.worker = worker
        self.reply_over_budget: Reply | None = None
        """The usage at which the job was stopped, if that was for the budget."""
        self._future = future
        self._events = events
        self._listeners = listeners
        self._courier = courier
        self._is_stopped = False

    def stop(self) -> None:
        """Withdraw the task. If it is running, it still pushes its work and sends a result."""
        if not self._is_stopped:
            self._future.release()
        self._is_stopped = True

    async def wait_for_result(self, cluster: Cluster, monitor: Monitor) -> Result:
        """Pass the job's events to the listeners, until it has ended or is lost."""
        # Longer than the monitor takes to notice a silent worker, which is the better reason.
        longest_wait = 1.5 * cluster.connection.timeout
        overdue_seconds = 0.0
        while overdue_seconds < longest_wait:
            if not self._is_stopped:
                self._courier.poll()
            event = await self._next_event()
            if event:
                if event.kind == "result":
                    return _parse_result(event.value)
                self._pass_on(event)
            elif self.worker.address not in cluster.workers:
                reason = monitor.scheduler_failure or "its worker died or stopped answering"
                return Result(fault="lost", reason=reason)
            elif not self._is_stopped and self._future.status == "error":
                error = await in_own_thread(self._future.exception)
                return Result(fault="lost", reason=describe_error(error))
            elif self._is_stopped or self._future.done():
                overdue_seconds += POLL_SECONDS
        return Result(fault="lost", reason="its worker did not report back")

    async def _next_event(self) -> Event | None:
        with trio.move_on_after(POLL_SECONDS):
            return await self._events.receive()
        return None

    def _pass_on(self, event: Event) -> None:
        listeners = self._listeners
        match event.kind:
            case "placed":
                machine = self.worker.machine_name
                slot = event.value["slot"]
                listeners.placed(machine, slot, event.value["path"])
                process.log_line(listeners.log, f"on {machine}, in slot {slot}")
            case "began" if listeners.began:
                listeners.began()
            case "log":
                with open(listeners.log, "ab", opener=open_log) as file:
                    file.write(event.value)
            case "usage":
                usage = Reply(**event.value)
                must_stop = listeners.watcher(usage)
                if must_stop:
                    detail = "the agent was stopped"
                    self.reply_over_budget = replace(usage, trouble="stopped", detail=detail)
                    self.stop()


class Submitter:
    """Submits jobs, and delivers to each the events of its own task."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._channels: dict[str, trio.MemorySendChannel[Event]] = {}
        token = trio.lowlevel.current_trio_token()
        cluster.connection.subscribe(
            dask_task.topic(cluster.origin),
            lambda message: token.run_sync_soon(self._deliver, *message),
        )

    @contextlib.contextmanager
    def submit(
        self, job: Job, origin: Origin, worker: Worker, listeners: Listeners, inbox: Inbox | None
    ) -> Iterator[Submission]:
        connection = self._cluster.connection
        key = f"conductor-{os.urandom(8).hex()}"
        remote_job = replace(job, ref=name_on_remote(job.run, job.ref))
        courier = Courier(connection, worker.address, key, inbox)
        origin = replace(origin, slots=self._cluster.most_jobs_on(worker.machine_id))
        arguments = (origin, remote_job, key, courier.first_messages)
        try:
            future = connection.submit(worker.address, key, dask_task.perform, *arguments)
        except Exception as error:
            reason = describe_error(error)
            raise Halt(f"the scheduler at {connection.address} takes no jobs: {reason}") from None
        sender, receiver = trio.open_memory_channel[Event](math.inf)
        self._channels[key] = sender
        try:
            yield Submission(worker, future, receiver, listeners, courier)
        finally:
            del self._channels[key]

    def _deliver(self, key: str, kind: str, payload: bytes | str) -> None:
        if key not in self._channels:
            # The task is another run's, or an attempt that was given up.
            return
        if isinstance(payload, bytes):
            event = Event(kind, payload)
        else:
            event = Event(kind, json.loads(payload))
        self._channels[key].send_nowait(event)


def _parse_result(fields: dict[str, Any]) -> Result:
    parts = {"reply": Reply, "report": Report, "ignored": IgnoredFiles}
    parsed = {name: kind(**fields[name]) for name, kind in parts.items() if fields[name]}
    if fields["checked"]:
        parsed["checked"] = _parse_checked(fields["checked"])
    return Result(**fields | parsed)


def _parse_checked(fields: dict[str, Any]) -> CheckResults:
    failures = [Failure(**each | {"exit": Exit(**each["exit"])}) for each in fields["failures"]]
    return CheckResults(failures, fields["setup_seconds"])
