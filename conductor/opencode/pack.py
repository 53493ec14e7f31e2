"""The files that OpenCode is given, in the syntax of OpenCode 1, which 2 reads too."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from conductor.agents.roles import Role, load_roles
from conductor.config.resolver import Config
from conductor_workers.runners.base import OWN_TOOLS

HERE = Path(__file__).parent
# A list of what is allowed, so that approve, discard, undo and any command added later stay with a person.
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


def build(config: Config) -> dict[str, str]:
    """Each file's text by its path in OpenCode's folder."""
    # Without a model of its own, an agent uses the one that the user is talking to.
    settings = config.settings.model_copy(update={"model": None})
    roles = load_roles(replace(config, settings=settings, reviewer_settings=settings))
    files = {
        f"agents/conductor-{name}.md": _agent(role)
        for name, role in roles.items()
        if role.agent.prompt
    }
    for file in sorted((HERE / "commands").glob("*.md")):
        text = file.read_text()
        if all(
            f"agents/{agent}.md" in files
            for agent in re.findall(r"^agent: (.*)", text, re.MULTILINE)
        ):
            files[f"commands/{file.name}"] = text
    return files | {
        f"skills/{file.stem}/SKILL.md": file.read_text()
        for file in sorted((HERE / "skills").glob("*.md"))
    }


def _agent(role: Role) -> str:
    header: dict[str, Any] = {"description": role.description, "mode": "subagent"}
    if role.agent.role == "manager":
        # A subagent cannot hold the conversation, and a primary agent that is not hidden joins the Tab cycle.
        header |= {"mode": "primary", "hidden": True}
    if role.agent.runner == "opencode" and role.agent.model:
        header["model"] = role.agent.model
    lines = [f"{key}: {_yaml(value)}" for key, value in header.items()]
    rules = [f"  {_yaml(tool)}: {_yaml(rule)}" for tool, rule in _permissions(role).items()]
    return "\n".join(["---", *lines, "permission:", *rules, "---", role.agent.prompt, ""])


def _permissions(role: Role) -> Mapping[str, Any]:
    """The last rule that matches wins."""
    name = role.agent.role
    # Allowing every read would switch off OpenCode's own care for `.env` files.
    reading = {
        "*": "deny",
        "read": {"*": "allow", "*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
    }
    reading |= dict.fromkeys(("glob", "grep", "list", "skill"), "allow")
    if name == "manager":
        return reading | {
            "question": "allow",
            "task": {"*": "deny", "conductor-*": "allow", "conductor-manager": "deny"},
            "edit": {"*": "deny", "*.conductor/plans/*": "allow"},
            "bash": _only([f"conductor {command}" for command in MANAGER_COMMANDS]),
        }
    if role.agent.read_only:
        web = dict.fromkeys(("webfetch", "websearch") if role.agent.web else (), "allow")
        shell = _only([*(f"git {command}" for command in GIT_READS), *OWN_TOOLS.get(name, [])])
        return reading | web | {"bash": shell | {"git *--output*": "deny"}}
    # Only denials, so that whatever the user's own settings ask about or forbid still holds.
    denied = ("git push*", "git stash*", "git -C * push*", "git -C * stash*", "conductor *")
    return {"task": "deny", "external_directory": "deny", "bash": dict.fromkeys(denied, "deny")}


def _only(commands: list[str]) -> dict[str, str]:
    return {"*": "deny", **{f"{command} *": "allow" for command in commands}, "*>*": "deny"}


def _yaml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
