"""Running a program so that nothing of it survives, and its output costs bounded memory and disk."""

import math
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal

import trio

from conductor_workers import git

SHIM = str(Path(__file__).with_name("shim.py"))
LOG_LIMIT = 16 * 2**20
TAIL_LIMIT = 64 * 2**10

Stream = Literal["stdout", "stderr"]
Listener = Callable[[Stream, bytes], bool]
"""Hears each chunk of output, and returns True to have the program stopped."""


@dataclass(frozen=True)
class Place:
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
            return {"timeout": "timed out", "silence": "was silent for too long", "listener": "was stopped"}[
                self.stopped
            ]
        return f"could not start (exit {self.code})" if self.cannot_start else f"exited with {self.code}"


def job_environment() -> dict[str, str]:
    """Without the active virtualenv, through which a job would test, or repoint, the user's own checkout."""
    env = git.environment()
    if virtualenv := env.pop("VIRTUAL_ENV", None):
        env.pop("VIRTUAL_ENV_PROMPT", None)
        programs = os.path.realpath(os.path.join(virtualenv, "bin"))
        folders = env.get("PATH", os.defpath).split(os.pathsep)
        env["PATH"] = os.pathsep.join(folder for folder in folders if os.path.realpath(folder) != programs)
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


async def shell(command: str, place: Place, *, log: Path, timeout: float, stdin: bytes = b"") -> Exit:
    note(log, f"$ {command}")
    return await supervise(["/bin/sh", "-c", "--", command], place, log=log, timeout=timeout, stdin=stdin)


def note(log: Path, line: str) -> None:
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a", encoding="utf-8", errors="replace") as file:
        print(line, file=file)


async def supervise(
    argv: Sequence[str],
    place: Place,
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

    async def pump(name: Stream, pipe: trio.abc.ReceiveStream) -> None:
        nonlocal stopped
        with draining[name]:
            async for chunk in pipe:
                output.write(bytes(chunk))
                patience.deadline = min(deadline, trio.current_time() + silence)
                if listener and listener(name, bytes(chunk)) and not stopped:
                    stopped = "listener"
                    patience.cancel()

    await trio.lowlevel.checkpoint()
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("ab", buffering=0) as file:
        output = _Output(file)
        with trio.CancelScope(shield=True):
            process, control = await _start(argv, place, stdin, merged=listener is None)
        pipes: dict[Stream, trio.abc.ReceiveStream | None] = {"stdout": process.stdout, "stderr": process.stderr}
        draining = {name: trio.CancelScope(shield=True) for name in pipes}
        try:
            async with trio.open_nursery() as nursery:
                for name, pipe in pipes.items():
                    if pipe:
                        nursery.start_soon(pump, name, pipe)
                try:
                    with patience:
                        await process.wait()
                    if patience.cancelled_caught and not stopped:
                        stopped = "timeout" if trio.current_time() >= deadline else "silence"
                finally:
                    os.close(control)
                    with trio.CancelScope(shield=True):
                        code = await process.wait()
                    for scope in draining.values():  # Without a subreaper, a stray may still hold the pipe.
                        scope.deadline = trio.current_time() + 5
        finally:
            for pipe in filter(None, pipes.values()):
                pipe.close()  # type: ignore[attr-defined]
            output.finish()
    return Exit(code, output.tail.decode(errors="replace"), stopped)


async def _start(argv: Sequence[str], place: Place, stdin: bytes, merged: bool) -> tuple[trio.Process, int]:
    theirs, ours = os.pipe()
    try:
        with tempfile.TemporaryFile() as given:
            given.write(stdin)
            given.seek(0)
            process = await trio.lowlevel.open_process(
                [sys.executable, "-I", "-S", SHIM, str(theirs), *argv],
                cwd=place.cwd,
                env={**place.env, "PWD": str(place.cwd)},  # OpenCode trusts $PWD over the real folder.
                stdin=given,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merged else subprocess.PIPE,
                pass_fds=(theirs, *place.holding),
                start_new_session=True,
            )
    except BaseException:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    return process, ours
