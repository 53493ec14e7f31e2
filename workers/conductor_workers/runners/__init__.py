"""The registry of runners. Each has a file here that holds all that is particular to its CLI.

The settings and `--help` import this module, so a runner's file is imported only on demand.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from conductor_workers.runners.base import Runner

# A runner's name is also that of its module and of its program. The value is its class.
_CLIS = {
    "opencode": "OpenCode",
    "claude": "Claude",
    "codex": "Codex",
    "gemini": "Gemini",
}

CLI_NAMES: tuple[str, ...] = tuple(_CLIS)
DEFAULT_CLI = "opencode"
COMMAND = "command"
"""The runner of a role that is a shell command."""

# These stand here because every landing looks through them for secrets, and needs no runner.
INCLUDED_PATHS = (".opencode", "opencode.json", "opencode.jsonc")
"""The CLIs' files and folders in a project that a slot gets even when they are untracked."""
EXCLUDED_PATHS = (".opencode/node_modules",)

_CLASS_NAMES = {**_CLIS, COMMAND: "Command"}


def runner_class(name: str) -> "type[Runner]":
    class_name = _CLASS_NAMES[name]
    module = importlib.import_module(f"{__name__}.{name}")
    runner: type[Runner] = getattr(module, class_name)
    return runner


def cli_runners() -> "list[type[Runner]]":
    return [runner_class(name) for name in CLI_NAMES]
