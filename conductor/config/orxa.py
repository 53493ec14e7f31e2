"""The settings of an `orxa.json`, as conductor's."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from conductor.config.role_names import canonical
from conductor.config.settings import DEFAULTS, Settings
from conductor.errors import ConductorError
from conductor_workers import xdg

KeyPath = tuple[str, ...]
"""The keys that lead to a value in `orxa.json`."""

_SECTIONS = {"orchestration", "qualityGates", "subagents", "escalation"}
# The deepest setting that is taken over is `subagents.overrides.NAME.model`.
_MAX_DEPTH = 4
# The keys of `orchestration` that conductor has too, with the same meaning.
_SHARED_KEYS = {
    "max_parallel_workstreams",
    "queue_directory",
    "auto_merge",
    "worktree_prefix",
    "cleanup_worktrees",
    "require_merge_approval",
    "workstream_timeout_minutes",
    "retry_failed_workstreams",
    "max_retries",
    "queue_poll_interval_ms",
}
# These defaults name Orxa's own folders, which it may still be using.
_ORXA_FOLDERS = [("queue_directory", "~/.orxa-queue"), ("worktree_prefix", "orxa")]


class _LeftOut(Exception):
    """The reason why an entry is not taken over."""


def locate(root: Path) -> Path | None:
    """Find the project's `orxa.json`, or else the user's."""
    for file in (root / "orxa.json", xdg.config_home() / "opencode/orxa/orxa.json"):
        if file.is_file():
            return file
    return None


def take_over(
    config: object, file_name: str, roles: Collection[str], runner: str
) -> tuple[dict[str, Any], list[str]]:
    """Convert a parsed `orxa.json`. Return the settings, and a line for each entry left out.

    The lines name the entries without their values, which may be API keys.
    """
    if not isinstance(config, dict):
        raise ConductorError(
            f"{file_name} does not hold a JSON object", "Fix it, or pass --no-orxa."
        )
    settings: dict[str, Any] = {}
    left_out = []
    for path, value in _entries(config):
        try:
            settings |= _validate(_convert(path, value, settings, roles, runner))
        except _LeftOut as reason:
            left_out.append(f"{'.'.join(path)}: {reason}")
    return settings, left_out


def _entries(table: dict[str, Any], parent: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Yield each setting. A section that conductor does not know counts as one."""
    for key, value in table.items():
        path = (*parent, key)
        if path == ("qualityGates", "customValidators") and isinstance(value, list):
            for number, validator in enumerate(value, 1):
                yield (*path, str(number)), validator
        elif isinstance(value, dict) and path[0] in _SECTIONS and len(path) < _MAX_DEPTH:
            yield from _entries(value, path)
        elif value is not None and key != "$schema":
            yield path, value


def _convert(
    path: KeyPath, value: Any, so_far: dict[str, Any], roles: Collection[str], runner: str
) -> dict[str, Any]:
    """Return the setting that one entry stands for, adding to a list or table in `so_far`."""
    match path:
        case ("orchestration", key) if (key, value) in _ORXA_FOLDERS:
            raise _LeftOut("conductor keeps its own default")
        case ("orchestration", key) if key in _SHARED_KEYS:
            return {key: value}
        case ("orchestration", "conflict_resolution_agent"):
            return {"conflict_resolution_agent": _role(value, roles)}
        case ("qualityGates", "customValidators", _) if isinstance(value, dict):
            if value.get("required") in (False, "false"):
                raise _LeftOut("it is not required, and every gate of conductor's must pass")
            gates = so_far.get("gates", [])
            return {"gates": [*gates, value.get("command")]}
        case ("subagents", "overrides", name, "model"):
            if runner != "opencode":
                raise _LeftOut(f"it names a model as OpenCode does, and the runner is {runner}")
            agents = so_far.get("agents", {})
            return {"agents": agents | {_role(name, roles): {"model": value}}}
        case ("escalation", "escalationMatrix", name):
            escalation = so_far.get("escalation", DEFAULTS.escalation)
            return {"escalation": escalation | {_role(name, roles): _role(value, roles)}}
        case _:
            raise _LeftOut("conductor has no such setting")


def _role(name: object, roles: Collection[str]) -> str:
    role = canonical(str(name))
    if role not in roles:
        raise _LeftOut(f"conductor has no role `{name}`")
    return role


def _validate(setting: dict[str, Any]) -> dict[str, Any]:
    try:
        return Settings.model_validate(setting).model_dump(exclude_unset=True)
    except ValidationError as invalid:
        raise _LeftOut(invalid.errors()[0]["msg"].lower()) from None
