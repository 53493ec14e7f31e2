"""Blocking calls to the cluster, from trio."""

from collections.abc import Callable
from typing import Any, TypeVar

import trio

T = TypeVar("T")


async def in_own_thread(function: Callable[..., T], *args: Any) -> T:
    """Call a blocking function in a thread that is abandoned on cancellation.

    It does not count towards trio's shared limit on threads, so that calls which wait for the
    network cannot leave the merger without one.
    """
    limiter = trio.CapacityLimiter(1)
    return await trio.to_thread.run_sync(function, *args, abandon_on_cancel=True, limiter=limiter)
