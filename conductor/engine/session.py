"""What a process sets up around the loop, and clears up after it: signals, locks and worktrees."""

import contextlib
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import trio

from conductor.config.resolver import resolve, resolve_stored
from conductor.config.settings import Settings
from conductor.engine.loop import TICK
from conductor.engine.on_event import Notifier
from conductor.errors import ConductorError, first_error
from conductor.git import refs
from conductor.git.repository import Repo
from conductor.landing.outcomes import Outcomes
from conductor.landing.queue import Queue
from conductor.state import paths
from conductor.state.events import Closed
from conductor.state.open_runs import OpenRuns
from conductor.state.run import Listener, Run
from conductor.state.slots import local_workers, slot_pool
from conductor.steps.context import StepContext
from conductor.text import listing
from conductor_queue.locks import is_held, lock
from conductor_queue.spool import Contents
from conductor_workers import slots
from conductor_workers.job import Workers

T = TypeVar("T")

SECONDS_FOR_DELETING = 0.1
"""How long an ending waits for worktrees to be deleted. Large ones take many seconds."""


@dataclass(frozen=True)
class Session:
    queue: Queue
    runs: OpenRuns
    outcomes: Outcomes
    signals: AsyncIterator[int]

    def read_queue(self) -> Contents:
        # A queue whose folder has gone with the repository must not look empty.
        self.queue.repo.common.stat()
        return self.queue.spool.contents()

    async def until_signal(self, work: Callable[[], Awaitable[T]]) -> T | None:
        """Do the work and return its result, or None if a signal cut it short."""
        return await until(work, lambda: anext(self.signals))


async def until(work: Callable[[], Awaitable[T]], end: Callable[[], Awaitable[object]]) -> T | None:
    """Do the work and return its result, or cancel it and return None if `end` returns first."""
    result = None

    async def cancel_at_the_end() -> None:
        await end()
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(cancel_at_the_end)
        result = await work()
        nursery.cancel_scope.cancel()
    return result


async def until_stop(run: Run, work: Callable[[], Awaitable[T]]) -> T | None:
    """For work outside the loop, which `conductor stop` must end too."""

    async def stop_requested() -> None:
        while run.progress.request != "stop":
            await trio.sleep(TICK)
            run.refresh()

    try:
        return await until(work, stop_requested)
    except BaseExceptionGroup as group:
        raise first_error(group) from None


def step_context(
    queue: Queue, outcomes: Outcomes, run: Run, target_name: str, cluster: Workers | None = None
) -> StepContext:
    target = queue.target(target_name)
    if run.is_drain:
        config = resolve(target.project_files())
    else:
        config = resolve_stored(run.config, target.project_files(), run.has_agents)
    this_machine = local_workers(queue.repo, config.settings)
    workers = cluster or this_machine
    return StepContext(run, config, target, queue.spool, outcomes, this_machine, workers)


@contextlib.asynccontextmanager
async def open_session(
    queue: Queue, settings: Settings, own_run: Run | None, listeners: Sequence[Listener]
) -> AsyncIterator[Session]:
    """`own_run` is the run that this process has claimed. A drain has none."""
    repo = queue.repo
    notifier = Notifier(repo, settings.on_event)
    with (
        # Signals stay caught until the worktrees are gone, or a second Ctrl-C could leave them.
        trio.open_signal_receiver(*_signals_to_catch()) as signals,
        _explaining_a_move(repo),
        OpenRuns(repo, own_run, [*listeners, notifier.hear]) as runs,
    ):
        async with notifier.delivering(signals), _using_slots(repo, settings, own_run):
            yield Session(queue, runs, Outcomes(queue.spool, runs), signals)


@contextlib.contextmanager
def recording_failure(run: Run) -> Iterator[None]:
    """Close the run on an error, so that `wait`, `status` and `on_event` can say why it ended."""
    try:
        yield
    except Exception as group:
        error = first_error(group)
        closed = Closed(code=1, reason=str(error) or type(error).__name__)
        if isinstance(error, ConductorError):
            closed = Closed(error.code, f"{error} {error.hint}".strip())
        with contextlib.suppress(OSError):
            if not run.progress.closed:
                run.record(closed)
        raise


@contextlib.asynccontextmanager
async def _using_slots(repo: Repo, settings: Settings, own_run: Run | None) -> AsyncIterator[None]:
    pool = slot_pool(repo, settings)
    try:
        if own_run:
            with lock(paths.runs_lock(repo), shared=True), recording_failure(own_run):
                await slots.recover(pool, own_run.id)
                yield
        else:
            await slots.recover(pool)
            yield
    finally:
        another_run_is_going = is_held(paths.runs_lock(repo), shared=True)
        if settings.cleanup_worktrees and not another_run_is_going:
            await slots.remove_idle(pool, patience=SECONDS_FOR_DELETING)


@contextlib.contextmanager
def _explaining_a_move(repo: Repo) -> Iterator[None]:
    """If the repository has gone, whatever has failed has failed for that reason."""
    try:
        yield
    except Exception:
        if repo.common.is_dir():
            raise
        hint = f"Finished work is in it, under {refs.PREFIX}."
        worktrees = sorted(map(Path.as_posix, paths.worktrees(repo).glob("*")))
        if worktrees:
            hint += f" Unfinished work is in {listing(worktrees)}."
        hint += "\nWhere the repository is now, `conductor resume` or `conductor drain` goes on."
        raise ConductorError(f"the repository is no longer at {repo.common}", hint, 1) from None


def _signals_to_catch() -> list[int]:
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        # As under nohup.
        return [signal.SIGINT, signal.SIGTERM]
    return [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
