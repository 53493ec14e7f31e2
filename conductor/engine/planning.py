"""A run's first phase, when it starts from a goal."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from conductor import cluster
from conductor.config.resolver import Config
from conductor.engine.preflight import agents_for, check_agents, resolve_run
from conductor.engine.session import open_session, step_context, until_stop
from conductor.engine.target_check import refuse_red_guess
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.landing.queue import LocalQueue
from conductor.plan.model import Plan
from conductor.state import paths, runs
from conductor.state.events import Opened, PlanningStarted
from conductor.state.run import Header, Listener, MissingRun, Run
from conductor.state.slots import local_workers
from conductor.state.status import INTERRUPTED
from conductor.steps.context import StepContext
from conductor.steps.plan import write_plan
from conductor_queue import sharing
from conductor_queue.locks import Lock, lock, try_lock


def start_planning(repo: Repo, header: Header) -> tuple[Run, Lock]:
    """Open and claim a run for a goal. A plan that is being revised stays in its run."""
    header, config = _prepare(repo, header, earlier_run=None)
    with lock(paths.start_lock(repo)):
        claimed = _claim_run_being_revised(repo, header)
        if claimed is None:
            run = runs.create(repo)
            claimed = run, run.claim()
        run, claim = claimed
        runs.make_latest(run)
        _open(run, header, config, to_revise=None)
    return run, claim


def restart_planning(run: Run, header: Header, to_revise: Plan | None = None) -> None:
    """Plan again in a claimed run whose planning was cut off, or whose plan is to be revised."""
    header, config = _prepare(run.repo, replace(header, base=""), earlier_run=run)
    _open(run, header, config, to_revise.as_data() if to_revise else run.progress.plan_to_revise)


def plan_file(run: Run) -> Path:
    return Path(run.header.options.output or run.paths.proposal)


async def make_plan(run: Run, listeners: Sequence[Listener]) -> Plan:
    """Have agents plan the run's goal, and write the plan to `plan_file`."""
    async with open_session(LocalQueue(run.repo), run.config.settings, run, listeners) as session:
        context = step_context(session.queue, session.outcomes, run, run.header.target)
        plan_until_stop = partial(until_stop, run, partial(_check_and_plan, context))
        plan = await session.until_signal(plan_until_stop)
        if plan is None:
            raise ConductorError("planning was interrupted", code=INTERRUPTED)
    text = json.dumps(plan.as_data(), indent=2, ensure_ascii=False)
    plan_file(run).write_text(text + "\n", encoding="utf-8")
    sharing.share(plan_file(run))
    return plan


def _prepare(repo: Repo, header: Header, earlier_run: Run | None) -> tuple[Header, Config]:
    """Check all that can be checked before the planning is paid for."""
    earlier_files = earlier_run.config.files if earlier_run else None
    config, tip = resolve_run(repo, header, {}, earlier_files, has_agents=True)
    settings = config.settings
    assert settings.target
    header = replace(header, target=settings.target, base=tip)
    needed_by = {"strategist": "planning", "planner": "planning"}
    if header.options.review:
        needed_by["reviewer"] = "planning"
    this_machine = local_workers(repo, settings)
    if settings.sandbox is not False:
        this_machine.check_sandbox()
    check_agents(this_machine, settings, agents_for(config, needed_by))
    if header.options.cluster:
        with cluster.connect(repo, header, settings) as machines:
            machines.admit_workers()
    return header, config


def _open(run: Run, header: Header, config: Config, to_revise: dict[str, Any] | None) -> None:
    run.record(Opened())
    run.record(PlanningStarted(to_revise))
    run.save(header, config)


def _claim_run_being_revised(repo: Repo, header: Header) -> tuple[Run, Lock] | None:
    """Find the run that planned from the same goal file to the same output, and never started."""
    options = header.options
    if options.goal_file is None or options.output is None:
        return None
    for run in runs.every(repo):
        try:
            earlier = run.header.options
            has_same_files = (earlier.goal_file, earlier.output) == (
                options.goal_file,
                options.output,
            )
            if not has_same_files or run.has_plan:
                continue
        except MissingRun:
            continue
        claim = try_lock(run.paths.claim)
        if claim:
            return run, claim
    return None


async def _check_and_plan(context: StepContext) -> Plan:
    header = context.run.header
    if header.options.will_run:
        await refuse_red_guess(context.run, context.settings, header.base)
    return await write_plan(context)
