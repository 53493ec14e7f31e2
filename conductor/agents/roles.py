"""Roles: the built-in files, under the user's, under the project's, under `[agents.NAME]` in the settings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from conductor.config.settings import RunnerName, Settings, Strict, explain
from conductor.errors import ConductorError
from conductor.git.repository import Repo, config_home
from conductor.text import decode, listing, near, one_line
from conductor_workers.agent import Agent
from conductor_workers.runners import COMMAND

BUILT_IN = Path(__file__).with_name("builtin")
PROJECT = ".conductor/agents"
ALIASES = {"orxa": "manager", "plan": "planner", "orxa-planner": "planner", "orxa-worker": "build"}


@dataclass(frozen=True)
class Role:
    agent: Agent
    fallback_models: tuple[str, ...]
    description: str
    origin: str
    """Every place that has a say in it, the weakest first."""


class _Header(Strict):
    description: str | None = None
    runner: RunnerName | None = None
    model: str | None = None
    fallback_models: list[str] | None = None
    read_only: bool | None = None
    web: bool | None = None
    disabled: bool | None = None


def canonical(name: str) -> str:
    name = name.strip().lower()
    return ALIASES.get(name, name)


def cast(repo: Repo | None, settings: Settings) -> dict[str, Role]:
    """The enabled roles by name. Each layer changes only the keys that it sets."""
    merged: dict[str, dict[str, Any]] = {}
    for name, origin, layer in _layers(repo, settings):
        if not re.fullmatch(r"\w[\w.-]{0,60}", name):
            raise ConductorError(
                f"{origin}: `{name}` cannot name a role", "Use letters, digits, `.`, `_` and `-`."
            )
        keys = merged.setdefault(canonical(name), {"origins": []})
        if "runner" in layer and layer["runner"] != keys.get("runner", settings.runner):
            # Each CLI has its own names for models.
            keys.pop("model", None)
            keys.pop("fallback_models", None)
        keys.update(layer, origins=[*keys["origins"], origin])
    for name, keys in merged.items():
        if not (keys.get("prompt") or keys.get("command")):
            raise ConductorError(
                f"{keys['origins'][-1]}: there is no role `{name}` to change{near(name, merged.keys() - {name})}",
                "A new role needs a prompt or a command.",
            )
    return {
        name: _role(name, keys, settings)
        for name, keys in merged.items()
        if not keys.get("disabled")
    }


def find(roles: Mapping[str, Role], name: str) -> Role:
    name = canonical(name)
    if name in roles:
        return roles[name]
    if name in _built_in():
        raise ConductorError(
            f"the role `{name}` is disabled", f"Set `disabled = false` under [agents.{name}]."
        )
    raise ConductorError(
        f"the role `{name}` is unknown or disabled{near(name, [*roles, *ALIASES])}",
        f"The roles are {listing(roles, 30)}.",
    )


def parse(data: bytes, name: str) -> dict[str, Any]:
    """The keys that one role file sets: those of its YAML header, if it has one, and its body as `prompt`."""
    from conductor.plan import yamltext  # A drain that needs no agent does without the YAML parser.

    text = decode(data, name).replace("\r", "\n").strip()
    header: object = {}
    if re.match(r"---[ \t]*\n", text):
        if not (parts := re.fullmatch(r"(---.*?)^---[ \t]*$(.*)", text, re.DOTALL | re.MULTILINE)):
            raise ConductorError(f"{name}: the header has no closing `---` line")
        header, text = yamltext.load(parts[1], name) or {}, parts[2].strip()
    if not isinstance(header, dict):
        raise ConductorError(f"{name}: the header must be `key: value` lines")
    if "command" in header:
        raise ConductorError(
            f"{name}: a role file cannot hold a `command`",
            "Set it under [agents.NAME] in settings.",
        )
    try:
        keys = _Header.model_validate(header).model_dump(exclude_none=True)
    except ValidationError as error:
        known = list(_Header.model_fields)
        faults = [f"{name}: {explain(fault, fault['loc'], known)}" for fault in error.errors()]
        raise ConductorError("\n".join(faults), f"A header takes {listing(known)}.") from None
    return keys | {"prompt": text} if text else keys


def _role(name: str, keys: Mapping[str, Any], settings: Settings) -> Role:
    runner = COMMAND if "command" in keys else keys.get("runner", settings.runner)
    shared = runner == settings.runner
    model = keys.get("model") or (settings.model if shared else None)
    fallbacks = keys.get("fallback_models", settings.fallback_models if shared else [])
    prompt, command = keys.get("prompt", ""), keys.get("command")
    agent = Agent(
        name, runner, model, prompt, command, keys.get("read_only", False), keys.get("web", False)
    )
    description = keys.get("description") or one_line(command or prompt, 80)
    return Role(agent, tuple(fallbacks), description, " + ".join(dict.fromkeys(keys["origins"])))


@cache
def _built_in() -> dict[str, dict[str, Any]]:
    return {
        file.stem: parse(file.read_bytes(), str(file)) for file in sorted(BUILT_IN.glob("*.md"))
    }


def _layers(repo: Repo | None, settings: Settings) -> Iterator[tuple[str, str, dict[str, Any]]]:
    for name, keys in _built_in().items():
        yield name, "built-in", keys
    for file in filter(_is_role, sorted((config_home() / "agents").glob("*"))):
        yield file.stem, str(file), parse(file.read_bytes(), str(file))
    for file in filter(_is_role, _project_files(repo, settings.target) if repo else []):
        if repo and (data := repo.project_file(str(file), settings.target)) is not None:
            yield file.stem, str(file), parse(data, str(file))
    for name, role in settings.agents.items():
        yield name, "settings", role.model_dump(exclude_none=True)


def _project_files(repo: Repo, target: str | None) -> list[Path]:
    """The names in the checkout and at the tip alike; `project_file` knows which of the two counts."""
    names = {file.name for file in (repo.checkout / PROJECT).glob("*")} if repo.checkout else set()
    tree = f"{f'refs/heads/{target}' if target else 'HEAD'}:{PROJECT}"
    names.update((repo.git.maybe("ls-tree", "-z", "--name-only", tree) or "").split("\0"))
    return [Path(PROJECT, name) for name in sorted(names)]


def _is_role(file: Path) -> bool:
    return (
        file.suffix.lower() == ".md"
        and not file.name.startswith(".")
        and file.stem.lower() != "readme"
    )
