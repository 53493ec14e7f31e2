"""One attempt at a workstream: what it starts from, and running it."""

from collections.abc import Collection
from dataclasses import replace

import trio

from conductor.agents import background, briefs
from conductor.agents.brief_layout import bullets
from conductor.errors import Halt
from conductor.git import refs
from conductor.git.own_work import newest_commit_of_target
from conductor.git.pick import Conflict, pick
from conductor.git.span import span
from conductor.plan.model import Workstream
from conductor.state.events import Finished
from conductor.state.progress import Progress
from conductor.steps import escalation, one_commit
from conductor.steps.context import StepContext
from conductor.steps.early_start import EarlyBase, provisional
from conductor.steps.launch import choose_agent, start_launch
from conductor.steps.own_commits import refs_worth_naming, without_borrowed_commits
from conductor.steps.work_result import Attempt, Judgement, judge, remarks_of, why_unsuccessful
from conductor.text import one_line, plural
from conductor_queue.ticket import new_id
from conductor_workers.agent import Agent, Unusable


async def work(
    context: StepContext,
    workstream: Workstream,
    busy: Collection[str],
    early_base: EarlyBase | None = None,
) -> None:
    """Make an attempt, and record that the work is built, set back or finished.

    Nothing is recorded if the attempt was lost with its machine, or its task has changed.
    """
    if not _attempts_are_used_up(context, workstream):
        try:
            agent = await _agent_for_attempt(context, workstream)
            with context.workers.reserve_slot(context.run.id, workstream.id, agent):
                await _attempt(context, workstream, agent, busy, early_base)
        except Unusable as error:
            _record(context, _fail_or_halt(context, workstream, error), early_base)
    progress = context.run.progress.of(workstream.id)
    has_ended = progress.built or progress.finished or progress.finished_early or progress.question
    if not has_ended and _attempts_are_used_up(context, workstream):
        _record(context, _out_of_attempts(context, workstream), early_base)


def _record(context: StepContext, judgement: Judgement, early_base: EarlyBase | None) -> None:
    if early_base and isinstance(judgement, Finished):
        context.run.record(provisional(judgement))
    else:
        context.run.record(judgement)


def _out_of_attempts(context: StepContext, workstream: Workstream) -> Finished:
    failures = context.run.progress.of(workstream.id).failed_attempts
    reason = failures[-1].reason
    if len(failures) > 1:
        reason += f" (after {plural(len(failures), 'attempt')})"
    if workstream.role and escalation.target_is_red(context):
        reason += f"; {context.target.name} is already red by itself"
        return Finished(workstream.id, "failed", reason, environment=True)
    return Finished(workstream.id, "failed", reason)


def _attempts_are_used_up(context: StepContext, workstream: Workstream) -> bool:
    failures = context.run.progress.of(workstream.id).failed_attempts
    return bool(failures) and len(failures) >= escalation.allowed_attempts(context, workstream)


def _fail_or_halt(context: StepContext, workstream: Workstream, error: Unusable) -> Finished:
    """The plan needs its own role to run. A role that would only take over, it can do without."""
    failures = context.run.progress.of(workstream.id).failed_attempts
    if not escalation.has_escalated(context, len(failures)):
        raise Halt(f"{workstream.role} cannot run: {error}") from None
    reason = (
        f"{failures[-1].reason} (after {plural(len(failures), 'attempt')}; "
        f"the next role cannot run: {one_line(str(error))})"
    )
    return Finished(workstream.id, "failed", reason)


async def _agent_for_attempt(context: StepContext, workstream: Workstream) -> Agent | None:
    """None for a workstream that is a command."""
    if not workstream.role:
        return None
    failures = context.run.progress.of(workstream.id).failed_attempts
    role = escalation.role_for_attempt(context, workstream.role, len(failures))
    return await choose_agent(context, role, context.workers)


async def _attempt(
    context: StepContext,
    workstream: Workstream,
    agent: Agent | None,
    busy: Collection[str],
    early_base: EarlyBase | None,
) -> None:
    run = context.run
    progress = run.progress.of(workstream.id)
    base = start = early_base.commit if early_base else context.tip()
    if agent and not agent.read_only:
        base, start = await trio.to_thread.run_sync(_earlier_work_on_tip, context, progress, base)
    is_continuing = start != base
    brief = ""
    words_heard = len(progress.words)
    if agent:
        known = background.of_workstream(run, context.config, workstream, base, agent.runner, busy)
        subjects = bullets(one_commit.recent_subjects(context, base))
        known = [("The subjects of the latest commits", subjects), *known]
        gates = context.settings.gate_commands
        continues_from = base if is_continuing else None
        brief = briefs.work(workstream, agent, gates, progress, continues_from, known)

    launch = start_launch(
        context,
        "work",
        agent,
        name=workstream.id,
        # The id is chosen before there is a ticket, to name the refs.
        ticket_id=progress.ticket or new_id(workstream.id),
        attempt=len(progress.setbacks) + 1,
        base=base,
        words_heard=words_heard,
        built_on=early_base.tickets if early_base else (),
    )
    task = agent or workstream.command
    assert task
    job = launch.job(task, start, workstream.timeout_minutes)
    job = replace(job, brief=brief, verify=workstream.verify)
    job = one_commit.with_message(context, workstream, job)
    result = await launch.run_job(context.workers, job)
    if result.may_hold_other_commits:
        job, result = await trio.to_thread.run_sync(without_borrowed_commits, context, job, result)
    if job.is_squashed and result.is_committed and result.changed and result.fault != "work":
        job, result = await trio.to_thread.run_sync(
            one_commit.squashed, context, launch.started.ticket, job, result
        )
    attempt = Attempt(context, workstream, job, result)
    judgement = judge(attempt)
    launch.end(why_unsuccessful(judgement), result.reply, refs_worth_naming(job, result))
    remarks = remarks_of(attempt)
    if remarks:
        run.record(remarks)
    if result.fault != "lost" and not _was_edited_meanwhile(context, workstream):
        _record(context, judgement, early_base)


def _was_edited_meanwhile(context: StepContext, workstream: Workstream) -> bool:
    context.run.refresh()
    current = context.run.workstreams.get(workstream.id)
    return current is None or current.demands != workstream.demands


def _earlier_work_on_tip(context: StepContext, progress: Progress, tip: str) -> tuple[str, str]:
    """Find an agent's base and start: its latest work, moved onto the tip if that goes cleanly."""
    for saved in reversed(progress.saved_work):
        head = context.repo.git.commit_of(saved.revision)
        if head is None:
            continue
        git = context.repo.git
        start = refs.borrowed_start(git, progress.ticket or "", head) or saved.base
        base = newest_commit_of_target(git, context.target.name, start, head)
        if base == head:
            continue
        if git.is_ancestor(start, head) and not git.is_ancestor(start, base):
            # It has merged commits that the user has dropped, and they cannot be taken out again.
            continue
        if base == tip and git.is_ancestor(tip, head):
            return tip, head
        objects = context.open_objects()
        moved = pick(objects, span(objects, base, head, tip), tip, sign=False)
        if isinstance(moved, Conflict):
            return base, head
        return tip, moved
    return tip, tip
