"""Asking an agent, whichever CLI it runs in."""

import codecs
import contextlib
import functools
import math
import re
import tempfile
from dataclasses import replace
from pathlib import Path

import trio

from conductor_workers.agent import Agent, Reply, Unusable, Watcher
from conductor_workers.process import ProcessContext, Stream, job_environment, supervise
from conductor_workers.runners import cli_runners, runner_class
from conductor_workers.runners.base import MALFORMED, MESSAGE_LIMIT, Env, Launch, Runner, as_event
from conductor_workers.runners.faults import Fault, banner, plain

SUBSCRIPTION = re.compile(r"(?i)you.ve (hit|reached) your|[\w ]{0,12}usage limit reached")
"""Gateways pass these on as if the model had said them."""

LINGER = 30.0
"""Seconds that a CLI may take to exit after its agent has finished."""


async def ask(
    agent: Agent,
    brief: str,
    place: ProcessContext,
    *,
    log: Path,
    timeout: float,
    silence: float,
    watcher: Watcher | None = None,
) -> Reply:
    """Whatever the CLI or its provider does comes back as a reply, which has either finished or met trouble."""
    runner = runner_class(agent.runner)(agent, place)
    with tempfile.TemporaryDirectory(prefix="conductor-") as scratch:
        try:
            runner.check_program(agent, place.env)
            launch = await trio.to_thread.run_sync(runner.launch, brief, Path(scratch))
        except (Unusable, OSError) as error:
            return Reply(trouble="unusable", detail=str(error))
        try:
            fault = await _converse(runner, launch, log, timeout, silence, watcher)
        finally:
            with trio.CancelScope(shield=True):
                await trio.to_thread.run_sync(runner.tidy)
    reply = replace(runner.reply, message=runner.reply.message[-MESSAGE_LIMIT:])
    # What a model wrote at the end of a turn that it finished is its report, whatever that is about.
    report = reply.finished and reply.tokens and not SUBSCRIPTION.match(reply.message)
    if not fault and runner.prints_events and not report:
        fault = banner(reply.message, whole=True)
    if not fault:
        return reply
    remedy = f" {runner.login}" if fault.trouble == "login" else ""
    detail = f"{fault.text.rstrip('.')}.{remedy}" if remedy else fault.text
    return replace(
        reply, finished=False, trouble=fault.trouble, detail=detail, retry_at=fault.retry_at
    )


async def _converse(
    runner: Runner,
    launch: Launch,
    log: Path,
    timeout: float,
    silence: float,
    watcher: Watcher | None,
) -> Fault | None:
    reply = runner.reply
    decoders = {
        stream: codecs.getincrementaldecoder("utf-8")("replace") for stream in ("stdout", "stderr")
    }
    total, quiet, watched = (
        trio.move_on_after(timeout),
        trio.move_on_after(silence),
        trio.CancelScope(),
    )

    @functools.cache
    def verdict() -> Fault | None:
        if runner.fault and runner.fault.trouble == "unusable":
            return runner.fault
        if reply.finished:
            return None
        if watched.cancel_called:
            return Fault("stopped", "the agent was stopped")
        if runner.fault and not (
            runner.fault.trouble == "error" and (total.cancel_called or quiet.cancel_called)
        ):
            return runner.fault
        if total.cancel_called:
            return Fault("timeout", f"timed out after {timeout:g} s")
        return Fault("silence", f"was silent for {silence:g} s")

    def listen(stream: Stream, chunk: bytes) -> bool:
        if any(scope.cancel_called for scope in (total, quiet, watched, runner.patience)):
            verdict()  # Fixed now: what a CLI prints as it is interrupted often looks like an outage.
        usage = (reply.tokens, reply.cost)
        runner.on_output(stream, decoders[stream].decode(chunk))
        quiet.deadline = trio.current_time() + (min(silence, LINGER) if reply.finished else silence)
        if watcher and usage != (reply.tokens, reply.cost) and watcher(replace(reply)):
            watched.cancel()
        return False

    place = replace(runner.place, env={**runner.place.env, **launch.env})
    stdin = launch.stdin.encode(errors="replace")
    async with trio.open_nursery() as nursery:
        nursery.start_soon(runner.accompany)
        with total, quiet, watched, runner.patience:
            try:
                runner.on_exit(
                    await supervise(
                        launch.argv, place, log=log, timeout=math.inf, stdin=stdin, listener=listen
                    )
                )
            except OSError as error:
                runner.fault = Fault("unusable", f"{launch.argv[0]} cannot be run: {error}")
        nursery.cancel_scope.cancel()
    return verdict()


def check(agent: Agent, cwd: Path, env: Env) -> Agent:
    """The agent with the model that it will use, where conductor has to choose it. Blocks; raises `Unusable`."""
    runner = runner_class(agent.runner)
    runner.check_program(agent, env)
    return replace(agent, model=runner.choose_model(agent, cwd, env))


def models(runner: str, env: Env) -> list[str]:
    """Empty where the CLI does not say. Blocks."""
    with contextlib.suppress(Unusable, *MALFORMED):
        return runner_class(runner).models(env)
    return []


def logged_in(runner: str, env: Env) -> bool | None:
    """Whether the CLI has credentials, which the provider may still refuse; None where it cannot be told. Blocks."""
    with contextlib.suppress(Unusable, OSError):
        return runner_class(runner).logged_in(env)
    return None


def reports_cost(agent: Agent, cwd: Path | None = None, env: Env | None = None) -> bool:
    """Whether a dollar budget can be enforced on a checked agent. Blocks."""
    runner = runner_class(agent.runner)
    return runner.reports_cost(agent, cwd or Path.cwd(), env or job_environment())


def readable(line: str) -> str | None:
    """A line of a log as a person would have it; None for noise."""
    if event := as_event(line):
        for runner in cli_runners():
            with contextlib.suppress(*MALFORMED):
                if (text := runner.describe(event)) is not None:
                    text = " ".join(plain(text).split())
                    return text[:299] + "\u2026" if len(text) > 300 else text or None
    return line
