"""What the settings files say, and what a run keeps of what they said before."""

from dataclasses import dataclass, replace
from functools import lru_cache

from conductor.config.layers import merge, with_checks_of
from conductor.config.settings import FILE, Layer, parse
from conductor.config.sources import ProjectFiles, read_if_present, user_folder
from conductor.errors import ConductorError
from conductor.git import committed
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor_workers.git import GitError

USER_FILE = "config.toml"


@dataclass(frozen=True)
class SettingsFiles:
    """None is a file that does not exist."""

    user: Layer | None = None
    project: Layer | None = None
    project_checkout: str | None = None
    """The checkout whose copy of `conductor.toml` that is, or None for the target's."""
    unplaced: Layer | None = None
    """What a run of format 1 had from one of the files. It did not record from which."""
    guessed: Layer | None = None
    """What stands in for `conductor.toml` where there is none. It is no part of `merged`."""

    def merged(self) -> Layer:
        return merge(self.unplaced or {}, self.user or {}, self.project or {})


def read_settings_files(project: ProjectFiles | None) -> SettingsFiles:
    user_file = user_folder() / USER_FILE
    content = read_if_present(user_file)
    user_layer = None if content is None else _parse(content, str(user_file))
    copy = project.find_copy(FILE) if project else None
    if project is None or copy is None:
        return SettingsFiles(user_layer)

    project_layer = _parse(copy.content, FILE)
    if project.is_remote and copy.checkout is not None:
        # An edit in one clone must not switch off what the remote asks of everyone.
        on_the_remote = project.targets_copy(FILE)
        if on_the_remote:
            project_layer = with_checks_of(project_layer, _parse(on_the_remote.content, FILE))
    return SettingsFiles(user_layer, project_layer, copy.checkout)


def keep_from_earlier(
    now: SettingsFiles, earlier: SettingsFiles
) -> tuple[SettingsFiles, list[str]]:
    """Keep what the user has not taken out of a file that is still there, and say what that is.

    A file that `git clean` or `git switch` took away is no decision to drop its checks.
    """
    kept = now
    warnings = []

    def keep(files: SettingsFiles, why: str) -> None:
        nonlocal kept
        if files.merged() != kept.merged():
            warnings.append(f"{why}, so the run keeps its earlier settings")
        kept = files

    if now.user is None and earlier.user:
        keep(replace(kept, user=earlier.user), f"{user_folder() / USER_FILE} is missing")
    if now.project is None and earlier.project:
        files = replace(kept, project=earlier.project, project_checkout=earlier.project_checkout)
        keep(files, f"{FILE} is missing")
    elif earlier.project and earlier.project_checkout not in (None, now.project_checkout):
        stricter = with_checks_of(now.project or {}, earlier.project)
        files = replace(kept, project=stricter, project_checkout=earlier.project_checkout)
        keep(files, f"this is not the copy of {FILE} that the run began with")
    if earlier.unplaced and (now.user is None or now.project is None):
        keep(replace(kept, unplaced=earlier.unplaced), "a settings file may have gone")
    return kept, warnings


def committed_settings(repo: Repo, commit: str) -> Layer | None:
    """What `conductor.toml` is known to have said at a commit. None proves nothing."""
    try:
        content = committed.read_file(Objects(repo.git, repo.common), commit, FILE)
        return None if content is None else _parse(content, FILE)
    except (GitError, ConductorError):
        return None


@lru_cache(maxsize=8)
def _parse(content: bytes, name: str) -> Layer:
    """Cached, because the merger reads the files at every step."""
    return parse(content, name)
