"""`--cluster`, `--remote` and `--insecure`, judged before anything is looked up or connected to."""

import contextlib
import ipaddress
import re
from dataclasses import replace
from importlib.util import find_spec

from conductor.errors import ConductorError
from conductor.state.run import Options

# Strict, so that Dask cannot read another host out of an address than this does.
_ADDRESS = re.compile(
    r"(?:(?P<scheme>tcp|tls)://)?(?P<host>\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_.-]+):(?P<port>[0-9]{1,5})/?"
)


def with_cluster_flags(
    options: Options, cluster: str | None = None, remote: str | None = None, insecure: bool = False
) -> Options:
    """Put these flags over a run's options, and check the result."""
    if cluster is None:
        cluster = options.cluster
        # `--insecure` holds only for the address that it came with.
        insecure = insecure or options.insecure
    remote = remote or options.remote
    if cluster is None:
        if remote:
            raise ConductorError("--remote goes with --cluster, or with `run --pr`")
        if insecure:
            raise ConductorError("--insecure goes with --cluster")
        return options

    address = _checked_address(cluster, insecure)
    if not remote:
        hint = "Name one that every machine can push to, such as `--remote origin`."
        message = "--cluster needs --remote, the git remote through which commits travel"
        raise ConductorError(message, hint)
    if not find_spec("distributed"):
        hint = "Install conductor with its extra: worktree-conductor[cluster]."
        raise ConductorError("--cluster needs Dask", hint)
    return replace(options, cluster=address, remote=remote, insecure=insecure)


def options_of_drain(
    cluster: str | None, cluster_remote: str | None, queue_remote: str | None, insecure: bool
) -> Options:
    """Check a drain's flags. Its `--remote` is the queue's, which has the tickets already."""
    if cluster is None:
        raise ConductorError("--cluster-remote and --insecure go with --cluster")
    remote = cluster_remote or queue_remote
    if not remote:
        raise ConductorError(
            "--cluster needs --cluster-remote, the git remote through which commits travel",
            "The tickets' commits and the target's are pushed there, under refs/conductor/. "
            "Name one that every machine can push to, such as `--cluster-remote origin`.",
        )
    return with_cluster_flags(Options(), cluster, remote, insecure)


def _checked_address(cluster: str, insecure: bool) -> str:
    parts = _ADDRESS.fullmatch(cluster)
    if not parts or not 0 < int(parts["port"]) < 2**16:
        hint = "Give tls://HOST:PORT or tcp://HOST:PORT."
        raise ConductorError(f"`{cluster}` is not a scheduler's address", hint)
    scheme = parts["scheme"] or "tcp"
    address = f"{scheme}://{parts['host']}:{parts['port']}"
    if scheme == "tls" or _is_loopback(parts["host"]) or insecure:
        return address
    raise ConductorError(
        f"{address} is neither TLS nor loopback, "
        "and Dask runs whatever anyone who can reach it sends",
        "Use tls:// (see docs/cluster.md), or on a network that you trust add --insecure.",
    )


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"
