"""`conductor clean`: freeing the disk of whatever holds no unlanded work."""

import contextlib
import time

import trio

from conductor.commands.common.leftovers import warn_of_undeletable_folders
from conductor.commands.common.repository import own_repo
from conductor.config.settings import DEFAULTS
from conductor.errors import ConductorError
from conductor.git import refs
from conductor.git.repository import Repo
from conductor.landing.parent_records import possible_parents
from conductor.state import paths, runs
from conductor.state.dropped import dropped_landings
from conductor.state.queue_folder import open_spool
from conductor.state.run import MissingRun, Run
from conductor.state.slots import slot_pool
from conductor.steps import manual_resolution
from conductor.text import plural
from conductor.views.terminal import say, say_json
from conductor_queue.spool import Spool
from conductor_queue.ticket import Outcome
from conductor_workers import slots

SECONDS_IN_A_DAY = 86400


def main(days: float, dry_run: bool, as_json: bool) -> int:
    repo = own_repo()
    spool = open_spool(repo)
    # Worktrees come first, because removing one pins the work that it holds.
    removed = _remove_worktrees(repo, spool, dry_run)
    if not dry_run:
        warn_of_undeletable_folders(repo)
    latest_refs, landed = _sort_out_refs(repo, spool, dry_run)
    oldest_kept = time.time() - days * SECONDS_IN_A_DAY
    old_runs, on_record = _old_runs(repo, spool, oldest_kept, set(latest_refs))
    old_tickets = {id for run in old_runs for id in _ticket_ids(run)}
    # A ticket is in no journal if its merger was killed as it landed, or if it was started again.
    old_tickets |= {id for id in landed if _closed_by(spool, id, oldest_kept)}
    # An earlier `clean` may have kept an enqueued branch's outcome, and removed its run.
    enqueued = _outcomes_of_enqueued(spool)
    old_enqueued = {outcome.ticket.id for outcome in enqueued if outcome.time <= oldest_kept}
    old_tickets |= old_enqueued - latest_refs.keys()
    old_tickets -= on_record
    removed += [f"the record and logs of run {run.id}" for run in old_runs]
    if old_tickets & landed:
        removed.append(f"the refs of {plural(len(old_tickets & landed), 'landed ticket')}")
    if not dry_run:
        parents = possible_parents(repo, [outcome.ticket for outcome in enqueued])
        _remove(repo, spool, old_runs, old_tickets, parents)

    if as_json:
        say_json({"dry_run": dry_run, "removed": removed, "kept": latest_refs})
        return 0
    verb = "would remove" if dry_run else "removed"
    say("\n".join(f"{verb} {what}" for what in removed) or "nothing to remove")
    for id, ref in latest_refs.items():
        say(f"kept {ref}; `conductor discard {id}` drops it")
    return 0


def _remove_worktrees(repo: Repo, spool: Spool, dry_run: bool) -> list[str]:
    idle = trio.run(slots.remove_idle, slot_pool(repo, DEFAULTS), dry_run)
    removed = [f"the worktree {path}" for path in idle]
    open_ids = {ticket.id for ticket in spool.contents().tickets()}
    for id in sorted(manual_resolution.open_ticket_ids(repo) - open_ids):
        removed.append(
            f"the worktree for resolving {id}, whose ticket has closed; its edits are kept"
        )
        if not dry_run:
            trio.run(manual_resolution.close, repo, id, True)
    return removed


def _sort_out_refs(repo: Repo, spool: Spool, dry_run: bool) -> tuple[dict[str, str], set[str]]:
    """Put each ticket's refs where git says that they belong.

    Returns the latest ref of each ticket that has work to land, and the tickets that have landed.
    """
    unlanded_refs = refs.kept(repo.git)
    landed_refs = refs.landed(repo.git)
    open_ids = {ticket.id for ticket in spool.contents().tickets()}
    outcomes = list(filter(None, map(spool.closed, {*unlanded_refs, *landed_refs} - open_ids)))
    landed = landed_refs.keys() - open_ids
    landed |= {outcome.ticket.id for outcome in outcomes if outcome.kind == "landed"}
    dropped = {landing.ticket.id for landing in dropped_landings(repo, outcomes)}
    landed -= dropped
    if not dry_run:
        refs.mark_landed(repo.git, landed & unlanded_refs.keys())
        refs.mark_unlanded(repo.git, dropped)
        unlanded_refs = refs.kept(repo.git)
    latest_refs = {}
    for id, commits in (landed_refs | unlanded_refs).items():
        if id not in landed:
            latest_refs[id] = list(commits)[-1]
    return latest_refs, landed


def _old_runs(
    repo: Repo, spool: Spool, oldest_kept: float, tickets_with_work: set[str]
) -> tuple[list[Run], set[str]]:
    """The runs that are old enough, less the latest and those that have work to land.

    Also returns the tickets of the runs that stay.
    """
    open_tickets = spool.contents().tickets()
    needed_tickets = tickets_with_work | {ticket.id for ticket in open_tickets}
    needed_runs = {ticket.run for ticket in open_tickets}
    with contextlib.suppress(ConductorError):
        needed_runs.add(runs.find(repo).id)
    old = []
    on_record = set()
    for run in runs.every(repo):
        try:
            ticket_ids = _ticket_ids(run)
        except MissingRun:
            # Its journal cannot be read, so it may have work to land.
            continue
        has_needed_tickets = not ticket_ids.isdisjoint(needed_tickets)
        # `conductor pr` goes on from the run's record.
        has_open_pull_request = run.progress.pull_request.is_in_progress
        is_needed = run.id in needed_runs or has_needed_tickets or has_open_pull_request
        if not is_needed and not run.is_alive() and run.progress.updated_at <= oldest_kept:
            old.append(run)
        else:
            on_record |= ticket_ids
    return old, on_record


def _closed_by(spool: Spool, ticket_id: str, moment: float) -> bool:
    """A ticket from a remote's queue has no outcome here."""
    outcome = spool.closed(ticket_id)
    return outcome is None or outcome.time <= moment


def _outcomes_of_enqueued(spool: Spool) -> list[Outcome]:
    outcomes = map(spool.closed, spool.closed_ids())
    return [outcome for outcome in outcomes if outcome and not outcome.ticket.workstream]


def _remove(
    repo: Repo, spool: Spool, old_runs: list[Run], ticket_ids: set[str], parents: set[str]
) -> None:
    """The outcomes of the `parents` stay, for the branches that are stacked on them."""
    refs.release_landed(repo.git, ticket_ids)
    for run in old_runs:
        runs.remove(run)
    for id in ticket_ids:
        if id not in parents:
            spool.forget(id)
        paths.ticket_lock(spool, id).unlink(missing_ok=True)


def _ticket_ids(run: Run) -> set[str]:
    everyone = [*run.progress.workstreams.values(), *run.progress.consultants.values()]
    return {progress.ticket for progress in everyone if progress.ticket}
