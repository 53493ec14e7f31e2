"""Every start of a command or an agent: choosing the model, keeping the books, and the provider's troubles."""

import time
from dataclasses import replace
from typing import Any

import trio

from conductor.agents.roles import find_role
from conductor.errors import ConductorError
from conductor.git import refs as pins
from conductor.landing.gates import setup_of
from conductor.state import limits
from conductor.steps.context import Context, Halt, Later
from conductor.text import clip, one_line
from conductor_workers.agent import Agent, Reply, Unusable
from conductor_workers.git import GitError
from conductor_workers.job import Job, LocalWorkers, Result, Workers
from conductor_workers.runners import runner_class


async def available(context: Context, name: str, workers: Workers | None = None) -> Agent:
    """The role, on the first of its models that is not paused. It is to run on `workers`, or else on this machine."""
    if reason := over_budget(context):
        raise Halt(reason)
    try:
        role = find_role(context.roles, name)
    except ConductorError as error:
        raise Unusable(str(error)) from None
    workers = workers or LocalWorkers(context.site)
    key = role.agent, isinstance(workers, LocalWorkers)
    if key not in context.checked:
        context.checked[key] = await trio.to_thread.run_sync(
            workers.check, role.agent, abandon_on_cancel=True
        )
    agent = context.checked[key]
    choices = [agent, *(replace(agent, model=model) for model in role.fallback_models)]
    pauses = {choice: limits.paused_until(context.repo, choice) for choice in choices}
    if not (free := [choice for choice, until in pauses.items() if until <= time.time()]):
        raise Later(
            f"{agent.model or agent.role} has hit its provider's limit", min(pauses.values())
        )
    if context.settings.budget_usd and not await trio.to_thread.run_sync(
        workers.reports_cost, free[0]
    ):
        raise Unusable(no_cost(free[0]))
    return free[0]


def no_cost(agent: Agent) -> str:
    runs_on = " ".join(filter(None, [agent.runner, agent.model]))
    return f"budget_usd cannot be enforced, because {agent.role} ({runs_on}) reports no cost"


def over_budget(context: Context) -> str:
    settings, tally = context.settings, context.run.tally
    if settings.budget_usd and tally.cost >= settings.budget_usd:
        return f"the budget of ${settings.budget_usd:g} is spent (${tally.cost:.2f}); conductor resume --budget-usd N"
    if settings.budget_tokens and tally.tokens >= settings.budget_tokens:
        return f"the budget of {settings.budget_tokens} tokens is spent; conductor resume --budget-tokens N"
    return ""


class Launching:
    """One launch, from `started` to `ended` in the journal."""

    def __init__(
        self,
        context: Context,
        id: str,
        ticket: str,
        purpose: str,
        agent: Agent | None,
        **details: Any,
    ) -> None:
        self.context = context
        self.agent = agent
        self.key, self.log = context.run.new_log(f"{id}-{purpose}")
        self.ref = pins.new_ref(ticket, purpose)
        who = {"role": agent.role, "runner": agent.runner, "model": agent.model} if agent else {}
        context.run.record(
            "started",
            key=self.key,
            id=id,
            ticket=ticket,
            purpose=purpose,
            ref=self.ref,
            **who,
            **details,
        )

    def placed(self, machine: str, slot: int) -> None:
        self.context.run.record("placed", key=self.key, machine=machine, slot=slot)

    def watch(self, reply: Reply) -> bool:
        self.context.run.record("usage", key=self.key, tokens=reply.tokens, cost=reply.cost)
        return bool(over_budget(self.context))

    async def perform(self, workers: Workers, job: Job) -> Result:
        try:
            return await workers.work(job, self.log, self.placed, self.watch)
        except (Halt, GitError) as error:
            self.end(str(error), None)
            raise

    def end(self, reason: str, reply: Reply | None) -> None:
        """Raises for trouble that is not the task's."""
        usage = (
            {"tokens": reply.tokens, "cost": reply.cost, "message": clip(reply.message, 4000)}
            if reply
            else {}
        )
        self.context.run.record("ended", key=self.key, reason=reason, **usage)
        if not (reply and self.agent):
            return
        match reply.trouble:
            case "limit":
                limits.pause(self.context.repo, self.agent, reply.retry_at)
                raise Later(reply.detail, 0)  # At once: a fallback model may be free.
            case "login":
                raise Halt(f"{self.agent.role} is not logged in: {reply.detail}")
            case "stopped":
                raise Halt(over_budget(self.context))
            case "unusable":
                raise Unusable(reply.detail)
        limits.lift(self.context.repo, self.agent)
        settings = self.context.settings
        blind = (settings.budget_tokens and reply.tokens is None) or (
            settings.budget_usd and reply.cost is None
        )
        if blind and (
            reply.tokens
            or (reply.trouble == "timeout" and runner_class(self.agent.runner).reports_usage)
        ):
            self.context.halted = (
                f"{self.agent.role} ended without reporting its usage, so the budget may be spent"
            )


def job_for(
    context: Context,
    launch: Launching,
    id: str,
    task: str | Agent,
    minutes: float | None,
    **details: Any,
) -> Job:
    settings = context.settings
    return Job(
        run=context.run.id,
        workstream=id,
        ref=launch.ref,
        task=task,
        setup=setup_of(settings),
        timeout=(minutes or settings.workstream_timeout_minutes) * 60,
        silence=settings.idle_timeout_minutes * 60,
        commit_timeout=settings.commit_timeout_minutes * 60,
        **details,
    )


async def consult(
    context: Context, role: str, brief: str, commit: str, id: str, ticket: str, purpose: str
) -> Reply:
    """Ask a role that only reads, in a slot that holds `commit`. Nothing that it changes can land."""
    agent = replace(await available(context, role), read_only=True)
    attempt = 1 + sum(launch.purpose == purpose for launch in context.run.of(id).launches)
    launch = Launching(context, id, ticket, purpose, agent, attempt=attempt)
    job = job_for(
        context, launch, id, agent, None, attempt=attempt, base=commit, start=commit, brief=brief
    )
    # A plan needs no installed project, and may be what mends a broken install.
    job = replace(job, setup=replace(job.setup, command=None)) if purpose == "plan" else job
    result = await launch.perform(LocalWorkers(context.site), job)
    launch.end(result.reason, result.reply)
    return result.reply or Reply(detail=explained(result))


def explained(result: Result) -> str:
    """The reason, with the last of what was printed."""
    lines = [line for line in result.output.splitlines() if line.strip()]
    return f"{result.reason}: {one_line(' '.join(lines[-2:]))}" if lines else result.reason
