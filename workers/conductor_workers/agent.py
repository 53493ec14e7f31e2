"""An agent as a worker needs it, and what comes back from one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol


@dataclass(frozen=True)
class Agent:
    role: str
    runner: str
    """One of `runners.CLI_NAMES`, or `runners.COMMAND`."""
    model: str | None = None
    prompt: str = ""
    command: str | None = None
    read_only: bool = False
    web: bool = False
    args: tuple[str, ...] = ()
    """More arguments for its CLI. They follow conductor's own."""
    timeout_minutes: float | None = None
    budget_usd: float | None = None
    """What is left of the run's budget, for a CLI that can hold itself to one."""


Trouble = Literal["limit", "login", "billing", "unusable", "timeout", "silence", "stopped", "error"]
"""Why an agent did not finish. Only `timeout`, `silence` and `error` count against the task.

`limit`: the provider has a rate or usage limit, or is down.
`billing`: the account has no credit, which waiting does not fix.
`unusable`: the CLI, model or command cannot run at all.
`stopped`: the watcher stopped it, or it spent its `budget_usd`.
"""


@dataclass
class Reply:
    finished: bool = False
    """The agent ended its turn. It says nothing about the work, which is judged from git."""
    message: str = ""
    tokens: int | None = None
    cost: float | None = None
    """In dollars; None where it is not known."""
    trouble: Trouble | None = None
    detail: str = ""
    """The trouble in words, with the remedy if there is one."""
    retry_at: float | None = None
    """When a limit lifts, in seconds since the epoch, if the provider said."""
    refused: str = ""
    """A path that its last words say it could not write to, and that its sandbox does refuse."""
    denied: list[str] = field(default_factory=list)
    """The tool calls that its CLI did not permit, each once, such as "Write .npmrc"."""
    model_answered: bool = False
    """The model wrote text or called a tool, so tokens were spent, reported or not."""
    words_heard: int = 0
    """How many of the user's messages it was given, counted from the first in its inbox."""


Watcher = Callable[[Reply], bool]
"""Sees the reply so far whenever its usage grows. Returns True to have the agent stopped."""


@dataclass(frozen=True)
class StoredSession:
    """A conversation that a CLI stores, and that must not outlive its job."""

    runner: str
    id: str
    variables: dict[str, str]
    """Those of the runner's `session_variables` that the job had."""


class SessionKeeper(Protocol):
    """Keeps open sessions on record, so that another process can delete them after a kill."""

    def note_session(self, session: StoredSession) -> None: ...

    def forget_session(self, session: StoredSession) -> None: ...


class Unusable(Exception):
    """An agent cannot run on this machine. The message gives the remedy."""
