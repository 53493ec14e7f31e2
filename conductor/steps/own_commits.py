"""What a job did with git: where its own commits begin, and which refs it made."""

from dataclasses import replace

from conductor.git.own_work import newest_commit_of_target
from conductor.steps.context import StepContext
from conductor_workers.agent import Agent
from conductor_workers.job import Job, Result
from conductor_workers.onto_base import describe_borrowed_head

MOST_NAMED_REFS = 200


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
    return result.made_refs[:MOST_NAMED_REFS]
