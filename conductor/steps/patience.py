"""Waiting for a provider, in a step that has no scheduler to put it off."""

import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

import trio

from conductor.errors import Halt
from conductor.state.events import Postponed
from conductor.steps.context import Later, StepContext

T = TypeVar("T")


async def when_provider_allows(
    context: StepContext, name: str, step: Callable[[], Awaitable[T]]
) -> T:
    """Take the step again after each limit. Raises Halt past `max_wait_hours`."""
    deadline = trio.current_time() + context.settings.max_wait_hours * 3600
    while True:
        try:
            return await step()
        except Later as later:
            await _wait(context, name, later, deadline)


async def _wait(context: StepContext, name: str, later: Later, deadline: float) -> None:
    seconds = later.until - time.time()
    if seconds <= 0:
        return
    if trio.current_time() + seconds > deadline:
        raise Halt(f"{later}, for longer than max_wait_hours") from None
    reason = f"{later}; next try {time.ctime(later.until)}"
    context.run.record(Postponed(name, reason, later.until, is_consultation=True))
    # The provider's time is on the wall clock, which unlike trio's runs during sleep.
    while time.time() < later.until:
        await trio.sleep(0.25)
