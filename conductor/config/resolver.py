"""The one answer to "which settings, roles and rules apply?", for a local target or a remote one.

Settings are layers: the user's file, `conductor.toml`, the plan and the flags, each winning over
those before it. No plan removes a check (`layers.py`), and nor does the loss of a file
(`settings_files.py`).
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

from conductor.config.layers import (
    guess_under,
    limit_plan,
    merge,
    with_args_of,
    with_checks_of,
    with_sandbox_of,
    without_model_choice,
)
from conductor.config.settings import Layer, Settings, validate
from conductor.config.settings_files import SettingsFiles, keep_from_earlier, read_settings_files
from conductor.config.sources import (
    ProjectFiles,
    list_if_present,
    local_files,
    read_if_present,
    user_folder,
)
from conductor.errors import ConductorError
from conductor.git import branches
from conductor.git.repository import Repo
from conductor.text import decode
from conductor_workers.runners import runner_class

PROJECT_ROLES = ".conductor/agents"
PROJECT_RULES = ".conductor/rules.md"


@dataclass(frozen=True)
class RoleFile:
    role: str
    origin: str
    content: bytes


@dataclass(frozen=True)
class Config:
    settings: Settings
    reviewer_settings: Settings
    """The same, except that a plan has no say in a reviewer that the files ask for."""
    files: SettingsFiles = field(default_factory=SettingsFiles)
    project: ProjectFiles | None = None
    """None outside a repository, and in a run's stored copy."""
    warnings: list[str] = field(default_factory=list)

    def role_files(self) -> Iterator[RoleFile]:
        """The user's role files, and then the project's."""
        folder = user_folder() / "agents"
        for name in sorted(filter(_is_role_file, list_if_present(folder))):
            content = read_if_present(folder / name)
            if content is not None:
                yield RoleFile(PurePath(name).stem, str(folder / name), content)
        if self.project is None:
            return
        for name in filter(_is_role_file, self.project.list_folder(PROJECT_ROLES)):
            path = f"{PROJECT_ROLES}/{name}"
            content = self.project.read(path)
            if content is not None:
                yield RoleFile(PurePath(name).stem, path, content)

    def user_rules(self) -> str:
        path = user_folder() / "rules.md"
        return decode(read_if_present(path) or b"", str(path))

    def project_rules(self) -> str:
        if self.project is None:
            return ""
        return decode(self.project.read(PROJECT_RULES) or b"", PROJECT_RULES)

    def as_record(self) -> dict[str, Any]:
        """What a run stores."""
        return {
            "settings": self.settings.model_dump(exclude_unset=True),
            "reviewer_settings": self.reviewer_settings.model_dump(exclude_unset=True),
            "files": vars(self.files),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Config":
        return cls(
            Settings.model_validate(record["settings"]),
            Settings.model_validate(record["reviewer_settings"]),
            SettingsFiles(**record["files"]),
        )


def resolve(
    project: ProjectFiles | None,
    *,
    plan: Layer | None = None,
    flags: Layer | None = None,
    default_model: str | None = None,
    earlier: SettingsFiles | None = None,
    guess: Callable[[], Layer] = dict,
) -> Config:
    """Work out the config for a target. `earlier` is what the files said when a run began.

    `guess` is asked for settings if there is no `conductor.toml`, and no other source of gates.
    """
    files, warnings = keep_from_earlier(read_settings_files(project), earlier or SettingsFiles())
    from_files = files.merged()
    allowed, refusals = limit_plan(plan or {}, from_files)
    last_word = dict(flags or {})
    if project and project.branch:
        last_word["target"] = project.branch

    if files.project is None and not merge(from_files, last_word)["gates"]:
        files = replace(files, guessed=guess() or None)
    guessed = guess_under(files.guessed or {}, merge(from_files, allowed))
    settings = _settings_of(merge(guessed, from_files, allowed, last_word), default_model)
    reviewer_settings = settings
    if from_files.get("review"):
        for_reviewer = merge(from_files, without_model_choice(allowed), last_word)
        reviewer_settings = _settings_of(for_reviewer, default_model)
    return Config(settings, reviewer_settings, files, project, warnings + refusals)


def resolve_stored(stored: Config, project: ProjectFiles, has_agents: bool = False) -> Config:
    """Add to a run's stored config the checks that the files have gained since.

    If the run's workstreams include an agent's, `sandbox` comes back true unless it is turned off.
    """
    current = resolve(project)
    from_files = current.files.merged()
    layer = with_checks_of(stored.settings.model_dump(exclude_unset=True), from_files)
    layer = with_sandbox_of(layer, from_files, has_agents)
    for_reviewer = stored.reviewer_settings.model_dump(exclude_unset=True)
    config = replace(
        stored,
        settings=Settings.model_validate(with_args_of(layer, from_files)),
        reviewer_settings=Settings.model_validate(with_args_of(for_reviewer, from_files)),
        project=project,
    )
    if current.settings.review and not stored.settings.review:
        return replace(config, reviewer_settings=current.reviewer_settings)
    return config


def resolve_here(repo: Repo | None) -> Config:
    """Work out what a run that was started here, with no plan and no flags, would get."""
    if repo is None:
        return resolve(None)
    config = resolve(local_files(repo, None))
    if config.settings.target:
        return resolve(local_files(repo, config.settings.target))
    return config


def choose_target(repo: Repo, named: str | None, default: str | None) -> str:
    """Take the branch that a flag or a plan has named, else the files' `target`, else `default`."""
    # Not `settings.target`, which `resolve` sets to the branch that it is asked about.
    target = named or resolve(local_files(repo, default)).files.merged().get("target") or default
    if not target:
        hint = "Check one out, or name one with --target."
        raise ConductorError("there is no branch to land on", hint)
    branches.refuse_invalid_name(repo, target)
    return target


def _settings_of(merged: Layer, default_model: str | None) -> Settings:
    is_anything_set = any(value not in ([], {}) for key, value in merged.items() if key != "target")
    if is_anything_set:
        settings = validate(merged, "the settings")
    else:
        # pydantic takes 20 ms to prepare its first validation.
        settings = Settings.model_construct(**merged)
    if default_model and not settings.model and runner_class(settings.runner).takes_default_model:
        return settings.model_copy(update={"model": default_model})
    return settings


def _is_role_file(name: str) -> bool:
    path = PurePath(name.lower())
    return path.suffix == ".md" and not name.startswith(".") and path.stem != "readme"
