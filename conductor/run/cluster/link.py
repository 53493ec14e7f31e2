"""The connection to Dask's scheduler. Calls block, and each has a time limit."""

import asyncio
import contextlib
import logging
import warnings
from collections.abc import Callable, Collection
from typing import Any

from conductor.errors import ConductorError
from conductor.run.cluster.options import require_dask
from conductor.text import one_line

CONNECT_SECONDS = 10


class Link:
    def __init__(self, address: str) -> None:
        require_dask()
        import dask
        import distributed

        # Dask logs tracebacks for what is reported here in words.
        for name in ("distributed", "tornado", "asyncio"):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        warnings.filterwarnings("ignore", module="distributed")
        self.address = address
        try:
            seconds: Any = dask.utils.parse_timedelta
            self.patience = float(seconds(dask.config.get("distributed.comm.timeouts.tcp")))
            """How long a worker or the scheduler may be silent."""
            timeout = min(seconds(dask.config.get("distributed.comm.timeouts.connect")), CONNECT_SECONDS)
            if address.startswith("tls:") and not dask.config.get("distributed.comm.tls.ca-file"):
                raise ValueError("Dask's setting distributed.comm.tls.ca-file is not set")
            self.client: Any = distributed.Client(address, timeout=timeout, set_as_default=False)  # type: ignore[no-untyped-call]
        except Exception as error:
            tls = ", and Dask's TLS settings (see docs/cluster.md)" if address.startswith("tls:") else ""
            hint = f"Check that `dask scheduler` is running there{tls}."
            raise ConductorError(f"cannot reach a scheduler at {address}: {words(error)}", hint) from None

    def workers(self) -> dict[str, dict[str, Any]]:
        try:
            return dict(self.client.sync(self.client.scheduler.identity, callback_timeout=self.patience)["workers"])
        except Exception:
            raise ConductorError(f"the scheduler at {self.address} has stopped answering") from None

    def each(
        self, workers: Collection[str], timeout: float, function: Callable[..., Any], *args: Any
    ) -> dict[str, Any]:
        """Call a function on workers, all at once. Each one's answer may be an exception."""

        async def one(worker: str) -> Any:
            call = self.client.run(function, *args, workers=[worker], asynchronous=True)
            return (await asyncio.wait_for(call, timeout))[worker]

        async def every() -> list[Any]:
            return await asyncio.gather(*map(one, workers), return_exceptions=True)

        try:
            return dict(zip(workers, self.client.sync(every), strict=True))
        except RuntimeError as error:  # The client has given up on the scheduler, and closed.
            return dict.fromkeys(workers, ConnectionError(error))

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self.client.close(timeout=2)


def words(error: BaseException) -> str:
    told = [str(each) for each in (error, error.__cause__) if each and str(each)]
    return one_line(": ".join(told), 600) or ("no answer" if isinstance(error, TimeoutError) else repr(error))
