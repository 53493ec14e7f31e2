"""Checks of git and of conductor's own installation."""

import shutil
import sys
from pathlib import Path

from conductor.commands.doctor_checks.finding import Finding
from conductor_workers import git


def check_git() -> Finding:
    remedy = f"Install git {_dotted(git.OLDEST_VERSION)} or later."
    version = git.installed_version()
    if version is None:
        return Finding("git", "fail", "no working git on PATH", remedy)
    if version < git.OLDEST_VERSION:
        return Finding("git", "fail", f"{_dotted(version)} is too old", remedy)
    return Finding("git", "ok", _dotted(version))


def _dotted(version: tuple[int, ...]) -> str:
    return ".".join(str(number) for number in version)


def check_path() -> Finding:
    """Check that the `conductor` on PATH is the one that is running."""
    installed = Path(sys.executable).with_name("conductor")
    remedy = (
        f"Put {installed.parent} first on PATH in your shell's profile, "
        "or install conductor with pipx or uv tool."
    )
    on_path = shutil.which("conductor")
    if not on_path:
        message = "`conductor` is not on PATH, where /orchestrate looks for it"
        return Finding("PATH", "warn", message, remedy)
    for running in (installed, Path(sys.argv[0])):
        if running.exists() and running.samefile(on_path):
            return Finding("PATH", "ok", on_path)
    message = f"/orchestrate would run {on_path}, which may be another conductor"
    return Finding("PATH", "warn", message, remedy)
