"""Keeping the run's branch and the remote's in step. The remote's only ever moves forward."""

from dataclasses import dataclass, replace

from conductor.engine.pull_request.link import Link, destination_of
from conductor.errors import ConductorError
from conductor.git import branches
from conductor.git.history import history_since
from conductor.git.objects import Objects
from conductor.git.upstream import set_base
from conductor.landing.checkout import NotNow
from conductor.landing.requeue import dropped_tickets, queue_dropped_ticket
from conductor.landing.target import Branch
from conductor.state.events import Retried
from conductor.state.pull_request_events import Overtaken, Pushed
from conductor.state.queue_folder import open_spool
from conductor.state.run import Run


@dataclass(frozen=True)
class Unpushed:
    tickets: list[str]
    """Those of the run's workstreams."""
    users_commits: set[str]
    """All others."""


def fetch_base(run: Run, link: Link) -> str:
    """Return the base's tip. The merger then lands a merge of it as a real merge."""
    base = destination_of(run).base
    tip = link.remote.fetch_branch(base)
    if tip is None:
        raise ConductorError(f"{link.remote.name} no longer has the branch {base}", code=1)
    set_base(run.repo, run.header.target, tip)
    return tip


def follow_remote_branch(run: Run, link: Link) -> bool:
    """Take in what people have pushed. Return whether work of the run has to land again on that."""
    name = run.header.target
    theirs = link.push_remote.fetch_branch(name)
    if theirs is None:
        _refuse_if_deleted(run, link)
        return False
    branches.create_if_missing(run.repo, name, theirs)
    ours = local_tip(run)
    if run.repo.git.is_ancestor(ours, theirs):
        _move(run, ours, theirs)
    elif not run.repo.git.is_ancestor(theirs, ours) or _has_dropped_commits(run, ours, theirs):
        run.record(Overtaken(_unpushed_tickets(run, link, ours, theirs)))
        _move(run, ours, theirs)
    if theirs != run.progress.pull_request.pushed:
        run.record(Pushed(theirs))
    return _queue_overtaken_work(run)


def local_tip(run: Run) -> str:
    tip = run.repo.tip(run.header.target)
    if tip is None:
        raise ConductorError(f"the branch {run.header.target} is gone", code=1)
    return tip


def last_pushed(run: Run) -> str:
    """The newest commit of the branch that the host is known to have."""
    return run.progress.pull_request.pushed or run.header.base


def unpushed_work(run: Run, tip: str, *on_the_host: str) -> Unpushed:
    git = run.repo.git
    pushed = last_pushed(run)
    history = history_since(git, tip, [pushed])
    spool = open_spool(run.repo)
    exclusions = [f"^{commit}" for commit in (pushed, *on_the_host)]
    commits = set(git("rev-list", "--first-parent", tip, *exclusions).split())
    tickets = []
    users_commits = set(commits)
    for id in run.workstreams:
        outcome = spool.closed(run.progress.of(id).ticket or "-")
        if outcome and outcome.kind == "landed" and outcome.commit in commits:
            tickets.append(outcome.ticket.id)
            users_commits.difference_update(history.tickets.get(outcome.ticket.id, []))
    return Unpushed(tickets, users_commits)


def deleted_branch_error(run: Run, link: Link, code: int) -> ConductorError:
    name = run.header.target
    remote = link.push_remote.name
    hint = f"To bring it back: git push {remote} {name}"
    return ConductorError(f"the branch {name} was deleted on {remote}", hint, code=code)


def _refuse_if_deleted(run: Run, link: Link) -> None:
    if run.progress.pull_request.pushed:
        raise deleted_branch_error(run, link, code=1)


def _has_dropped_commits(run: Run, ours: str, theirs: str) -> bool:
    """Whether `ours` has commits that were pushed, and that a person has since taken off."""
    pushed = run.progress.pull_request.pushed
    if pushed is None:
        return False
    last_shared = run.repo.git.maybe("merge-base", ours, pushed)
    return last_shared is not None and not run.repo.git.is_ancestor(last_shared, theirs)


def _unpushed_tickets(run: Run, link: Link, ours: str, theirs: str) -> list[str]:
    """Raises ConductorError if the branch has any other commit that only this clone has."""
    unpushed = unpushed_work(run, ours, theirs)
    if unpushed.users_commits:
        pushed = last_pushed(run)
        name = run.header.target
        remote = link.push_remote.name
        message = (
            f"{name} has commits of yours, and {remote} has others; conductor never force-pushes"
        )
        hint = f"On that branch: git pull --rebase {remote} {name}"
        if _has_dropped_commits(run, ours, theirs):
            hint = f"To keep only yours: git rebase --onto {theirs[:10]} {pushed[:10]} {name}"
        raise ConductorError(message, hint, code=1)
    return unpushed.tickets


def _move(run: Run, old: str, new: str) -> None:
    if old == new:
        return
    name = run.header.target
    objects = Objects(run.repo.committing, run.repo.common)
    try:
        has_moved = Branch(run.repo, name).move(old, new, objects)
    except NotNow as error:
        raise ConductorError(
            f"{name} cannot take what people have pushed: {error}", code=1
        ) from None
    if not has_moved:
        raise ConductorError(f"{name} was changed just now", "Try again.", code=1)


def _queue_overtaken_work(run: Run) -> bool:
    spool = open_spool(run.repo)
    tickets = dropped_tickets(run.repo, spool, run.progress.pull_request.overtaken)
    for ticket in tickets:
        queue_dropped_ticket(run.repo, spool, replace(ticket, run=run.id))
        run.record(Retried(ticket.name, afresh=False))
    return bool(tickets)
