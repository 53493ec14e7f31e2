"""What the cluster's machines are told about the repository."""

import os
import re

from conductor.cluster import submodules
from conductor.config.settings import Settings
from conductor.git.committed import read_file
from conductor.git.filters import required_filters
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing.remote.remote import Remote
from conductor.landing.screening.secrets import secrets_in
from conductor_workers.git import Git
from conductor_workers.remote.clone import Origin
from conductor_workers.runners import cli_runners


def make_origin(remote: Remote, settings: Settings, tip: str | None = None) -> Origin:
    """Only with the target's `tip` does it say what a checkout needs."""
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
        required_filters=required_filters(repo.git, tip) if tip else (),
        submodule_urls=_submodule_urls(repo, tip) if tip else {},
    )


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


def _submodule_urls(repo: Repo, commit: str) -> dict[str, str]:
    """A worker would look for these beside the cluster's remote, which may not be `origin`."""
    relative_urls = submodules.relative_urls(repo, commit)
    if not relative_urls or "origin" not in repo.git("remote").split():
        return {}
    base = _for_another_machine(repo.git, repo.git("remote", "get-url", "origin"))
    return {name: submodules.resolve(base, url) for name, url in relative_urls.items()}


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
