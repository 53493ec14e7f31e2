"""`drain`, and the crontab line that calls it."""

import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from conductor.cli.app import Json, command, own_repo, say, say_json
from conductor.cli.idle import why_idle
from conductor.errors import ConductorError

Remote = Annotated[
    str | None, typer.Option(help="Use the queue on this git remote.", metavar="NAME")
]
RemoteTarget = Annotated[
    str | None,
    typer.Option(
        "--target", help="With --remote: the one branch that this drain lands on.", metavar="BRANCH"
    ),
]


@command("Merge queue", "drain --quiet")
def drain(
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print nothing when all is well.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep going, and land tickets as they come.")
    ] = False,
    remote: Remote = None,
    target: RemoteTarget = None,
    as_json: Json = False,
) -> None:
    """Land what is queued, and exit."""
    repo = own_repo()
    if target and not remote:
        raise ConductorError(
            "--target goes with --remote; a local drain follows each ticket's own target"
        )
    if not (remote or watch) and (idle := why_idle(repo)):
        return say_json({"tickets": [], "note": idle}) if as_json else None if quiet else say(idle)

    from conductor.cli.draining import drain_queue

    drain_queue(repo, remote, target, quiet=quiet, watch=watch, as_json=as_json)


@command("Merge queue", "cron --every 5")
def cron(
    every: Annotated[int, typer.Option(help="Minutes between drains.", min=1, max=59)] = 1,
    remote: Remote = None,
    target: RemoteTarget = None,
) -> None:
    """Print a crontab line that drains this repository."""
    from conductor_workers.process import job_environment

    repo, env = own_repo(), job_environment()
    folders = [
        folder for folder in env.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)
    ]
    variables = {"PATH": os.pathsep.join(dict.fromkeys(filter(os.path.isdir, folders)))}
    variables |= {
        name: env[name]
        for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME")
        if name in env
    }
    script = Path(sys.argv[0]).absolute()
    words = (
        [str(script)] if script.name == "conductor" else [sys.executable, "-P", "-m", "conductor"]
    )
    words += [
        "drain",
        "--quiet",
        *(["--remote", remote] if remote else []),
        *(["--target", target] if target else []),
    ]
    assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    line = f"cd {shlex.quote(str(repo.git.cwd))} && {assignments} {shlex.join(words)}"
    if "\n" in line:
        raise ConductorError("cron cannot take a path with a line break in it")
    say(f"{'*' if every == 1 else f'*/{every}'} * * * * " + line.replace("%", r"\%"))
