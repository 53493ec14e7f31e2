"""OpenCode's configuration: the agent that conductor adds, and the project's own files."""

import contextlib
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from conductor_workers.agent import Agent, Unusable
from conductor_workers.jsonc import to_plain_json
from conductor_workers.runners import opencode_permissions as rules
from conductor_workers.runners.calls import Env
from conductor_workers.runners.events import as_json
from conductor_workers.runners.permissions import read_only_commands

VARIABLE = "OPENCODE_CONFIG_CONTENT"
FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")

OPENING_WITH_SCHEMA = b'{\n  "$schema": "https://opencode.ai/config.json",'
"""What version 1 puts in place of the opening brace of a config that has no `$schema`."""
NOT_MIRRORED = r"\.git(ignore)?|\.opencode|node_modules|package(-lock)?\.json|bun\.lock|plugins?"


def with_agent(env: Env, name: str, agent: Agent, prompt_file: Path) -> str:
    """Return the user's value of `VARIABLE` with the agent added."""
    definition = {"mode": "primary", "disable": False, "permission": _permissions(agent)}
    if agent.prompt:
        # In an inline prompt, OpenCode would expand `{env:X}` and `{file:X}`.
        definition["prompt"] = f"{{file:{prompt_file}}}"
    config = as_json(to_plain_json(env.get(VARIABLE) or "{}"))
    if not isinstance(config, dict) or not isinstance(config.get("agent", {}), dict):
        raise Unusable(f"{VARIABLE} is not an OpenCode config in JSON. Fix it or unset it.")
    config.setdefault("agent", {})[name] = definition
    return json.dumps(config)


def _permissions(agent: Agent) -> dict[str, Any]:
    # With --auto nothing asks, so denials are enough, and they leave the user's own in force.
    tools = rules.deny([*rules.WORKER_DENIED_TOOLS, "question"])
    if agent.web:
        tools |= rules.allow(rules.WEB_TOOLS)
    else:
        tools |= rules.deny(rules.WEB_TOOLS)
    if not agent.read_only:
        return {**tools, "bash": rules.deny_forbidden_commands()}

    shell = rules.allow_only_commands(read_only_commands(agent.role))
    # These must come last to win. The `?` makes them differ from the patterns of an installed
    # agent of the same name: a pattern that both have would keep its earlier position.
    shell |= rules.deny(["?*>*", "?*--output*"])
    return {**tools, "edit": "deny", "bash": shell}


def read_files(project: Path) -> dict[Path, bytes]:
    paths = [project / name for name in FILES]
    return {path: path.read_bytes() for path in paths if path.is_file()}


def restore_files(originals: dict[Path, bytes]) -> None:
    """Remove the `$schema` that version 1 added, from files that have no other change."""
    for path, original in originals.items():
        with_schema = re.sub(rb"^\s*\{", OPENING_WITH_SCHEMA, original)
        with contextlib.suppress(OSError):
            if with_schema != original and path.read_bytes() == with_schema:
                path.write_bytes(original)


def mirror(project: Path, scratch: Path) -> None:
    """Copy the project's configs, and link to their neighbours, which they may refer to.

    Version 1 writes to every config that it reads, so it must not read the project's own.
    """
    configs = [Path(name) for name in FILES if (project / name).is_file()]
    if not configs:
        return
    for config in configs:
        (scratch / config).parent.mkdir(exist_ok=True)
        shutil.copyfile(project / config, scratch / config)
    folders = {Path(), *(config.parent for config in configs)}
    for folder in folders:
        for name in os.listdir(project / folder):
            path = folder / name
            if path not in configs and not re.fullmatch(NOT_MIRRORED, name):
                (scratch / path).symlink_to(project / path)
