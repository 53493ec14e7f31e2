"""Holding a run to `budget_usd` and `budget_tokens`."""

from conductor.config.settings import Settings
from conductor.errors import Halt
from conductor.state.run_progress import RunProgress
from conductor_workers.agent import Agent, Reply
from conductor_workers.runners import runner_class


def budget_halt(settings: Settings, progress: RunProgress) -> Halt | None:
    """Say why no agent may start or go on, if a budget is spent."""
    if settings.budget_usd and progress.cost >= settings.budget_usd:
        reason = f"the budget of ${settings.budget_usd:g} is spent (${progress.cost:.2f})"
        return Halt(reason, resume_options="--budget-usd N")
    if settings.budget_tokens and progress.tokens >= settings.budget_tokens:
        reason = f"the budget of {settings.budget_tokens} tokens is spent"
        return Halt(reason, resume_options="--budget-tokens N")
    return None


def unknown_budget_halt(settings: Settings, progress: RunProgress) -> Halt | None:
    """Say why no agent may start, if a budget may be spent."""
    role = progress.unreported_usage_of
    if role and (settings.budget_usd or settings.budget_tokens):
        return Halt(f"{role} ended without reporting its usage, so the budget may be spent")
    return None


def leaves_budget_unknown(settings: Settings, agent: Agent, reply: Reply) -> bool:
    """Whether an agent has used the model without reporting what a budget counts."""
    # No answer is free, so 0 tokens are no report either.
    tokens_are_missing = settings.budget_tokens and not reply.tokens
    cost_is_missing = settings.budget_usd and reply.cost is None
    if not tokens_are_missing and not cost_is_missing:
        return False
    if reply.tokens or reply.model_answered:
        return True
    return reply.trouble == "timeout" and runner_class(agent.runner).reports_usage


def no_cost_message(agent: Agent) -> str:
    runs_on = f"{agent.runner} {agent.model or ''}".strip()
    return f"budget_usd cannot be enforced, because {agent.role} ({runs_on}) reports no cost"


def late_usage_warnings(settings: Settings, agents: list[Agent]) -> list[str]:
    warnings = []
    for agent in agents:
        runner = runner_class(agent.runner)
        cause = f"{agent.runner} reports usage only at the end, if at all"
        if settings.budget_tokens and not runner.reports_tokens_live:
            warnings.append(f"budget_tokens cannot stop {agent.role} midway: {cause}")
        stops_on_cost = runner.reports_cost_live or runner.enforces_budget_usd
        if settings.budget_usd and not stops_on_cost:
            warnings.append(f"budget_usd cannot stop {agent.role} midway: {cause}")
    return warnings
