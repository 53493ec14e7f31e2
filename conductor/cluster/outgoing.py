"""Looking for secrets in the commits that the coordinator is about to push. Calls block."""

import threading
from collections import deque

from conductor.config.settings import Settings
from conductor.git.objects import Change, Objects
from conductor.git.span import Span
from conductor.landing.remote.remote import Remote
from conductor.landing.screening.secrets import secrets_in_span
from conductor.state.slots import slot_pool
from conductor.text import listing, unique

MOST_CLEAN_STARTS = 20

_LANDED = ("--basic-regexp", "--grep=^Conductor-Ticket: ")


class OutgoingScreen:
    def __init__(self, remote: Remote, settings: Settings) -> None:
        self._remote = remote
        self._repo = remote.repo
        self._pool = slot_pool(remote.repo, settings)
        self._timeout = settings.cluster_timeout_seconds
        self._tips_on_remote: list[str] | None = None
        self._secrets_by_commit: dict[str, str] = {}
        self._clean_starts = deque[str](maxlen=MOST_CLEAN_STARTS)
        """A later search stops at these, and so does not walk the whole history for each job."""
        # Jobs that start together would each search the same history.
        self._lock = threading.Lock()

    def secrets(self, start: str) -> str:
        """Name the secrets that pushing `start` would publish."""
        with self._lock:
            if start in self._clean_starts:
                return ""
            if self._tips_on_remote is None or self._unpublished_secrets(start):
                # The user may have pushed since, and a bare clone keeps no record of that.
                self._tips_on_remote = self._list_tips_on_remote()
                secrets = self._unpublished_secrets(start)
                if secrets:
                    return secrets
            self._clean_starts.append(start)
            return ""

    def _list_tips_on_remote(self) -> list[str]:
        git = self._repo.git_with_withheld
        listed = git("ls-remote", "--heads", "--", self._remote.name, timeout=self._timeout)
        return [line.split()[0] for line in listed.splitlines()]

    def _unpublished_secrets(self, start: str) -> str:
        on_this_remote = [
            f"--remotes={self._remote.name}",
            f"--glob={self._remote.copy_of('refs/heads/*')}",
        ]
        # The cluster's remote may be a fork or an empty one, which lacks the project's history.
        on_the_projects_remotes = ["--remotes=origin", "--glob=refs/conductor/remotes/*/heads/*"]
        parents_by_commit = self._commits(start, "--not", *on_this_remote, *on_the_projects_remotes)
        # A secret that was approved for the project's remote was not approved for this one.
        parents_by_commit |= self._commits(*_LANDED, start, "--not", *on_this_remote)

        new_commits = [each for each in parents_by_commit if each not in self._secrets_by_commit]
        if new_commits:
            objects = Objects(self._repo.git, self._repo.common)
            for commit in new_commits:
                added = self._added_by(objects, commit, parents_by_commit[commit])
                self._secrets_by_commit[commit] = added
        found = [self._secrets_by_commit[commit] for commit in parents_by_commit]
        return listing(unique(filter(None, found)))

    def _commits(self, *revisions: str) -> dict[str, list[str]]:
        """List commits with their parents, less those on the remote's branches or found clean."""
        known = [*(self._tips_on_remote or []), *self._clean_starts]
        exclusions = "".join(f"^{commit}\n" for commit in known)
        options = ["--parents", "--ignore-missing", "--stdin"]
        listed = self._repo.git("rev-list", *options, *revisions, "--", stdin=exclusions.encode())
        rows = [line.split() for line in listed.splitlines()]
        return {row[0]: row[1:] for row in rows}

    def _added_by(self, objects: Objects, commit: str, parents: list[str]) -> str:
        if parents:
            base = parents[0]
            changes = _own_changes(objects, commit, parents)
        else:
            base = self._repo.git("hash-object", "-t", "tree", "--stdin")
            changes = list(objects.changes(None, objects.commit(commit).tree))
        return secrets_in_span(objects, Span(base, [commit]), [changes], self._pool.secret_values())


def _own_changes(objects: Objects, commit: str, parents: list[str]) -> list[Change]:
    """A merge does not add the files that it takes from its other parents."""
    changes = objects.changes_between(parents[0], commit)
    for parent in parents[1:]:
        paths = {change.path for change in objects.changes_between(parent, commit)}
        changes = [change for change in changes if change.path in paths]
    return changes
