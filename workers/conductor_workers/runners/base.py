"""What every runner declares about its CLI, and how it follows one start of that CLI."""

import contextlib
import math
import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import trio

from conductor_workers.agent import Agent, Reply, Unusable
from conductor_workers.ansi import strip_ansi
from conductor_workers.process import Exit, ProcessContext, Stream
from conductor_workers.process.clock import AwakeClock
from conductor_workers.process.output import STREAMS
from conductor_workers.runners.calls import Env
from conductor_workers.runners.diagnosis import Diagnosis, diagnose, find_notice
from conductor_workers.runners.events import MALFORMED, Event, as_event
from conductor_workers.runners.outage import Outage

MESSAGE_LIMIT = 2**20
LINE_LIMIT = 4 * 2**20
TEXT_LIMIT = 4000
STREAM_SKEW = 0.5
"""Seconds within which the order of stdout and stderr cannot be trusted."""


@dataclass(frozen=True)
class CommandLine:
    argv: list[str]
    stdin: str
    env: Env = field(default_factory=dict)
    """Variables to add to the job's."""


class Runner:
    """The class describes a CLI. An instance turns the output of one start of it into a reply."""

    name = ""
    install_command = ""
    login_hint = ""
    """A sentence on how to log in."""
    models_command = ""
    """The command with which a person can list `offered_models`."""

    prints_events = True
    """Its log is a stream of JSON events."""
    reports_usage = True
    reports_tokens_live = False
    """It reports tokens while it works, so a budget can stop it midway."""
    reports_cost_live = False
    reports_all_usage = False
    """If it reported no tokens, it spent none."""
    enforces_budget_usd = False
    """It stops by itself when it has spent the agent's `budget_usd`."""
    loads_root_agents_md = False
    """It loads the project's AGENTS.md, whatever other files there are."""
    loads_nested_agents_md = False
    """It loads a folder's AGENTS.md when the agent reads a file under that folder."""
    takes_default_model = False
    """`--default-model` applies to it."""
    config_files: tuple[str, ...] = ()
    """The project's committed files that decide its model."""
    has_own_sandbox = False
    """It confines its tools itself, in a way that cannot start inside conductor's sandbox."""
    session_variables: tuple[str, ...] = ()
    """The environment variables that decide where `delete_session` finds a conversation."""

    @classmethod
    def state_folders(cls, agent: Agent, env: Env) -> list[Path]:
        """Return the folders that the CLI must be able to write to in a sandbox."""
        return []

    @classmethod
    def state_files(cls, agent: Agent, env: Env) -> list[Path]:
        return []

    @classmethod
    def find_program(cls, env: Env) -> str | None:
        return shutil.which(cls.name, path=env.get("PATH", os.defpath))

    @classmethod
    def install_hint(cls) -> str:
        return f"Install it with `{cls.install_command}`, or set another `runner`."

    @classmethod
    def check_program(cls, agent: Agent, env: Env) -> None:
        """Raise `Unusable` if there is no program to run."""
        if not cls.find_program(env):
            raise Unusable(f"`{cls.name}` is not on PATH. {cls.install_hint()}")

    @classmethod
    def choose_model(cls, agent: Agent, cwd: Path, env: Env) -> str | None:
        """Return the agent's model, or None to leave the choice to the CLI. May block."""
        return agent.model

    @classmethod
    def reports_cost(cls, agent: Agent, cwd: Path, env: Env) -> bool:
        """Return whether the CLI knows the price of the agent's model. May block."""
        return False

    @classmethod
    def offered_models(cls, cwd: Path, env: Env) -> list[str] | None:
        """Return the only models that the CLI accepts, or None if it accepts any. May block."""
        return None

    @classmethod
    def models(cls, env: Env) -> list[str]:
        """Return models to suggest to a person. May block."""
        return []

    @classmethod
    def logged_in(cls, env: Env) -> bool | None:
        """Return whether the CLI has credentials, or None if that is unknown. May block."""
        return None

    @classmethod
    def describe(cls, event: Event) -> str | None:
        """Put an event in words. Return "" for noise, and None for another CLI's event."""
        return None

    @classmethod
    def delete_session(cls, session: str, env: Env) -> None:
        """Delete a stored conversation. Raises `Unusable` if that takes a CLI that does not run.

        May block.
        """

    def __init__(self, agent: Agent, context: ProcessContext) -> None:
        self.agent = agent
        self.context = context
        self.must_store_session = False
        """The agent may be interrupted, so its CLI must store the conversation."""
        self.session: str | None = None
        """The CLI's id for the conversation, once it is known."""
        self.is_resuming = False
        self.reply = Reply()
        self.diagnosis: Diagnosis | None = None
        """The latest trouble, until the agent makes progress again."""
        self.clock = AwakeClock()
        self.outage = Outage(self.clock)
        self.has_printed_event = False
        self.recent_text = ""
        """The end of what was printed since the last event."""
        self._stderr_trouble_at = -math.inf
        self._partial_lines = {"stdout": "", "stderr": ""}

    def resume(self, session: str) -> None:
        """Have `command_line` continue a stored conversation."""
        self.session = session
        self.is_resuming = True

    def command_line(self, brief: str, scratch: Path) -> CommandLine:
        """Return how to start the CLI. Files that it needs go into `scratch`. May block."""
        raise NotImplementedError

    def on_event(self, event: Event) -> None:
        raise NotImplementedError

    async def monitor(self) -> None:
        """Run beside the CLI, until cancelled when that ends."""

    def clean_up(self) -> None:
        """Run after the CLI, however it ended. May block."""

    def recover_usage(self) -> None:
        """Add the usage that the CLI has stored, but was stopped before it printed. May block."""

    def has_reached_model(self) -> bool:
        """Return whether the prompt is certainly part of the conversation."""
        return self.reply.model_answered or bool(self.reply.tokens)

    def must_delete_session(self) -> bool:
        """Return whether its conversation would have to be deleted, if the job ended now."""
        return False

    def on_output(self, stream: Stream, text: str) -> None:
        *lines, rest = text.split("\n")
        if lines:
            lines[0] = self._partial_lines[stream] + lines[0]
            self._partial_lines[stream] = ""
        if len(self._partial_lines[stream]) < LINE_LIMIT:
            self._partial_lines[stream] += rest
        for line in lines:
            if line:
                self._on_line(stream, line)

    def _on_line(self, stream: Stream, line: str) -> None:
        event = as_event(line) if stream == "stdout" else None
        if event:
            self.has_printed_event = True
            self.recent_text = ""
            with contextlib.suppress(*MALFORMED):
                self.on_event(event)
            return
        earlier_diagnosis = self.diagnosis
        self.on_text(line[:TEXT_LIMIT])
        if stream == "stderr" and self.diagnosis is not earlier_diagnosis:
            self._stderr_trouble_at = trio.current_time()

    def on_text(self, line: str) -> None:
        """Handle a line that is not an event."""
        self.recent_text = f"{self.recent_text}{line}\n"[-TEXT_LIMIT:]
        notice = find_notice(line)
        if notice:
            self.note_trouble(notice)

    def on_start_failure(self, program: str, error: OSError) -> None:
        self.diagnosis = Diagnosis("unusable", f"{program} cannot be run: {error}")

    def on_exit(self, exit: Exit) -> None:
        """Handle the CLI's own exit. This is not called if conductor stopped it."""
        for stream in STREAMS:
            self.on_output(stream, "\n")
        if not self.reply.finished and not self.diagnosis:
            self.diagnosis = self._diagnose_early_exit(exit)

    def _diagnose_early_exit(self, exit: Exit) -> Diagnosis:
        last_output = strip_ansi(self.recent_text).strip()[-1000:]
        text = f"{self.name} {exit} before the agent had finished"
        if last_output:
            text += f": {last_output}"
        if self.has_printed_event:
            # The agent ran, so the output may be that of its tools.
            return find_notice(last_output) or Diagnosis("error", text)
        diagnosis = diagnose(text)
        if exit.code and diagnosis.trouble == "error":
            # The CLI failed before any agent ran, which is not the task's doing.
            return Diagnosis("unusable", text)
        return diagnosis

    def note_progress(self) -> None:
        """Forget the latest trouble, because the agent got past it."""
        if self.outage.is_too_long():
            return
        if trio.current_time() <= self._stderr_trouble_at + STREAM_SKEW:
            return  # This progress may have been printed before the trouble.
        self.diagnosis = None
        self.outage.end()

    def note_answer(self) -> None:
        """Note that the model wrote text or called a tool."""
        self.reply.model_answered = True
        self.note_progress()

    def note_trouble(self, diagnosis: Diagnosis) -> None:
        if self.outage.is_too_long():
            return
        self.outage.extend(diagnosis, previous=self.diagnosis)
        self.diagnosis = diagnosis

    def add_usage(self, tokens: int, cost: float = 0) -> None:
        self.reply.tokens = (self.reply.tokens or 0) + tokens
        if cost > 0:  # The CLIs write 0 for a price that they do not know.
            self.reply.cost = (self.reply.cost or 0) + cost

    def with_prompt(self, brief: str) -> str:
        """Put the role's prompt before the brief, for a CLI that takes no system prompt."""
        if not self.agent.prompt or self.is_resuming:
            return brief
        return f"{self.agent.prompt}\n\n{brief}"

    def write_prompt(self, scratch: Path) -> Path:
        path = scratch / "prompt"
        path.write_text(self.agent.prompt, encoding="utf-8", errors="replace")
        return path

    def model_flag(self) -> list[str]:
        if not self.agent.model:
            return []
        return [f"--model={self.agent.model}"]
