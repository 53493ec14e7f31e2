"""Running a program to its end, or to its timeout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from conductor_queue.files import make_folder
from conductor_workers.process import shim_client
from conductor_workers.process.clock import sleep_awake
from conductor_workers.process.environment import ProcessContext
from conductor_workers.process.output import BoundedLog, JoinedStreams, Stream, log_line, open_log
from conductor_workers.process.shim_client import Program
from conductor_workers.sandbox import refusals

DRAIN_SECONDS = 5.0
"""How long output is read after the program has ended. Only on Linux can the shim kill every
descendant; elsewhere one may keep a pipe open for ever."""

Listener = Callable[[Stream, bytes], None]
"""Gets each chunk of output."""


@dataclass(frozen=True)
class Exit:
    code: int
    output: str
    """The end of stdout and stderr together."""
    stopped: bool = False
    """It was stopped because it exceeded its timeout."""
    refused: str = ""
    """It failed, and its output names this path, which its sandbox refuses."""

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.stopped

    @property
    def cannot_start(self) -> bool:
        return self.code in (126, 127) and not self.stopped

    @property
    def is_machines_fault(self) -> bool:
        """Whether running it again, or on other code, is unlikely to help."""
        return self.cannot_start or bool(self.refused)

    def __str__(self) -> str:
        if self.refused:
            return f"exited with {self.code} ({refusals.describe(self.refused)})"
        if self.stopped:
            return "timed out"
        if self.cannot_start:
            return f"could not start (exit {self.code})"
        return f"exited with {self.code}"


async def shell(
    command: str, context: ProcessContext, *, log: Path, timeout: float, stdin: bytes = b""
) -> Exit:
    log_line(log, f"$ {command}")
    argv = ["/bin/sh", "-c", "--", command]
    exit = await supervise(argv, context, log=log, timeout=timeout, stdin=stdin)
    return with_refusal(exit, context)


def with_refusal(exit: Exit, context: ProcessContext) -> Exit:
    """Fill in `refused`."""
    if exit.ok or exit.stopped or context.sandbox is None:
        return exit
    return replace(exit, refused=refusals.refused_path(exit.output, context.sandbox, context.cwd))


async def supervise(
    argv: Sequence[str],
    context: ProcessContext,
    *,
    log: Path,
    timeout: float,
    stdin: bytes = b"",
    listener: Listener | None = None,
) -> Exit:
    """Run a program to its end. A timeout or cancellation stops it and all its descendants.

    `timeout` is in seconds, and does not count time during which conductor is suspended or the
    machine sleeps.
    """
    await trio.lowlevel.checkpoint()
    make_folder(log.parent)
    # One pipe keeps stdout and stderr in order. Only a listener needs to tell them apart.
    merge_output = listener is None
    with (
        open(log, "ab", buffering=0, opener=open_log) as file,
        shim_client.start(argv, context, stdin, merge_output=merge_output) as program,
    ):
        output = BoundedLog(file)
        streams = JoinedStreams(output)
        try:
            code, timed_out = await _follow(program, streams, timeout, listener)
        finally:
            streams.flush()
            output.finish()
    return Exit(code, output.tail.decode(errors="replace"), timed_out)


async def _follow(
    program: Program, streams: JoinedStreams, timeout: float, listener: Listener | None
) -> tuple[int, bool]:
    """Read a program's output until it has ended. Return its exit code and whether it timed out."""
    # Shielded, so that what a cancelled program prints as it is stopped still reaches the log.
    reading = trio.CancelScope(shield=True)
    ended = trio.Event()

    async def read_pipe(stream: Stream) -> None:
        async for chunk in program.pipes[stream]:
            streams.write(stream, bytes(chunk))
            if listener:
                listener(stream, bytes(chunk))

    async def stop_reading_after_the_end() -> None:
        await ended.wait()
        await sleep_awake(DRAIN_SECONDS)
        reading.cancel()

    async def read_output() -> None:
        with reading:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(stop_reading_after_the_end)
                async with trio.open_nursery() as readers:
                    for stream in program.pipes:
                        readers.start_soon(read_pipe, stream)
                reading.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(read_output)
        try:
            timed_out = await _exceeds_timeout(program, timeout)
        finally:
            code = await program.stop()
            ended.set()
    return code, timed_out


async def _exceeds_timeout(program: Program, timeout: float) -> bool:
    """Wait for the program's end or for its timeout, and return whether the timeout came first."""
    waiting = trio.CancelScope()

    async def expire() -> None:
        await sleep_awake(timeout)
        waiting.cancel()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(expire)
        with waiting:
            await program.wait()
        nursery.cancel_scope.cancel()
    return waiting.cancelled_caught
