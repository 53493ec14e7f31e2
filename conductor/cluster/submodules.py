"""Where the submodules are whose URLs are relative to the project's own remote."""

import re

from conductor.git.committed import read_file
from conductor.git.objects import Objects
from conductor.git.repository import Repo

_LAST_PART = re.compile(r"/?[^/:]*$")


def relative_urls(repo: Repo, commit: str) -> dict[str, str]:
    """Return the URLs in a commit's `.gitmodules` that are relative, by the submodule's name."""
    content = read_file(Objects(repo.git, repo.common), commit, ".gitmodules")
    if not content:
        return {}
    urls = {}
    for entry in repo.git.fields("config", "--file=-", "--list", "-z", stdin=content):
        key, _, value = entry.partition("\n")
        name = re.fullmatch(r"submodule\.(.*)\.url", key)
        if name and value.startswith(("./", "../")):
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
