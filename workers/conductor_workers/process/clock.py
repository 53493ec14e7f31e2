"""A clock for timeouts, which stands still while conductor is suspended.

After Ctrl-Z, jobs go on, because they have sessions of their own, but nobody reads their output
or sees them end. On an ordinary clock their deadlines would pass, and conductor would resume to
time out work that finished long ago.
"""

import trio

TICK = 0.2
LONGEST_TICK = 1.0
"""A longer gap between two readings of the clock means that this process was not running."""


class AwakeClock:
    """Counts the seconds for which this process runs. Its user must read it every `TICK`."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self._last_read = trio.current_time()

    def now(self) -> float:
        real_time = trio.current_time()
        gap = real_time - self._last_read
        if gap > LONGEST_TICK:
            # Not zero: on a machine so busy that every tick is late, timeouts must still expire.
            gap = TICK
        self._last_read = real_time
        self._seconds += gap
        return self._seconds


async def sleep_awake(seconds: float) -> None:
    """Sleep for `seconds`, not counting time during which this process is suspended."""
    clock = AwakeClock()
    while clock.now() < seconds:
        await trio.sleep(TICK)
