"""A process's whole time with the engine: signals, the user's `on_event` command, and clearing up."""

import contextlib
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial

import trio

from conductor.config.settings import Settings
from conductor.engine import on_event
from conductor.engine.agenda import Agenda
from conductor.engine.loop import Engine
from conductor.engine.opening import tick
from conductor.errors import ConductorError, first_error
from conductor.state import status
from conductor.state.runs import Listener, Run
from conductor.steps.context import Context, Session
from conductor_queue.locks import is_held, lock
from conductor_workers import slots

INTERRUPTED = 130


async def until_signal(work: Callable[[], Awaitable[None]], signals: AsyncIterator[int]) -> bool:
    """Returns whether a signal cut the work short."""
    interrupted = False

    async def listen() -> None:
        nonlocal interrupted
        await anext(signals)
        interrupted = True
        nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(listen)
        await work()
        nursery.cancel_scope.cancel()
    return interrupted


@contextlib.contextmanager
def recording_failure(run: Run) -> Iterator[None]:
    """So that `wait`, `status` and `on_event` can say why a run ended that nobody was watching."""
    try:
        yield
    except Exception as group:
        error = first_error(group)
        with contextlib.suppress(OSError):
            if not run.tally.closed:
                run.record(
                    "closed",
                    code=getattr(error, "code", 1),
                    reason=f"{error} {getattr(error, 'hint', '')}".strip(),
                )
        raise


@contextlib.asynccontextmanager
async def attending(session: Session, settings: Settings) -> AsyncIterator[AsyncIterator[int]]:
    """Signals stay caught until the worktrees are gone, so that a second Ctrl-C cannot cut the clearing-up short."""
    site, runs_lock = session.site(settings), session.repo.state / "locks/runs"
    ignored = (
        [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else []
    )  # As under nohup.
    caught = [
        number for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if number not in ignored
    ]
    with trio.open_signal_receiver(*caught) as signals, session.held:
        async with on_event.telling(session, settings, signals):
            try:
                with contextlib.ExitStack() as stack:
                    if session.own:
                        stack.enter_context(lock(runs_lock, shared=True))
                        stack.enter_context(recording_failure(session.own))
                    await slots.recover(site, session.own.id if session.own else None)
                    yield signals
            finally:
                if settings.cleanup_worktrees and not is_held(
                    runs_lock, shared=True
                ):  # Else the last run removes them.
                    await slots.remove_idle(site)


async def _go(engine: Engine, context: Context) -> None:
    if not context.run.header.options.get("cluster"):
        return await engine.go()
    from conductor.cluster.workers import serving

    async with serving(context):
        await engine.go()


async def conduct(run: Run, *listeners: Listener) -> int:
    """Carry a claimed run as far as it will go, and return its exit code."""
    session = Session(run.repo, *listeners)
    context = session.conduct(run)
    async with attending(session, run.settings) as signals:
        engine = Engine(session, Agenda(context), run.settings.queue_poll_interval_ms / 1000)
        interrupted = await until_signal(partial(_go, engine, context), signals)
        rows = status.rows(run)
        done = {row.id for row in rows if row.state in status.DONE}
        request = (
            "interrupted"
            if interrupted
            else {"pause": "paused", "stop": "stopped"}.get(run.tally.request or "")
        )
        code = 0 if len(done) == len(rows) else INTERRUPTED if request else 1
        try:
            tick(run.header, [run.workstreams[row.id] for row in rows if row.state == "landed"])
        except (OSError, ConductorError) as error:
            run.record("warning", reason=f"what landed could not be ticked: {error}")
        run.record("closed", code=code, reason=(request or context.halted) if code else "")
    return code
