"""Each real CLI is interrupted in the sandbox for the user's words. Only the model is scripted."""

import re

import pytest

from agent_clis import CLIS
from conductor_queue.locks import is_held
from conductor_workers.agent import Agent
from sealed import until
from steered import BRIEF, User, local_workers, new_job

STEP_TOKENS = 1100
STEP_COSTS = {"opencode1": 0.0045, "opencode2": 0.0045, "claude": 0.006}
DONE = {"text": "STATUS: done"}


def long_command(name):
    return {"sh": f"touch {name}; sleep 600"}


async def work(repo, user, agent):
    return await user.follow(local_workers(repo), new_job(repo, agent), repo.outside / "log")


def stored_conversations(repo):
    return [*repo.home.glob(".claude/projects/*/*.jsonl"), *repo.home.rglob("rollout-*")]


@pytest.mark.parametrize("cli", CLIS)
async def test_it_goes_on_in_the_same_conversation_and_each_step_counts_once(repo, agents, cli):
    agent = Agent("coder", agents.use(cli), prompt="The role's prompt.")
    steps = [long_command("first"), {"sh": "echo $((6 * 7))-seen"}, long_command("second"), DONE]
    agents.model.in_order(*steps)
    user = User({"first": "Use tabs.", "second": "Be brief."})

    result = await work(repo, user, agent)

    assert (result.fault, result.report.status, result.words_heard) == (None, "done", 2), result
    assert result.changed == ["first", "second"]
    conversation = agents.model.requests[-1].text
    in_order = [BRIEF, "touch first", "Use tabs.", "42-seen", "touch second", "Be brief."]
    assert sorted(in_order, key=conversation.index) == in_order
    for words in ("The role's prompt.", BRIEF, "Use tabs.", "Be brief."):
        assert conversation.count(words) == 1
    # OpenCode 1 neither prints nor stores the usage of a step that was cut off.
    counted_steps = 2 if cli == "opencode1" else 4
    assert result.reply.tokens == counted_steps * STEP_TOKENS
    assert user.tokens_seen == sorted(user.tokens_seen)
    assert user.tokens_seen[-1] == result.reply.tokens
    if cli in STEP_COSTS:
        assert result.reply.cost == pytest.approx(counted_steps * STEP_COSTS[cli])
    assert stored_conversations(repo) == []


@pytest.mark.parametrize("cli", CLIS)
async def test_it_starts_anew_if_its_conversation_has_gone(repo, agents, cli):
    agent = Agent("coder", agents.use(cli))
    # Each later start of the CLI finds another conversation's id in place of its own.
    launcher = repo.bin / agent.runner
    swap = """
    for word; do shift; set -- "$@" "$(echo "$word" | sed -E "$(cat $OUT/swap)")"; done
    exec """
    launcher.write_text(launcher.read_text().replace("\nexec ", swap))
    (repo.outside / "swap").touch()

    def lose_conversation():
        log = (repo.outside / "log").read_text()
        session = re.search(r'"(?:session_id|sessionID|thread_id)":"(.*?)"', log)[1]
        (repo.outside / "swap").write_text(f"s/{session}/{session[:-6]}000000/")

    agents.model.in_order({"sh": "true"}, long_command("first"), DONE)
    user = User({"first": "Use tabs."}, before_message=lose_conversation)

    result = await work(repo, user, agent)

    assert (result.fault, result.words_heard, result.changed) == (None, 1, ["first"]), result
    last = agents.model.requests[-1]
    assert last.turn == 0
    in_order = ["Use tabs.", "Your work so far", BRIEF]
    assert sorted(in_order, key=last.prompt.index) == in_order


async def test_claude_has_one_budget_for_all_its_turns(repo, agents):
    agent = Agent("coder", agents.use("claude"), budget_usd=0.02)
    agents.model.in_order({"sh": "true"}, long_command("first"), {"sh": "true"})

    result = await work(repo, User({"first": "Go on."}), agent)

    assert result.reply.trouble == "stopped", result
    assert result.reply.cost == pytest.approx(4 * STEP_COSTS["claude"])


async def test_no_turn_starts_when_the_interrupted_one_has_spent_the_budget(repo, agents):
    agents.model.in_order(long_command("first"), DONE)
    user = User({"first": "Go on."}, most_tokens=1)

    result = await work(repo, user, Agent("coder", agents.use("codex")))

    assert (result.reply.trouble, result.reply.tokens) == ("stopped", STEP_TOKENS), result
    assert result.words_heard == 0
    assert len(agents.model.requests) == 1
    assert stored_conversations(repo) == []


@pytest.mark.parametrize("cli", CLIS)
async def test_a_roles_args_hold_in_every_turn(repo, agents, cli):
    runner = agents.use(cli)
    attachment = repo.outside / "a $b.txt"
    attachment.write_text("from-args")
    args = {
        "opencode": ("--file", str(attachment)),
        "claude": ("--model", "from-args"),
        "codex": ("-c", 'model="from-args"'),
        "gemini": ("--model", "from-args"),
    }
    agent = Agent("coder", runner, args=args[runner])
    agents.model.in_order(long_command("first"), DONE)

    result = await work(repo, User({"first": "Use tabs."}), agent)

    assert (result.fault, result.words_heard) == (None, 1), result
    requests = agents.model.requests
    assert requests[-1].turn > 0
    if runner == "opencode":
        assert requests[-1].text.count("from-args") == 2
    else:
        assert {request.model for request in requests} == {"from-args"}


@pytest.mark.parametrize("cli", ["opencode2", "claude", "codex"])
def test_the_conversation_of_a_killed_run_is_deleted_by_the_next_command(repo, agents, cli):
    runner = agents.use(cli)
    agents.model.in_order(long_command("started"))
    # The command that clears up does not have this variable.
    elsewhere = {"CLAUDE_CONFIG_DIR": str(repo.home / "elsewhere")}

    def is_stored():
        if cli == "opencode2":
            return "ses_" in repo.call("opencode", "session", "list", "--standalone").stdout
        return bool([*repo.home.glob("elsewhere/projects/*/*.jsonl"), *stored_conversations(repo)])

    plan = repo.plan({"id": "a", "description": "Do it."}, runner=runner)
    run = repo.start("run", plan, env=elsewhere)
    until(lambda: list(repo.home.glob(".local/state/conductor/*/*/started")))
    run.kill()
    until(lambda: not is_held(repo.path / ".git/conductor/locks/slot-1"))
    assert is_stored()
    repo.conductor("clean")
    assert not is_stored()
    assert not list(repo.path.glob(".git/conductor/slots/session*"))
