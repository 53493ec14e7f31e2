"""Groups of flags that several commands take."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class SettingFlags:
    """The flags that stand for settings, under those settings' names."""

    target: str | None = None
    gates: list[str] | None = None
    max_parallel_workstreams: int | None = None
    runner: str | None = None
    model: str | None = None
    budget_usd: float | None = None
    budget_tokens: int | None = None
    max_feedback_rounds: int | None = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


@dataclass(frozen=True)
class ClusterFlags:
    address: str | None
    remote: str | None
    insecure: bool


@dataclass(frozen=True)
class PullRequestFlags:
    is_wanted: bool
    remote: str | None
    push_remote: str | None
    branch: str | None
    issue: int | None


@dataclass(frozen=True)
class TaskFlags:
    text: str | None
    files: list[str]
    agent: str | None
