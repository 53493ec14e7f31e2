"""One attempt at a workstream: who makes it, what they start from, and what their result is worth."""

from dataclasses import replace

import trio

from conductor.agents import background, briefs
from conductor.agents import memory as notes
from conductor.agents.roles import find_role
from conductor.config.role_names import canonical
from conductor.git.pick import pick, span
from conductor.landing.screen import deleted_tests
from conductor.plan.model import Workstream
from conductor.plan.patterns import outside
from conductor.state.progress import Built, Progress, left_out
from conductor.steps.context import Context, Halt
from conductor.steps.launch import Launching, available, explained, job_for
from conductor.text import clip, listing, one_line
from conductor_workers.agent import Agent, Unusable
from conductor_workers.job import Job, Result


def ladder(context: Context, role: str) -> list[str]:
    """The role, and those that take over from it in turn."""
    steps = {
        canonical(junior): canonical(senior)
        for junior, senior in context.settings.escalation.items()
    }
    names = [canonical(role)]
    while (senior := steps.get(names[-1])) and senior not in names and senior in context.roles:
        if (
            context.roles[senior].agent.read_only
            and not find_role(context.roles, role).agent.read_only
        ):
            break  # It could only ever end the task as `unchanged`.
        names.append(senior)
    return names


def attempts_spent(context: Context, workstream: Workstream) -> bool:
    settings = context.settings
    if workstream.role:
        allowed = len(ladder(context, workstream.role)) * (1 + settings.max_repairs)
    else:
        allowed = 1 + settings.max_retries * settings.retry_failed_workstreams
    return len(context.run.of(workstream.id).spent) >= allowed


async def attempt(context: Context, workstream: Workstream, ticket: str) -> None:
    """Records work that is built, a setback or a verdict; or nothing, if the attempt is to be made again."""
    spent = context.run.of(workstream.id).spent
    try:
        await _attempt(context, workstream, ticket)
    except Unusable as error:
        if len(spent) <= context.settings.max_repairs:
            raise Halt(f"{workstream.role} cannot run: {error}") from None
        reason = f"{spent[-1].reason} (after {len(spent)} attempts; the next role cannot run: {one_line(str(error))})"
        context.run.record("verdict", id=workstream.id, state="failed", reason=reason)


async def _attempt(context: Context, workstream: Workstream, ticket: str) -> None:
    id, progress, agent, brief = workstream.id, context.run.of(workstream.id), None, ""
    if workstream.role:
        role = ladder(context, workstream.role)[
            len(progress.spent) // (1 + context.settings.max_repairs)
        ]
        agent = await available(context, role, context.workers)
    base = start = context.tip()
    if agent:
        if not agent.read_only:
            base, start = await trio.to_thread.run_sync(_continuation, context, progress, base)
        told = background.of_workstream(
            context.run, context.config, workstream, base, agent.runner, context.busy
        )
        brief = briefs.work(
            workstream,
            agent.read_only,
            context.settings.gates,
            progress.setbacks,
            start != base,
            told,
        )

    number = len(progress.setbacks) + 1
    launch = Launching(context, id, ticket, "work", agent, attempt=number, base=base)
    details = {
        "attempt": number,
        "base": base,
        "start": start,
        "brief": brief,
        "verify": workstream.verify,
    }
    task, message = (
        agent or workstream.command or "",
        _message(workstream, start != base and bool(progress.setbacks)),
    )
    job = job_for(context, launch, id, task, workstream.timeout_minutes, message=message, **details)
    result = await launch.perform(context.workers, job)
    if result.left_out and not (result.changed or result.fault):
        result = replace(
            result, fault="work", reason=f"it {left_out(result.left_out)}, and nothing else"
        )
    elif (
        agent
        and result.fault in (None, "verify")
        and _only_talked(context, workstream, agent, job, result)
    ):
        said = one_line(result.reply.message if result.reply else "", 400)
        reason = f"{agent.role} changed nothing{f', and said: {said}' if said else ''}"
        result = replace(result, fault="work", reason=reason, output="")
    launch.end(explained(result), result.reply)
    _record(context, workstream, agent, job, result)


def _continuation(context: Context, progress: Progress, tip: str) -> tuple[str, str]:
    """The base and start for an agent: its latest work, moved onto the tip if it goes there cleanly."""
    for base, revision in reversed(progress.works):
        if head := context.repo.git.commit_of(revision):
            objects = context.objects()
            moved = (
                head
                if base == tip
                else pick(objects, span(objects, base, head, tip), tip, sign=False)
            )
            return (tip, moved) if isinstance(moved, str) else (base, head)
    return tip, tip


def _message(workstream: Workstream, repair: bool) -> str:
    title = one_line(workstream.title, 72)
    if repair:
        return f"{one_line(f'Repair: {title}', 72)}\n"
    body = (workstream.description or f"$ {workstream.command}").strip().replace("\0", "")
    return f"{title}\n" if body.removeprefix("$ ") == title else f"{title}\n\n{clip(body, 4000)}\n"


def _only_talked(
    context: Context, workstream: Workstream, agent: Agent, job: Job, result: Result
) -> bool:
    if agent.read_only:
        return False
    setbacks = context.run.of(workstream.id).setbacks
    asks = bool(result.reply and result.reply.message.rstrip().rstrip("*_").endswith("?"))
    if not result.changed:  # To take back work that was red is to give up.
        return (
            asks
            or not workstream.allow_empty
            or any(setback.kind != "work" for setback in setbacks)
        )
    before, after = context.repo.git(
        "rev-parse", f"{job.start}^{{tree}}", f"{result.head}^{{tree}}"
    ).split()
    if before != after:
        return False
    if (
        asks or not setbacks
    ):  # With no setback it was interrupted, perhaps when it had already done everything.
        return asks
    # Earlier work needs no change if a check that runs again can vouch for it, or if it was red on another tip.
    last = setbacks[-1]
    return (
        last.tip == job.base
        if last.kind == "gate"
        else last.kind == "work" and not workstream.verify
    )


def _record(
    context: Context, workstream: Workstream, agent: Agent | None, job: Job, result: Result
) -> None:
    id, record = workstream.id, context.run.record
    message = result.reply.message if result.reply else ""
    if result.fault == "lost":
        return
    if result.fault == "environment" or (
        result.fault and "No space left on device" in result.output
    ):
        record("verdict", id=id, state="failed", reason=explained(result), environment=True)
    elif result.fault:
        kind = "verify" if result.fault == "verify" else "work"
        made = {"base": job.base, "head": result.head, "role": agent.role if agent else None}
        record(
            "setback",
            id=id,
            kind=kind,
            reason=explained(result),
            output=clip(result.output, 8000),
            **made,
        )
    elif not (result.head and result.changed):
        said = f"it said: {one_line(message, 400)}" if message.strip() else ""
        dropped = (
            "its role is read-only, so what it changed does not land"
            if agent and agent.read_only and result.head
            else ""
        )
        record(
            "verdict", id=id, state="unchanged", reason=dropped or said, summary=clip(message, 4000)
        )
    else:
        strays, hold = (
            outside(workstream.files, result.changed),
            _hold(context, id, job.base, result.head),
        )
        summary = clip(message, 1500)
        built = Built(
            job.base,
            result.head,
            summary,
            result.changed[:200],
            strays[:200],
            hold,
            notes.suggested(message),
            result.left_out[:50],
        )
        record("built", id=id, reviewed=agent is None, **vars(built))


def _hold(context: Context, id: str, base: str, head: str) -> str:
    """Deleting the tests is the cheapest way to turn them green."""
    if not (red := context.run.of(id).first_red):
        return ""
    objects = context.objects()
    meant = (
        deleted_tests(objects.changes_between(red.base, red.head)) if red.base and red.head else []
    )
    gone = [
        path for path in deleted_tests(objects.changes_between(base, head)) if path not in meant
    ]
    return f"its repair deletes the tests {listing(gone)}" if gone else ""
