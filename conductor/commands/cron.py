"""`conductor cron`."""

import hashlib
import os
import shlex
import sys
from pathlib import Path

from conductor.cluster import options_of_drain
from conductor.commands.common.repository import own_repo
from conductor.commands.common.running import OWN_COMMAND
from conductor.errors import ConductorError
from conductor.git import branches
from conductor.git.repository import Repo
from conductor.landing.remote.remote import Remote
from conductor.state import paths
from conductor.state.run import Options
from conductor.text import unique
from conductor.views.terminal import say
from conductor_queue import files
from conductor_workers.process import job_environment

LONGEST_LINE = 990
"""In bytes. Vixie cron cuts a line at 1,000."""


def main(
    every: int,
    remote: str | None,
    target: str | None,
    cluster: str | None,
    cluster_remote: str | None,
    insecure: bool,
) -> int:
    repo = own_repo()
    if target and not remote:
        raise ConductorError("--target goes with --remote, as it does for `conductor drain`")
    if target and remote:
        branches.refuse_invalid_remote_name(repo, target, Remote(repo, remote).has_branch)
    words = [*_program(), "drain", "--quiet"]
    if remote:
        words += ["--remote", remote]
    if target:
        words += ["--target", target]
    if cluster is not None or cluster_remote or insecure:
        words += _cluster_flags(repo, options_of_drain(cluster, cluster_remote, remote, insecure))
    variables = [f"{name}={shlex.quote(value)}" for name, value in _variables(repo).items()]
    command = f"cd {shlex.quote(str(repo.git.cwd))} && {' '.join(variables)} {shlex.join(words)}"
    line = _crontab_line(every, command)
    if not _fits(line):
        # No folder can be left out of PATH, for a gate's program may start any other.
        script = _script_for(repo, command)
        line = _crontab_line(every, shlex.join(["/bin/sh", str(script)]))
        if not _fits(line):
            hint = "Set XDG_STATE_HOME to a short, plain path."
            raise ConductorError(f"cron cannot take a line that names {script}", hint)
        script.parent.mkdir(parents=True, exist_ok=True)
        files.replace(script, os.fsencode(f"# Written by `conductor cron`.\n{command}\n"))
        say(f"the command does not fit in a crontab line, so it is in {script}", stderr=True)
    say(line)
    return 0


def _cluster_flags(repo: Repo, options: Options) -> list[str]:
    assert options.cluster and options.remote
    remote = Remote(repo, options.remote)
    flags = ["--cluster", options.cluster, "--cluster-remote", remote.name]
    if options.insecure:
        flags.append("--insecure")
    return flags


def _crontab_line(every: int, command: str) -> str:
    minutes = "*" if every == 1 else f"*/{every}"
    # To cron, a bare % ends the command.
    escaped = command.replace("%", r"\%")
    return f"{minutes} * * * * {escaped}"


def _fits(line: str) -> bool:
    return line.isprintable() and len(os.fsencode(line)) <= LONGEST_LINE


def _script_for(repo: Repo, command: str) -> Path:
    """Each command has its own, so that a line that is already installed keeps its meaning."""
    digest = hashlib.sha256(os.fsencode(command)).hexdigest()[:8]
    return paths.cron_scripts() / f"{repo.key}-{digest}.sh"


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
