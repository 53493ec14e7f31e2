"""Providers' rate and usage limits, on disk so that every run and drain of the repository pauses together."""

import time
from pathlib import Path

from conductor.git.repository import Repo
from conductor_queue import files
from conductor_workers.agent import Agent

FIRST_PAUSE = 10
LONGEST_PAUSE = 900


def _file(repo: Repo) -> Path:
    return repo.state / "limits.json"


def _key(agent: Agent) -> str:
    return f"{agent.runner} {agent.model or ''}"


def paused_until(repo: Repo, agent: Agent) -> float:
    return float(files.read_optional(_file(repo)).get(_key(agent), {}).get("until", 0))


def pause(repo: Repo, agent: Agent, retry_at: float | None) -> None:
    """Until the time that the provider gave, or else for twice as long as the last time."""
    limits, now = files.read_optional(_file(repo)), time.time()
    last = limits.get(_key(agent), {"until": 0, "pause": FIRST_PAUSE / 2})
    if (
        last["until"] > now and not retry_at
    ):  # Launches that were under way together hit the same limit.
        return
    length = min(last["pause"] * 2, LONGEST_PAUSE)
    until = retry_at if retry_at and retry_at > now else now + length
    files.write(_file(repo), {**limits, _key(agent): {"until": until, "pause": length}})


def lift(repo: Repo, agent: Agent) -> None:
    limits = files.read_optional(_file(repo))
    if limits.pop(_key(agent), {"until": float("inf")})["until"] <= time.time():
        files.write(_file(repo), limits)


def forget(repo: Repo) -> None:
    """A person who starts a run may well have lifted the limit."""
    _file(repo).unlink(missing_ok=True)
