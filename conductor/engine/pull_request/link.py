"""A git remote together with its host, opened with the user's token."""

from dataclasses import dataclass, field
from functools import partial

from conductor import forge
from conductor.config.resolver import resolve
from conductor.config.settings import Settings
from conductor.config.sources import ProjectFiles
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.landing.remote.remote import Remote
from conductor.state.run import Destination, Run
from conductor_workers import secret_text


@dataclass(frozen=True)
class Link:
    remote: Remote
    """It has the base, and gets the pull request."""
    push_remote: Remote
    """It gets the branch. It is `remote` too, unless the user has a fork."""
    address: forge.Address | None
    """That of `push_remote`. None for a remote that is a folder."""
    host: forge.Host | None
    """None for a host whose API conductor does not know."""
    token: str = field(default="", repr=False)

    def check_access(self, commit: str) -> None:
        """Make sure that a pull request could be opened. `commit` is any that the remote has."""
        if self.host:
            self.host.check_access()
        self.push_remote.check_push_access(commit)

    def without_token(self, text: str) -> str:
        return secret_text.redact(text, [self.token] if self.token else [])

    def variables_with_a_token(self) -> list[str]:
        """The names under which a job could find this token, or one for another host."""
        names = list(forge.TOKEN_VARIABLES)
        for name, value in self.remote.repo.git_with_withheld.env.items():
            if self.token and value.strip() == self.token and name not in names:
                names.append(name)
        return names


def open_link(
    repo: Repo, remote_name: str, push_remote_name: str | None, forge_setting: str | None
) -> Link:
    """From here on, the token is kept from whatever git runs in the user's checkout."""
    remote = Remote(repo, remote_name)
    push_remote = Remote(repo, push_remote_name) if push_remote_name else remote
    link = _log_in(remote, push_remote, forge_setting)
    repo.withhold(link.variables_with_a_token())
    return link


def _log_in(remote: Remote, push_remote: Remote, forge_setting: str | None) -> Link:
    address = _address_of(remote, forge_setting)
    push_address = address if push_remote is remote else _address_of(push_remote, forge_setting)
    if _host_of(push_address) != _host_of(address):
        # git's own `remote.pushDefault` may have chosen it, and it would get the whole history.
        raise ConductorError(
            f"the branch would go to {push_remote.name}, which is not on {_host_of(address)}",
            f"Name your fork with --push-remote, or for none: --remote {remote.name} "
            f"--push-remote {remote.name}",
        )
    if address is None or address.kind is None:
        return Link(remote, push_remote, push_address, host=None)
    assert push_address
    token = forge.find_token(remote.repo.git_with_withheld, address, remote.url)
    if not token.is_gits:
        remote.log_in(address.origin, token.secret)
        push_remote.log_in(address.origin, token.secret)
    # Two remotes may name one repository, as over ssh and over HTTP.
    fork = None if push_address.path.lower() == address.path.lower() else push_address
    host = forge.open_host(address, token, fork)
    return Link(remote, push_remote, push_address, host, token.secret)


def _host_of(address: forge.Address | None) -> str:
    return address.host if address else "this machine"


def _address_of(remote: Remote, forge_setting: str | None) -> forge.Address | None:
    git = remote.repo.git
    return forge.address_of(remote.url, forge_setting, git.env, partial(forge.machine_behind, git))


def link_of(run: Run) -> Link:
    setting = current_settings(run).forge or run.config.settings.forge
    destination = destination_of(run)
    return open_link(run.repo, destination.remote, destination.push_remote, setting)


def destination_of(run: Run) -> Destination:
    assert run.header.destination, "only a run with --pr comes here"
    return run.header.destination


def current_settings(run: Run) -> Settings:
    files = files_of_base(run.repo, destination_of(run), run.header.base)
    plan = run.plan.overrides if run.has_plan else {}
    return resolve(files, plan=plan, flags=run.header.flags, earlier=run.config.files).settings


def files_of_base(repo: Repo, destination: Destination, fallback: str = "") -> ProjectFiles:
    """As last fetched. The local base may be far behind, and another branch may be anyone's.

    `fallback` is the commit to use if the base has not been fetched.
    """
    fetched = Remote(repo, destination.remote).copy_of(f"refs/heads/{destination.base}")
    tip = repo.git.commit_at(fetched) or fallback
    return ProjectFiles(repo, destination.base, lambda: tip, start=tip)
