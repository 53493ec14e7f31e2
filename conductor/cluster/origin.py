"""What the cluster's machines are told about the repository."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace

from conductor.cluster import submodules
from conductor.config.settings import Settings
from conductor.git.committed import read_file
from conductor.git.filters import required_filters
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing.remote.remote import Remote
from conductor.landing.screening.secrets import secrets_in
from conductor.text import unique
from conductor_workers.git import Git
from conductor_workers.remote.clone import Origin
from conductor_workers.runners import cli_runners


def make_origin(remote: Remote, settings: Settings) -> Origin:
    repo = remote.repo
    identity = repo.committing("var", "GIT_AUTHOR_IDENT")
    name, email = re.findall(r"(.*) <(.*)>", identity)[0]
    return Origin(
        url=public_url(remote),
        object_format=repo.git("rev-parse", "--show-object-format"),
        author=(name, email),
        prefix=settings.worktree_prefix,
        screen=secrets_in,
        has_lfs=repo.git.optional("config", "filter.lfs.clean") is not None,
    )


def with_filters(origin: Origin, repo: Repo, commits: Iterable[str]) -> Origin:
    """Add the filters that a machine needs for these commits."""
    names = [name for commit in commits for name in required_filters(repo.git, commit)]
    return replace(origin, required_filters=tuple(unique(names)))


def for_checkout(origin: Origin, repo: Repo, commit: str) -> Origin:
    """Add what a job's start needs. Targets differ in that, and so do one target's commits."""
    origin = with_filters(origin, repo, [commit])
    return replace(origin, submodule_urls=_submodule_urls(repo, commit))


def committed_agent_config(repo: Repo, commit: str | None) -> dict[str, bytes]:
    """Return the agent CLIs' config files in a commit, by path."""
    files: dict[str, bytes] = {}
    if commit is None:
        return files
    for runner in cli_runners():
        for path in runner.config_files:
            content = read_file(Objects(repo.git, repo.common), commit, path)
            if content:
                files[path] = content
    return files


def public_url(remote: Remote) -> str:
    """Return the remote's push URL without any password or token."""
    git = remote.repo.git
    return _for_another_machine(git, git("remote", "get-url", "--push", "--", remote.name))


def _submodule_urls(repo: Repo, commit: str) -> dict[str, str | None]:
    """A worker would take a relative URL from the cluster's remote, which may not be `origin`."""
    urls = submodules.urls_by_name(repo, commit)
    relative_names = [name for name, url in urls.items() if url.startswith(("./", "../"))]
    resolved = {}
    if relative_names and "origin" in repo.git("remote").split():
        base = _for_another_machine(repo.git, repo.git("remote", "get-url", "origin"))
        resolved = {name: submodules.resolve(base, urls[name]) for name in relative_names}
    return {name: resolved.get(name) for name in urls}


def _for_another_machine(git: Git, url: str) -> str:
    if "://" in url:
        return _without_credentials(url)
    is_scp_style = re.match(r"[^/]+:", url)
    if is_scp_style:
        return url
    return os.path.abspath(git.cwd / os.path.expanduser(url))


def _without_credentials(url: str) -> str:
    scheme, _, rest = url.partition("://")
    authority, slash, path = rest.partition("/")
    login, _, host = authority.rpartition("@")
    if "ssh" in scheme:
        # SSH needs the user name. Over HTTP it may be a token.
        if login:
            user = login.partition(":")[0]
            host = f"{user}@{host}"
    elif scheme != "file":
        # The query may hold a token too.
        path = re.split("[?#]", path)[0]
    return f"{scheme}://{host}{slash}{path}"
