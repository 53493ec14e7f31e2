"""From a goal to a plan: the strategist studies the repository, the planner writes, the reviewer may send it back."""

import contextlib
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import trio

from conductor.agents import background, briefs
from conductor.agents.roles import find_role
from conductor.config.resolver import choose_target, resolve
from conductor.config.sources import local_files
from conductor.engine import preflight
from conductor.engine.conduct import INTERRUPTED, attending, until_signal
from conductor.engine.loop import TICK
from conductor.errors import ConductorError
from conductor.git import branches
from conductor.git.repository import Repo
from conductor.plan.model import Plan
from conductor.plan.read import parse
from conductor.state import limits, runs
from conductor.state.runs import Header, Listener, Run
from conductor.steps.context import Context, Halt, Later, Session, site_of
from conductor.steps.launch import consult
from conductor.steps.review import approves
from conductor.text import one_line
from conductor_queue.locks import Lock
from conductor_workers.agent import Reply, Unusable
from conductor_workers.job import LocalWorkers

MOST_RETURNS = 2
MOST_REVIEWS = 3


def begin(repo: Repo, header: Header) -> tuple[Run, Lock]:
    model = header.options.get("default_model")
    target = choose_target(repo, header.flags.get("target"), repo.current_branch())
    config = resolve(local_files(repo, target), flags=header.flags, default_model=model)
    settings = config.settings
    tip = branches.tip_or_start(repo, target, may_create="target" in header.flags)
    names = ["strategist", "planner", *(["reviewer"] if header.options.get("review") else [])]
    agents = preflight.roles_of(config, dict.fromkeys(names, "planning"))
    preflight.check_agents(LocalWorkers(site_of(repo, settings)), settings, agents)
    if header.options.get("cluster"):  # Before the planning is paid for.
        from conductor.cluster.machines import Roster

        with contextlib.closing(
            Roster(repo, replace(header, target=target, base=tip), settings)
        ) as roster:
            roster.muster()
    run = runs.new(repo)
    run.save(replace(header, target=target, base=tip), config)
    claim = run.claim()
    limits.forget(repo)
    run.record("opened")
    return run, claim


def plan_file(run: Run) -> Path:
    return Path(run.header.options.get("output") or run.folder / "proposal.json")


async def make_plan(run: Run, proposed: dict[str, Any], *listeners: Listener) -> Plan:
    """Writes it to `plan_file`, with the settings that conductor itself has `proposed`."""
    session = Session(run.repo, *listeners)
    context, plans = session.conduct(run), []

    async def work() -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(_obey_stop, run, nursery.cancel_scope)
            plans.append(await _plan(context))
            nursery.cancel_scope.cancel()

    async with attending(session, run.settings) as signals:
        await until_signal(work, signals)
        if not plans:
            raise ConductorError("planning was interrupted", code=INTERRUPTED)
    # Only the goal and the workstreams are the model's to choose.
    written = {
        "goal": run.header.goal,
        **proposed,
        **plans[0].model_dump(exclude_unset=True, include={"workstreams"}),
    }
    plan_file(run).write_text(
        json.dumps(written, indent=2, ensure_ascii=False) + "\n", encoding="utf-8"
    )
    return Plan.from_data(written)


async def _obey_stop(run: Run, scope: trio.CancelScope) -> None:
    while run.tally.request != "stop":
        await trio.sleep(TICK)
        run.refresh()
    scope.cancel()


async def _plan(context: Context) -> Plan:
    goal, rules = context.run.header.goal, background.rules(context.repo, context.config)
    roles = {
        name: role.description
        for name, role in context.roles.items()
        if name not in ("manager", "planner")
    }
    risks = (await _ask(context, "strategist", briefs.strategy(goal, rules))).message
    draft = faults = ""
    returns = reviews = 0
    while True:
        draft = (
            await _ask(context, "planner", briefs.plan(goal, roles, risks, draft, faults, rules))
        ).message
        try:
            if (
                "workstreams" not in draft
            ):  # A list of questions would otherwise pass for a tasks.md.
                raise ConductorError("the message holds no JSON object with `workstreams`")
            plan = parse(draft, "the plan")
            for role in filter(None, (workstream.role for workstream in plan.workstreams)):
                if find_role(context.roles, role).agent.role not in roles:
                    raise ConductorError(f"the role `{role}` takes no workstreams")
        except ConductorError as error:
            faults = f"{error}\n{error.hint}".strip()
            if (returns := returns + 1) > MOST_RETURNS:
                reason = f"the planner gave no valid plan in {returns} tries: {error}"
                raise ConductorError(
                    reason, f"Its last message was: {one_line(draft, 400)}", code=1
                ) from None
            continue
        if not context.run.header.options.get("review"):
            return plan
        verdict = await _ask(context, "reviewer", briefs.review_plan(goal, draft, rules))
        if approves(verdict):
            return plan
        faults, returns = verdict.message, 0
        if (reviews := reviews + 1) == MOST_REVIEWS:
            reason = f"the reviewer had not approved the plan after {reviews} rounds: {one_line(faults, 600)}"
            raise ConductorError(reason, "Sharpen the goal, or plan without --review.", code=1)


async def _ask(context: Context, role: str, brief: str) -> Reply:
    run, deadline = context.run, trio.current_time() + context.settings.max_wait_hours * 3600
    while True:
        try:
            reply = await consult(
                context, role, brief, run.header.base, role, f"plan-{run.id}", "plan"
            )
            break
        except Later as later:
            if trio.current_time() + later.until - time.time() > deadline:
                raise ConductorError(f"{later}, for longer than max_wait_hours", code=1) from None
            if later.until:
                run.record(
                    "waiting",
                    id=role,
                    reason=f"{later}; next try {time.ctime(later.until)}",
                    until=later.until,
                )
            while time.time() < later.until:
                await trio.sleep(TICK)
        except (Halt, Unusable) as error:
            raise ConductorError(str(error), code=1) from None
    if not reply.finished:
        raise ConductorError(
            f"the {role} did not finish: {reply.detail}", f"See `conductor logs {role}`.", code=1
        )
    run.record("verdict", id=role, state="unchanged", quiet=True)
    return reply
