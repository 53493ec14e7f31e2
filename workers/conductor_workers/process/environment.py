"""Where a program runs, and with which variables."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from conductor_workers import git
from conductor_workers.sandbox import Sandbox


@dataclass(frozen=True)
class ProcessContext:
    cwd: Path
    env: Mapping[str, str] = field(repr=False)
    holding: tuple[int, ...] = ()
    """Descriptors of locks that stay held until the program's last descendant has gone."""
    sandbox: Sandbox | None = None
    mark: str = ""
    """By which its descendants are found if the shim cannot end them. See `strays.py`."""
    on_lost_shim: Callable[[], None] | None = None
    """Called if the shim was killed."""


def job_environment() -> dict[str, str]:
    """Return conductor's environment without the active virtualenv.

    Through that virtualenv a job would test the user's checkout instead of its own worktree, or
    point the user's editable install at the worktree.
    """
    env = git.environment()
    virtualenv = env.pop("VIRTUAL_ENV", None)
    if not virtualenv:
        return env
    env.pop("VIRTUAL_ENV_PROMPT", None)
    virtualenv_bin = os.path.realpath(os.path.join(virtualenv, "bin"))
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    kept = [folder for folder in folders if os.path.realpath(folder) != virtualenv_bin]
    env["PATH"] = os.pathsep.join(kept)
    return env
