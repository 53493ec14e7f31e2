"""Budgets, against what the real CLIs report and enforce."""

import pytest

from asking import asker
from conductor.config.settings import Settings
from conductor.steps.budget import late_usage_warnings, leaves_budget_unknown
from conductor_workers.agent import Agent
from scripted_model import script

REFUSAL = {"status": 400}


async def test_a_failed_turn_of_codex_leaves_a_budget_unknown(repo, agents):
    agent = Agent("coder", agents.use("codex"))

    reply = await asker(repo)(agent, script({"sh": "true"}, REFUSAL))

    assert (reply.trouble, reply.tokens) == ("error", None), reply
    assert leaves_budget_unknown(Settings(budget_tokens=10_000), agent, reply)
    assert not leaves_budget_unknown(Settings(), agent, reply)


@pytest.mark.parametrize("cli", ["codex", "opencode2", "claude"])
async def test_a_refused_first_request_spends_nothing(repo, agents, cli):
    agent = Agent("coder", agents.use(cli))

    reply = await asker(repo)(agent, script(REFUSAL))

    assert reply.trouble == "error", reply
    assert not leaves_budget_unknown(Settings(budget_tokens=10_000, budget_usd=1), agent, reply)


async def test_a_dollar_budget_stops_claude_midway(repo, agents):
    agent = Agent("coder", agents.use("claude"), budget_usd=0.02)

    reply = await asker(repo)(agent, script(*[{"sh": "true"}] * 30))

    assert (reply.finished, reply.trouble) == (False, "stopped"), reply
    assert reply.detail == "Reached maximum budget ($0.02)"
    assert 0.02 <= reply.cost < 0.04
    assert late_usage_warnings(Settings(budget_usd=1), [agent]) == []


async def test_claude_stops_when_nothing_is_left_of_the_budget(repo, agents):
    agent = Agent("coder", agents.use("claude"), budget_usd=0)

    reply = await asker(repo)(agent, script(*[{"sh": "true"}] * 30))

    assert reply.trouble == "stopped", reply
    assert len(agents.model.requests) == 1
