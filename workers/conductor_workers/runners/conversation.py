"""One start of an agent's CLI: passing its output to the runner, and stopping it when due."""

import codecs
import math
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

import trio

from conductor_workers.agent import Watcher
from conductor_workers.process import Stream, strays, supervise
from conductor_workers.process.activity import Activity
from conductor_workers.process.clock import TICK, sleep_awake
from conductor_workers.process.output import STREAMS
from conductor_workers.runners import CLI_NAMES
from conductor_workers.runners.base import CommandLine, Runner
from conductor_workers.runners.diagnosis import Diagnosis

LINGER = 30.0
"""Seconds that a CLI may take to exit after its agent has finished."""
LONGEST_ACTIVITY_INTERVAL = 10.0
"""The most seconds between two looks at the agent's processes."""
WORKING_SHARE = 0.02
"""The share of one processor from which the agent's commands count as working."""
STOPPED = Diagnosis("stopped", "the agent was stopped")
INTERRUPTED = Diagnosis("error", "the agent was interrupted")


class Conversation:
    def __init__(
        self,
        runner: Runner,
        timeout: float,
        silence: float,
        watcher: Watcher | None,
        wait_for_user: Callable[[], Awaitable[None]],
        on_session: Callable[[], None],
    ) -> None:
        """The agent is interrupted when `wait_for_user` returns.

        `on_session` is called if the CLI's output gives the id of its conversation.
        """
        self._on_session = on_session
        self._runner = runner
        self._timeout = timeout
        self._silence = silence
        self._watcher = watcher
        self.watcher_wants_stop = False
        self._wait_for_user = wait_for_user
        self._user_has_spoken = False
        self._mark = runner.context.mark or strays.new_mark()
        self._deadline = runner.clock.now() + timeout
        self._silence_deadline = runner.clock.now() + silence
        decoder = codecs.getincrementaldecoder("utf-8")
        self._decoders = {stream: decoder(errors="replace") for stream in STREAMS}
        self._running = trio.CancelScope()
        self._stop_reason: Diagnosis | None = None
        """The timeout, the watcher or the interruption that stopped the CLI."""
        self._outcome: Diagnosis | None = None
        self._outcome_is_final = False
        self._had_finished = False
        """Whether the agent had finished when the outcome became final."""

    async def run(self, command_line: CommandLine, log: Path) -> Diagnosis | None:
        """Run the CLI. Return why its agent did not finish, or None if it did."""
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._runner.monitor)
            nursery.start_soon(self._enforce_deadlines)
            nursery.start_soon(self._watch_activity)
            nursery.start_soon(self._listen_to_user)
            with self._running:
                await self._run_program(command_line, log)
            nursery.cancel_scope.cancel()
        self._settle_outcome()
        self._runner.reply.finished = self._had_finished
        return self._outcome

    @property
    def was_interrupted(self) -> bool:
        """Whether the CLI was stopped for the user, and had not just ended by itself."""
        return self._stop_reason is INTERRUPTED and self._running.cancelled_caught

    async def _listen_to_user(self) -> None:
        await self._wait_for_user()
        self._user_has_spoken = True
        self._stop_if_due()

    async def _run_program(self, command_line: CommandLine, log: Path) -> None:
        runner = self._runner
        env = {**runner.context.env, **command_line.env}
        sandbox = None if runner.has_own_sandbox else runner.context.sandbox
        try:
            exit = await supervise(
                command_line.argv,
                replace(runner.context, env=env, sandbox=sandbox, mark=self._mark),
                log=log,
                timeout=math.inf,
                stdin=command_line.stdin.encode(errors="replace"),
                listener=self._on_output,
            )
        except OSError as error:
            runner.on_start_failure(command_line.argv[0], error)
        else:
            runner.on_exit(exit)

    async def _enforce_deadlines(self) -> None:
        while not self._running.cancel_called:
            await trio.sleep(TICK)
            self._stop_if_due()

    async def _watch_activity(self) -> None:
        """Count the work of the agent's commands as output: a CLI prints nothing while one runs."""
        # An idle CLI uses some processor time too, and one that hangs may use a lot.
        activity = Activity(self._mark, ignored_programs=CLI_NAMES)
        interval = min(self._silence / 4, LONGEST_ACTIVITY_INTERVAL)
        while True:
            await sleep_awake(interval)
            used = await trio.to_thread.run_sync(activity.new_cpu_seconds)
            if used >= interval * WORKING_SHARE and not self._runner.reply.finished:
                self._silence_deadline = self._runner.clock.now() + self._silence

    def _stop_if_due(self) -> None:
        now = self._runner.clock.now()
        if self.watcher_wants_stop and not self._runner.reply.finished:
            # A CLI that seems to have finished is left to exit, or to show that it goes on.
            self._stop(STOPPED)
        elif self._user_has_spoken and not self._runner.reply.finished:
            self._stop(INTERRUPTED)
        elif now >= self._deadline:
            self._stop(Diagnosis("timeout", f"timed out after {self._timeout:g} s"))
        elif now >= self._silence_deadline:
            self._stop(Diagnosis("silence", f"was silent for {self._silence:g} s"))
        elif self._runner.outage.is_too_long():
            self._running.cancel()

    def _stop(self, reason: Diagnosis) -> None:
        if not self._running.cancel_called:
            self._stop_reason = reason
            self._running.cancel()

    def _on_output(self, stream: Stream, chunk: bytes) -> None:
        if self._running.cancel_called:
            # What a CLI prints as it is interrupted often looks like an outage, and must not count.
            self._settle_outcome()

        reply = self._runner.reply
        usage_before = (reply.tokens, reply.cost)
        session_before = self._runner.session
        self._runner.on_output(stream, self._decoders[stream].decode(chunk))
        if self._runner.session != session_before:
            self._on_session()

        allowed_silence = self._silence
        if reply.finished:
            allowed_silence = min(allowed_silence, LINGER)
        self._silence_deadline = self._runner.clock.now() + allowed_silence

        usage_grew = (reply.tokens, reply.cost) != usage_before
        if usage_grew and self._watcher and self._watcher(replace(reply)):
            self.watcher_wants_stop = True
        self._stop_if_due()

    def _settle_outcome(self) -> None:
        if not self._outcome_is_final:
            self._outcome = self._current_outcome()
            self._had_finished = self._runner.reply.finished
            self._outcome_is_final = True

    def _current_outcome(self) -> Diagnosis | None:
        diagnosis = self._runner.diagnosis
        if diagnosis and diagnosis.trouble == "unusable":
            return diagnosis
        if self._runner.reply.finished:
            return None
        if self._stop_reason and self._stop_reason.trouble == "stopped":
            return self._stop_reason
        if diagnosis and diagnosis.trouble != "error":
            # Trouble with the provider explains a timeout, which then is not the task's doing.
            return diagnosis
        return self._stop_reason or diagnosis
