"""Which of the cluster's workers can take jobs, and what they can run. Calls block."""

import platform
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from typing import Any

from conductor.cluster import shared_code
from conductor.cluster.connection import Connection, WorkerInfo, describe_error
from conductor.cluster.origin import committed_agent_config, make_origin, with_filters
from conductor.cluster.roles import Roles
from conductor.cluster.worker import Worker, classify
from conductor.config.settings import Settings
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.landing.remote.remote import Remote
from conductor.state.run import Header, Options
from conductor.text import listing, plural, unique
from conductor_workers import sandbox
from conductor_workers.agent import Agent, Unusable
from conductor_workers.remote import build, clone

DISTRIBUTION = "worktree-conductor"


@dataclass(frozen=True)
class Rejection:
    """A Dask worker that has failed a check, or has not answered it."""

    name: str
    error: BaseException

    @property
    def is_unusable(self) -> bool:
        """False if the worker was only out of reach."""
        return isinstance(self.error, Unusable)

    @property
    def warning(self) -> str:
        return f"{self.name} is left out: {describe_error(self.error)}"


class _Candidates:
    """Workers that are being checked, and those that have been rejected so far."""

    def __init__(self, addresses: Iterable[str]) -> None:
        self.names = {address: address for address in addresses}
        """Of those that are left, by address."""
        self.rejections: list[Rejection] = []

    def reject(self, address: str, error: BaseException) -> None:
        self.rejections.append(Rejection(self.names.pop(address), error))

    def reject_failed(self, answers: dict[str, Any]) -> dict[str, Any]:
        """Reject each worker whose answer is an exception, and return the other answers."""
        for address, answer in answers.items():
            if isinstance(answer, BaseException):
                self.reject(address, classify(answer))
        return {address: answers[address] for address in self.names}


class Cluster:
    """A connection to a cluster, and the workers that have been admitted."""

    def __init__(self, repo: Repo, options: Options, settings: Settings, tips: list[str]) -> None:
        """`tips` are those of the targets that are known so far. The first decides the models."""
        self.options = options
        self.remote = Remote(repo, options.remote or "")
        self.origin = with_filters(make_origin(self.remote, settings), repo, tips)
        self._agent_config = committed_agent_config(repo, tips[0] if tips else None)
        self._machine_names: dict[str, str] = {}
        # Other threads iterate over this, so it is replaced and never changed in place.
        self._workers: dict[str, Worker] = {}
        self.connection = Connection(options.cluster or "", settings.cluster_timeout_seconds)
        self.roles = Roles(self.connection)

    def close(self) -> None:
        self.connection.close()

    @property
    def workers(self) -> dict[str, Worker]:
        """The admitted workers, by address."""
        return self._workers

    def add_workers(self, workers: Iterable[Worker]) -> None:
        self._workers = self._workers | {worker.address: worker for worker in workers}

    def remove_worker(self, address: str) -> None:
        remaining = dict(self._workers)
        self.roles.forget(remaining.pop(address))
        self._workers = remaining

    @property
    def slots(self) -> int:
        threads_by_machine = Counter[str]()
        for worker in self.workers.values():
            threads_by_machine[worker.machine_id] += worker.threads
        return sum(
            min(threads, self.most_jobs_on(id)) for id, threads in threads_by_machine.items()
        )

    def most_jobs_on(self, machine_id: str) -> int:
        """Where a machine's workers differ in that, the largest number holds."""
        workers = [worker for worker in self.workers.values() if worker.machine_id == machine_id]
        return max((worker.machine_slots for worker in workers), default=clone.SLOTS)

    def describe(self) -> str:
        names = sorted({worker.machine_name for worker in self.workers.values()})
        return f"{plural(self.slots, 'slot')} on {plural(len(names), 'machine')} ({listing(names)})"

    def admit_workers(self) -> list[str]:
        """Admit the workers that are there. Raises for an unusable one, and returns warnings."""
        workers, rejections = self.check_workers(self.connection.list_workers())
        self.add_workers(workers)
        problems = [
            f"{rejection.name}: {rejection.error}"
            for rejection in rejections
            if rejection.is_unusable
        ]
        if problems:
            hint = "Fix that, or take the worker out of the cluster."
            raise ConductorError("\n".join(unique(problems)), hint)
        if not workers:
            address = self.connection.address
            message = f"the cluster at {address} has no workers"
            if rejections:
                message += " that answer"
            hint = f"Start one on each machine: dask worker {address} --nthreads 5"
            raise ConductorError(message, hint)
        return [rejection.warning for rejection in rejections]

    def check_workers(self, listed: dict[str, WorkerInfo]) -> tuple[list[Worker], list[Rejection]]:
        """Check that workers have this conductor, and access to the remote."""
        candidates = _Candidates(listed)
        timeout = self.connection.timeout

        # This call is to the standard library, so it works without conductor.
        answers = self.connection.call_on(candidates.names, timeout, platform.node)
        for address, host_name in candidates.reject_failed(answers).items():
            candidates.names[address] = _given_name(address, listed[address]) or host_name

        self._reject_other_builds(candidates)

        answers = self.connection.call_in_thread(
            candidates.names, 2 * timeout, clone.introduce, self.origin, timeout
        )
        workers = []
        for address, machine_id in candidates.reject_failed(answers).items():
            name = self._name_machine(machine_id, candidates.names[address])
            info = listed[address]
            workers.append(Worker(address, name, machine_id, info["nthreads"], _given_slots(info)))
        return workers, candidates.rejections

    def _reject_other_builds(self, candidates: _Candidates) -> None:
        timeout = self.connection.timeout
        own_version = metadata.version(DISTRIBUTION)
        answers = self.connection.call_on(candidates.names, timeout, metadata.version, DISTRIBUTION)
        for address, version in candidates.reject_failed(answers).items():
            if version != own_version:
                error = Unusable(f"it has conductor {version}, and this is {own_version}")
                candidates.reject(address, error)

        answers = self.connection.call_in_thread(
            candidates.names, timeout, build.unchanged_digests, shared_code.PATTERNS
        )
        for address, digests in candidates.reject_failed(answers).items():
            difference = shared_code.describe_difference(digests)
            if difference:
                candidates.reject(address, Unusable(difference))

    def _name_machine(self, machine_id: str, wanted_name: str) -> str:
        """Return the machine's name. A new one gets `wanted_name`, with a suffix if it is taken."""
        name = wanted_name
        if name in (platform.node(), *self._machine_names.values()):
            name = f"{wanted_name}-{machine_id[:4]}"
        return self._machine_names.setdefault(machine_id, name)

    def check(self, agent: Agent) -> Agent:
        return self.roles.check(agent, self._agent_config, self.workers.values())

    def reports_cost(self, agent: Agent) -> bool:
        return self.roles.reports_cost(agent, self.workers.values())

    def role_warnings(self) -> list[str]:
        return self.roles.warnings(self.workers.values())

    def check_sandbox(self) -> None:
        workers = self.workers
        answers = self.connection.call_in_thread(workers, self.connection.timeout, sandbox.check)
        for address, answer in answers.items():
            if isinstance(answer, Unusable):
                raise Unusable(f"{workers[address].machine_name}: {answer}")


def cluster_of_run(repo: Repo, header: Header, settings: Settings) -> Cluster:
    return Cluster(repo, header.options, settings, [repo.tip(header.target) or header.base])


def _given_slots(info: WorkerInfo) -> int:
    """Return N of the worker's `--resources slots=N`.

    Its threads cannot say, because Dask's default of one for each core would be too many agents.
    """
    return max(int(info["resources"].get("slots", clone.SLOTS)), 1)


def _given_name(address: str, info: WorkerInfo) -> str | None:
    """Return the worker's `--name`. Without one, Dask uses its address or a number."""
    name = info["name"]
    if isinstance(name, str) and name != address:
        return name
    return None
