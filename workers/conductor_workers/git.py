"""The git wrapper.

Calls block. Async code sends the slow ones to a thread, where cancellation cannot interrupt them.
"""

import contextlib
import functools
import os
import re
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING

from conductor_workers import scratch

if TYPE_CHECKING:
    # It is slow to import, and an idle drain needs none.
    from conductor_workers.sandbox import Sandbox

# `git rev-parse --local-env-vars`, without the user's own settings. Inside a hook, these point at
# the user's checkout.
REPOSITORY_VARIABLES = frozenset(
    {
        "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_COMMON_DIR", "GIT_CONFIG", "GIT_DIR",
        "GIT_GRAFT_FILE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_INTERNAL_SUPER_PREFIX",
        "GIT_NAMESPACE", "GIT_NO_REPLACE_OBJECTS", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX",
        "GIT_QUARANTINE_PATH", "GIT_REPLACE_REF_BASE", "GIT_SHALLOW_FILE", "GIT_WORK_TREE",
    }
)  # fmt: skip

# Housekeeping in the background races with worktrees that come and go, and would outlive the run.
NO_BACKGROUND = {"gc.auto": "0", "maintenance.auto": "false", "core.fsmonitor": "false"}

# Otherwise git prints messages in the repository's `i18n.commitEncoding`.
UTF8_OUTPUT = {"i18n.logOutputEncoding": "UTF-8"}

# The folder of hooks is replaced by none. Hooks in the config have to be turned off by event.
NO_HOOKS = (
    "-c", f"core.hooksPath={os.devnull}",
    "-c", "hook.post-checkout.enabled=false",
    "-c", "hook.post-index-change.enabled=false",
    "-c", "hook.reference-transaction.enabled=false",
    "-c", "hook.prepare-commit-msg.enabled=false",
    "-c", "hook.post-commit.enabled=false",
)  # fmt: skip

# Without the option, a partial clone would fetch every file of the index to see that it exists.
WRITE_TREE = ("write-tree", "--missing-ok")

OLDEST_VERSION = (2, 39)

Done = subprocess.CompletedProcess[bytes]
Input = bytes | IO[bytes]
_Stream = int | IO[bytes]


class GitError(Exception):
    pass


def environment() -> dict[str, str]:
    """conductor's environment as git, and anything that may call git, should have it."""
    env = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    return env | config_variables(env, NO_BACKGROUND | UTF8_OUTPUT)


def config_variables(env: Mapping[str, str], config: Mapping[str, str]) -> dict[str, str]:
    """The variables that add these entries to the config that `env` already gives git."""
    variables = {}
    first = int(env.get("GIT_CONFIG_COUNT") or 0)
    for index, (key, value) in enumerate(config.items(), first):
        variables[f"GIT_CONFIG_KEY_{index}"] = key
        variables[f"GIT_CONFIG_VALUE_{index}"] = value
        variables["GIT_CONFIG_COUNT"] = str(index + 1)
    return variables


@dataclass(frozen=True)
class Git:
    """git in one folder.

    Its processes inherit the locks in `holding`, so those stay held if conductor is killed.
    """

    cwd: Path
    env: Mapping[str, str] = field(default_factory=environment, repr=False)
    holding: tuple[int, ...] = ()
    started: Callable[[subprocess.Popen[bytes]], None] | None = None
    """Told of each process, by a caller that may want to end it."""
    sandbox: "Sandbox | None" = None

    def __call__(self, *args: str, stdin: bytes = b"", timeout: float | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, timeout=timeout)).removesuffix("\n")

    def raw(self, *args: str, stdin: Input = b"", timeout: float | None = None) -> bytes:
        done = self.run(*args, stdin=stdin, timeout=timeout)
        if done.returncode:
            raise GitError(complaint(done))
        return done.stdout

    def into_file(self, file: IO[bytes], *args: str, stdin: bytes = b"") -> None:
        """For output that may be too large to hold in memory."""
        code, errors = self._execute(args, stdin, file, timeout=None, terminal=False)
        if code:
            raise GitError(complaint(subprocess.CompletedProcess(args, code, b"", errors)))

    def fields(self, *args: str, stdin: bytes = b"") -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.raw(*args, stdin=stdin)).split("\0")[:-1]

    def maybe(self, *args: str) -> str | None:
        """The output, or None if git fails in any way."""
        done = self.run(*args)
        return None if done.returncode else os.fsdecode(done.stdout).removesuffix("\n")

    def commit_of(self, revision: str) -> str | None:
        """The commit that a person's words name, or None if git cannot make one of them."""
        commit = f"{revision}^{{commit}}"
        return self.maybe("rev-parse", "-q", "--verify", "--end-of-options", commit)

    def optional(self, *args: str) -> str | None:
        """The output, or None where git answers "none" with exit 1. Any other failure raises."""
        done = self.run(*args)
        if done.returncode == 1:
            return None
        if done.returncode:
            raise GitError(complaint(done))
        return os.fsdecode(done.stdout).removesuffix("\n")

    def commit_at(self, ref: str) -> str | None:
        """The commit of a ref, or None if there is no such ref. A failure of git raises."""
        return self.optional("rev-parse", "-q", "--verify", "--end-of-options", f"{ref}^{{commit}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.maybe("merge-base", "--is-ancestor", older, newer) is not None

    def at(self, cwd: Path) -> "Git":
        """git in a worktree, whose git directory it finds by itself."""
        env = {name: value for name, value in self.env.items() if name != "GIT_DIR"}
        return replace(self, cwd=cwd, env=env)

    def at_git_directory(self, directory: Path) -> "Git":
        """git with no worktree. `safe.bareRepository` may demand that the directory is named."""
        return replace(self, cwd=directory).using(GIT_DIR=str(directory))

    def using(self, **variables: str) -> "Git":
        return replace(self, env={**self.env, **variables})

    def run(
        self, *args: str, stdin: Input = b"", timeout: float | None = None, terminal: bool = False
    ) -> Done:
        """Only with `terminal` can git prompt, or be hit by Ctrl-C halfway through an update."""
        # Files, not pipes: a hook's background child would hold a pipe open for ever.
        with scratch.small_file() as out:
            code, errors = self._execute(args, stdin, out, timeout, terminal)
            out.seek(0)
            return subprocess.CompletedProcess(args, code, out.read(), errors)

    @contextlib.contextmanager
    def in_background(self, *args: str, stdin: bytes) -> Iterator[None]:
        """Run git while the block runs, and ignore its result.

        git has all of its input before the block starts, so it finishes if conductor is killed.
        """
        with scratch.small_file() as source:
            source.write(stdin)
            source.seek(0)
            with self._start(args, source, subprocess.DEVNULL, subprocess.DEVNULL, terminal=False):
                yield

    def _execute(
        self,
        args: tuple[str, ...],
        stdin: Input,
        out: IO[bytes],
        timeout: float | None,
        terminal: bool,
    ) -> tuple[int, bytes]:
        """Return git's exit code and its stderr."""
        source: _Stream = subprocess.DEVNULL
        text = None
        if not isinstance(stdin, bytes):
            source = stdin
        elif stdin:
            source = subprocess.PIPE
            text = stdin
        with scratch.small_file() as err:
            process = self._start(args, source, out, err, terminal)
            try:
                process.communicate(text, timeout)
            except subprocess.TimeoutExpired:
                terminate(process, with_group=not terminal)
                process.wait()
                err.write(f"no answer within {timeout:g} s".encode())
            err.seek(0)
            return process.returncode, err.read()

    def _start(
        self, args: tuple[str, ...], source: _Stream, out: _Stream, err: _Stream, terminal: bool
    ) -> subprocess.Popen[bytes]:
        popen = self.sandbox.popen if self.sandbox else subprocess.Popen
        process = popen(
            [_program(self.env.get("PATH")) or "git", *args],
            cwd=self.cwd,
            env=self.env,
            stdin=source,
            stdout=out,
            stderr=err,
            pass_fds=self.holding,
            start_new_session=not terminal,
        )
        if self.started:
            self.started(process)
        return process


def terminate(process: subprocess.Popen[bytes], with_group: bool = True) -> None:
    # For a group whose processes have all exited, macOS gives the second error.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if with_group:
            os.killpg(process.pid, signal.SIGTERM)
        else:
            os.kill(process.pid, signal.SIGTERM)


@functools.cache
def _program(path: str | None) -> str | None:
    return shutil.which("git", path=path)


def installed_version() -> tuple[int, ...] | None:
    """The version of the git on PATH, or None if there is none that works."""
    if not shutil.which("git"):
        return None
    found = re.search(r"\d+(\.\d+)+", Git(Path("/")).maybe("version") or "")
    return tuple(map(int, found[0].split("."))) if found else None


def complaint(done: Done) -> str:
    verb = next(word for word in done.args if not word.startswith("-") and "=" not in word)
    return f"git {verb}: {(done.stderr or done.stdout).decode(errors='replace').strip()[-2000:]}"


def nul_separated(paths: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(path) + b"\0" for path in paths)
