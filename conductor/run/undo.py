"""Taking back what landed, by new commits that go through the queue like any others."""

from dataclasses import replace

from conductor.errors import ConductorError
from conductor.merge import enqueue
from conductor.merge.objects import Objects
from conductor.repo import Repo
from conductor.store import history, lookup, runs
from conductor_queue.ticket import Ticket


def undo(repo: Repo, name: str | None, run_id: str | None) -> list[Ticket]:
    """Queues one revert for each landed ticket, the newest first."""
    owner: runs.Run | None
    if name is None or name in runs.ids(repo):
        run = runs.find(repo, name or run_id)
        if run.header.kind != "plan":
            raise ConductorError("name the ticket to undo")
        if run.is_alive():
            raise ConductorError(f"run {run.id} is still going", "End it first with `conductor stop`.")
        target, what = run.header.target, f"run {run.id}"
        names = {run.of(id).ticket or "": id for id in run.workstreams}
        owner, skipped = run, None
    else:
        work = lookup.find(repo, name, run_id)
        closed = repo.spool.closed(work.id or "none")
        verdict = work.run.of(work.name).verdict if work.run else None
        target = closed.ticket.target if closed else work.run.header.target if work.run else ""
        what, names, skipped = work.name, {work.id or "": work.name}, verdict.commit if verdict else None
        owner = work.run if work.is_workstream else None

    tip = repo.tip(target)
    past = history.whole(repo.git, tip) if tip else history.History()
    names |= {id: what for id, commits in past.tickets.items() if skipped in commits}  # An earlier run landed it.
    standing = {id: commits for id, commits in past.tickets.items() if id in names and not past.undone_by(id)}
    if not standing:
        raise ConductorError(f"nothing of {what} is on {target or 'its target'}")
    objects, queued = Objects(repo.committing, repo.common), {t.source: t for t in repo.spool.contents().tickets()}
    reverts = [enqueue.reversal(objects, names[id], target, commits) for id, commits in standing.items()]
    # They belong to the run, so that its own gates judge them too.
    tickets = [queued.get(each.source) or replace(each, run=owner.id if owner else None) for each in reverts]
    enqueue.submit(repo, tickets)
    return tickets
