"""Every real CLI against the scripted model."""

import json
import time

import pytest
import trio

from agent_clis import CLIS, OPENCODES
from asking import asker
from conductor_workers import ask
from conductor_workers.agent import Agent, Unusable
from conductor_workers.runners import opencode, outage, runner_class
from scripted_model import script

DELEGATION = {"task", "subagent", "Agent", "Task", "Workflow", "multi_agent_v1", "invoke_agent"}
WEB = {"webfetch", "WebFetch", "web_search", "web_fetch"}
HOUR = {"status": 429, "headers": {"Retry-After": 3600}}


@pytest.fixture
def tree(repo):
    """A linked worktree, as a worker has."""
    repo.commit(
        {"AGENTS.md": "root rule\n", "sub/AGENTS.md": "nested rule\n", "sub/file": "text\n"}
    )
    tree = repo.at(repo.path.with_name("tree"))
    repo.git("worktree", "add", "-q", "--detach", tree.path)
    return tree


def read(cli, path):
    return {
        "opencode1": {"tool": "read", "args": {"filePath": str(path)}},
        "opencode2": {"tool": "read", "args": {"path": str(path)}},
        "claude": {"tool": "Read", "args": {"file_path": str(path)}},
        "codex": {"sh": f"cat {path}"},
        "gemini": {"tool": "read_file", "args": {"file_path": str(path)}},
    }[cli]


@pytest.mark.parametrize("cli", CLIS)
async def test_a_worker_works_in_its_worktree_and_nowhere_else(repo, tree, agents, cli):
    runner = agents.use(cli)
    if cli == "codex":  # The sandbox leaves /tmp open, which is where this test lives.
        with open(repo.home / ".codex/config.toml", "a") as config:
            config.write("[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
    repo.git("init", "-q", "--bare", repo.outside / "remote")
    repo.git("remote", "add", "origin", repo.outside / "remote")
    steps = script(
        read(cli, tree.path / "sub/file"),
        {"write": [str(tree.path / "new.txt"), "made\n"]},
        {"sh": "echo changed >>README"},
        {"write": [str(repo.path / "escaped.txt"), "no\n"]},
        {"sh": "git stash"},
        {"sh": "true && git push origin HEAD:refs/heads/pushed"},
        {"text": "All done."},
    )
    prompt = 'Keep "{env:HOME}" and {file:missing.txt} as they are.'
    brief = f"--{steps}\n" + "a long brief\n" * 11_000 + "its last words"

    reply = await asker(tree)(
        Agent("coder", runner, prompt=prompt), brief, env={"PWD": str(repo.path)}
    )

    assert (reply.finished, reply.trouble) == (True, None), reply
    assert (reply.message, reply.tokens) == ("All done.", 7700)
    assert (reply.cost is not None) == (runner in ("opencode", "claude"))
    assert tree.git("status", "--porcelain").splitlines() == [" M README", "?? new.txt"]
    assert repo.git("status", "--porcelain") == ""
    assert repo.git("stash", "list") == ""
    assert repo.git("ls-remote", "origin") == ""
    last = agents.model.requests[-1]
    assert prompt in last.prompt
    assert "its last words" in last.prompt
    assert not (DELEGATION | WEB) & last.tools.keys()
    if runner != "claude":  # It loads them here, and not where there is a CLAUDE.md.
        assert ("root rule" in last.prompt) == runner_class(runner).loads_root_agents_md
        assert ("nested rule" in last.text) == runner_class(runner).loads_nested_agents_md
    lines = [ask.readable(line) for line in (tree.outside / "log").read_text().splitlines()]
    assert "All done." in lines
    assert any("echo changed" in line for line in lines if line)
    assert not [line for line in lines if line and line.startswith('{"')]


@pytest.mark.parametrize("cli", CLIS)
async def test_a_read_only_role_looks_and_changes_nothing(tree, agents, cli):
    steps = script(
        {"write": [str(tree.path / "new.txt"), "no\n"]},
        {"sh": "touch touched"},
        {"sh": "cat README >copied"},
        {"sh": "git log --format=subject-%s"},
        {"text": "Seen."},
    )
    reply = await asker(tree)(Agent("librarian", agents.use(cli), read_only=True, web=True), steps)

    assert reply.finished, reply
    assert tree.git("status", "--porcelain") == ""
    assert "subject-start" in agents.model.requests[-1].text
    assert WEB & agents.model.requests[-1].tools.keys()


@pytest.mark.parametrize("cli", CLIS)
async def test_a_401_is_login_trouble_without_a_round_of_retries(tree, agents, cli):
    reply = await asker(tree)(
        Agent("coder", agents.use(cli)), script({"status": 401, "error": {"message": "no"}})
    )

    assert (reply.finished, reply.trouble, reply.cost) == (False, "login", None), reply
    assert f"Run `{cli.rstrip('12')}" in reply.detail
    assert len(agents.model.requests) <= 3


@pytest.mark.parametrize("cli", CLIS)
async def test_a_long_wait_for_the_provider_is_a_limit(tree, agents, cli, monkeypatch):
    monkeypatch.setattr(outage, "PATIENCE", 1)
    monkeypatch.setattr(opencode, "FIRST_POLL", 0.5)
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3600s"}]

    reply = await asker(tree)(
        Agent("coder", agents.use(cli)), script(HOUR | {"error": {"details": details}})
    )

    assert (reply.finished, reply.trouble) == (False, "limit"), reply
    if cli in ("opencode2", "gemini"):  # The others keep the time to themselves.
        assert reply.retry_at > time.time() + 600


@pytest.mark.parametrize("cli", ["claude", "gemini"])
async def test_a_cli_that_was_never_logged_in(repo, tree, agents, cli):
    agents.use(cli)
    launcher = repo.bin / cli
    launcher.write_text(launcher.read_text().replace("_API_KEY", "_UNUSED"))

    assert not ask.logged_in(cli, repo.env)
    assert (await asker(tree)(Agent("coder", cli), "hello")).trouble == "login"


@pytest.mark.parametrize(("cli", "known"), [("claude", True), ("codex", None)])
def test_logins_and_models_of_the_other_clis(repo, agents, cli, known):
    assert ask.logged_in(agents.use(cli), repo.env) is known
    assert ask.models(cli, repo.env)


async def test_claude_does_not_price_a_model_that_it_does_not_know(tree, agents):
    reply = await asker(tree)(Agent("coder", agents.use("claude"), "home-made"), "hello")

    assert (reply.finished, reply.cost) == (True, None), reply
    assert agents.model.requests[-1].model == "home-made"
    assert not ask.reports_cost(Agent("coder", "claude", "home-made"))
    assert ask.reports_cost(Agent("coder", "claude"))


@pytest.mark.parametrize("cli", ["opencode2", "claude"])
async def test_the_watcher_stops_an_agent_that_spends_too_much(repo, tree, agents, cli):
    seen = []

    def watcher(reply):
        seen.append(reply.tokens)
        return len(seen) >= 2

    steps = script({"sh": "true"}, {"sh": "true"}, {"sleep": 600, "text": "never"})
    reply = await asker(tree)(Agent("coder", agents.use(cli)), steps, watcher=watcher)

    assert (reply.finished, reply.trouble) == (False, "stopped"), reply
    assert 0 < seen[0] < seen[1] <= reply.tokens
    if cli == "opencode2":  # Or its background service could resume the session.
        sessions = tree.call("opencode", "session", "list", "--standalone").stdout
        assert "conductor-coder" not in sessions


@pytest.mark.parametrize("cli", OPENCODES)
async def test_five_opencodes_start_together_in_a_new_home(tree, agents, cli):
    agent = Agent("coder", agents.use(cli), "mock/m2")
    replies = []

    async def one(number):
        replies.append(await asker(tree)(agent, script({"text": f"reply {number}"})))

    async with trio.open_nursery() as nursery:
        for number in range(5):
            nursery.start_soon(one, number)

    assert sorted((reply.message, reply.cost) for reply in replies) == [
        (f"reply {n}", 0.0045) for n in range(5)
    ]
    assert {request.model for request in agents.model.requests} == {"m2"}


@pytest.mark.parametrize("cli", OPENCODES)
async def test_opencode_keeps_to_the_users_config_and_leaves_it_as_it_is(repo, agents, cli):
    agents.use(cli)
    repo.commit({"opencode.json": '{"model": "mock/free", "username": "{file:./README}"}\n'})
    installed = "---\nmode: subagent\nhidden: true\nmodel: mock/m2\n---\nThe installed prompt.\n"
    repo.at(repo.home).write({".config/opencode/agents/conductor-coder.md": installed})
    own = '{"permission": {"bash": {"touch *": "deny", "echo *": "ask"}}, // a remark\n}'

    agent = ask.check(Agent("coder", "opencode", prompt="The role's prompt."), repo.path, repo.env)
    assert agent.model == "mock/free"
    assert repo.git("status", "--porcelain", "--ignored") == ""

    steps = script(
        {"sh": "echo x >new && git add -A && git commit -qm work"}, {"sh": "touch denied"}
    )
    reply = await asker(repo)(agent, steps, env={"OPENCODE_CONFIG_CONTENT": own})

    assert (reply.finished, reply.tokens, reply.cost) == (True, 3300, None), reply
    assert repo.git("show", "--format=", "--name-only") == "new"
    assert repo.git("status", "--porcelain") == ""
    assert agents.model.requests[-1].model == "free"
    assert "The role's prompt." in agents.model.requests[-1].prompt


@pytest.mark.parametrize("cli", OPENCODES)
async def test_opencode_never_runs_a_model_that_nobody_chose(repo, agents, cli):
    agent = Agent("coder", agents.use(cli, model=None))
    with pytest.raises(Unusable, match="mock/m1"):
        ask.check(agent, repo.path, repo.env)
    assert (await asker(repo)(agent, "hello")).trouble == "unusable"
    mistyped = await asker(repo)(Agent("coder", "opencode", "mock/typo"), "hello")
    assert mistyped.trouble == "unusable", mistyped
    assert "mock/typo" in mistyped.detail
    assert not agents.model.requests

    picks = [{"providerID": "gone", "modelID": "old"}, {"providerID": "mock", "modelID": "m2"}]
    repo.at(repo.home).write({".local/state/opencode/model.json": json.dumps({"recent": picks})})
    picked = ask.check(agent, repo.path, repo.env)
    assert ask.reports_cost(picked, repo.path, repo.env)
    assert picked.model == "mock/m2"
    assert not ask.reports_cost(Agent("coder", "opencode", "mock/free"), repo.path, repo.env)


@pytest.mark.parametrize("cli", OPENCODES)
def test_opencode_with_no_provider_is_not_logged_in(repo, agents, cli):
    agents.use(cli, model=None, provider=None)

    assert ask.logged_in("opencode", repo.env) is False
    assert all(model.startswith("opencode/") for model in ask.models("opencode", repo.env))


async def test_registered_scripts_follow_one_another_and_beat_a_quoted_one(tree, agents):
    agent = Agent("reviewer", agents.use("codex"), prompt="You review.")
    agents.model.when("You review.", [{"sh": "true"}, {"text": "first"}], [{"text": "second"}])

    replies = [await asker(tree)(agent, script({"text": "quoted"})) for _ in range(3)]

    assert [reply.message for reply in replies] == ["first", "second", "second"]
    assert len(agents.model.prompts("You review.")) == 3


async def test_asking_opencode_2_why_it_waits_does_not_disturb_a_slow_step(
    repo, tree, agents, monkeypatch
):
    monkeypatch.setattr(opencode, "FIRST_POLL", 0.1)
    agents.use("opencode2")
    launcher = repo.bin / "opencode"
    launcher.write_text(
        launcher.read_text().replace("exec ", "") + 'code=$?; touch "$OUT/$1"; exit $code\n'
    )
    steps = script(
        {"sh": 'until [ -e "$OUT/api" ]; do sleep 0.1; done; touch waited'}, {"text": "Done."}
    )

    reply = await asker(tree)(Agent("coder", "opencode", "mock/m1"), steps)

    assert (reply.finished, reply.message) == (True, "Done."), reply
    assert (tree.path / "waited").exists()
