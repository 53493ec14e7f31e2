"""Blocking git calls that cancellation does end: a checkout's filters can take any time."""

import contextlib
import os
import signal
import subprocess
from collections.abc import Callable

import trio

from conductor_workers.git import GitError

Started = Callable[[subprocess.Popen[bytes]], None]


async def in_thread(function: Callable[[Started], None]) -> None:
    """`function` passes its argument on as `Git.started`, for the calls that may be cut off."""
    latest: list[subprocess.Popen[bytes]] = []
    cancelled, failure = False, None

    def started(process: subprocess.Popen[bytes]) -> None:
        latest[:] = [process]
        if cancelled and process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)

    async def stop_git() -> None:
        nonlocal cancelled
        try:
            await trio.sleep_forever()
        finally:
            cancelled = True
            for process in list(latest):
                started(process)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(stop_git)
        try:
            await trio.to_thread.run_sync(function, started)
        except (GitError, OSError) as error:  # Raised here, it would come out wrapped in a group.
            failure = error
        nursery.cancel_scope.cancel()
    await trio.lowlevel.checkpoint_if_cancelled()
    if failure:
        raise failure
