"""`conductor cron`."""

import os
import shlex
import sys
from pathlib import Path

from conductor.commands.common.repository import own_repo
from conductor.commands.common.running import OWN_COMMAND
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.text import unique
from conductor.views.terminal import say
from conductor_workers.process import job_environment


def main(every: int, remote: str | None, target: str | None) -> int:
    repo = own_repo()
    words = [*_program(), "drain", "--quiet"]
    if remote:
        words += ["--remote", remote]
    if target:
        words += ["--target", target]
    variables = [f"{name}={shlex.quote(value)}" for name, value in _variables(repo).items()]
    command = f"cd {shlex.quote(str(repo.git.cwd))} && {' '.join(variables)} {shlex.join(words)}"
    if "\n" in command:
        raise ConductorError("cron cannot take a path with a line break in it")
    minutes = "*" if every == 1 else f"*/{every}"
    # To cron, a bare % ends the command.
    escaped = command.replace("%", r"\%")
    say(f"{minutes} * * * * {escaped}")
    return 0


def _program() -> list[str]:
    script = Path(sys.argv[0]).absolute()
    if script.name == "conductor":
        return [str(script)]
    return list(OWN_COMMAND)


def _variables(repo: Repo) -> dict[str, str]:
    """What cron's bare environment lacks."""
    env = job_environment()
    folders = env.get("PATH", os.defpath).split(os.pathsep)
    usable = [folder for folder in folders if os.path.isabs(folder) and os.path.isdir(folder)]
    variables = {"PATH": os.pathsep.join(unique(usable))}
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"):
        if name in env:
            variables[name] = env[name]
    if repo.checkout is None:
        # `safe.bareRepository` may demand it.
        variables["GIT_DIR"] = str(repo.common)
    return variables
