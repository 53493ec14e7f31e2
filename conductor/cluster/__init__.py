"""Workers on other machines, through Dask. This module is all that the rest of conductor uses.

Dask is optional and slow to import, so that happens only when a cluster is really used.
"""

from contextlib import AbstractAsyncContextManager, AbstractContextManager, closing
from typing import Protocol

from conductor.cluster.options import options_of_drain, with_cluster_flags
from conductor.config.settings import Settings
from conductor.git.repository import Repo
from conductor.landing.queue import Queue
from conductor.landing.target import Target
from conductor.state.open_runs import OpenRuns
from conductor.state.progress import Launch
from conductor.state.run import Header, Options, Run
from conductor_workers.job import Machines, Workers

__all__ = [
    "ClusterMachines",
    "DrainCluster",
    "connect",
    "open_for_drain",
    "open_workers",
    "options_of_drain",
    "patch_so_far",
    "with_cluster_flags",
]


class ClusterMachines(Machines, Protocol):
    def admit_workers(self) -> list[str]:
        """Check the workers that are there. Raises for an unusable one, and returns warnings."""

    def role_warnings(self) -> list[str]:
        """Name the machines that cannot run a role which has been checked."""

    def describe(self) -> str: ...


class DrainCluster(Protocol):
    @property
    def for_gates(self) -> Workers: ...

    def for_repairs(self, run: Run, target: Target) -> Workers: ...


def connect(
    repo: Repo, header: Header, settings: Settings
) -> AbstractContextManager[ClusterMachines]:
    """Connect to look at the machines, before anything starts."""
    from conductor.cluster.machines import cluster_of_run

    return closing(cluster_of_run(repo, header, settings))


def open_workers(run: Run) -> AbstractAsyncContextManager[Workers]:
    """Connect to run jobs. On the way out, all their work is brought to this machine."""
    from conductor.cluster.workers import open_cluster_workers

    return open_cluster_workers(run)


def open_for_drain(
    queue: Queue, open_runs: OpenRuns, options: Options, settings: Settings
) -> AbstractAsyncContextManager[DrainCluster]:
    """As `open_workers`, for the tickets of any run or of none."""
    from conductor.cluster.draining import open_drain_workers

    return open_drain_workers(queue, open_runs, options, settings)


def patch_so_far(run: Run, launch: Launch, base: str) -> tuple[str, str] | None:
    """Ask for a running job's changes, less any secrets: the commit they apply to, and the patch.

    None if no machine has the job any more.
    """
    from conductor.cluster.peeking import ask_for_patch

    return ask_for_patch(run, launch, base)
