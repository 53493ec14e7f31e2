"""Landing what is queued, with no plan of its own."""

from collections.abc import Callable
from dataclasses import dataclass

from conductor.config.settings import Settings
from conductor.engine.conduct import INTERRUPTED, attending, until_signal
from conductor.engine.loop import Engine
from conductor.steps.context import Session
from conductor_queue.ticket import CLOSED, FOR_AGENTS, Outcome


@dataclass(frozen=True)
class Drained:
    closed: list[Outcome]
    stuck: list[Outcome]
    """The tickets that this drain tried and could not land."""
    halted: list[str]
    interrupted: bool

    @property
    def code(self) -> int:
        return INTERRUPTED if self.interrupted else 1 if self.stuck else 0


async def drain(
    session: Session,
    settings: Settings,
    watch: bool = False,
    sync: Callable[[], None] | None = None,
) -> Drained:
    engine = Engine(session, None, settings.queue_poll_interval_ms / 1000, watch)
    engine.sync = sync
    async with attending(session, settings) as signals:
        interrupted = await until_signal(engine.go, signals)
        if sync:
            sync()
        queue, stuck = session.spool.contents(), list[Outcome]()
        for id, last in session.outcomes.items():
            run = session.run_of(last.ticket)
            waiting = run.of(last.ticket.name).waiting
            if id in queue.waiting:
                stuck += filter(None, [session.spool.delay(queue.waiting[id])])
            # One that is still with an agent is another process's business, unless this one had to leave it.
            elif (aside := queue.aside.get(id)) and (aside.kind not in FOR_AGENTS or waiting):
                reason = f"{aside.reason}; {waiting}" if waiting else aside.reason
                stuck.append(
                    Outcome(
                        aside.ticket, aside.kind, reason, paths=aside.paths, output=aside.output
                    )
                )
    closed = [outcome for outcome in session.outcomes.values() if outcome.kind in CLOSED]
    return Drained(
        closed, stuck, [c.halted for c in session.contexts.values() if c.halted], interrupted
    )
