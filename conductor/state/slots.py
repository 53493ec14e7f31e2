"""The repository's slots, as its settings shape them."""

from functools import cache
from typing import TYPE_CHECKING

from conductor.config.settings import Settings
from conductor.git.repository import Repo
from conductor.state import paths
from conductor_workers.preparing import Setup
from conductor_workers.slots import Confinement, SlotPool

if TYPE_CHECKING:
    from conductor_workers.local_workers import LocalWorkers


def slot_pool(repo: Repo, settings: Settings) -> SlotPool:
    return _slot_pool(repo, settings.worktree_prefix, settings.max_parallel_workstreams)


def local_workers(repo: Repo, settings: Settings) -> "LocalWorkers":
    # All that runs a job is slow to import, and a drain with no gates runs none.
    from conductor_workers.local_workers import LocalWorkers

    return LocalWorkers(slot_pool(repo, settings))


def setup_of(settings: Settings) -> Setup:
    return Setup(
        command=settings.setup,
        inputs=tuple(settings.setup_inputs),
        timeout=settings.gate_timeout_minutes * 60,
        sparse_checkout=tuple(settings.sparse_checkout),
    )


def confinement_of(settings: Settings, is_agent: bool) -> Confinement:
    has_sandbox = is_agent if settings.sandbox is None else settings.sandbox
    return Confinement(
        has_sandbox,
        tuple(settings.writable),
        may_push=not is_agent,
        hidden_variables=tuple(settings.hidden_variables),
    )


@cache
def _slot_pool(repo: Repo, prefix: str, count: int) -> SlotPool:
    """Cached, because a pool looks through the checkout once and remembers what it found."""
    folder = paths.worktrees(repo)
    return SlotPool(repo.committing, repo.common, repo.checkout, folder, prefix, count)
