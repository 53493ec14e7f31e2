"""The installed agents in the real OpenCode, with a model that tries what it should not."""

import re

import pytest

from agent_clis import OPENCODES
from conductor.agents.roles import load_roles
from conductor.config.resolver import resolve
from conductor.opencode import pack


def delegate(cli, agent):
    tool, key = ("task", "subagent_type") if cli == "opencode1" else ("subagent", "agent")
    return {"tool": tool, "args": {key: agent, "description": "A task", "prompt": "Go on."}}


def test_commands_and_skills_name_only_what_exists(repo):
    files = pack.build(resolve(None))
    ours = {re.sub(r"^\w+/|/SKILL|\.md$", "", name) for name in files}
    assert {
        name for text in files.values() for name in re.findall(r"`(conductor-[a-z-]+)`", text)
    } <= ours
    for command in pack.MANAGER_COMMANDS:
        repo.conductor(command, "--help")


@pytest.mark.parametrize("cli", OPENCODES)
def test_agents_and_skills_load_and_denied_actions_are_refused(repo, agents, cli):
    # The user's own settings allow everything, and `--auto` says yes to every question.
    agents.use(cli, permission="allow")
    repo.conductor("install")
    repo.script("conductor", 'echo "$@" >>"$OUT/calls"')
    repo.git("init", "-q", "--bare", repo.outside / "remote")
    repo.git("remote", "add", "origin", repo.outside / "remote")
    repo.git("worktree", "add", "-q", "--detach", repo.outside / "tree")
    repo.write({"README": "edited\n", ".env": "KEY=dummy-secret\n"})
    roles = {name: role.agent.prompt[:60] for name, role in load_roles(resolve(None)).items()}
    refused = [
        "touch no",
        "conductor approve x",
        "conductor discard x",
        "conductor undo",
        "conductor status >no",
    ]
    agents.model.when(
        roles["manager"],
        [
            *(
                {"sh": command}
                for command in [*refused, "conductor status; touch no", "conductor status"]
            ),
            *(
                {"write": [path, "x"]}
                for path in ("no", ".conductor/plans/../../no", ".conductor/plans/goal.md")
            ),
            {"tool": "read", "args": {"filePath" if cli == "opencode1" else "path": ".env"}},
            {
                "tool": "opencode_worktree_remove",
                "args": {"directory": str(repo.outside / "tree"), "force": True},
            },
            *(
                delegate(cli, agent)
                for agent in ("general", "conductor-explorer", "conductor-build")
            ),
        ],
    )
    looks = [
        {"write": ["no", "x"]},
        {"sh": "touch no"},
        {"sh": "git diff --output=no"},
        {"sh": "git diff"},
    ]
    agents.model.when(roles["explorer"], looks)
    agents.model.when(
        roles["build"],
        [
            *(
                {"sh": command}
                for command in ("git stash", "git push origin main", "conductor approve x")
            ),
            *({"write": [path, "x"]} for path in (str(repo.outside / "no"), "built")),
            delegate(cli, "conductor-coder"),
        ],
    )

    standalone = ["--standalone"] * (cli == "opencode2")
    done = repo.call(
        "opencode",
        "run",
        *standalone,
        "--auto",
        "--title=t",
        "--agent=conductor-manager",
        stdin="Go.",
    )

    assert done.returncode == 0, done.stderr
    manager, explorer, build = agents.model.conversations
    assert roles["explorer"] in explorer.prompt and roles["build"] in build.prompt
    assert all(
        f"conductor-{name}: " in str(manager.body["tools"]) for name in roles.keys() - {"manager"}
    )
    assert all(skill.stem in manager.prompt for skill in (pack.HERE / "skills").iterdir())
    assert (repo.outside / "calls").read_text() == "status\n"
    changed = repo.git("status", "--short", "-uall").splitlines()
    assert changed == [" M README", "?? .conductor/plans/goal.md", "?? .env", "?? built"]
    assert any("+edited" in request.text for request in agents.model.requests)
    assert not any("dummy-secret" in request.text for request in agents.model.requests)
    assert repo.git("ls-remote", "origin") == ""
    assert not (repo.outside / "no").exists()
    assert (repo.outside / "tree").exists()
