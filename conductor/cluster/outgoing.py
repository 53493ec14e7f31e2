"""Looking for secrets in the commits that the coordinator is about to push. Calls block."""

from conductor.config.settings import Settings
from conductor.git.objects import Objects
from conductor.git.span import Span
from conductor.landing.remote.remote import Remote
from conductor.landing.screening.secrets import secrets_in, secrets_in_span
from conductor.state.slots import slot_pool
from conductor.text import unique


class OutgoingScreen:
    def __init__(self, remote: Remote, settings: Settings, covers_landed_tickets: bool) -> None:
        """With `covers_landed_tickets`, a secret stays here even once it is on the target."""
        self._remote = remote
        self._repo = remote.repo
        self._pool = slot_pool(remote.repo, settings)
        self._covers_landed_tickets = covers_landed_tickets
        self._secrets_by_commit: dict[str, str] = {}

    def secrets(self, base: str, start: str) -> str:
        """Name the secrets that pushing `start`, which is work on `base`, would give away."""
        commits = []
        if start != base:
            commits += self._repo.git("rev-list", f"{base}..{start}", "--").split()
        if self._covers_landed_tickets:
            commits += self._unpublished_landings(base)
        if not commits:
            return ""
        objects = Objects(self._repo.git, self._repo.common)
        for commit in commits:
            if commit not in self._secrets_by_commit:
                self._secrets_by_commit[commit] = self._added_by(objects, commit)
        found = [self._secrets_by_commit[commit] for commit in commits]
        return ", ".join(unique(filter(None, found)))

    def _unpublished_landings(self, tip: str) -> list[str]:
        """The commits that conductor landed, and that no branch of the remote is known to have."""
        published = [
            f"--remotes={self._remote.name}",
            f"--glob={self._remote.copy_of('refs/heads/*')}",
        ]
        landed = ["--basic-regexp", "--grep=^Conductor-Ticket: "]
        return self._repo.git("rev-list", *landed, tip, "--not", *published, "--").split()

    def _added_by(self, objects: Objects, commit: str) -> str:
        parents = objects.commit(commit).parents
        if not parents:
            return secrets_in(self._repo.git, self._repo.common, [commit])
        changes = objects.changes_between(parents[0], commit)
        included = self._pool.secret_values()
        return secrets_in_span(objects, Span(parents[0], [commit]), [changes], included)
