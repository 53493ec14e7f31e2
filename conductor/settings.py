"""Settings: flags over the plan's keys, over `conductor.toml`, over the user's own file."""

import tomllib
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from conductor.errors import ConductorError
from conductor.repo import config_home
from conductor.text import decode, near

FILE = "conductor.toml"


def _runnable(command: str) -> str:
    if not command.strip():
        raise ValueError("the command is empty")
    if "\0" in command or len(command.encode()) > 100_000:
        raise ValueError("a command cannot hold a NUL character or more than 100 kB; put it in a script")
    return command


Command = Annotated[str, AfterValidator(_runnable)]
Minutes = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Count = Annotated[int, Field(ge=0)]
RunnerName = Literal["opencode", "claude", "codex", "gemini"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class RoleSettings(Strict):
    runner: RunnerName | None = None
    model: str | None = None
    fallback_models: list[str] | None = None
    prompt: str | None = None
    command: Command | None = None
    read_only: bool | None = None
    disabled: bool | None = None


class Settings(Strict):
    target: str | None = None
    max_parallel_workstreams: int = Field(5, ge=1, le=256)
    workstream_timeout_minutes: Minutes = 120
    retry_failed_workstreams: bool = False
    max_retries: Count = 2

    setup: Command | None = None
    setup_inputs: list[str] = []
    worktree_prefix: str = Field("conductor", pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,40}$")
    cleanup_worktrees: bool = True
    commit_timeout_minutes: Minutes = 10

    gates: list[Command] = []
    gate_timeout_minutes: Minutes = 30
    gate_retries: Count = 0
    gate_batch: int = Field(16, ge=1)
    regenerate: dict[str, Command] = {}
    auto_merge: bool = True
    require_merge_approval: bool = False
    queue_directory: str | None = None
    queue_poll_interval_ms: int = Field(5000, ge=10)

    runner: RunnerName = "opencode"
    model: str | None = None
    fallback_models: list[str] = []
    agents: dict[str, RoleSettings] = {}
    conflict_resolution_agent: str = "architect"
    max_repairs: Count = 2
    escalation: dict[str, str] = {"coder": "build", "build": "architect", "explorer": "librarian"}
    review: bool = False
    max_comment_ratio: float | None = Field(None, gt=0, le=1)
    idle_timeout_minutes: Minutes = 20
    max_wait_hours: float = Field(12, ge=0)
    budget_usd: float | None = Field(None, gt=0)
    budget_tokens: int | None = Field(None, gt=0)
    on_event: Command | None = None


def load(project: bytes | None, *overrides: Mapping[str, Any]) -> Settings:
    """Combine the user's file, the text of `conductor.toml` and `overrides`, each winning over those before it."""
    own = config_home() / "config.toml"
    layers = [parse(own.read_bytes(), str(own))] if own.is_file() else []
    merged: dict[str, Any] = {}
    for layer in [*layers, parse(project or b"", FILE), *overrides]:
        merged = _overlay(merged, layer)
    return _validate(merged, "the settings")


def parse(data: bytes, name: str) -> dict[str, Any]:
    """The keys that one settings file sets."""
    try:
        layer = tomllib.loads(decode(data, name))
    except tomllib.TOMLDecodeError as error:
        raise ConductorError(f"{name} is not valid TOML: {error}") from None
    return _validate(layer, name).model_dump(exclude_unset=True)


def _overlay(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = {**under, **over}
    # Gates add up, so that no plan or flag can take one of the repository's away.
    merged["gates"] = list(dict.fromkeys([*under.get("gates", []), *over.get("gates", [])]))
    merged["regenerate"] = {**under.get("regenerate", {}), **over.get("regenerate", {})}
    merged["agents"] = roles = dict(under.get("agents", {}))
    for name, role in over.get("agents", {}).items():
        roles[name] = {**roles.get(name, {}), **role}
    return merged


def _validate(layer: Mapping[str, Any], name: str) -> Settings:
    try:
        return Settings.model_validate(layer)
    except ValidationError as error:
        faults = [f"{name}: {explain(fault, fault['loc'], _keys(fault['loc']))}" for fault in error.errors()]
        raise ConductorError("\n".join(faults)) from None


def _keys(place: tuple[int | str, ...]) -> list[str]:
    return list(RoleSettings.model_fields if len(place) > 1 else Settings.model_fields)


def explain(fault: Mapping[str, Any], place: tuple[int | str, ...], keys: list[str]) -> str:
    """One of pydantic's errors in plain words. `keys` are those that would have been right at `place`."""
    where = ".".join(map(str, place))
    if fault["type"] == "extra_forbidden":
        if len(place) > 1 and place[-1] in Settings.model_fields:
            return f"unknown key `{where}` (`{place[-1]}` belongs at the top level, above any table)"
        return f"unknown key `{where}`{near(str(place[-1]), keys)}"
    if fault["type"] == "missing":
        return f"`{where}` is missing"
    message = str(fault["msg"]).removeprefix("Value error, ")
    return f"`{where}` is {str(fault['input'])[:60]!r}: {message[0].lower()}{message[1:]}" if where else message
