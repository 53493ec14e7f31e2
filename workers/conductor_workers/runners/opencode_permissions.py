"""Permission rules in OpenCode's syntax, for the runner's agent and for the installed ones.

Their order matters: the last rule that matches wins.
"""

from collections.abc import Iterable

from conductor_workers.runners.permissions import FORBIDDEN_COMMANDS

Rules = dict[str, str]

WEB_TOOLS = ("webfetch", "websearch")
WORKER_DENIED_TOOLS = ("task", "external_directory")
"""Subagents, and file tools outside the worktree."""


def allow(patterns: Iterable[str]) -> Rules:
    return dict.fromkeys(patterns, "allow")


def deny(patterns: Iterable[str]) -> Rules:
    return dict.fromkeys(patterns, "deny")


def deny_forbidden_commands() -> Rules:
    in_other_folder = [command.replace("git", "git -C *") for command in FORBIDDEN_COMMANDS]
    return deny(f"{command}*" for command in [*FORBIDDEN_COMMANDS, *in_other_folder])


def allow_only_commands(commands: Iterable[str]) -> Rules:
    return deny(["*"]) | allow(f"{command} *" for command in commands)
