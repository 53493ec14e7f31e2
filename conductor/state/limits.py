"""Providers' rate and usage limits, on disk so that all of a repository's runs pause together."""

import time
from dataclasses import dataclass

from conductor.git.repository import Repo
from conductor.state import paths
from conductor_queue import files
from conductor_queue.locks import lock
from conductor_workers.agent import Agent

FIRST_PAUSE = 10
LONGEST_PAUSE = 900


@dataclass(frozen=True)
class _Limit:
    until: float
    pause: float
    """The length of the latest pause, in seconds."""
    seen: float = 0
    """When a launch last hit it."""


@dataclass(frozen=True)
class Limits:
    """The limits as one run sees them.

    A person who opens a run may have lifted a limit. So the run tries once for itself, and leaves
    the pause in force for the others.
    """

    repo: Repo
    opened_at: float

    def paused_until(self, agent: Agent) -> float:
        limit = self._read().get(_key(agent))
        if limit is None or limit.seen < self.opened_at:
            return 0
        return limit.until

    def pause(self, agent: Agent, retry_at: float | None) -> None:
        """Pause until the time that the provider gave, or else twice as long as the last time."""
        with lock(paths.limits_lock(self.repo)):
            limits = self._read()
            now = time.time()
            seen = max(now, self.opened_at)
            last = limits.get(_key(agent), _Limit(until=0, pause=FIRST_PAUSE / 2))
            pause = min(last.pause * 2, LONGEST_PAUSE)
            if retry_at and retry_at > now:
                limit = _Limit(retry_at, pause, seen)
            elif last.until > now:
                # Launches that were in progress together hit the same limit.
                limit = _Limit(last.until, last.pause, seen)
            else:
                limit = _Limit(now + pause, pause, seen)
            self._write({**limits, _key(agent): limit})

    def lift(self, agent: Agent, started_at: float) -> None:
        """Forget a limit, if the launch that has just got through began after it was last hit."""
        if _key(agent) not in self._read():
            return
        with lock(paths.limits_lock(self.repo)):
            limits = self._read()
            limit = limits.pop(_key(agent), None)
            if limit and (limit.seen < started_at or limit.until <= time.time()):
                self._write(limits)

    def _read(self) -> dict[str, _Limit]:
        records = files.read_optional(paths.limits(self.repo))
        return {key: _Limit(**record) for key, record in records.items()}

    def _write(self, limits: dict[str, _Limit]) -> None:
        files.write(paths.limits(self.repo), {key: vars(limit) for key, limit in limits.items()})


def _key(agent: Agent) -> str:
    return f"{agent.runner} {agent.model or ''}"
