"""A role that is a shell command: the brief on stdin, the message on stdout."""

from pathlib import Path

from conductor_workers.process import Exit, Stream
from conductor_workers.runners.base import MESSAGE_LIMIT, Launch, Runner
from conductor_workers.runners.faults import Fault, banner


class Command(Runner):
    login = "Log in to the program that this role's command runs."

    def launch(self, brief: str, scratch: Path) -> Launch:
        return Launch(["/bin/sh", "-c", "--", self.agent.command or ""], brief)

    def on_output(self, stream: Stream, text: str) -> None:
        if stream == "stdout":
            self.reply.message = (self.reply.message + text)[-MESSAGE_LIMIT:]
        self.chatter = (self.chatter + text)[-4000:]
        self.progress()
        if fault := banner(self.chatter):
            self.complain(fault)

    def on_exit(self, exit: Exit) -> None:
        self.reply.finished = exit.ok and not self.fault
        text = f"`{self.agent.command}` {exit}: {self.chatter.strip()[-1000:]}".removesuffix(": ")
        if exit.cannot_start:
            self.fault = Fault("unusable", text)
        elif not exit.ok:
            self.fault = self.fault or Fault("error", text)
