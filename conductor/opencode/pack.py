"""The files that OpenCode is given, in the syntax of OpenCode 1, which 2 reads too."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from conductor.agents.roles import Role, load_roles
from conductor.config.resolver import Config
from conductor_workers.agent import Agent
from conductor_workers.runners import opencode_permissions as rules
from conductor_workers.runners.permissions import role_programs

HERE = Path(__file__).parent

# A list of what is allowed, so that approve, discard, undo and any command that is added later
# are left to a person.
MANAGER_COMMANDS = (
    "plan",
    "run",
    "wait",
    "status",
    "stop",
    "resume",
    "retry",
    "logs",
    "queue",
    "diff",
    "agents",
)
GIT_READS = ("status", "diff", "log", "show", "blame", "ls-files")
READING_PERMISSIONS: dict[str, Any] = {
    "*": "deny",
    # Allowing every read would switch off OpenCode's own protection of `.env` files.
    "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
    **rules.allow(["glob", "grep", "list", "skill"]),
}


def build(config: Config) -> dict[str, str]:
    """Return each file's text, by its path in OpenCode's folder."""
    # Without a model of its own, an agent uses the one that the user is talking to.
    settings = config.settings.model_copy(update={"model": None})
    roles = load_roles(replace(config, settings=settings, reviewer_settings=settings))
    files = {}
    for name, role in roles.items():
        if role.agent.prompt:
            files[f"agents/conductor-{name}.md"] = _agent_file(role)
    for command in sorted((HERE / "commands").glob("*.md")):
        text = command.read_text()
        needed_agents = re.findall(r"^agent: (.*)", text, re.MULTILINE)
        if all(f"agents/{agent}.md" in files for agent in needed_agents):
            files[f"commands/{command.name}"] = text
    for skill in sorted((HERE / "skills").glob("*.md")):
        files[f"skills/{skill.stem}/SKILL.md"] = skill.read_text()
    return files


def _agent_file(role: Role) -> str:
    agent = role.agent
    header: dict[str, Any] = {"description": role.description, "mode": "subagent"}
    if agent.role == "manager":
        # A subagent cannot talk with the user, so the manager is primary. Hiding it keeps it out
        # of the agents that the Tab key cycles through.
        header |= {"mode": "primary", "hidden": True}
    if agent.runner == "opencode" and agent.model:
        header["model"] = agent.model
    keys = [f"{key}: {_yaml(value)}" for key, value in header.items()]
    permissions = [f"  {_yaml(tool)}: {_yaml(rule)}" for tool, rule in _permissions(agent).items()]
    return "\n".join(["---", *keys, "permission:", *permissions, "---", agent.prompt, ""])


def _permissions(agent: Agent) -> dict[str, Any]:
    """Return an agent's rules in order. The last rule that matches wins."""
    if agent.role == "manager":
        return _manager_permissions()
    if agent.read_only:
        return _read_only_permissions(agent)
    # Only denials, so that whatever the user's own settings ask about or forbid still holds.
    shell = rules.deny_forbidden_commands() | rules.deny(["conductor *"])
    return {**rules.deny(rules.WORKER_DENIED_TOOLS), "bash": shell}


def _manager_permissions() -> dict[str, Any]:
    return {
        **READING_PERMISSIONS,
        "question": "allow",
        "task": {"*": "deny", "conductor-*": "allow", "conductor-manager": "deny"},
        "edit": {"*": "deny", "*.conductor/plans/*": "allow"},
        "bash": _only_without_redirection([f"conductor {name}" for name in MANAGER_COMMANDS]),
    }


def _read_only_permissions(agent: Agent) -> dict[str, Any]:
    permissions = dict(READING_PERMISSIONS)
    if agent.web:
        permissions |= rules.allow(rules.WEB_TOOLS)
    commands = [f"git {verb}" for verb in GIT_READS] + role_programs(agent.role)
    permissions["bash"] = _only_without_redirection(commands) | rules.deny(["git *--output*"])
    return permissions


def _only_without_redirection(commands: list[str]) -> rules.Rules:
    return rules.allow_only_commands(commands) | rules.deny(["*>*"])


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
