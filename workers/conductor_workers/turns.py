"""An agent's turns on one brief: the first, and one more each time that the user interrupts."""

import contextlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from conductor_workers import steering
from conductor_workers.agent import Agent, Reply, SessionKeeper, StoredSession, Unusable, Watcher
from conductor_workers.process import ProcessContext, log_line
from conductor_workers.runners import runner_class
from conductor_workers.runners.base import Runner
from conductor_workers.runners.conversation import STOPPED, Conversation
from conductor_workers.runners.diagnosis import Diagnosis
from conductor_workers.steering import Inbox, Words


@dataclass(frozen=True)
class Turn:
    """One start of the CLI, which has ended."""

    runner: Runner
    diagnosis: Diagnosis | None
    was_interrupted: bool = False
    watcher_wants_stop: bool = False

    @property
    def failed_to_resume(self) -> bool:
        reply = self.runner.reply
        if not self.runner.is_resuming or self.was_interrupted or not self.diagnosis:
            return False
        if reply.model_answered or reply.tokens:
            return False
        # A new conversation would meet the provider's trouble too.
        return self.diagnosis.trouble in ("error", "unusable")

    @property
    def got_its_prompt(self) -> bool:
        if self.failed_to_resume:
            return False
        if self.runner.reply.finished or self.runner.has_reached_model():
            return True
        if self.runner.prints_events or self.was_interrupted:
            return False
        # A command shows no model. It had the prompt if it ran at all.
        return not self.diagnosis or self.diagnosis.trouble != "unusable"


class Turns:
    def __init__(
        self,
        agent: Agent,
        context: ProcessContext,
        *,
        log: Path,
        timeout: float,
        silence: float,
        watcher: Watcher | None,
        inbox: Inbox | None,
        after_interruption: Callable[[], None] | None,
        keeper: SessionKeeper | None,
    ) -> None:
        self._agent = agent
        self._context = context
        self._log = log
        self._timeout = timeout
        self._silence = silence
        self._watcher = watcher
        self._after_interruption = after_interruption
        self._can_be_interrupted = inbox is not None
        self._words = Words(inbox)
        self._words_heard = 0
        self._earlier: list[Reply] = []
        """The replies of the turns before the current one."""
        self._session_owner: Runner | None = None
        """The latest runner of the conversation that has yet to be closed."""
        self._keeper = keeper
        self._noted_session: StoredSession | None = None

    async def run(self, brief: str) -> Turn:
        """Take turns until the agent ends with no message waiting, and return the last."""
        try:
            return await self._take_turns(brief)
        finally:
            await self._close_session()

    def with_totals(self, reply: Reply) -> Reply:
        """Add the earlier turns to the last one's reply."""
        replies = [*self._earlier, reply]
        total = self._with_earlier_usage(reply)
        if any(each.tokens and each.cost is None for each in replies):
            # The sum of the other turns would pass for the whole cost.
            total.cost = None
        total.denied = list(dict.fromkeys(text for each in replies for text in each.denied))
        total.model_answered = any(each.model_answered for each in replies)
        total.words_heard = self._words_heard
        return total

    async def _take_turns(self, brief: str) -> Turn:
        session = None
        while True:
            self._words.take_waiting()
            messages = list(self._words.messages)
            if session:
                prompt = steering.prompt_to_resume(messages[self._words_heard :])
            else:
                await self._close_session()
                prompt = steering.prompt_to_start(messages, brief, has_begun=bool(self._earlier))

            turn = await self._take_turn(prompt, session)
            if turn.got_its_prompt:
                self._words_heard = len(messages)
            has_new_words = len(self._words.messages) > len(messages)
            if turn.watcher_wants_stop:
                return turn
            if turn.failed_to_resume:
                log_line(self._log, "The conversation could not be resumed. Starting a new one.")
                session = None
            elif turn.was_interrupted or (has_new_words and not turn.diagnosis):
                log_line(self._log, "Going on with a message from the user.")
                if session or turn.runner.has_reached_model():
                    session = turn.runner.session
                if self._after_interruption:
                    await trio.to_thread.run_sync(self._after_interruption)
            else:
                return turn
            self._earlier.append(turn.runner.reply)

    async def _take_turn(self, prompt: str, session: str | None) -> Turn:
        runner = self._new_runner(session)
        with tempfile.TemporaryDirectory(prefix="conductor-") as scratch:
            try:
                runner.check_program(self._agent, self._context.env)
                command_line = await trio.to_thread.run_sync(
                    runner.command_line, prompt, Path(scratch)
                )
            except (Unusable, OSError) as error:
                return Turn(runner, Diagnosis("unusable", str(error)))
            self._session_owner = runner
            self._note_session()
            conversation = Conversation(
                runner,
                self._timeout,
                self._silence,
                self._watch,
                self._words.wait_for_next,
                self._note_session,
            )
            try:
                diagnosis = await conversation.run(command_line, self._log)
            finally:
                with trio.CancelScope(shield=True):
                    await trio.to_thread.run_sync(runner.clean_up)

        must_stop = conversation.watcher_wants_stop
        if conversation.was_interrupted or self._earlier:
            must_stop |= await self._recover_usage(runner)
        if must_stop and conversation.was_interrupted:
            diagnosis = STOPPED
        return Turn(runner, diagnosis, conversation.was_interrupted, must_stop)

    def _new_runner(self, session: str | None) -> Runner:
        agent = self._agent
        if agent.budget_usd is not None:
            spent = sum(reply.cost or 0 for reply in self._earlier)
            agent = replace(agent, budget_usd=agent.budget_usd - spent)
        runner = runner_class(agent.runner)(agent, self._context)
        runner.must_store_session = self._can_be_interrupted
        if session:
            runner.resume(session)
        return runner

    async def _recover_usage(self, runner: Runner) -> bool:
        """Count what the CLI did not print, and return whether the watcher wants a stop."""
        reply = runner.reply
        usage_before = (reply.tokens, reply.cost)
        await trio.to_thread.run_sync(runner.recover_usage)
        if (reply.tokens, reply.cost) == usage_before:
            return False
        return self._watch(reply)

    def _watch(self, reply: Reply) -> bool:
        if not self._watcher:
            return False
        return self._watcher(self._with_earlier_usage(reply))

    def _with_earlier_usage(self, reply: Reply) -> Reply:
        replies = [*self._earlier, reply]
        token_counts = [each.tokens for each in replies if each.tokens is not None]
        costs = [each.cost for each in replies if each.cost is not None]
        total = replace(reply)
        if token_counts:
            total.tokens = sum(token_counts)
        if costs:
            total.cost = sum(costs)
        return total

    def _note_session(self) -> None:
        runner = self._session_owner
        if not self._keeper or not runner or not runner.session:
            return
        if self._noted_session or not runner.must_delete_session():
            return
        env = self._context.env
        variables = {name: env[name] for name in runner.session_variables if name in env}
        self._noted_session = StoredSession(runner.name, runner.session, variables)
        self._keeper.note_session(self._noted_session)

    async def _close_session(self) -> None:
        runner, self._session_owner = self._session_owner, None
        noted, self._noted_session = self._noted_session, None
        if runner and runner.session and runner.must_delete_session():
            with trio.CancelScope(shield=True), contextlib.suppress(Unusable):
                await trio.to_thread.run_sync(
                    runner.delete_session, runner.session, self._context.env
                )
        if self._keeper and noted:
            self._keeper.forget_session(noted)
