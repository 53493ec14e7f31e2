"""A role that is a shell command: the brief on stdin, the message on stdout."""

from pathlib import Path

import trio

from conductor_workers.agent import Agent, Unusable
from conductor_workers.process import Exit, Stream
from conductor_workers.runners.base import MESSAGE_LIMIT, SKEW, Env, Launch, Runner
from conductor_workers.runners.faults import Fault, banner, says


class Command(Runner):
    name = "command"
    login = "Log in to the program that this role's command runs."

    prints_events = False
    reports_usage = False

    noticed: tuple[Stream, float] = ("stdout", 0)

    @classmethod
    def check_program(cls, agent: Agent, env: Env) -> None:
        if not agent.command:
            raise Unusable(
                f"the role `{agent.role}` has no command. "
                f"Set `command` under [agents.{agent.role}]."
            )

    def launch(self, brief: str, scratch: Path) -> Launch:
        model = ["env", f"CONDUCTOR_MODEL={self.agent.model}"] if self.agent.model else []
        return Launch([*model, "/bin/sh", "-c", "--", self.agent.command or ""], brief)

    def on_output(self, stream: Stream, text: str) -> None:
        if stream == "stdout":
            self.reply.message = (self.reply.message + text)[-MESSAGE_LIMIT:]
        else:
            self.chatter = (self.chatter + text)[-4000:]
        if fault := banner(self.reply.message if stream == "stdout" else self.chatter):
            self.noticed = (stream, trio.current_time())
            self.progress()
            self.complain(fault)
        elif stream == self.noticed[0] or trio.current_time() > self.noticed[1] + SKEW:
            self.progress()

    def on_exit(self, exit: Exit) -> None:
        self.reply.finished = exit.ok and (not self.fault or says("retrying", self.fault.text))
        text = f"`{self.agent.command}` {exit}: {exit.output.strip()[-1000:]}".removesuffix(": ")
        if exit.cannot_start:
            self.fault = Fault("unusable", text)
        elif not exit.ok:
            self.fault = self.fault or Fault("error", text)
