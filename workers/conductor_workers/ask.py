"""Asking an agent, whichever CLI it runs in."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from conductor_workers.agent import Agent, Reply, SessionKeeper, Unusable, Watcher
from conductor_workers.process import ProcessContext, job_environment
from conductor_workers.runners import cli_runners, runner_class
from conductor_workers.runners.base import MESSAGE_LIMIT, Runner
from conductor_workers.runners.calls import Env
from conductor_workers.runners.diagnosis import Diagnosis, find_notice
from conductor_workers.runners.events import MALFORMED, as_event, one_short_line
from conductor_workers.sandbox import refusals, writable
from conductor_workers.steering import Inbox
from conductor_workers.turns import Turns

SUBSCRIPTION_LIMIT = re.compile(r"(?i)you.ve (hit|reached) your|[\w ]{0,12}usage limit reached")
"""Gateways pass these notices on as if the model had written them."""

LONGEST_READABLE_LINE = 300


async def ask(
    agent: Agent,
    brief: str,
    context: ProcessContext,
    *,
    log: Path,
    timeout: float,
    silence: float,
    watcher: Watcher | None = None,
    inbox: Inbox | None = None,
    after_interruption: Callable[[], None] | None = None,
    keeper: SessionKeeper | None = None,
) -> Reply:
    """Run an agent on a brief. Each message from `inbox` interrupts it and starts a new turn.

    `after_interruption` runs between two turns, when none of the agent's processes is left. It may
    block.

    No failure of the CLI or its provider raises: the reply has either finished or met trouble.
    """
    context = _with_own_state(agent, context)
    turns = Turns(
        agent,
        context,
        log=log,
        timeout=timeout,
        silence=silence,
        watcher=watcher,
        inbox=inbox,
        after_interruption=after_interruption,
        keeper=keeper,
    )
    last_turn = await turns.run(brief)
    reply = _final_reply(last_turn.runner, last_turn.diagnosis)
    return _with_refusal(turns.with_totals(reply), context)


def _with_own_state(agent: Agent, context: ProcessContext) -> ProcessContext:
    """Let a confined CLI write where it keeps its login and its sessions."""
    if context.sandbox is None:
        return context
    runner = runner_class(agent.runner)
    folders = runner.state_folders(agent, context.env)
    writable.make_folders(folders)
    files = runner.state_files(agent, context.env)
    return replace(context, sandbox=context.sandbox.allowing(*folders, *files))


def _with_refusal(reply: Reply, context: ProcessContext) -> Reply:
    if context.sandbox is None or reply.trouble not in (None, "error", "unusable"):
        return reply
    last_words = reply.detail if reply.trouble else reply.message
    path = refusals.refused_path(last_words, context.sandbox, context.cwd)
    if path and reply.trouble:
        return replace(reply, refused=path, detail=f"{refusals.describe(path)}: {reply.detail}")
    return replace(reply, refused=path)


def _final_reply(runner: Runner, diagnosis: Diagnosis | None) -> Reply:
    reply = replace(runner.reply, message=runner.reply.message[-MESSAGE_LIMIT:])
    if not diagnosis and runner.prints_events and not _is_written_by_model(reply):
        diagnosis = find_notice(reply.message, whole=True)
    if not diagnosis:
        return reply
    detail = diagnosis.text
    if diagnosis.trouble == "login":
        detail = f"{detail.rstrip('.')}. {runner.login_hint}"
    return replace(
        reply, finished=False, trouble=diagnosis.trouble, detail=detail, retry_at=diagnosis.retry_at
    )


def _is_written_by_model(reply: Reply) -> bool:
    """Return whether the message is a model's report, which is no notice whatever it is about."""
    if not reply.finished or not reply.tokens:
        return False
    return not SUBSCRIPTION_LIMIT.match(reply.message)


def check(agent: Agent, cwd: Path, env: Env) -> Agent:
    """Return the agent with its model, where conductor has to choose that. Blocks.

    Raises `Unusable` if the agent cannot run here.
    """
    runner = runner_class(agent.runner)
    runner.check_program(agent, env)
    return replace(agent, model=runner.choose_model(agent, cwd, env))


def models(runner: str, env: Env) -> list[str]:
    """Return the CLI's models, or none if it does not list them. Blocks."""
    try:
        return runner_class(runner).models(env)
    except (Unusable, *MALFORMED):
        return []


def logged_in(runner: str, env: Env) -> bool | None:
    """Return whether the CLI has credentials, or None if that is unknown. Blocks.

    The provider may still refuse them.
    """
    try:
        return runner_class(runner).logged_in(env)
    except (Unusable, OSError):
        return None


def reports_cost(agent: Agent, cwd: Path | None = None, env: Env | None = None) -> bool:
    """Return whether a dollar budget can be enforced on a checked agent. Blocks."""
    runner = runner_class(agent.runner)
    return runner.reports_cost(agent, cwd or Path.cwd(), env or job_environment())


def readable(line: str) -> str | None:
    """Put a line of an agent's log in words for a person. Return None for noise."""
    event = as_event(line)
    if not event:
        return line
    for runner in cli_runners():
        try:
            description = runner.describe(event)
        except MALFORMED:
            continue
        if description is not None:
            return one_short_line(description, LONGEST_READABLE_LINE) or None
    return line
