"""Freeing the disk of whatever holds no unlanded work."""

import contextlib
import shutil
import time

import trio

from conductor.config.settings import Settings
from conductor.errors import ConductorError
from conductor.git import refs as pins
from conductor.git.repository import Repo
from conductor.state import runs
from conductor.steps import manual_resolution as by_hand
from conductor.steps.context import site_of
from conductor_workers import slots


def rescue_dead_runs(repo: Repo) -> None:
    trio.run(slots.recover, site_of(repo, Settings()))


def clean(repo: Repo, days: float, dry_run: bool) -> tuple[list[str], dict[str, str]]:
    """Returns what was removed, and for each ticket whose work is kept, its latest ref."""
    removed = [
        f"the worktree {path}"
        for path in trio.run(slots.remove_idle, site_of(repo, Settings()), dry_run)
    ]
    open_tickets = repo.spool.contents().tickets()
    for id in sorted(by_hand.opened_ids(repo) - {ticket.id for ticket in open_tickets}):
        removed.append(
            f"the worktree for resolving {id}, whose ticket has closed; its edits are kept"
        )
        if not dry_run:
            by_hand.close(repo, id, keep=True)
    kept, landed = pins.kept(repo.git), set()
    for id in kept:
        closed = repo.spool.closed(id)
        if (
            closed
            and closed.kind == "landed"
            and repo.git.is_ancestor(str(closed.commit), f"refs/heads/{closed.ticket.target}")
        ):
            landed.add(id)
            removed.append(f"the refs of {id}, which has landed")
    if not dry_run:
        pins.release(repo.git, landed)

    needed = {*kept.keys() - landed, *(ticket.id for ticket in open_tickets)}
    spared = {ticket.run for ticket in open_tickets}
    with contextlib.suppress(ConductorError):
        spared.add(runs.find(repo).id)
    for run in runs.every(repo):
        tickets = {
            progress.ticket for progress in run.tally.workstreams.values() if progress.ticket
        }
        if (
            run.id in spared
            or tickets & needed
            or run.is_alive()
            or run.tally.last > time.time() - days * 86400
        ):
            continue
        removed.append(f"the record and logs of run {run.id}")
        if not dry_run:
            (run.folder / "run.json").unlink()
            shutil.rmtree(run.folder)
            for id in tickets:
                for path in (f"queue/closed/{id}.json", f"locks/tickets/{id}"):
                    (repo.state / path).unlink(missing_ok=True)
    return removed, {id: list(refs)[-1] for id, refs in kept.items() if id not in landed}
