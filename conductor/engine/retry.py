"""Giving workstreams fresh attempts, by the plan as its file now reads."""

from dataclasses import replace
from pathlib import Path

from conductor.engine.opening import propose
from conductor.errors import ConductorError
from conductor.plan.model import Plan, Workstream
from conductor.plan.read import read
from conductor.state import status
from conductor.state.runs import Run
from conductor_queue.ticket import Outcome, new_id


def retry(run: Run, ids: list[str], afresh: bool) -> None:
    """Work is kept and goes on where its task is the same; otherwise it starts from the tip."""
    source, old = run.header.source, run.workstreams
    rows = {row.id: row for row in status.rows(run)}
    for id in ids:
        if rows[id].state == "landed":
            raise ConductorError(
                f"{id} has already landed", f"`conductor undo {id}` takes it back."
            )
    plan = read(source, run.header.tag) if source and Path(source).is_file() else run.plan
    new = {each.id: each for each in plan.workstreams}
    if missing := [id for id in ids if id not in new]:
        hint = f"`conductor run {source}` runs the rest."
        raise ConductorError(f"{source} no longer has the workstream {missing[0]}", hint)

    wanted = list(ids)
    for id in wanted:  # Retrying one that is blocked means retrying what blocks it.
        blockers = rows[id].dependencies if rows[id].state == "blocked" else []
        wanted += [
            name
            for name in blockers
            if rows[name].state in status.STUCK and name in new and name not in wanted
        ]
    if run.is_alive():  # Its graph is in use, so only the retried tasks change.
        plan = _with_tasks(run.plan, {id: new[id] for id in wanted})
    else:  # What has been started stays the task that it was, until it is retried itself.
        busy = [
            id for id, row in rows.items() if row.state not in ("waiting", "blocked") or row.ref
        ]
        plan = _with_tasks(plan, {id: old[id] for id in busy if id in new and id not in wanted})
        # Importers drop what has been ticked, but it is still this run's work.
        gone = [
            old[id].model_copy(update={"dependencies": []})
            for id in old
            if id not in new and rows[id].state == "landed"
        ]
        plan = plan.model_copy(update={"workstreams": [*gone, *plan.workstreams]})
    landed = propose(run.repo, plan, run.header).landed
    run.save(run.header, plan=plan)

    spool = run.repo.spool
    tickets = {ticket.id: ticket for ticket in spool.contents().tickets()}
    for id in [id for id in wanted if id not in landed]:
        ticket = tickets.get(run.of(id).ticket or "")
        again = (
            afresh
            or new[id].source != old[id].source
            or bool(spool.closed(run.of(id).ticket or "none"))
        )
        if ticket and again:
            spool.settle([Outcome(ticket, "superseded", "it was started again")])
        run.record("reset", id=id, afresh=again, **({"ticket": new_id(id)} if again else {}))
        if ticket and not again:
            spool.add(replace(ticket, run=run.id))


def _with_tasks(plan: Plan, tasks: dict[str, Workstream]) -> Plan:
    """The plan's own graph, with these workstreams in place of its own."""
    workstreams = [
        tasks.get(each.id, each).model_copy(update={"dependencies": each.dependencies})
        for each in plan.workstreams
    ]
    return plan.model_copy(update={"workstreams": workstreams})
