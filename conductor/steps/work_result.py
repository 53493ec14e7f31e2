"""What the result of an attempt is worth."""

from dataclasses import replace

from conductor.agents import memory
from conductor.git.own_work import newest_commit_of_target
from conductor.landing.screen import deleted_tests
from conductor.plan.model import Workstream
from conductor.plan.patterns import outside
from conductor.state.events import Built, Finished, Setback
from conductor.state.progress import describe_left_out
from conductor.steps.context import StepContext
from conductor.steps.launch import reason_with_output
from conductor.text import clip, listing, one_line
from conductor_workers.agent import Agent
from conductor_workers.job import Job, Result
from conductor_workers.onto_base import describe_borrowed_head
from conductor_workers.sandbox import refusals

MOST_STORED_PATHS = 200


def without_borrowed_commits(context: StepContext, job: Job, result: Result) -> tuple[Job, Result]:
    """Measure the work from the last commit in it that is the target's, or that it only went to."""
    assert result.head
    git = context.repo.git
    target = context.target.name
    base = newest_commit_of_target(git, target, result.borrowed_start or job.base, result.head)
    if base == job.base:
        return job, result
    reason = ""
    if not git.is_ancestor(job.base, base):
        reason = f"it merged {base[:10]}, a commit that was dropped from {target}"
    elif base == result.head and not git.is_ancestor(base, f"refs/heads/{target}"):
        reason = describe_borrowed_head(base)
    if reason:
        return job, replace(result, fault="work", reason=reason, output="")
    changes = context.open_objects().changes_between(base, result.head)
    return replace(job, base=base), replace(result, changed=[change.path for change in changes])


def refs_worth_naming(job: Job, result: Result) -> list[str]:
    """Agents make branches out of habit. A command's are what its author wanted."""
    if isinstance(job.task, Agent):
        return [ref for ref in result.made_refs if ref.startswith("refs/tags/")]
    return result.made_refs[:MOST_STORED_PATHS]


def judge_result(context: StepContext, workstream: Workstream, job: Job, result: Result) -> Result:
    """Turn into a fault a result that only looks like success."""
    if result.left_out and not result.changed and not result.fault:
        reason = f"it {describe_left_out(result.left_out)}, and nothing else"
        return replace(result, fault="work", reason=reason)
    agent = job.task
    if not isinstance(agent, Agent) or agent.read_only or result.fault not in (None, "verify"):
        return result
    if not _only_talked(context, workstream, job, result):
        return result
    reason = f"{agent.role} changed nothing"
    if result.reply and result.reply.refused:
        reason += f": {refusals.describe(result.reply.refused)}"
        return replace(result, fault="environment", reason=reason, output="")
    branches = [ref for ref in result.made_refs if ref.startswith("refs/heads/")]
    if branches:
        reason += f" where it ended (what is only on {listing(branches)} does not land)"
    words = one_line(_report(result), 400)
    if words:
        reason += f", and said: {words}"
    return replace(result, fault="work", reason=reason, output="")


def event_for_result(
    context: StepContext, workstream: Workstream, job: Job, result: Result
) -> Built | Setback | Finished:
    agent = job.task if isinstance(job.task, Agent) else None
    if result.fault == "environment":
        return Finished(workstream.id, "failed", reason_with_output(result), environment=True)
    if result.fault:
        return Setback(
            id=workstream.id,
            kind="verify" if result.fault == "verify" else "work",
            reason=reason_with_output(result),
            output=clip(result.output, 8000),
            role=agent.role if agent else None,
            base=job.base,
            head=result.head,
        )
    report = _report(result)
    if not result.head or not result.changed:
        reason = _why_unchanged(agent, result)
        return Finished(workstream.id, "unchanged", reason, summary=clip(report, 4000))
    return Built(
        id=workstream.id,
        base=job.base,
        head=result.head,
        reviewed=agent is None,
        summary=clip(report, 1500),
        changed=result.changed[:MOST_STORED_PATHS],
        outside=outside(workstream.files, result.changed)[:MOST_STORED_PATHS],
        hold=_hold_for_deleted_tests(context, workstream, job.base, result.head),
        notes=memory.suggested_notes(report),
        left_out=result.left_out[:50],
    )


def _report(result: Result) -> str:
    return result.reply.message if result.reply else ""


def _only_talked(context: StepContext, workstream: Workstream, job: Job, result: Result) -> bool:
    """Whether an agent that can write has left its task undone."""
    setbacks = context.run.progress.of(workstream.id).setbacks
    asks_a_question = _report(result).rstrip().rstrip("*_").endswith("?")
    if not result.changed:
        # If earlier work was red or was sent back, having none now means that it gave up.
        took_work_back = any(setback.kind != "work" for setback in setbacks)
        return asks_a_question or took_work_back or not workstream.allow_empty

    trees = context.repo.git("rev-parse", f"{job.start}^{{tree}}", f"{result.head}^{{tree}}")
    tree_before, tree_after = trees.split()
    if tree_before != tree_after:
        return False
    # From here on there is earlier work, to which this attempt has added nothing.
    if asks_a_question:
        return True
    if not setbacks:
        # The earlier attempt was interrupted, perhaps when it had already done everything.
        return False
    last = setbacks[-1]
    if last.kind == "gate":
        # If the gate was red on this very tip, the same work would be red again.
        return last.tip == job.base
    if last.kind == "work":
        # With no `verify`, nothing can show that the earlier work was complete.
        return workstream.verify is None
    return False


def _why_unchanged(agent: Agent | None, result: Result) -> str:
    if agent and agent.read_only and result.head:
        return "its role is read-only, so what it changed does not land"
    if _report(result).strip():
        return f"it said: {one_line(_report(result), 400)}"
    return ""


def _hold_for_deleted_tests(
    context: StepContext, workstream: Workstream, base: str, head: str
) -> str:
    """Deleting the tests is the cheapest way to turn them green."""
    red = context.run.progress.of(workstream.id).first_red
    if red is None:
        return ""
    objects = context.open_objects()
    deleted_before_repair = []
    if red.base and red.head:
        deleted_before_repair = deleted_tests(objects.changes_between(red.base, red.head))
    deleted = deleted_tests(objects.changes_between(base, head))
    deleted_by_repair = [path for path in deleted if path not in deleted_before_repair]
    if deleted_by_repair:
        return f"its repair deletes the tests {listing(deleted_by_repair)}"
    return ""
