"""The task, and the project's own rules, reach the real CLIs."""

import json

import pytest

from asking import asker
from conductor_workers.agent import Agent
from conductor_workers.runners import gemini_responses
from scripted_model import script


async def test_gemini_keeps_to_the_projects_hooks_and_tool_exclusions(repo, agents):
    blocker = {"type": "command", "command": "echo No shell here. >&2; exit 2"}
    settings = {
        "tools": {"exclude": ["write_file"]},
        "hooks": {"BeforeTool": [{"matcher": "run_shell_command", "hooks": [blocker]}]},
    }
    repo.commit({".gemini/settings.json": json.dumps(settings)})

    reply = await asker(repo)(Agent("coder", agents.use("gemini")), script({"sh": "touch made"}))

    assert reply.finished, reply
    assert not (repo.path / "made").exists()
    assert "No shell here." in agents.model.requests[-1].text
    assert "write_file" not in agents.model.requests[-1].tools


async def test_gemini_does_not_take_an_at_sign_for_a_file(repo, agents):
    repo.commit({"src/property.py": "the file's content\n"})
    agent = Agent("coder", agents.use("gemini"), prompt="Mind @README too.")
    brief = r"Use @property, as me@property.org does, and keep the \@ in the regex."

    reply = await asker(repo)(agent, brief)

    prompt = agents.model.requests[-1].prompt
    assert reply.finished, reply
    assert "the file's content" not in prompt
    assert "Remove that one backslash" in prompt
    assert f"{agent.prompt}\n\n{brief}" in prompt.replace("\\@", "@")


@pytest.mark.parametrize(
    ("login", "is_recorded"),
    [("gemini-api-key", True), ("vertex-ai", True), ("oauth-personal", False), (["odd"], False)],
)
def test_geminis_responses_are_not_recorded_on_a_google_login(repo, login, is_recorded):
    settings = {"security": {"auth": {"selectedType": login}}}
    repo.write({".gemini/settings.json": json.dumps(settings)})
    env = repo.env | {"GEMINI_API_KEY": "key"}

    assert gemini_responses.can_record(repo.home / ".gemini", repo.path, env) == is_recorded


@pytest.mark.parametrize("place", ["repository", "above the worktree"])
def test_claude_gets_agents_md_although_a_claude_md_hides_it(repo, agents, place):
    repo.commit({"AGENTS.md": "Root habits", "app/AGENTS.md": "App habits"})
    if place == "repository":
        repo.commit({"CLAUDE.md": "Claude's habits"})
    else:
        repo.at(repo.home).write({"CLAUDE.md": "Claude's habits"})
    agents.model.when("Do a.", [{"status": 401}])  # Only the first request matters.
    workstream = {"id": "a", "description": "Do a.", "files": ["app/a"]}

    repo.run(workstream, runner=agents.use("claude"), code=1)

    prompt = agents.model.prompts("Do a.")[0]
    assert "Claude's habits" in prompt
    assert prompt.count("Root habits") == 1
    assert prompt.count("App habits") == 1
