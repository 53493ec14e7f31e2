"""Blocking git calls that cancellation can end, because a checkout's filters can take any time."""

import subprocess
from collections.abc import Callable

import trio

from conductor_workers.git import GitError, terminate

Started = Callable[[subprocess.Popen[bytes]], None]


class _Stopper:
    """Ends the git process that is running when it is cancelled, and any that starts later."""

    def __init__(self) -> None:
        self._latest: subprocess.Popen[bytes] | None = None
        self._cancelled = False

    def started(self, process: subprocess.Popen[bytes]) -> None:
        self._latest = process
        if self._cancelled:
            _terminate(process)

    async def stop_when_cancelled(self) -> None:
        try:
            await trio.sleep_forever()
        finally:
            self._cancelled = True
            if self._latest:
                _terminate(self._latest)


def _terminate(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        terminate(process)


async def in_thread(function: Callable[[Started], None]) -> None:
    """Run `function` in a thread, and end its git process on cancellation.

    `function` passes its argument on as `Git.started`, for the calls that may be cut off.
    """
    stopper = _Stopper()
    failure = None
    async with trio.open_nursery() as nursery:
        nursery.start_soon(stopper.stop_when_cancelled)
        try:
            await trio.to_thread.run_sync(function, stopper.started)
        except (GitError, OSError) as error:
            # Raised inside the nursery, it would come out wrapped in an exception group.
            failure = error
        nursery.cancel_scope.cancel()
    await trio.lowlevel.checkpoint_if_cancelled()
    if failure:
        raise failure
