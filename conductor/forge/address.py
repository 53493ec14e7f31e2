"""Where a remote's repository is on the web, worked out from the remote's URL."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote, unquote, urlencode, urlsplit

from conductor.errors import ConductorError

Kind = Literal["github", "gitea"]

_KINDS: dict[str, Kind] = {"github": "github", "gitea": "gitea", "forgejo": "gitea"}
_WEB_SCHEMES = ("http", "https")
_OTHER_SCHEMES = ("ssh", "git+ssh", "ssh+git", "git")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_SCP_LIKE = re.compile(r"(?:[^/]*@)?(?P<name>\[[^/\]]+\]|[^/:@]{2,}):(?P<path>[^:].*)")
_HOST_NAME = re.compile(r"[\w.-]+|[0-9a-f:]+")
_WEB_NAMES = {
    "www.github.com": "github.com",
    "ssh.github.com": "github.com",
    "altssh.gitlab.com": "gitlab.com",
    "altssh.bitbucket.org": "bitbucket.org",
}
_PUBLIC_HOSTS = ("github.com", "gitlab.com", "codeberg.org", "bitbucket.org")
# People with two accounts give ssh a name for each, such as github.com-work.
_SSH_ALIAS = re.compile(r"(github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)[-_][\w-]+")


@dataclass(frozen=True)
class Address:
    """A repository on a host. It holds no credentials."""

    kind: Kind | None
    """None if conductor cannot call this host. Forgejo counts as Gitea."""
    origin: str
    """Such as https://example.com:3000."""
    host: str
    """The origin without its scheme."""
    path: str
    """OWNER/NAME. On a host of no known kind it may have more parts."""
    web_url: str
    api_url: str
    """The root of the REST API, or "" on a host of no known kind."""


def address_of(
    url: str,
    kind: str | None,
    env: Mapping[str, str] | None = None,
    machine_behind: Callable[[str], str] = lambda name: name,
) -> Address | None:
    """Read a remote's URL. None if it names no host, as with a local path.

    `kind` is the `forge` setting. An ssh URL does not tell the port or the sub-path of a Gitea's
    web pages, so these are taken from GITEA_SERVER_URL in `env`, if that names the same machine.
    `machine_behind` looks up an ssh alias.
    """
    parts = _split(url.strip())
    if parts is None:
        return None
    scheme, name, port, path = parts
    is_web = scheme in _WEB_SCHEMES
    if not is_web and (alias := _SSH_ALIAS.fullmatch(name)):
        name = alias[1]
    elif "ssh" in scheme and name not in _PUBLIC_HOSTS:
        name = _name_on_the_web(name, machine_behind(name))
    name = _WEB_NAMES.get(name, name)
    known_kind = _KINDS.get(kind) if kind else _kind_by_name(name)

    if not is_web or is_githubs_own(name):
        scheme, port = "https", None
    if not is_web and known_kind == "gitea":
        server = _split((env or {}).get("GITEA_SERVER_URL", "").strip())
        if server and server[:2] == ("https", name):
            port = server[2]
            path = "/".join([server[3], *_folders(path)[-2:]])

    host = _host(scheme, name, port)
    origin = f"{scheme}://{host}"
    folders = _folders(path)
    web_url = f"{origin}/{quote('/'.join(folders), safe='/~')}"
    if known_kind is None:
        return Address(None, origin, host, "/".join(folders), web_url, "")
    if len(folders) < 2:
        raise ConductorError(
            f"the remote's URL names no repository on {host}",
            "It must end in OWNER/NAME. Change it with `git remote set-url`.",
        )
    root = web_url.rsplit("/", 2)[0]
    api_url = _api_url(known_kind, host, root)
    return Address(known_kind, origin, host, "/".join(folders[-2:]), web_url, api_url)


def host_named_by(text: str) -> str | None:
    """Read a variable that holds a host or a URL, into the form of `Address.host`."""
    url = text.strip()
    parts = _split(url if "://" in url else f"https://{url}")
    if parts is None:
        return None
    scheme, name, port, _ = parts
    return _host(scheme, _WEB_NAMES.get(name, name), port)


def is_githubs_own(host: str) -> bool:
    """Whether GitHub runs this host, in contrast to an Enterprise Server."""
    return host == "github.com" or host.endswith(".ghe.com")


def link_to_open(address: Address, branch: str, base: str) -> str:
    """The page at which a person opens the pull request, or else the repository's page."""
    if address.kind:
        return f"{address.web_url}/compare/{quote(base)}...{quote(branch)}"
    labels = re.split(r"[.:-]", address.host)
    if "gitlab" in labels:
        query = {"merge_request[source_branch]": branch, "merge_request[target_branch]": base}
        return f"{address.web_url}/-/merge_requests/new?{urlencode(query)}"
    if address.host == "bitbucket.org":
        return f"{address.web_url}/pull-requests/new?{urlencode({'source': branch, 'dest': base})}"

    azure_query = urlencode({"sourceRef": branch, "targetRef": base})
    if "/_git/" in address.web_url:
        return f"{address.web_url}/pullrequestcreate?{azure_query}"
    folders = quote(address.path).split("/")
    if address.host == "ssh.dev.azure.com" and len(folders) == 4:
        _, organization, project, name = folders
        page = f"https://dev.azure.com/{organization}/{project}/_git/{name}"
        return f"{page}/pullrequestcreate?{azure_query}"
    return address.web_url


def _name_on_the_web(name: str, machine: str) -> str:
    """A company's full name often leads ssh to an inner machine, which has no web pages."""
    if _WEB_NAMES.get(machine, machine) in _PUBLIC_HOSTS:
        return machine
    is_ip_address = machine.replace(".", "").isdecimal()
    if "." in name or is_ip_address:
        return name
    return machine


def _split(url: str) -> tuple[str, str, int | None, str] | None:
    """Return the scheme, the host's name, the port and the path."""
    if "://" not in url:
        found = _SCP_LIKE.fullmatch(url)
        if not found:
            return None
        url = f"ssh://{found['name']}/{found['path']}"
    if url.partition("://")[0].lower() not in _WEB_SCHEMES + _OTHER_SCHEMES:
        return None
    try:
        parts = urlsplit(url)
        name, port = parts.hostname or "", parts.port
    except ValueError:
        raise _unreadable() from None
    if not name:
        return None
    # A password with a bare `/`, `?` or `#` ends the host early, and spills into what follows.
    if "@" in parts.path + parts.query + parts.fragment or not _HOST_NAME.fullmatch(name):
        raise _unreadable()
    return parts.scheme, name.removesuffix("."), port, parts.path


def _unreadable() -> ConductorError:
    # The URL is not shown, because it may hold a password.
    return ConductorError(
        "the URL of the remote or its host cannot be read",
        "Check its host and port. In a password, `/`, `?`, `#` and `@` must be percent-encoded.",
    )


def _folders(path: str) -> list[str]:
    name = unquote(path).rstrip("/").removesuffix(".git")
    return [folder for folder in name.split("/") if folder]


def _host(scheme: str, name: str, port: int | None) -> str:
    if ":" in name:
        name = f"[{name}]"
    if port is None or port == _DEFAULT_PORTS.get(scheme):
        return name
    return f"{name}:{port}"


def _kind_by_name(name: str) -> Kind | None:
    if is_githubs_own(name):
        return "github"
    if name == "codeberg.org":
        return "gitea"
    return _KINDS.get(name.partition(".")[0])


def _api_url(kind: Kind, host: str, root: str) -> str:
    if kind == "gitea":
        return f"{root}/api/v1"
    if is_githubs_own(host):
        return f"https://api.{host}"
    return f"{root}/api/v3"
