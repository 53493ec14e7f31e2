"""A role that is a shell command: the brief on stdin, the message on stdout."""

import re
from pathlib import Path

import trio

from conductor_workers.agent import Agent, Unusable
from conductor_workers.process import Exit, ProcessContext, Stream
from conductor_workers.runners import COMMAND, cli_runners
from conductor_workers.runners.base import (
    MESSAGE_LIMIT,
    STREAM_SKEW,
    TEXT_LIMIT,
    CommandLine,
    Runner,
)
from conductor_workers.runners.calls import Env
from conductor_workers.runners.diagnosis import Diagnosis, find_notice, mentions


class Command(Runner):
    name = COMMAND
    login_hint = "Log in to the program that this role's command runs."

    prints_events = False
    reports_usage = False

    @classmethod
    def check_program(cls, agent: Agent, env: Env) -> None:
        if not agent.command:
            raise Unusable(
                f"the role `{agent.role}` has no command. "
                f"Set `command` under [agents.{agent.role}]."
            )

    @classmethod
    def state_folders(cls, agent: Agent, env: Env) -> list[Path]:
        return [path for cli in _clis_in(agent) for path in cli.state_folders(agent, env)]

    @classmethod
    def state_files(cls, agent: Agent, env: Env) -> list[Path]:
        return [path for cli in _clis_in(agent) for path in cli.state_files(agent, env)]

    def __init__(self, agent: Agent, context: ProcessContext) -> None:
        super().__init__(agent, context)
        self._notice_stream: Stream = "stdout"
        self._notice_at = 0.0

    def command_line(self, brief: str, scratch: Path) -> CommandLine:
        argv = ["/bin/sh", "-c", "--", self.agent.command or ""]
        if self.agent.model:
            return CommandLine(argv, brief, {"CONDUCTOR_MODEL": self.agent.model})
        return CommandLine(argv, brief)

    def on_output(self, stream: Stream, text: str) -> None:
        if stream == "stdout":
            self.reply.message = (self.reply.message + text)[-MESSAGE_LIMIT:]
            notice = find_notice(self.reply.message)
        else:
            self.recent_text = (self.recent_text + text)[-TEXT_LIMIT:]
            notice = find_notice(self.recent_text)

        if notice:
            self._notice_stream = stream
            self._notice_at = trio.current_time()
            # The same notice is found again with each chunk that follows it closely, which must
            # not count as a second refusal.
            self.note_progress()
            self.note_trouble(notice)
        elif self._is_after_notice(stream):
            self.note_progress()

    def _is_after_notice(self, stream: Stream) -> bool:
        """Return whether output that arrives now was certainly printed after the last notice."""
        if stream == self._notice_stream:
            return True
        return trio.current_time() > self._notice_at + STREAM_SKEW

    def on_exit(self, exit: Exit) -> None:
        if exit.ok:
            # A command that announced a retry and then succeeded got past its trouble.
            self.reply.finished = not self.diagnosis or mentions("retrying", self.diagnosis.text)
            return
        text = f"`{self.agent.command}` {exit}"
        last_output = exit.output.strip()[-1000:]
        if last_output:
            text += f": {last_output}"
        if exit.cannot_start:
            self.diagnosis = Diagnosis("unusable", text)
        elif not self.diagnosis:
            self.diagnosis = Diagnosis("error", text)


def _clis_in(agent: Agent) -> list[type[Runner]]:
    """The agent CLIs that a role's command names, and so probably starts."""
    words = re.findall(r"[\w.-]+", agent.command or "")
    return [cli for cli in cli_runners() if cli.name in words]
