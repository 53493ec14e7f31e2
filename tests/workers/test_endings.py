"""Real CLIs that seem to have finished, and have not."""

import json

import pytest

from asking import asker
from conductor_workers.agent import Agent
from conductor_workers.runners import conversation, opencode, outage
from scripted_model import script

OPENCODE = Agent("coder", "opencode", "mock/m1")
RATE_LIMIT = {"status": 429, "headers": {"Retry-After": 3600}}
SUMMARY = {"text": "## Objective\nHalf is done."}
TOO_LONG = {"status": 400, "error": {"code": "context_length_exceeded"}}
FALSE_ENDINGS = {
    "compaction": [{"sh": "true", "tokens_in": 99_000}, SUMMARY],
    "overflow": [{"sh": "true"}, TOO_LONG, SUMMARY],
    "stop with a tool call": [{"sh": "true", "finish": "stop"}],
}


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(conversation, "LINGER", 1)
    monkeypatch.setattr(opencode, "FIRST_POLL", 0.5)


def use_small_context(agents, cli):
    agents.use(cli)
    path = agents.home.path / ".config/opencode/opencode.json"
    config = json.loads(path.read_text())
    config["provider"]["mock"]["models"]["m1"]["limit"] = {"context": 100_000, "output": 4000}
    path.write_text(json.dumps(config))


@pytest.mark.parametrize("ending", FALSE_ENDINGS)
async def test_opencode_gets_time_for_a_slow_request_after_a_false_ending(repo, agents, ending):
    use_small_context(agents, "opencode1")
    agents.model.in_order(*FALSE_ENDINGS[ending], {"sleep": 3, "text": "All done."})

    reply = await asker(repo)(OPENCODE, "Work.")

    assert (reply.finished, reply.message) == (True, "All done."), reply


@pytest.mark.parametrize(
    ("cli", "ending"),
    [*(("opencode1", ending) for ending in FALSE_ENDINGS), ("opencode2", "stop with a tool call")],
)
async def test_a_limit_after_a_false_ending_counts(repo, agents, cli, ending, monkeypatch):
    monkeypatch.setattr(outage, "PATIENCE", 2)
    use_small_context(agents, cli)
    agents.model.in_order(*FALSE_ENDINGS[ending], RATE_LIMIT)

    reply = await asker(repo)(OPENCODE, "Work.")

    assert (reply.finished, reply.trouble) == (False, "limit"), reply
    assert "Half is done" not in reply.message


async def test_a_budget_that_ends_on_a_compaction_summary_has_stopped_the_agent(repo, agents):
    use_small_context(agents, "opencode1")
    agents.model.in_order(*FALSE_ENDINGS["compaction"], {"sleep": 600, "text": "never"})

    reply = await asker(repo)(OPENCODE, "Work.", watcher=lambda reply: reply.tokens > 100_000)

    assert (reply.finished, reply.trouble) == (False, "stopped"), reply


async def test_claude_cannot_leave_a_command_in_the_background(repo, agents):
    slow = "sleep 2; touch made"
    steps = script({"sh": slow, "args": {"run_in_background": True}}, {"sh": slow})

    reply = await asker(repo)(Agent("coder", agents.use("claude")), steps)

    assert reply.finished, reply
    assert "run_in_background" not in agents.model.requests[-1].tools["Bash"]
    assert (repo.path / "made").exists()


async def test_claude_does_not_move_a_slow_command_to_the_background(repo, agents):
    steps = script({"sh": "tail -f README", "args": {"timeout": 500}}, {"text": "It hangs."})

    reply = await asker(repo)(Agent("coder", agents.use("claude")), steps)

    assert reply.finished, reply
    assert "task_started" not in (repo.outside / "log").read_text()
    assert "timed out" in agents.model.requests[-1].text


async def test_claude_may_ask_for_hours_for_a_command(repo, agents):
    await asker(repo)(Agent("coder", agents.use("claude")), "Work.")

    assert "14400000" in agents.model.requests[-1].tools["Bash"]["timeout"]["description"]


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ({"sh": "true"}, "Loop detected"),
        ({"say": "Let me see.", "sh": "true", "tokens_in": 2_000_000}, "context"),
        ({"text": "Half a sen", "finish": "MAX_TOKENS"}, "MAX_TOKENS"),
        ({"text": "Half a sen", "finish": "SAFETY"}, "SAFETY"),
        ({"text": "", "finish": "SAFETY"}, "blocked due to safety settings"),
    ],
    ids=["loop", "overflow", "token limit", "blocked midway", "blocked"],
)
async def test_gemini_that_was_cut_off_has_not_finished(repo, agents, step, reason):
    agents.model.in_order(step)

    reply = await asker(repo)(Agent("coder", agents.use("gemini")), "Work.")

    assert (reply.finished, reply.trouble) == (False, "error"), reply
    assert reason in reply.detail
