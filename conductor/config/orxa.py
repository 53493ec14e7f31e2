"""The settings of an `orxa.json`, as conductor's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from conductor.agents.roles import built_in_roles
from conductor.config.role_names import canonical
from conductor.config.settings import Settings
from conductor.errors import ConductorError
from conductor.plan import jsontext
from conductor.text import decode
from conductor_workers import xdg

SAME_NAME = (
    "max_parallel_workstreams", "queue_directory", "auto_merge", "conflict_resolution_agent", "worktree_prefix",
    "cleanup_worktrees", "require_merge_approval", "workstream_timeout_minutes", "retry_failed_workstreams",
    "max_retries", "queue_poll_interval_ms",
)  # fmt: skip
# Orxa's defaults name Orxa's own folders, which it may still be using.
ITS_OWN = [("queue_directory", "~/.orxa-queue"), ("worktree_prefix", "orxa")]


def locate(root: Path) -> Path | None:
    places = [root / "orxa.json", xdg.config_home() / "opencode/orxa/orxa.json"]
    return next((file for file in places if file.is_file()), None)


def take_over(file: Path) -> tuple[dict[str, Any], list[str]]:
    """The settings, and a line for each entry that was left behind. Those lines hold no values, which may be keys."""
    try:
        config = jsontext.load(decode(file.read_bytes(), str(file)), str(file))
    except ConductorError as error:
        raise ConductorError(str(error), f"{error.hint or 'Mend it.'} Or pass --no-orxa.") from None
    if not isinstance(config, dict):
        raise ConductorError(f"{file} does not hold a JSON object", "Mend it, or pass --no-orxa.")
    roles = set(built_in_roles())
    settings: dict[str, Any] = {}
    left = []
    for place, value in _entries(config):
        try:
            _take(settings, place, value, roles)
        except ValidationError as error:
            left.append(f"{'.'.join(place)}: {error.errors()[0]['msg'].lower()}")
        except LookupError as error:
            left.append(f"{'.'.join(place)}: {error}")
    return settings, left


def _take(settings: dict[str, Any], place: tuple[str, ...], value: Any, roles: set[str]) -> None:
    def role(name: object) -> str:
        if canonical(str(name)) not in roles:
            raise LookupError(f"conductor has no role `{name}`")
        return canonical(str(name))

    match place:
        case ("orchestration", key) if (key, value) in ITS_OWN:
            raise LookupError("conductor keeps its own default")
        case ("orchestration", "conflict_resolution_agent" as key):
            taken: Any = role(value)
        case ("orchestration", key) if key in SAME_NAME:
            taken = value
        case ("qualityGates", "customValidators", _) if isinstance(value, dict):
            if value.get("required", True) in (False, "false"):
                raise LookupError("it is not required, and every gate of conductor's must pass")
            key, taken = "gates", [*settings.get("gates", []), value.get("command")]
        case ("subagents", "overrides", name, "model"):
            key, taken = "agents", settings.get("agents", {}) | {role(name): {"model": value}}
        case ("escalation", "escalationMatrix", name):
            key, taken = (
                "escalation",
                settings.get("escalation", Settings().escalation) | {role(name): role(value)},
            )
        case _:
            raise LookupError("conductor has no such setting")
    settings |= Settings.model_validate({key: taken}).model_dump(exclude_unset=True)


def _entries(
    table: dict[str, Any], place: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    known = ("orchestration", "qualityGates", "subagents", "escalation")
    for key, value in table.items():
        here = (*place, key)
        if here == ("qualityGates", "customValidators") and isinstance(value, list):
            yield from (
                ((*here, str(number)), validator) for number, validator in enumerate(value, 1)
            )
        elif isinstance(value, dict) and here[0] in known and len(here) < 4:
            yield from _entries(value, here)
        elif value is not None and key != "$schema":
            yield here, value
