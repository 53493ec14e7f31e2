"""What must be true of git before a run starts."""

import os

from conductor.errors import ConductorError
from conductor.git.filters import uses_filter
from conductor.git.repository import Repo
from conductor_workers.git import OLDEST_VERSION, installed_version
from conductor_workers.programs import missing_program

_FILTERS_AND_HOOKS = r"^(filter\..*\.(process|smudge|clean)|core\.hookspath)$"


def check_git(repo: Repo, tip: str) -> list[str]:
    """Raise for what would stop every job, and return warnings."""
    version = installed_version() or ()
    if version < OLDEST_VERSION:
        needed = ".".join(map(str, OLDEST_VERSION))
        installed = ".".join(map(str, version)) or "none that works"
        raise ConductorError(f"conductor needs git {needed} or later, and found {installed}")

    config = {}
    listed = repo.git.optional("config", "-z", "--get-regexp", _FILTERS_AND_HOOKS) or ""
    for entry in listed.split("\0")[:-1]:
        key, _, value = entry.partition("\n")
        config[key] = value
    hooks = config.pop("core.hookspath", "")
    for key, command in config.items():
        name = key.removeprefix("filter.").rpartition(".")[0]
        _check_filter(repo, tip, name, command)
    if hooks and _is_uncommitted_folder(repo, tip, hooks):
        return [
            f"the hooks in {hooks} are not committed, "
            "so they run in worktrees only if `setup` installs them"
        ]
    return []


def _check_filter(repo: Repo, tip: str, name: str, command: str) -> None:
    program = missing_program(command, os.environ)
    if program is None:
        return
    if uses_filter(repo.git, tip, name):
        message = f"the git filter `{name}` needs `{program}`, which is not on PATH"
        raise ConductorError(message, "Install it first.")


def _is_uncommitted_folder(repo: Repo, tip: str, folder: str) -> bool:
    if os.path.isabs(os.path.expanduser(folder)):
        return False
    return repo.git.maybe("cat-file", "-e", f"{tip}:{os.path.normpath(folder)}") is None
