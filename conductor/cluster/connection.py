"""The connection to Dask's scheduler. Calls block, and each has a time limit."""

import asyncio
import contextlib
import logging
import re
import threading
import warnings
from collections.abc import Awaitable, Callable, Collection
from typing import Any

import dask
import distributed

from conductor.errors import ConductorError
from conductor.text import one_line

CONNECT_SECONDS = 10


class _Client(distributed.Client):
    def __del__(self) -> None:
        """Dask's own waits for an event loop that has stopped by then."""


class Link:
    """It runs the client's event loop itself: Dask's blocking client waits for ever for a port that stays mute."""

    def __init__(self, address: str, patience: float) -> None:
        # Dask logs tracebacks for what is reported here in words.
        for name in ("distributed", "tornado", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        warnings.filterwarnings("ignore", module="distributed")
        self.address = address
        self.patience = patience
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        seconds, tls = min(patience, CONNECT_SECONDS), address.startswith("tls:")
        try:
            if tls and not dask.config.get("distributed.comm.tls.ca-file"):
                raise ValueError("Dask's setting distributed.comm.tls.ca-file is not set")
            # Dask's own limit comes first, since it knows the reason.
            options: dict[str, Any] = {
                "timeout": seconds * 0.8,
                "set_as_default": False,
                "asynchronous": True,
            }
            self.client: Any = self._wait(lambda: _Client(address, **options), seconds)  # type: ignore[no-untyped-call]
        except Exception as error:
            also = ", and Dask's TLS settings (see docs/cluster.md)" if tls else ""
            hint = f"Check that `dask scheduler` is running there{also}."
            raise ConductorError(
                f"cannot reach a scheduler at {address}: {words(error)}", hint
            ) from None

    def _wait(self, begin: Callable[[], Awaitable[Any]], timeout: float | None) -> Any:
        async def limited() -> Any:
            return await asyncio.wait_for(begin(), timeout)

        return asyncio.run_coroutine_threadsafe(limited(), self._loop).result()

    def workers(self) -> dict[str, dict[str, Any]]:
        try:
            return dict(
                self._wait(lambda: self.client.scheduler.identity(), self.patience)["workers"]
            )
        except Exception:
            raise ConductorError(f"the scheduler at {self.address} has stopped answering") from None

    def each(self, workers: Collection[str], timeout: float, *call: Any) -> dict[str, Any]:
        """Call a function, with arguments, on several workers at once. Each one's answer may be an exception."""

        async def one(worker: str) -> Any:
            if self.client.status != "running":
                raise ConnectionError("the scheduler has gone")
            return (await asyncio.wait_for(self.client.run(*call, workers=[worker]), timeout))[
                worker
            ]

        answers = self._wait(
            lambda: asyncio.gather(*map(one, workers), return_exceptions=True), None
        )
        return dict(zip(workers, answers, strict=True))

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._wait(self.client.close, 2)


def words(error: BaseException) -> str:
    told = [str(each) for each in (error, error.__cause__) if each and str(each)]
    return one_line(re.sub(r"in <.*?>: ", "", ": ".join(told)), 600) or (
        "no answer" if isinstance(error, TimeoutError) else repr(error)
    )
