"""The connection to Dask's scheduler. Calls block, and each has a time limit."""

import asyncio
import contextlib
import logging
import pickle
import re
import threading
import warnings
from collections.abc import Awaitable, Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import dask
import distributed

from conductor.errors import ConductorError
from conductor.text import one_line
from conductor_workers.remote import dask_task

CONNECT_SECONDS = 10
CLOSE_SECONDS = 2
LONGEST_ERROR = 600

WorkerInfo = dict[str, Any]
"""The scheduler's record of a worker, with `name`, `nthreads`, `resources` and `last_seen`."""


class _Client(distributed.Client):
    def __del__(self) -> None:
        """Do nothing. Dask's own finalizer waits for an event loop that has stopped by then."""


@dataclass(frozen=True)
class _Call:
    """A call that is made by unpickling it."""

    function: Callable[..., Any]
    args: tuple[Any, ...]

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self.function, self.args


class Connection:
    """Dask's asynchronous client, on an event loop in a thread of its own.

    Dask's blocking client would wait forever for a port that accepts a connection and then sends
    nothing.
    """

    def __init__(self, address: str, timeout: float) -> None:
        _silence_dask()
        self.address = address
        self.timeout = timeout
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._client = self._connect()
        self._scheduler_id: str | None = None
        self._listeners: dict[str, Callable[[Any], None]] = {}

    def reconnect(self) -> None:
        """Connect anew, with the same subscriptions. Raises ConductorError."""
        self.close()
        self._client = self._connect()
        self._scheduler_id = None
        for topic, listener in list(self._listeners.items()):
            self.subscribe(topic, listener)

    def list_workers(self) -> dict[str, WorkerInfo]:
        """Return the scheduler's workers, by address."""
        try:
            identity = self._wait(lambda: self._client.scheduler.identity(), self.timeout)
        except Exception:
            raise ConductorError(f"the scheduler at {self.address} has stopped answering") from None
        if self._scheduler_id not in (None, identity["id"]):
            # Dask's client finds the new one by itself, but that knows of no task or subscription.
            raise ConductorError(f"the scheduler at {self.address} was restarted")
        self._scheduler_id = identity["id"]
        return dict(identity["workers"])

    def call_on(
        self, addresses: Collection[str], timeout: float, function: Callable[..., Any], *args: Any
    ) -> dict[str, Any]:
        """Call a function on several workers at once. Return each one's answer or exception."""

        async def call_all() -> list[Any]:
            calls = [self._call(address, timeout, function, *args) for address in addresses]
            return await asyncio.gather(*calls, return_exceptions=True)

        answers = self._wait(call_all, timeout=None)
        return dict(zip(addresses, answers, strict=True))

    def call_in_thread(
        self, addresses: Collection[str], timeout: float, function: Callable[..., Any], *args: Any
    ) -> dict[str, Any]:
        """As `call_on`, for a slow function, which must not hold up the workers' heartbeats."""
        return self.call_on(addresses, timeout, dask_task.in_thread, function, *args)

    def start_call(self, address: str, function: Callable[..., Any], *args: Any) -> Future[Any]:
        """Call a function on one worker, without waiting for its answer."""
        call = self._call(address, self.timeout, function, *args)
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def submit(self, address: str, key: str, function: Callable[..., Any], *args: Any) -> Any:
        """Start a task on one worker, and return Dask's future without waiting."""
        # The scheduler unpickles each task, and would need the same build of conductor for that.
        # In this form it sees only bytes.
        call = pickle.dumps(_Call(function, args))
        return self._client.submit(pickle.loads, call, key=key, workers=[address])

    def subscribe(self, topic: str, listener: Callable[[Any], None]) -> None:
        """Have `listener` called, in the connection's thread, with each message of a topic."""

        def on_event(event: tuple[float, Any]) -> None:
            _timestamp, message = event
            listener(message)

        self._listeners[topic] = listener
        self._client.subscribe_topic(topic, on_event)

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._wait(self._client.close, CLOSE_SECONDS)

    def _connect(self) -> Any:
        timeout = min(self.timeout, CONNECT_SECONDS)
        uses_tls = self.address.startswith("tls:")

        def open_client() -> Any:
            # Dask's limit is the shorter, because its error says why the connection failed.
            return _Client(  # type: ignore[no-untyped-call]
                self.address, timeout=timeout * 0.8, set_as_default=False, asynchronous=True
            )

        try:
            if uses_tls and not dask.config.get("distributed.comm.tls.ca-file"):
                raise ValueError("Dask's setting distributed.comm.tls.ca-file is not set")
            return self._wait(open_client, timeout)
        except Exception as error:
            message = f"cannot reach a scheduler at {self.address}: {describe_error(error)}"
            hint = "Check that `dask scheduler` is running there"
            if uses_tls:
                hint += ", and Dask's TLS settings (see docs/cluster.md)"
            raise ConductorError(message, f"{hint}.") from None

    async def _call(
        self, address: str, timeout: float, function: Callable[..., Any], *args: Any
    ) -> Any:
        if self._client.status != "running":
            raise ConnectionError("the connection to the scheduler was lost")
        call = self._client.run(function, *args, workers=[address])
        answers = await asyncio.wait_for(call, timeout)
        return answers[address]

    def _wait(self, start: Callable[[], Awaitable[Any]], timeout: float | None) -> Any:
        """Call `start` on the event loop, and wait for its result."""

        async def with_timeout() -> Any:
            return await asyncio.wait_for(start(), timeout)

        return asyncio.run_coroutine_threadsafe(with_timeout(), self._loop).result()


def describe_error(error: BaseException) -> str:
    """Put an error and its cause on one line."""
    parts = [str(error)]
    if error.__cause__:
        parts.append(str(error.__cause__))
    text = ": ".join(part for part in parts if part)
    # Dask names the Python object that failed, which means nothing to a user.
    text = re.sub(r"in <.*?>: ", "", text)
    line = one_line(text, LONGEST_ERROR)
    if line:
        return line
    if isinstance(error, TimeoutError):
        return "no answer"
    return repr(error)


def _silence_dask() -> None:
    """Stop Dask from logging tracebacks for the failures that conductor reports itself."""
    packages = ("distributed", "tornado", "asyncio")
    # Dask gives some of the loggers below these a level and a handler of their own.
    below = [name for name in logging.root.manager.loggerDict if name.startswith(packages)]
    for name in [*packages, *below]:
        logger = logging.getLogger(name)
        logger.handlers = [logging.NullHandler()]
        logger.propagate = False
    warnings.filterwarnings("ignore", module="distributed")
