"""Tokens and dollars. What a CLI did not report is unknown, which is not the same as nothing."""

from collections.abc import Iterable
from dataclasses import dataclass

from conductor.state.progress import Launch
from conductor_workers.runners import runner_class


@dataclass(frozen=True)
class Usage:
    launches: int
    tokens: int | None
    cost: float | None
    """None unless every launch that used the model reported its cost."""
    known_cost: float | None

    @property
    def dollars(self) -> str:
        if self.known_cost is None:
            return "unknown"
        amount = f"${self.known_cost:.{2 if self.known_cost >= 1 else 4}f}"
        return amount if self.cost is not None else f"{amount} + unknown"

    def __str__(self) -> str:
        return f"tokens {'unknown' if self.tokens is None else f'{self.tokens:,}'}, cost {self.dollars}"


def _cost_is_unknown(launch: Launch) -> bool:
    if launch.cost is not None:
        return False
    if launch.tokens or not launch.runner:
        return True
    return not runner_class(launch.runner).reports_all_usage


def total(launches: Iterable[Launch]) -> Usage:
    """Of the agents among them; a workstream's shell command has no usage."""
    agents = [launch for launch in launches if launch.role]
    tokens = [launch.tokens for launch in agents if launch.tokens is not None]
    costs = [launch.cost for launch in agents if launch.cost is not None]
    blind = any(_cost_is_unknown(launch) for launch in agents)
    known = round(sum(costs), 6) if costs else None
    return Usage(len(agents), sum(tokens) if tokens else None, None if blind else known, known)
