"""What a plan is."""

import hashlib
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from conductor.settings import Command, Minutes, Settings, Strict


class Workstream(Strict):
    id: str
    name: str | None = None
    description: str | None = None
    command: Command | None = None
    agent: str | None = None
    dependencies: list[str] = []
    acceptance_criteria: list[str] = []
    verify: Command | None = None
    files: list[str] = []
    context_files: list[str] = []
    estimated_complexity: Literal["low", "medium", "high"] = "medium"
    timeout_minutes: Minutes | None = None
    allow_empty: bool = False

    @field_validator("id")
    @classmethod
    def _fits_in_refs_and_file_names(cls, id: str) -> str:
        plain = id[:1].isalnum() and all(letter.isalnum() or letter in "._-" for letter in id)
        if not plain or ".." in id or len(id.encode()) > 100:
            raise ValueError("an id is up to 100 letters, digits, `.`, `_` and `-`, and starts with a letter or digit")
        return id

    @model_validator(mode="after")
    def _has_one_task(self) -> Self:
        if self.command is None and not (self.description or "").strip():
            raise ValueError("it needs a `description` (for an agent) or a shell `command`")
        if self.command is not None and self.agent is not None:
            raise ValueError("it has both a `command` and an `agent`; keep one")
        return self

    @property
    def role(self) -> str | None:
        """The role that starts on it, or None for a command."""
        return None if self.command else self.agent or "build"

    @property
    def title(self) -> str:
        return (self.name or self.description or self.command or "").strip().partition("\n")[0] or self.id

    @property
    def source(self) -> str:
        """Its id and a digest of its task. Landed commits carry this, which is how a later run knows to skip it."""
        task = (self.command or self.description or "").strip()
        return f"{self.id} {hashlib.sha256(task.encode(errors='replace')).hexdigest()[:12]}"


class Plan(Settings):
    goal: str = ""
    workstreams: list[Workstream]

    @property
    def overrides(self) -> dict[str, Any]:
        """The settings that the plan itself sets."""
        return self.model_dump(exclude_unset=True, include=set(Settings.model_fields))
