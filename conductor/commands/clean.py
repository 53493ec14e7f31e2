"""`conductor clean`: freeing the disk of whatever holds no unlanded work."""

import contextlib
import time

import trio

from conductor.commands.common.leftovers import warn_of_undeletable_folders
from conductor.commands.common.repository import own_repo
from conductor.config.settings import Settings
from conductor.errors import ConductorError
from conductor.git import refs
from conductor.git.repository import Repo
from conductor.state import paths, runs
from conductor.state.queue_folder import open_spool
from conductor.state.run import MissingRun, Run
from conductor.state.slots import slot_pool
from conductor.steps import manual_resolution
from conductor.views.terminal import say, say_json
from conductor_queue.spool import Spool
from conductor_workers import slots

SECONDS_IN_A_DAY = 86400


def main(days: float, dry_run: bool, as_json: bool) -> int:
    repo = own_repo()
    spool = open_spool(repo)
    # Worktrees come first, because removing one pins the work that it holds.
    removed = _remove_worktrees(repo, spool, dry_run)
    if not dry_run:
        warn_of_undeletable_folders(repo)
    latest_refs = {id: list(commits)[-1] for id, commits in refs.kept(repo.git).items()}
    landed = [id for id in latest_refs if _has_landed(repo, spool, id)]
    removed += [f"the refs of {id}, which has landed" for id in landed]
    if not dry_run:
        refs.release_landed(repo.git, set(landed))
    for id in landed:
        del latest_refs[id]
    for run in _old_runs(repo, spool, days, set(latest_refs)):
        removed.append(f"the record and logs of run {run.id}")
        if not dry_run:
            _remove_run(run, spool)

    if as_json:
        say_json({"dry_run": dry_run, "removed": removed, "kept": latest_refs})
        return 0
    verb = "would remove" if dry_run else "removed"
    say("\n".join(f"{verb} {what}" for what in removed) or "nothing to remove")
    for id, ref in latest_refs.items():
        say(f"kept {ref}; `conductor discard {id}` drops it")
    return 0


def _remove_worktrees(repo: Repo, spool: Spool, dry_run: bool) -> list[str]:
    idle = trio.run(slots.remove_idle, slot_pool(repo, Settings()), dry_run)
    removed = [f"the worktree {path}" for path in idle]
    open_ids = {ticket.id for ticket in spool.contents().tickets()}
    for id in sorted(manual_resolution.open_ticket_ids(repo) - open_ids):
        removed.append(
            f"the worktree for resolving {id}, whose ticket has closed; its edits are kept"
        )
        if not dry_run:
            trio.run(manual_resolution.close, repo, id, True)
    return removed


def _has_landed(repo: Repo, spool: Spool, ticket_id: str) -> bool:
    outcome = spool.closed(ticket_id)
    if outcome is None or outcome.kind != "landed" or outcome.commit is None:
        return False
    return repo.git.is_ancestor(outcome.commit, f"refs/heads/{outcome.ticket.target}")


def _old_runs(repo: Repo, spool: Spool, days: float, tickets_with_work: set[str]) -> list[Run]:
    """The runs that are old enough, less the latest and those that have work to land."""
    open_tickets = spool.contents().tickets()
    needed_tickets = tickets_with_work | {ticket.id for ticket in open_tickets}
    needed_runs = {ticket.run for ticket in open_tickets}
    with contextlib.suppress(ConductorError):
        needed_runs.add(runs.find(repo).id)
    oldest_kept = time.time() - days * SECONDS_IN_A_DAY
    old = []
    for run in runs.every(repo):
        try:
            is_needed = run.id in needed_runs or _ticket_ids(run) & needed_tickets
        except MissingRun:
            # Its journal cannot be read, so it may have work to land.
            continue
        if not is_needed and not run.is_alive() and run.progress.updated_at <= oldest_kept:
            old.append(run)
    return old


def _remove_run(run: Run, spool: Spool) -> None:
    ticket_ids = _ticket_ids(run)
    runs.remove(run)
    for id in ticket_ids:
        spool.forget(id)
        paths.ticket_lock(spool, id).unlink(missing_ok=True)


def _ticket_ids(run: Run) -> set[str]:
    everyone = [*run.progress.workstreams.values(), *run.progress.consultants.values()]
    return {progress.ticket for progress in everyone if progress.ticket}
