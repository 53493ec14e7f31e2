"""What the cluster's machines are told about the repository."""

import os
import re

from conductor.config.settings import Settings
from conductor.git.committed import read_file
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing.remote.remote import Remote
from conductor.landing.screening.secrets import secrets_in
from conductor_workers.remote.clone import Origin
from conductor_workers.runners import cli_runners


def make_origin(remote: Remote, settings: Settings) -> Origin:
    identity = remote.repo.committing("var", "GIT_AUTHOR_IDENT")
    name, email = re.findall(r"(.*) <(.*)>", identity)[0]
    return Origin(
        url=public_url(remote),
        object_format=remote.repo.git("rev-parse", "--show-object-format"),
        author=(name, email),
        prefix=settings.worktree_prefix,
        screen=secrets_in,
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
    url = git("remote", "get-url", "--push", "--", remote.name)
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
