"""What the runners share: the state of one conversation, and short calls to a CLI."""

import contextlib
import json
import math
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import trio

from conductor_workers.agent import Agent, Reply, Unusable
from conductor_workers.process import Exit, ProcessContext, Stream
from conductor_workers.runners.faults import SPENT, Fault, banner, diagnose, plain, says

Env = Mapping[str, str]
Event = dict[str, Any]

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
MESSAGE_LIMIT = 2**20
LINE_LIMIT = 4 * 2**20
PATIENCE = 75.0
"""Seconds that a CLI may wait for its provider. Stopping it costs the conversation, so it sits out short limits."""
SHORT_PATIENCE = 8.0
"""The same, after words which say that waiting is no use."""
SKEW = 0.5
"""Seconds within which the order of stdout and stderr cannot be trusted."""
LONGEST_OUTAGE = 300.0
"""Codex retries a lost connection for ever."""

FORBIDDEN = ("git push", "git stash")
LOOKING = (
    *(
        f"git {verb}"
        for verb in ("status", "diff", "log", "show", "blame", "grep", "ls-files", "rev-parse")
    ),
    *("ls", "cat", "head", "tail", "wc", "grep", "rg", "pwd"),
)
OWN_TOOLS = {"navigator": ["agent-browser"], "mobile-simulator": ["agent-device"]}


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    stdin: str
    env: Env = field(default_factory=dict)


class Runner:
    """One conversation. Subclasses start their CLI and turn its events into `reply` and `fault`."""

    name = ""
    install = ""
    """The command that installs the CLI."""
    login = ""
    """A sentence on how to log in."""
    list_models = ""
    """The command that lists `offered_models`, for a person to run."""

    prints_events = True
    """Its log is a stream of JSON events."""
    reports_usage = True
    reports_tokens_live = False
    """It reports tokens while it works, so a budget can stop it midway."""
    reports_cost_live = False
    reports_all_usage = False
    """If it reported no tokens, it spent none."""
    loads_root_agents_md = False
    loads_nested_agents_md = False
    """It loads a folder's AGENTS.md when the agent reads a file under that folder."""
    takes_default_model = False
    """`--default-model` applies to it."""
    config_files: tuple[str, ...] = ()
    """The project's committed files that decide its model."""
    included_paths: tuple[str, ...] = ()
    """The project's files and folders that a slot gets even when they are untracked."""
    excluded_paths: tuple[str, ...] = ()
    """What is left out of `included_paths`."""

    def __init__(self, agent: Agent, place: ProcessContext) -> None:
        self.agent = agent
        self.place = place
        self.reply = Reply()
        self.fault: Fault | None = None
        """The latest complaint, until the agent gets further."""
        self.patience = trio.CancelScope()
        self.spoke = False
        """Whether any event has come."""
        self.chatter = ""
        """The end of what was printed, other than events, since the last event."""
        self.stderr_complained = -math.inf
        self._outage_ends = math.inf
        self._begun = {"stdout": "", "stderr": ""}

    @classmethod
    def find_program(cls, env: Env) -> str | None:
        return shutil.which(cls.name, path=env.get("PATH", os.defpath))

    @classmethod
    def check_program(cls, agent: Agent, env: Env) -> None:
        """Raise `Unusable` if there is no program to run."""
        if not cls.find_program(env):
            raise Unusable(
                f"`{cls.name}` is not on PATH. "
                f"Install it with `{cls.install}`, or set another `runner`."
            )

    @staticmethod
    def choose_model(agent: Agent, cwd: Path, env: Env) -> str | None:
        """Return the agent's model, or None to leave the choice to the CLI. May block."""
        return agent.model

    @staticmethod
    def reports_cost(agent: Agent, cwd: Path, env: Env) -> bool:
        """Return whether the CLI knows the price of the agent's model. May block."""
        return False

    @staticmethod
    def offered_models(cwd: Path, env: Env) -> list[str] | None:
        """Return the only models that the CLI accepts, or None if it accepts any. May block."""
        return None

    @staticmethod
    def models(env: Env) -> list[str]:
        return []

    @staticmethod
    def logged_in(env: Env) -> bool | None:
        return None

    @staticmethod
    def describe(event: Event) -> str | None:
        """An event in words; "" for noise, None for another runner's."""
        return None

    def launch(self, brief: str, scratch: Path) -> Launch:
        """May block."""
        raise NotImplementedError

    def on_event(self, event: Event) -> None:
        raise NotImplementedError

    async def accompany(self) -> None:
        """Runs beside the CLI, and is cancelled when that ends."""

    def tidy(self) -> None:
        """Follows the CLI however it ended. May block."""

    def on_output(self, stream: Stream, text: str) -> None:
        *lines, rest = text.split("\n")
        if lines:
            lines[0], self._begun[stream] = self._begun[stream] + lines[0], ""
        if len(self._begun[stream]) < LINE_LIMIT:
            self._begun[stream] += rest
        for line in filter(None, lines):
            if stream == "stdout" and (event := as_event(line)):
                self.spoke, self.chatter = True, ""
                with contextlib.suppress(*MALFORMED):
                    self.on_event(event)
            else:
                fault = self.fault
                self.on_text(line[:4000])
                if stream == "stderr" and self.fault is not fault:
                    self.stderr_complained = trio.current_time()

    def on_text(self, line: str) -> None:
        self.chatter = f"{self.chatter}{line}\n"[-4000:]
        if fault := banner(line):
            self.complain(fault)

    def on_exit(self, exit: Exit) -> None:
        for stream in get_args(Stream):
            self.on_output(stream, "\n")
        if not (self.reply.finished or self.fault):
            said = plain(self.chatter).strip()[-1000:]
            text = f"{self.agent.runner} {exit} before the agent had finished" + (
                f": {said}" if said else ""
            )
            fault = banner(said) or Fault("error", text) if self.spoke else diagnose(text)
            never_ran = exit.code and not self.spoke and fault.trouble == "error"
            self.fault = Fault("unusable", text) if never_ran else fault

    def progress(self) -> None:
        if not self.patience.cancel_called and trio.current_time() > self.stderr_complained + SKEW:
            self.fault, self.patience.deadline = None, math.inf

    def complain(self, fault: Fault) -> None:
        if self.patience.cancel_called:
            return
        # One 401 may be a token that the CLI is about to refresh.
        refused_again = fault.trouble == "login" and self.fault and self.fault.trouble == "login"
        wait = fault.retry_at - time.time() if fault.retry_at else 0
        if fault.trouble == "unusable" or refused_again or wait > PATIENCE:
            self.patience.cancel()
        if fault.trouble == "error":
            patience = math.inf
        elif fault.trouble == "login" or (says(SPENT, fault.text) and not wait):
            patience = SHORT_PATIENCE
        else:
            patience = PATIENCE + max(wait, 0)
        if not self.fault:
            self._outage_ends = trio.current_time() + LONGEST_OUTAGE
        self.fault, self.patience.deadline = fault, trio.current_time() + patience
        if trio.current_time() >= self._outage_ends:
            self.patience.cancel()

    def spend(self, tokens: int, cost: float = 0) -> None:
        self.reply.tokens = (self.reply.tokens or 0) + tokens
        if cost > 0:  # The CLIs write 0 for a price that they do not know.
            self.reply.cost = (self.reply.cost or 0) + cost

    def with_prompt(self, brief: str) -> str:
        return f"{self.agent.prompt}\n\n{brief}" if self.agent.prompt else brief

    def looking(self) -> list[str]:
        """The shell commands of a read-only role."""
        return [*LOOKING, *OWN_TOOLS.get(self.agent.role, [])]

    def model_flag(self) -> list[str]:
        return [f"--model={self.agent.model}"] if self.agent.model else []


def as_event(line: str) -> Event | None:
    value = as_json(line) if line.startswith("{") else None
    return value if isinstance(value, dict) and isinstance(value.get("type"), str) else None


def as_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def tool_call(name: str, arguments: Event) -> str:
    keys = ("command", "filePath", "file_path", "path", "pattern", "url", "query")
    return f"{name}: {next((arguments[key] for key in keys if key in arguments), '')}".removesuffix(
        ": "
    )


def call(argv: list[str], env: Env, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    """A short call that involves no model. Without `cwd` it runs in an empty folder."""
    # Files, not pipes: these CLIs cut long output short on a pipe, and a helper of theirs could hold it open.
    with (
        tempfile.TemporaryDirectory() as empty,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        folder = str(cwd or empty)
        try:
            done = subprocess.run(
                argv,
                cwd=folder,
                env={**env, "PWD": folder},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                timeout=180,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Unusable(f"`{' '.join(argv)}` does not work: {error}") from None
        out.seek(0)
        err.seek(0)
        stdout, stderr = (plain(file.read().decode(errors="replace")) for file in (out, err))
    return subprocess.CompletedProcess(argv, done.returncode, stdout, stderr)
