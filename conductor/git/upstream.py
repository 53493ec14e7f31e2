"""How a branch stands to its upstream and its base, as of the last fetch."""

import hashlib
import os
import re
import shlex
from pathlib import Path

from conductor.git.repository import Repo
from conductor.text import plural
from conductor_workers.git import NO_HOOKS

_FIELDS = (
    "refname", "upstream:track", "upstream:short", "upstream:remotename", "upstream:remoteref",
    "worktreepath",
)  # fmt: skip


def upstream_refs(repo: Repo, branch: str) -> list[str]:
    """One ref, or none."""
    return repo.git(
        "for-each-ref", "--count=1", "--format=%(upstream)", f"refs/heads/{branch}"
    ).split()


def base_refs(repo: Repo, branch: str) -> list[str]:
    """Its pull request's base, or else the default branch and its upstream, unless it is that."""
    if repo.git.commit_at(_base_ref(branch)):
        return [_base_ref(branch)]
    default = repo.default_branch()
    if default is None or default == branch:
        return []
    return [f"refs/heads/{default}", *upstream_refs(repo, default)]


def set_base(repo: Repo, branch: str, commit: str) -> None:
    """Record the tip of the base of the branch's pull request."""
    repo.committing(*NO_HOOKS, "update-ref", _base_ref(branch), commit)


def forget_base(repo: Repo, branch: str) -> None:
    repo.committing(*NO_HOOKS, "update-ref", "-d", _base_ref(branch))


def _base_ref(branch: str) -> str:
    return f"refs/conductor/bases/{hashlib.sha256(os.fsencode(branch)).hexdigest()[:16]}"


def behind_warnings(repo: Repo, branch: str) -> list[str]:
    """Say how far the branch is behind its upstream, if it is, and how to update it."""
    ref = f"refs/heads/{branch}"
    line_format = "%00".join(f"%({field})" for field in _FIELDS)
    fields = repo.git("for-each-ref", "--count=1", f"--format={line_format}", ref).split("\0")
    if fields[0] != ref:
        return []
    _, track, upstream, remote, remote_ref, checkout = fields
    behind = re.search(r"behind (\d+)", track)
    if not behind:
        return []

    has_own_commits = "ahead" in track
    if checkout:
        command = _pull(repo, Path(checkout), has_own_commits)
    elif has_own_commits:
        command = ["git", "rebase", upstream, branch]
    else:
        command = ["git", "fetch", remote, f"{remote_ref.removeprefix('refs/heads/')}:{branch}"]
    count = plural(int(behind[1]), "commit")
    return [f"{branch} is {count} behind {upstream}; `{shlex.join(command)}` updates it"]


def _pull(repo: Repo, checkout: Path, has_own_commits: bool) -> list[str]:
    command = ["git"]
    if checkout != repo.checkout:
        command += ["-C", str(checkout)]
    if has_own_commits:
        return [*command, "pull", "--rebase"]
    return [*command, "pull", "--ff-only"]
