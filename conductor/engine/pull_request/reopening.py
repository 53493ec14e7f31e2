"""Going on with a run that has, or will have, a pull request."""

from conductor.engine.pull_request.branch import (
    deleted_branch_error,
    fetch_base,
    follow_remote_branch,
)
from conductor.engine.pull_request.ending import open_pull_request_of
from conductor.engine.pull_request.link import Link, link_of
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.plan.model import Plan
from conductor.state import runs
from conductor.state.run import Destination, Run


def reopen_pull_request(run: Run) -> None:
    """Before any agent starts: check that its work could be published, and take in people's."""
    link = link_of(run)
    open_pull_request_of(run, link)
    progress = run.progress.pull_request
    if progress.state == "merged":
        hint = "For work that it lacks, run the plan again with --pr."
        raise ConductorError(f"run {run.id} is finished: its pull request was merged", hint)
    if progress.is_branch_deleted:
        raise deleted_branch_error(run, link, code=2)
    if progress.state == "closed":
        hint = f"Reopen it, or run the plan again with --pr. The work is on {run.header.target}."
        raise ConductorError(f"the pull request was closed without a merge: {progress.url}", hint)
    link.check_access(fetch_base(run, link))
    follow_remote_branch(run, link)


def unfinished_run_of_plan(
    repo: Repo, link: Link, destination: Destination, plan: Plan, source: str | None
) -> Run | None:
    """Find the run whose pull request already stands for this plan, so that it gets no second."""
    for run in _runs_for(repo, destination):
        if _has_plan(run, plan, source) and _is_unfinished(run, link):
            return run
    return None


def unfinished_run_of_issue(repo: Repo, link: Link, destination: Destination) -> Run | None:
    for run in _runs_for(repo, destination):
        is_for_it = run.header.destination and run.header.destination.issue == destination.issue
        if is_for_it and _is_unfinished(run, link):
            return run
    return None


def _runs_for(repo: Repo, destination: Destination) -> list[Run]:
    found = []
    for run in runs.with_pull_request(repo):
        own = run.header.destination
        if own and (own.remote, own.base) == (destination.remote, destination.base):
            found.append(run)
    return found


def _has_plan(run: Run, plan: Plan, source: str | None) -> bool:
    old = {id: each for id, each in run.workstreams.items() if id not in run.progress.added_ids}
    new = {each.id: each for each in plan.workstreams}
    if {each.source for each in old.values()} == {each.source for each in new.values()}:
        return True
    if source is None or source != run.header.source:
        return False
    # People write their next plan into the same file, and it may end in the same step.
    same_tasks = [id for id in new if id in old and old[id].source == new[id].source]
    is_the_rest = len(same_tasks) == len(new)
    return is_the_rest or len(old.keys() & new.keys()) * 2 > len(old)


def _is_unfinished(run: Run, link: Link) -> bool:
    if run.is_alive():
        return True
    open_pull_request_of(run, link)
    has_branch = run.progress.pull_request.pushed or run.repo.tip(run.header.target)
    return bool(has_branch) and not run.progress.pull_request.has_ended
