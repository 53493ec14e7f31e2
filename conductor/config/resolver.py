"""The one answer to "which settings, roles and rules apply?", for a local target or a remote one.

Settings are layers: the user's file, `conductor.toml`, the plan and the flags, each winning over
those before it. The exceptions keep a plan, or the loss of a file, from removing a check.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import PurePath
from typing import Any

from conductor.config.role_names import canonical
from conductor.config.settings import FILE, Layer, Settings, parse, validate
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
USER_FILE = "config.toml"

ONLY_STRICTER = ("require_merge_approval", "review")
"""Switches that a plan, or a run's stored copy, can turn on but not off. `gates` add up."""
MODEL_CHOICE = ("runner", "model", "fallback_models")


@dataclass(frozen=True)
class SettingsFiles:
    """What each settings file sets. None is a file that does not exist."""

    user: Layer | None = None
    project: Layer | None = None

    @property
    def layers(self) -> list[Layer]:
        return [self.user or {}, self.project or {}]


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
) -> Config:
    """Work out the config for a target. `earlier` is what the files said when a run began."""
    files, warnings = _keep_missing_files(_read_files(project), earlier or SettingsFiles())
    from_files = _merge(*files.layers)
    allowed, refusals = _limit_plan(plan or {}, from_files)
    last_word = dict(flags or {})
    if project and project.branch:
        last_word["target"] = project.branch

    settings = _settings_of(_merge(from_files, allowed, last_word), default_model)
    reviewer_settings = settings
    if from_files.get("review") and any(key in from_files for key in MODEL_CHOICE):
        allowed = {key: value for key, value in allowed.items() if key not in MODEL_CHOICE}
        reviewer_settings = _settings_of(_merge(from_files, allowed, last_word), default_model)
    return Config(settings, reviewer_settings, files, project, warnings + refusals)


def resolve_stored(stored: Config, project: ProjectFiles) -> Config:
    """Add to a run's stored config the checks that the files have gained since."""
    current = resolve(project)
    gained_gates = [gate for gate in current.settings.gates if gate not in stored.settings.gates]
    changes: dict[str, object] = {"gates": stored.settings.gates + gained_gates}
    if gained_gates and not stored.settings.setup:
        changes["setup"] = current.settings.setup
        changes["setup_inputs"] = current.settings.setup_inputs
    for key in ONLY_STRICTER:
        if getattr(current.settings, key):
            changes[key] = True
    config = replace(stored, settings=stored.settings.model_copy(update=changes), project=project)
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
    target = named or resolve(local_files(repo, default)).settings.target or default
    if not target:
        hint = "Check one out, or name one with --target."
        raise ConductorError("there is no branch to land on", hint)
    branches.refuse_invalid_name(repo, target)
    return target


def _read_files(project: ProjectFiles | None) -> SettingsFiles:
    user_file = user_folder() / USER_FILE
    user_layer = _parse_if_present(read_if_present(user_file), str(user_file))
    if project is None:
        return SettingsFiles(user_layer)
    return SettingsFiles(user_layer, _parse_if_present(project.read(FILE), FILE))


@lru_cache(maxsize=8)
def _parse_if_present(content: bytes | None, name: str) -> Layer | None:
    if content is None:
        return None
    return parse(content, name)


def _keep_missing_files(
    files: SettingsFiles, earlier: SettingsFiles
) -> tuple[SettingsFiles, list[str]]:
    """A file that `git clean` took away is not the user's decision to drop its checks."""
    missing = []
    if files.user is None and earlier.user:
        files = replace(files, user=earlier.user)
        missing.append(str(user_folder() / USER_FILE))
    if files.project is None and earlier.project:
        files = replace(files, project=earlier.project)
        missing.append(FILE)
    return files, [f"{name} is missing, so the run keeps its earlier settings" for name in missing]


def _limit_plan(plan: Layer, from_files: Layer) -> tuple[Layer, list[str]]:
    """Take out of a plan's settings what would loosen the files'. Also returns what that was."""
    allowed = dict(plan)
    refusals = []
    for key in ONLY_STRICTER:
        if from_files.get(key) and plan.get(key) is False:
            del allowed[key]
            refusals.append(f"the plan cannot turn off `{key}`, which your settings turn on")
    if from_files.get("review"):
        roles = plan.get("agents", {})
        others = {name: role for name, role in roles.items() if canonical(name) != "reviewer"}
        allowed["agents"] = others
        if len(others) < len(roles):
            refusals.append("the plan cannot change the reviewer, as your settings ask for review")
    return allowed, refusals


def _merge(*layers: Layer) -> Layer:
    merged: dict[str, Any] = {}
    gates: list[str] = []
    regenerate: dict[str, str] = {}
    roles: dict[str, dict[str, Any]] = {}
    for layer in layers:
        merged.update(layer)
        for gate in layer.get("gates", []):
            if gate not in gates:
                gates.append(gate)
        regenerate.update(layer.get("regenerate", {}))
        for name, role in layer.get("agents", {}).items():
            roles.setdefault(name, {}).update(role)
    return {**merged, "gates": gates, "regenerate": regenerate, "agents": roles}


def _settings_of(merged: Layer, default_model: str | None) -> Settings:
    settings = validate(merged, "the settings")
    if default_model and not settings.model and runner_class(settings.runner).takes_default_model:
        return settings.model_copy(update={"model": default_model})
    return settings


def _is_role_file(name: str) -> bool:
    path = PurePath(name.lower())
    return path.suffix == ".md" and not name.startswith(".") and path.stem != "readme"
