"""Where the submodules are whose URLs are relative to the project's own remote."""

import re

from conductor.git.committed import read_file
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor_workers.git import GitError

_LAST_PART = re.compile(r"/?[^/:]*$")


def urls_by_name(repo: Repo, commit: str) -> dict[str, str]:
    """Return the URLs in a commit's `.gitmodules`."""
    content = read_file(Objects(repo.git, repo.common), commit, ".gitmodules")
    if not content:
        return {}
    try:
        entries = repo.git.fields("config", "--file=-", "--list", "-z", stdin=content)
    except GitError:
        # The job's checkout fails on the same file and says why, which stops only that job.
        return {}
    urls = {}
    for entry in entries:
        key, _, value = entry.partition("\n")
        name = re.fullmatch(r"submodule\.(.*)\.url", key)
        if name:
            urls[name[1]] = value
    return urls


def resolve(base: str, relative: str) -> str:
    """Join them as git does, where the base is a path, a URL or `HOST:PATH`."""
    url = base.rstrip("/")
    for part in relative.split("/"):
        if part == "..":
            url = _LAST_PART.sub("", url, count=1)
        elif part not in (".", ""):
            separator = "" if url.endswith(":") else "/"
            url += separator + part
    return url
