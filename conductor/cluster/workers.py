"""Jobs on the cluster, behind the same interface as local ones."""

import contextlib
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from pathlib import Path

import trio

from conductor.cluster.connection import describe_error
from conductor.cluster.machines import Cluster, cluster_of_run
from conductor.cluster.monitor import Monitor
from conductor.cluster.origin import for_checkout
from conductor.cluster.outgoing import OutgoingScreen
from conductor.cluster.peeking import remember_cluster
from conductor.cluster.placement import NoWorker, Placement
from conductor.cluster.submission import Listeners, Submission, Submitter
from conductor.cluster.threads import in_own_thread
from conductor.cluster.transfer import Transfer
from conductor.cluster.worker import Worker
from conductor.config.role_names import canonical
from conductor.config.settings import Settings
from conductor.errors import Halt
from conductor.state.events import Warned
from conductor.state.run import Run
from conductor.state.slots import local_workers
from conductor_workers.agent import Agent, Unusable, Watcher
from conductor_workers.checks import Checks
from conductor_workers.git import GitError
from conductor_workers.job import Began, Job, Placed, Result
from conductor_workers.remote import clone
from conductor_workers.steering import Inbox

MOST_LOSSES = 3
MOST_TRANSFER_THREADS = 2


@contextlib.asynccontextmanager
async def open_cluster_workers(run: Run) -> AsyncIterator["ClusterWorkers"]:
    """Connect to the run's cluster."""
    settings = run.config.settings
    cluster = await in_own_thread(cluster_of_run, run.repo, run.header, settings)
    with contextlib.closing(cluster):
        remember_cluster(run, cluster.options)
        async with working_on(cluster, run, settings) as workers:
            yield workers


@contextlib.asynccontextmanager
async def working_on(
    cluster: Cluster, run: Run, settings: Settings
) -> AsyncIterator["ClusterWorkers"]:
    """Admit the workers and follow them. What their machines hold is collected before and after."""
    await in_own_thread(cluster.admit_workers)
    monitor = Monitor(cluster, partial(_warn, run))
    workers = ClusterWorkers(run, settings, cluster, monitor)
    await workers.collect_leftovers(wait=True, remove_worktrees=False)
    async with monitor.running():
        try:
            yield workers
        finally:
            with trio.CancelScope(shield=True), _warning_if_not_cleaned(run, cluster):
                await workers.collect_leftovers(
                    wait=False, remove_worktrees=settings.cleanup_worktrees
                )


class ClusterWorkers:
    name = "the cluster"

    def __init__(self, run: Run, settings: Settings, cluster: Cluster, monitor: Monitor) -> None:
        self._run = run
        self._settings = settings
        self._cluster = cluster
        self._monitor = monitor
        self._submitter = Submitter(cluster)
        self._placement = Placement(cluster, monitor)
        self._screen = OutgoingScreen(cluster.remote, settings)
        self._this_machine = local_workers(run.repo, settings)
        self._reported_secrets: set[str] = set()
        self._transfer = Transfer(cluster.remote, run, settings, cluster.origin.has_lfs)
        self._transfer_threads = trio.CapacityLimiter(MOST_TRANSFER_THREADS)
        self._jobs_in_progress = 0
        self._cleaning = trio.Lock()
        self._lost_on: dict[str, list[str]] = {}
        """By `_key_of`, the id of the machine on which each lost job ran."""

    @property
    def capacity(self) -> int:
        # Never 0, so that some job waits for a worker, and ends the run if none comes.
        slots = max(self._cluster.slots, 1)
        settings = self._settings
        if settings.gates and settings.auto_merge:
            # Otherwise a ticket would wait for some agent to end before it could be gated.
            slots -= min(settings.gate_slots, slots // 2)
        if "max_parallel_workstreams" in settings.model_fields_set:
            return min(slots, settings.max_parallel_workstreams)
        return slots

    def check(self, agent: Agent) -> Agent:
        return self._cluster.check(agent)

    def reports_cost(self, agent: Agent) -> bool:
        return self._cluster.reports_cost(agent)

    def check_sandbox(self) -> None:
        self._cluster.check_sandbox()

    def reserve_slot(
        self, run_id: str, workstream: str, agent: Agent | None
    ) -> AbstractContextManager[None]:
        if agent is None:
            return contextlib.nullcontext()
        key = _workstream_key(run_id, workstream)
        return self._placement.reserve(key, agent, avoid=self._lost_on.get(key, []))

    async def work(
        self,
        job: Job,
        log: Path,
        placed: Placed,
        watcher: Watcher,
        inbox: Inbox | None = None,
        began: Began | None = None,
    ) -> Result:
        """A job whose start holds a secret that the remote lacks runs on this machine."""
        secrets = await trio.to_thread.run_sync(
            self._screen.secrets, job.start, limiter=self._transfer_threads
        )
        if secrets:
            await self._prepare_to_run_here(job, secrets)
            return await self._this_machine.work(job, log, placed, watcher, inbox, began)

        if isinstance(job.task, Checks):
            # In a drain, the ticket's own run may be alive, and not clean up after this job.
            job = replace(job, run=self._run.id)
        listeners = Listeners(log, placed, watcher, began)
        async with self._in_progress():
            await trio.to_thread.run_sync(
                self._transfer.push_start, job, limiter=self._transfer_threads
            )
            submission, result = await self._run_on_a_worker(job, listeners, inbox)
        worker = submission.worker
        over_budget = submission.reply_over_budget
        if result.fault == "lost" and over_budget:
            # The worker cannot know why its task was withdrawn, and reports it as lost.
            return Result(fault="work", reason=over_budget.detail, reply=over_budget)
        if result.head and result.head != self._run.repo.git.commit_of(job.ref):
            raise Halt(
                f"{worker.machine_name} pushed to {self._cluster.origin.url}, "
                f"but its work cannot be fetched from {self._cluster.remote.name}"
            )
        result = _naming_the_machine(result, worker)
        if result.fault == "lost":
            self._record_loss(job, worker, result.reason)
        return result

    async def collect_leftovers(self, wait: bool, remove_worktrees: bool) -> None:
        """Fetch whatever the machines and the remote still hold. See `clone.settle`."""
        cluster = self._cluster
        one_per_machine = {worker.machine_id: worker for worker in cluster.workers.values()}
        names = {worker.address: worker.machine_name for worker in one_per_machine.values()}
        arguments = (cluster.origin, self._run.id, wait, remove_worktrees)
        answers = await in_own_thread(
            cluster.connection.call_in_thread,
            names,
            cluster.connection.timeout,
            clone.settle,
            *arguments,
        )
        for address, answer in answers.items():
            if isinstance(answer, BaseException):
                problems = [f"it was not cleaned up: {describe_error(answer)}"]
            else:
                problems = answer
            for problem in problems:
                _warn(self._run, f"{names[address]}: {problem}")
        for warning in await trio.to_thread.run_sync(self._transfer.clean_remote):
            _warn(self._run, warning)

    async def clean_remote_if_idle(self) -> None:
        async with self._cleaning:
            if self._jobs_in_progress or not self._transfer.has_pushed:
                return
            with _warning_if_not_cleaned(self._run, self._cluster):
                await self.collect_leftovers(wait=False, remove_worktrees=False)

    @contextlib.asynccontextmanager
    async def _in_progress(self) -> AsyncIterator[None]:
        """Count a job, so that its refs are not cleaned off the remote."""
        async with self._cleaning:
            self._jobs_in_progress += 1
        try:
            yield
        finally:
            self._jobs_in_progress -= 1

    async def _prepare_to_run_here(self, job: Job, secrets: str) -> None:
        """Say why the job stays on this machine. Raises Halt if it cannot run here."""
        remote = self._cluster.remote.name
        remedy = f"If it is no secret, push its commit to a branch of {remote} yourself"
        try:
            if job.confinement.has_sandbox:
                self._this_machine.check_sandbox()
            if isinstance(job.task, Agent):
                await in_own_thread(self._this_machine.check, job.task)
        except Unusable as error:
            raise Halt(
                f"on the cluster, {_name_of(job)} would push {secrets} to {remote}, "
                f"and it cannot run on this machine: {str(error).rstrip('.')}. {remedy}"
            ) from None
        if secrets not in self._reported_secrets:
            self._reported_secrets.add(secrets)
            reason = f"jobs that would push {secrets} to {remote} run on this machine"
            _warn(self._run, f"{reason}. {remedy}")

    def _halt_for_lack_of_workers(self, reason: str) -> Halt:
        command = "drain" if self._run.is_drain else "resume"
        hint = f"bring one back, or give `conductor {command}` another cluster with --cluster"
        return Halt(f"{reason}; {hint}")

    async def _run_on_a_worker(
        self, job: Job, listeners: Listeners, inbox: Inbox | None
    ) -> tuple[Submission, Result]:
        agent = job.task if isinstance(job.task, Agent) else None
        if agent:
            await self._check_role(agent)
        origin = await in_own_thread(for_checkout, self._cluster.origin, self._run.repo, job.start)
        key = _key_of(job)
        try:
            async with self._placement.take(key, agent, self._lost_on.get(key, [])) as worker:
                with self._submitter.submit(job, origin, worker, listeners, inbox) as submission:
                    return submission, await self._finish_and_fetch(job, submission)
        except NoWorker as error:
            raise self._halt_for_lack_of_workers(str(error)) from None

    async def _check_role(self, agent: Agent) -> None:
        """Name the machines that cannot run it, unless the run did that before it started."""
        roles = self._cluster.roles
        if not roles.is_checked(agent):
            await in_own_thread(self.check, agent)
        warnings = roles.new_warnings(agent, self._cluster.workers.values())
        if warnings and not self._is_role_of_the_plan(agent):
            for warning in warnings:
                _warn(self._run, warning)

    def _is_role_of_the_plan(self, agent: Agent) -> bool:
        if self._run.is_drain:
            return False
        workstreams = self._run.workstreams.values()
        return any(each.role and canonical(each.role) == agent.role for each in workstreams)

    async def _finish_and_fetch(self, job: Job, submission: Submission) -> Result:
        """Wait for the job's result. If cancelled, stop the job and still fetch its work."""
        result = None
        try:
            result = await submission.wait_for_result(self._cluster, self._monitor)
            return result
        finally:
            with trio.CancelScope(shield=True):
                submission.stop()
                if result is None:
                    # The worker pushes the unfinished work before it sends the result.
                    await submission.wait_for_result(self._cluster, self._monitor)
                await trio.to_thread.run_sync(
                    self._transfer.fetch_work, job, limiter=self._transfer_threads
                )

    def _record_loss(self, job: Job, worker: Worker, reason: str) -> None:
        """Warn that a job starts again, or raise Halt if that would not help."""
        self._transfer.doubt_start(job)
        machines = self._lost_on.setdefault(_key_of(job), [])
        machines.append(worker.machine_id)
        if self._monitor.scheduler_failure:
            raise self._halt_for_lack_of_workers(self._monitor.scheduler_failure)
        if len(machines) >= MOST_LOSSES:
            raise Halt(f"{_name_of(job)} was lost {MOST_LOSSES} times, last because: {reason}")
        _warn(self._run, f"{_name_of(job)} starts again: {reason}")


def _key_of(job: Job) -> str:
    """A workstream's attempts have one key, and each gate run has its own."""
    if isinstance(job.task, Checks):
        return job.ref
    return _workstream_key(job.run, job.workstream)


def _workstream_key(run_id: str, workstream: str) -> str:
    return f"{run_id}/{workstream}"


def _name_of(job: Job) -> str:
    if isinstance(job.task, Checks):
        return f"the gate run of {job.workstream or 'the target'}"
    return job.workstream


def _naming_the_machine(result: Result, worker: Worker) -> Result:
    """Name the machine where it may be the cause of a failure, or may still hold the work."""
    place = f" (on {worker.machine_name})"
    reply = result.reply
    if reply and reply.trouble in ("login", "billing", "unusable"):
        result = replace(result, reply=replace(reply, detail=reply.detail + place))
    if result.fault in ("lost", "environment") or (result.fault and not result.head):
        result = replace(result, reason=result.reason + place)
    return result


@contextlib.contextmanager
def _warning_if_not_cleaned(run: Run, cluster: Cluster) -> Iterator[None]:
    try:
        yield
    except GitError as error:
        _warn(run, f"{cluster.remote.name} was not cleaned up: {error}")


def _warn(run: Run, reason: str) -> None:
    run.record(Warned(reason))
