"""Taking back what landed, by new commits that go through the queue like any others."""

from dataclasses import replace

from conductor.errors import ConductorError
from conductor.git import trailers
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing import enqueue
from conductor.plan import graph
from conductor.state import lookup, runs
from conductor.state.runs import Run
from conductor_queue.ticket import Outcome, Ticket


def undo(repo: Repo, name: str | None, run_id: str | None) -> tuple[list[Ticket], list[Ticket]]:
    """Queues a revert for each landed ticket, the newest first. Also returns the open tickets that it set aside."""
    run: Run | None
    if name is None or name in runs.ids(repo):
        run = runs.find(repo, name or run_id)
        if run.header.kind != "plan":
            raise ConductorError("name the ticket to undo")
        target, what, skipped = run.header.target, f"run {run.id}", None
        names = {run.of(id).ticket or "": id for id in run.workstreams}
    else:
        work = lookup.find(repo, name, run_id)
        run = work.run if work.is_workstream else None
        closed = repo.spool.closed(work.id or "none")
        verdict = run.of(work.name).verdict if run else None
        target = closed.ticket.target if closed else run.header.target if run else ""
        what, names, skipped = (
            work.name,
            {work.id or "": work.name},
            verdict.commit if verdict else None,
        )
    if run and run.is_alive():
        raise ConductorError(f"run {run.id} is still going", "End it first with `conductor stop`.")

    tip = repo.tip(target)
    past = trailers.whole_history(repo.git, tip) if tip else trailers.History()
    names |= {
        id: what for id, commits in past.tickets.items() if skipped in commits
    }  # An earlier run landed it.
    objects, reverts = Objects(repo.committing, repo.common), []
    others = {
        commit for id, commits in past.tickets.items() if id not in names for commit in commits
    }
    for id in [id for id in past.tickets if id in names]:
        standing = [commit for commit in past.tickets[id] if commit not in past.reverted]
        if shared := others.intersection(standing):
            raise ConductorError(
                f"{names[id]} was squashed with other work into {shared.pop()[:10]}; revert it by hand"
            )
        reverts += [
            enqueue.reversal(objects, names[id], id, target, each)
            for each in _stretches(objects, standing)
        ]
    if not reverts:
        raise ConductorError(f"nothing of {what} is on {target or 'its target'}")

    open_tickets = repo.spool.contents().tickets()
    resting_on_it = _with_descendants(run, set(names.values())) if run else set()
    behind = [
        each
        for each in open_tickets
        if run and each.run == run.id and each.workstream in resting_on_it
    ]
    repo.spool.settle(
        Outcome(ticket, "failed", f"it was set aside when {what} was undone") for ticket in behind
    )
    queued = {ticket.source: ticket for ticket in open_tickets}
    # They belong to the run, so that its own gates judge them too.
    reverts = [
        queued.get(each.source) or replace(each, run=run.id if run else None) for each in reverts
    ]
    enqueue.submit(repo, reverts)
    return reverts, behind


def _stretches(objects: Objects, commits: list[str]) -> list[list[str]]:
    """A ticket lands in one stretch, but a person's rebase or cherry-pick can put other commits in between."""
    found: list[list[str]] = []
    for commit in commits:
        if found and objects.commit(found[-1][-1]).parents == (commit,):
            found[-1].append(commit)
        else:
            found.append([commit])
    return found


def _with_descendants(run: Run, ids: set[str]) -> set[str]:
    for workstream in graph.order(run.plan):
        if ids.intersection(workstream.dependencies):
            ids.add(workstream.id)
    return ids
