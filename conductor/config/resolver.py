"""The repository and the settings for commands that also work outside one."""

from conductor.config import settings
from conductor.errors import ConductorError
from conductor.git.repository import Repo


def repo_here() -> Repo | None:
    try:
        return Repo.find()
    except ConductorError:
        return None


def settings_in(repo: Repo | None) -> settings.Settings:
    """What a run that was started here would read."""
    found = settings.load(repo.project_file(settings.FILE, None) if repo else None)
    if repo and found.target:
        return settings.load(
            repo.project_file(settings.FILE, found.target), {"target": found.target}
        )
    return found
