"""Short calls to an agent CLI that involve no model."""

import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from conductor_workers.agent import Unusable
from conductor_workers.ansi import strip_ansi

Env = Mapping[str, str]

TIMEOUT = 180


class CallFailed(Unusable):
    """A CLI exited with an error. `cause` is in its own words, so it may quote its config."""

    def __init__(self, command: str, cause: str) -> None:
        super().__init__(command, cause)  # Both, so that it can be pickled on a cluster.
        self.command = command
        self.cause = cause

    def __str__(self) -> str:
        return f"`{self.command}` failed: {self.cause}. Run it yourself to see more."


def call(argv: list[str], env: Env, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Run a CLI and return what it printed. Without `cwd` it runs in an empty folder."""
    # Files, not pipes: these CLIs cut long output short on a pipe, and a background process of
    # theirs could hold it open.
    with (
        tempfile.TemporaryDirectory() as empty_folder,
        tempfile.TemporaryFile() as stdout,
        tempfile.TemporaryFile() as stderr,
    ):
        folder = str(cwd or empty_folder)
        try:
            done = subprocess.run(
                argv,
                cwd=folder,
                env={**env, "PWD": folder},
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                timeout=TIMEOUT,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unusable(f"`{' '.join(argv)}` does not work: {error}") from None
        return subprocess.CompletedProcess(argv, done.returncode, _text(stdout), _text(stderr))


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return strip_ansi(file.read().decode(errors="replace"))
