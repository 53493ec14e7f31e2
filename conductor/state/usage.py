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
        decimals = 2 if self.known_cost >= 1 else 4
        amount = f"${self.known_cost:.{decimals}f}"
        if self.cost is None:
            return f"{amount} + unknown"
        return amount

    def __str__(self) -> str:
        tokens = "unknown" if self.tokens is None else f"{self.tokens:,}"
        return f"tokens {tokens}, cost {self.dollars}"


def total_usage(launches: Iterable[Launch]) -> Usage:
    """Add up the agents among the launches. A workstream's shell command has no usage."""
    agents = [launch for launch in launches if launch.role]
    token_counts = [launch.tokens for launch in agents if launch.tokens is not None]
    costs = [launch.cost for launch in agents if launch.cost is not None]
    tokens = sum(token_counts) if token_counts else None
    known_cost = round(sum(costs), 6) if costs else None
    if any(_cost_is_unknown(launch) for launch in agents):
        return Usage(len(agents), tokens, None, known_cost)
    return Usage(len(agents), tokens, known_cost, known_cost)


def _cost_is_unknown(launch: Launch) -> bool:
    if launch.cost is not None:
        return False
    if launch.tokens or not launch.runner:
        return True
    return not runner_class(launch.runner).reports_all_usage
