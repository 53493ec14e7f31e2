"""Giving workstreams fresh attempts, by the plan as its file now reads."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from conductor.errors import ConductorError
from conductor.plan.model import Workstream
from conductor.plan.read import read
from conductor.run.start import Proposal, reopen
from conductor.store import status
from conductor.store.runs import Run
from conductor_queue.ticket import Outcome, new_id


def retry(run: Run, ids: list[str], afresh: bool, flags: dict[str, Any]) -> Proposal:
    """For a claimed run. Work is kept and goes on where its task is the same; otherwise it starts from the tip."""
    source, old = run.header.source, run.workstreams
    rows = {row.id: row for row in status.rows(run)}
    for id in ids:
        if rows[id].state == "landed":
            raise ConductorError(f"{id} has already landed", f"`conductor undo {id}` takes it back.")
    plan = read(source, run.header.tag) if source and Path(source).is_file() else run.plan
    new = {each.id: each for each in plan.workstreams}
    if missing := [id for id in ids if id not in new]:
        raise ConductorError(
            f"{source} no longer has the workstream {missing[0]}", f"`conductor run {source}` runs the rest."
        )

    wanted = list(ids)
    for id in wanted:  # Retrying one that is blocked means retrying what blocks it.
        blockers = rows[id].dependencies if rows[id].state == "blocked" else []
        wanted += [name for name in blockers if rows[name].state in status.STUCK and name in new and name not in wanted]
    # What has been done, or is in the queue, stays the task that it was.
    kept = {
        id: old[id]
        for id, row in rows.items()
        if id not in wanted and row.state not in ("waiting", "blocked", "failed")
    }
    workstreams = [_as_before(each, kept.get(each.id)) for each in plan.workstreams]
    proposal = reopen(run, flags, plan.model_copy(update={"workstreams": workstreams}))

    spool = run.repo.spool
    tickets = {ticket.id: ticket for ticket in spool.contents().tickets()}
    for id in wanted:
        if id in proposal.landed:
            continue
        ticket = tickets.get(run.of(id).ticket or "")
        again = afresh or new[id].source != old[id].source or bool(spool.closed(run.of(id).ticket or "none"))
        if ticket and again:
            spool.settle([Outcome(ticket, "superseded", "it was started again")])
        run.record("reset", id=id, afresh=again, **({"ticket": new_id(id)} if again else {}))
        if ticket and not again:
            spool.add(replace(ticket, run=run.id))
    return proposal


def _as_before(workstream: Workstream, before: Workstream | None) -> Workstream:
    if before is None or before.source == workstream.source:
        return workstream
    return before.model_copy(update={"dependencies": workstream.dependencies})
