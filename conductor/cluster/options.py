"""`--cluster`, `--remote` and `--insecure`, judged before anything is looked up or connected to."""

import contextlib
import ipaddress
import re
from importlib.util import find_spec
from typing import Any

from conductor.errors import ConductorError

# Strict, so that Dask cannot read another host out of an address than this does.
ADDRESS = re.compile(r"(?:(tcp|tls)://)?(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_.-]+):([0-9]{1,5})/?")


def chosen(
    before: dict[str, Any],
    cluster: str | None = None,
    remote: str | None = None,
    insecure: bool = False,
) -> dict[str, Any]:
    """A run's options with these flags over them. `--insecure` holds only for the address that it came with."""
    insecure = insecure or (not cluster and before.get("insecure", False))
    cluster, remote = (
        before.get("cluster") if cluster is None else cluster,
        remote or before.get("remote"),
    )
    if cluster is None:
        if remote or insecure:
            raise ConductorError(f"{'--remote' if remote else '--insecure'} goes with --cluster")
        return before
    if not (parts := ADDRESS.fullmatch(cluster)) or not 0 < int(parts[3]) < 2**16:
        raise ConductorError(
            f"`{cluster}` is not a scheduler's address", "Give tls://HOST:PORT or tcp://HOST:PORT."
        )
    address = f"{parts[1] or 'tcp'}://{parts[2]}:{parts[3]}"
    if not (parts[1] == "tls" or _is_loopback(parts[2]) or insecure):
        raise ConductorError(
            f"{address} is neither TLS nor loopback, and Dask runs whatever anyone who can reach it sends",
            "Use tls:// (see docs/cluster.md), or on a network that you trust add --insecure.",
        )
    if not remote:
        hint = "Name one that every machine can push to, such as `--remote origin`."
        raise ConductorError(
            "--cluster needs --remote, the git remote through which commits travel", hint
        )
    if not find_spec("distributed"):
        raise ConductorError(
            "--cluster needs Dask", "Install conductor with its extra: worktree-conductor[cluster]."
        )
    return {**before, "cluster": address, "remote": remote, "insecure": insecure}


def _is_loopback(host: str) -> bool:
    with contextlib.suppress(ValueError):
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    return host.lower() == "localhost"
