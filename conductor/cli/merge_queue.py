"""The options of the merge queue's commands."""

from typing import Annotated

import typer

from conductor import commands
from conductor.cli.help import Section
from conductor.cli.options import Insecure, Json, Remote, Target

section = Section("Merge queue")

RemoteTarget = Annotated[
    str | None,
    typer.Option(help="With --remote: the one branch that this drain lands on.", metavar="BRANCH"),
]
Cluster = Annotated[
    str | None,
    typer.Option(help="Run gates and repairs on this Dask scheduler's workers.", metavar="ADDRESS"),
]
ClusterRemote = Annotated[
    str | None,
    typer.Option(
        help="The git remote that carries commits to the cluster; by default that of --remote.",
        metavar="NAME",
    ),
]


@section.command("drain --quiet")
def drain(
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print nothing when all is well.")
    ] = False,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep running, and land tickets as they arrive.")
    ] = False,
    remote: Remote = None,
    target: RemoteTarget = None,
    cluster: Cluster = None,
    cluster_remote: ClusterRemote = None,
    insecure: Insecure = False,
    as_json: Json = False,
) -> int:
    """Test and land the queued tickets, then exit."""
    return commands.drain.main(
        remote,
        target,
        quiet=quiet,
        watch=watch,
        as_json=as_json,
        cluster=cluster,
        cluster_remote=cluster_remote,
        insecure=insecure,
    )


@section.command("cron --every 5")
def cron(
    every: Annotated[int, typer.Option(help="Minutes between drains.", min=1, max=59)] = 1,
    remote: Remote = None,
    target: RemoteTarget = None,
    cluster: Cluster = None,
    cluster_remote: ClusterRemote = None,
    insecure: Insecure = False,
) -> int:
    """Print a crontab line that drains this repository."""
    return commands.cron.main(every, remote, target, cluster, cluster_remote, insecure=insecure)


@section.command("enqueue my-branch")
def enqueue(
    revisions: Annotated[
        list[str],
        typer.Argument(help="Branches or commits; each makes one ticket.", metavar="REV..."),
    ],
    target: Target = None,
    remote: Remote = None,
    allow_secrets: Annotated[
        bool,
        typer.Option("--allow-secrets", help="With --remote: push commits that add a secret."),
    ] = False,
    as_json: Json = False,
) -> int:
    """Queue branches or commits, to land at the next drain."""
    return commands.enqueue.main(
        revisions, target, remote, allow_secrets=allow_secrets, as_json=as_json
    )


@section.command("queue")
def queue(remote: Remote = None, as_json: Json = False) -> int:
    """List the tickets, with their age and what they wait for."""
    return commands.queue.main(remote, as_json)
