"""A worker of the cluster, and what an error from one means."""

from dataclasses import dataclass
from importlib import metadata

from conductor.cluster import shared_code
from conductor.cluster.connection import describe_error
from conductor_workers.agent import Unusable
from conductor_workers.git import GitError


@dataclass(frozen=True)
class Worker:
    """A Dask worker that has passed the checks. Workers that share a clone are one machine."""

    address: str
    machine_name: str
    machine_id: str
    threads: int
    machine_slots: int
    """The most jobs that it allows its machine."""


def classify(error: BaseException) -> BaseException:
    """Return `Unusable` if the worker answered with this error, and the error itself if not."""
    if isinstance(error, Unusable):
        return error
    if isinstance(error, metadata.PackageNotFoundError):
        return Unusable("conductor is not installed in its Python environment")
    # Of an error in loading the function that was called, Dask passes on only the text.
    if isinstance(error, ImportError) or str(error).startswith("ModuleNotFoundError("):
        reason = f"it has another build of conductor, or an incomplete one: {describe_error(error)}"
        return Unusable(f"{reason}; {shared_code.REMEDY}")
    if isinstance(error, GitError):
        return Unusable(f"it cannot use the remote with its own login: {describe_error(error)}")
    if isinstance(error, OSError) and not error.filename:
        # A timeout or a broken connection. An error from the worker's disk would name a file.
        return error
    return Unusable(describe_error(error))
