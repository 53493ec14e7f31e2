"""Running a program so that nothing of it survives, and its output costs bounded memory and disk."""

import atexit
import contextlib
import functools
import marshal
import math
import os
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal, get_args

import trio

from conductor_queue.files import make_folder
from conductor_workers import git

SHIM = str(Path(__file__).with_name("shim.py"))
LOG_LIMIT = 16 * 2**20
TAIL_LIMIT = 64 * 2**10

Stream = Literal["stdout", "stderr"]
Listener = Callable[[Stream, bytes], bool]
"""Hears each chunk of output, and returns True to have the program stopped."""


@dataclass(frozen=True)
class ProcessContext:
    """Where a program runs. The locks in `holding` stay held until its last descendant has gone."""

    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    holding: tuple[int, ...] = ()


@dataclass(frozen=True)
class Exit:
    code: int
    output: str
    """The end of stdout and stderr together."""
    stopped: Literal["timeout", "silence", "listener"] | None = None

    @property
    def ok(self) -> bool:
        return self.code == 0 and not self.stopped

    @property
    def cannot_start(self) -> bool:
        return self.code in (126, 127) and not self.stopped

    def __str__(self) -> str:
        if self.stopped:
            return {
                "timeout": "timed out",
                "silence": "was silent for too long",
                "listener": "was stopped",
            }[self.stopped]
        return (
            f"could not start (exit {self.code})"
            if self.cannot_start
            else f"exited with {self.code}"
        )


def job_environment() -> dict[str, str]:
    """Without the active virtualenv, through which a job would test, or repoint, the user's own checkout."""
    env = git.environment()
    if virtualenv := env.pop("VIRTUAL_ENV", None):
        env.pop("VIRTUAL_ENV_PROMPT", None)
        programs = os.path.realpath(os.path.join(virtualenv, "bin"))
        folders = env.get("PATH", os.defpath).split(os.pathsep)
        env["PATH"] = os.pathsep.join(
            folder for folder in folders if os.path.realpath(folder) != programs
        )
    return env


class _Output:
    """Appends to a log until it is full, and keeps the end, which is added when the program is over."""

    def __init__(self, log: BinaryIO) -> None:
        self.log = log
        self.room = max(LOG_LIMIT - log.tell(), 0)
        self.skipped = 0
        self.tail = b""

    def write(self, chunk: bytes) -> None:
        self.tail = (self.tail + chunk)[-TAIL_LIMIT:]
        kept = chunk[: self.room]
        self.log.write(kept)
        self.room -= len(kept)
        self.skipped += len(chunk) - len(kept)

    def finish(self) -> None:
        if self.skipped > TAIL_LIMIT:
            self.log.write(b"\n[... %d bytes left out ...]\n" % (self.skipped - TAIL_LIMIT))
        if self.skipped:
            self.log.write(self.tail[-self.skipped :])


async def shell(
    command: str, place: ProcessContext, *, log: Path, timeout: float, stdin: bytes = b""
) -> Exit:
    log_line(log, f"$ {command}")
    return await supervise(
        ["/bin/sh", "-c", "--", command], place, log=log, timeout=timeout, stdin=stdin
    )


def log_line(log: Path, line: str) -> None:
    make_folder(log.parent)
    with log.open("a", encoding="utf-8", errors="replace") as file:
        print(line, file=file)


async def supervise(
    argv: Sequence[str],
    place: ProcessContext,
    *,
    log: Path,
    timeout: float,
    stdin: bytes = b"",
    silence: float = math.inf,
    listener: Listener | None = None,
) -> Exit:
    """Run a program to its end. Times are in seconds on the monotonic clock, which stands still during sleep."""
    stopped: Literal["timeout", "silence", "listener"] | None = None
    deadline = trio.current_time() + timeout
    patience = trio.CancelScope(deadline=min(deadline, trio.current_time() + silence))

    async def pump(name: Stream, pipe: trio.lowlevel.FdStream) -> None:
        nonlocal stopped
        with draining[name]:
            async for chunk in pipe:
                output.write(bytes(chunk))
                patience.deadline = min(deadline, trio.current_time() + silence)
                if listener and listener(name, bytes(chunk)) and not stopped:
                    stopped = "listener"
                    patience.cancel()

    await trio.lowlevel.checkpoint()
    make_folder(log.parent)
    with log.open("ab", buffering=0) as file, contextlib.ExitStack() as stack:
        output = _Output(file)
        stack.callback(output.finish)
        control, pipes = _start(argv, place, stdin, stack, merged=listener is None)
        draining = {name: trio.CancelScope(shield=True) for name in pipes}
        async with trio.open_nursery() as nursery:
            for name, pipe in pipes.items():
                nursery.start_soon(pump, name, pipe)
            try:
                with patience:
                    await trio.lowlevel.wait_readable(control)
                if patience.cancelled_caught and not stopped:
                    stopped = "timeout" if trio.current_time() >= deadline else "silence"
            finally:
                with contextlib.suppress(OSError):
                    control.shutdown(socket.SHUT_WR)
                with trio.CancelScope(shield=True):
                    await trio.lowlevel.wait_readable(control)
                code = (control.recv(1) or [128 + signal.SIGKILL])[
                    0
                ]  # The shim's last word, unless it was killed.
                for (
                    scope
                ) in draining.values():  # Without a subreaper, a stray may still hold the pipe.
                    scope.deadline = trio.current_time() + 5
    return Exit(code, output.tail.decode(errors="replace"), stopped)


def _start(
    argv: Sequence[str],
    place: ProcessContext,
    stdin: bytes,
    ours: contextlib.ExitStack,
    merged: bool,
) -> tuple[socket.socket, dict[Stream, trio.lowlevel.FdStream]]:
    env = {**place.env, "PWD": str(place.cwd)}  # OpenCode trusts $PWD over the real folder.
    with contextlib.ExitStack() as theirs:
        control, far_end = socket.socketpair()
        ours.enter_context(control)
        given, pipes = [theirs.enter_context(far_end).fileno()], {}
        for content in (marshal.dumps((list(argv), env, str(place.cwd))), stdin):
            file = theirs.enter_context(tempfile.TemporaryFile())
            file.write(content)
            file.seek(0)
            given.append(file.fileno())
        name: Stream
        for name in get_args(Stream)[: 1 if merged else 2]:
            reading, writing = os.pipe()
            pipes[name] = trio.lowlevel.FdStream(reading)
            ours.callback(pipes[name].close)
            theirs.callback(os.close, writing)
            given += [writing] * (2 if merged else 1)
        try:
            socket.send_fds(_shim_server(), [b"!"], [*given, *place.holding])
        except BrokenPipeError:  # Someone killed it.
            _shim_server.cache_clear()
            socket.send_fds(_shim_server(), [b"!"], [*given, *place.holding])
    return control, pipes


@functools.cache
def _shim_server() -> socket.socket:
    """It ends when this process does, by finding the socket closed."""
    ours, theirs = socket.socketpair()
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-I", "-S", SHIM, str(theirs.fileno())],
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    atexit.register(server.wait)
    atexit.register(ours.shutdown, socket.SHUT_RDWR)
    return ours
