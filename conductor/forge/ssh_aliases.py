"""Asking ssh which machine a name in its config stands for."""

import re
import shlex
import subprocess
from pathlib import Path

from conductor.forge.host import HostError
from conductor_workers.git import Git

_SECONDS_TO_ANSWER = 20


def machine_behind(git: Git, name: str) -> str:
    """The name itself if it is no alias, or if git uses another program than OpenSSH."""
    command = _ssh_command(git)
    if not _is_openssh(command):
        return name
    try:
        # -G prints the config for that name, and does not connect.
        done = subprocess.run(
            ["/bin/sh", "-c", f'exec {command} -G -- "$1"', "sh", name],
            cwd=git.cwd,
            env=git.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=_SECONDS_TO_ANSWER,
        )
    except subprocess.TimeoutExpired:
        message = f"`ssh -G {name}` gave no answer within {_SECONDS_TO_ANSWER} s"
        raise HostError(message, "Check the `Match exec` lines of ssh's config.") from None
    # If ssh is missing or its config is broken, git says so at the first fetch.
    found = re.search(rb"^hostname ([\w.-]+)$", done.stdout, re.MULTILINE)
    return found[1].decode().lower() if found else name


def _ssh_command(git: Git) -> str:
    command = git.env.get("GIT_SSH_COMMAND") or git.optional("config", "core.sshCommand")
    return command or shlex.quote(git.env.get("GIT_SSH") or "ssh")


def _is_openssh(command: str) -> bool:
    try:
        words = shlex.split(command)
    except ValueError:
        return False
    return bool(words) and Path(words[0]).name == "ssh"
