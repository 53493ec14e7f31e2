"""What git does before a push, done apart from it, so that the hook need not get the token."""

import os
import shutil
import tempfile
from dataclasses import dataclass

from conductor.git.repository import Repo
from conductor_workers import lfs_store
from conductor_workers.git import Done, Git, installed_version

REFUSED = "your pre-push hook refused it"

_FIRST_VERSION_WITH_STDIN_FOR_HOOKS = (2, 40)


@dataclass(frozen=True)
class Update:
    """One ref of a push."""

    ref: str
    old: str | None
    """None for a new ref."""
    new: str | None
    """None for a deletion."""


def as_input(updates: list[Update], null_id: str) -> bytes:
    """The lines that a `pre-push` hook reads."""
    lines = []
    for update in updates:
        source = f"{update.new} {update.new}" if update.new else f"(delete) {null_id}"
        lines.append(f"{source} {update.ref} {update.old or null_id}\n")
    return os.fsencode("".join(lines))


def run_hook(git: Git, arguments: list[str], stdin: bytes, timeout: float, terminal: bool) -> str:
    """Run the user's `pre-push`, if there is one. Return why it refuses the push, or nothing."""
    # Git LFS cannot upload without the token, so the caller has it do that afterwards.
    git = git.using(GIT_LFS_SKIP_PUSH="1")
    if (installed_version() or ()) >= _FIRST_VERSION_WITH_STDIN_FOR_HOOKS:
        with tempfile.NamedTemporaryFile() as file:
            file.write(stdin)
            file.flush()
            command = ["hook", "run", "--ignore-missing", f"--to-stdin={file.name}", "pre-push"]
            return _refusal(git.run(*command, "--", *arguments, timeout=timeout, terminal=terminal))

    hook = git.cwd / git("rev-parse", "--git-path", "hooks/pre-push")
    if not os.access(hook, os.X_OK):
        return ""
    # An alias runs in the same folder, and with the same PATH, as a hook.
    command = ["-c", 'alias.conductor-hook=!exec "$@" #', "conductor-hook", str(hook), *arguments]
    return _refusal(git.run(*command, stdin=stdin, timeout=timeout, terminal=terminal))


def has_lfs_objects(repo: Repo) -> bool:
    if not shutil.which("git-lfs", path=repo.git.env.get("PATH")):
        return False
    return any(lfs_store.folder(repo.git, repo.common).glob("*/*/*"))


def _refusal(done: Done) -> str:
    if done.returncode == 0:
        return ""
    output = (done.stdout + done.stderr).decode(errors="replace").strip()[-2000:]
    return f"{REFUSED}: {output}".removesuffix(": ")
