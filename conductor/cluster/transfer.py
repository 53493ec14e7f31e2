"""The coordinator's side of the git remote. A ref leaves it only once its commit is under a ref here."""

import os
import re
import threading

from conductor.git import refs as pins
from conductor.landing.remote.remote import Remote
from conductor.landing.screen import secrets_in
from conductor.state import runs
from conductor.state.queue_folder import open_spool
from conductor.state.run import Run
from conductor_workers.git import GitError
from conductor_workers.remote.clone import PREFIX

OWN = "refs/conductor/"
MOST_AT_ONCE = 200


def public_url(remote: Remote) -> str:
    """Without a password or token. Over HTTP a user's name may be one; over SSH it is needed."""
    git = remote.repo.git
    url = git("remote", "get-url", "--push", "--", remote.name)
    if "://" not in url:
        return (
            url if re.match(r"[^/]+:", url) else os.path.abspath(git.cwd / os.path.expanduser(url))
        )
    scheme, _, rest = url.partition("://")
    authority, slash, path = rest.partition("/")
    login, _, host = authority.rpartition("@")
    if "ssh" in scheme:
        return f"{scheme}://{login.partition(':')[0] + '@' if login else ''}{host}{slash}{path}"
    return f"{scheme}://{host}{slash}{path if scheme == 'file' else re.split('[?#]', path)[0]}"


def abroad(run: str, ref: str) -> str:
    return f"{PREFIX}{run}/{ref.removeprefix(OWN)}"


def _at_home(ref: str) -> str:
    return OWN + ref.removeprefix(PREFIX).partition("/")[2]


class Depot:
    def __init__(self, remote: Remote, run: Run) -> None:
        self.remote = remote
        self.run = run
        self.git = run.repo.git
        self._offered: set[str] = set()
        self._offering = threading.Lock()

    def offer(self, base: str, start: str) -> str:
        """Push a job's start; or return the secrets that forbid it, which work done on this machine may hold."""
        earlier = self.git("rev-list", f"{base}..{start}").split() if start != base else []
        if earlier and (found := secrets_in(self.git, self.run.repo.common, earlier)):
            return found
        with self._offering:
            if start not in self._offered:
                if refusal := self.remote.push(f"{start}:{PREFIX}{self.run.id}/start/{start}"):
                    raise GitError(f"cannot push to {PREFIX} on {self.remote.name}: {refusal}")
                self._offered.add(start)
        return ""

    def collect(self, ref: str) -> None:
        """Bring a job's work to `ref`, with the refs that are named after it."""
        pattern = f"{abroad(self.run.id, ref)}*"
        self.remote.fetch(pattern)
        pins.pin(
            self.git, {_at_home(name): commit for name, commit in self._copies(pattern).items()}
        )

    def _copies(self, pattern: str) -> dict[str, str]:
        """What has been fetched, by its name on the remote."""
        lines = self.git(
            "for-each-ref", "--format=%(refname) %(objectname)", self.remote.copy_of(pattern)
        )
        return dict(
            f"refs{line.removeprefix(self.remote.prefix)}".split() for line in lines.splitlines()
        )

    def sweep(self) -> list[str]:
        """While no job is out: empty the remote of this run and of this repository's dead ones. Returns warnings."""
        patience = self.run.config.settings.cluster_timeout_seconds
        listed = self.git("ls-remote", "--", self.remote.name, f"{PREFIX}*", timeout=patience)
        there = set(re.findall(rf"\t{PREFIX}([^/]+)/", listed)).intersection(
            runs.ids(self.run.repo)
        )
        found = [Run(self.run.repo, id) for id in sorted(there)]
        return [
            said
            for run in found
            if run.id == self.run.id or not run.is_alive()
            for said in self._sweep(run)
        ]

    def _sweep(self, run: Run) -> list[str]:
        folder, warnings = f"{PREFIX}{run.id}/", []
        collected = self._copies(folder)
        self.remote.fetch(f"{folder}*")
        copies, current = self._copies(folder), _not_superseded(run)
        for name, commit in copies.items():
            if not (ref := _at_home(name)).startswith(pins.PREFIX):
                continue
            if ref.startswith(current):
                if not open_spool(run.repo).closed(pins.ticket_of(ref)):
                    pins.pin(self.git, {ref: commit})
            elif (
                collected.get(name) != commit
            ):  # Under another name, from which no attempt continues.
                pins.pin(self.git, {f"{ref}-late": commit})
                warnings.append(
                    f"the work of an attempt that was given up came late; it is kept at {ref}-late"
                )
        names = list(copies)
        for first in range(0, len(names), MOST_AT_ONCE):
            some = names[first : first + MOST_AT_ONCE]
            leases = [f"--force-with-lease={name}:{copies[name]}" for name in some]
            if refusal := self.remote.push(
                *(f":{name}" for name in some), options=("--no-verify", *leases)
            ):
                return [
                    *warnings,
                    f"{folder} could not be removed from {self.remote.name}: {refusal}",
                ]
            gone = "".join(f"delete {self.remote.copy_of(name)}\n" for name in some)
            self.git("update-ref", "--stdin", stdin=gone.encode())
        return warnings


def _not_superseded(run: Run) -> tuple[str, ...]:
    """The refs of the attempts after which no other has been given a slot."""
    refs = []
    for progress in run.progress.workstreams.values():
        for launch in reversed(
            [launch for launch in progress.launches if launch.purpose == "work"]
        ):
            refs.append(launch.ref)
            if launch.machine:
                break
    return tuple(refs)
