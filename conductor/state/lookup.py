"""From the name that a person typed to the work that they mean."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from conductor.errors import ConductorError
from conductor.git import refs
from conductor.git.history import history_since
from conductor.git.repository import Repo
from conductor.state import final_check, runs
from conductor.state.facts import queue_entry
from conductor.state.progress import Progress
from conductor.state.run import MissingRun, Run
from conductor.state.status import Facts, QueueEntry, Status, status_of
from conductor.text import listing, near
from conductor_queue.spool import Spool
from conductor_queue.ticket import Ticket, id_prefix, prefix_of

SHORTEST_ABBREVIATION = 4


@dataclass(frozen=True)
class Work:
    """A workstream, or a ticket that has none."""

    name: str
    ticket_id: str | None
    """It may not have that ticket yet, or any more."""
    run: Run | None = None
    entry: QueueEntry | None = None

    @property
    def open_ticket(self) -> Ticket | None:
        if self.entry is None or self.entry.is_closed:
            return None
        return self.entry.ticket

    @property
    def run_of_workstream(self) -> Run | None:
        """Its run, if it is one of that run's workstreams."""
        if self.run and self.name in self.run.workstreams:
            return self.run
        return None

    @property
    def progress(self) -> Progress:
        return self.run.progress.of(self.name) if self.run else Progress()

    @property
    def status(self) -> Status:
        """As the queue and the journal have it."""
        is_alive = self.run is not None and self.run.is_alive()
        return status_of(Facts(self.progress, self.entry, is_alive=is_alive))


def find_ticket(name: str, tickets: Sequence[Ticket], commit: str | None) -> Ticket | None:
    """Find a ticket by its id or workstream, its branch, or the start of its id.

    `tickets` are oldest first, and `commit` is what the name means to git.
    """
    for ticket in reversed(tickets):
        if name in (ticket.id, ticket.workstream):
            return ticket
    matches = [
        ticket for ticket in tickets if _was_made_from(ticket.id, name) or ticket.source == commit
    ]
    if not matches and len(name) >= SHORTEST_ABBREVIATION:
        enqueued = [ticket for ticket in tickets if not ticket.workstream]
        matches = [ticket for ticket in enqueued if ticket.id.startswith(name)]
    if len(matches) > 1:
        ids = listing(ticket.id for ticket in reversed(matches))
        raise ConductorError(f"`{name}` could be any of {ids}")
    return matches[0] if matches else None


def find_work(
    repo: Repo, spool: Spool, all_runs: list[Run], name: str, run_id: str | None = None
) -> Work:
    """Look in the given run, or else in the latest run, the queue and earlier runs, in turn."""
    contents = spool.contents()
    tickets = sorted(contents.tickets(), key=lambda ticket: ticket.sequence)
    if run_id:
        searched = [runs.find(repo, run_id)]
        work = _find_in_runs(searched, name)
    else:
        searched = all_runs
        work = _find_anywhere(repo, searched, tickets, name)
    if work is None and name in refs.kept(repo.git):
        work = Work(name, name)
    if work is None:
        known = [*_names_in(searched), *(ticket.id for ticket in tickets)]
        hint = "`conductor status` and `conductor queue` list them."
        raise ConductorError(f"there is no workstream or ticket `{name}`{near(name, known)}", hint)
    if work.run:
        runs.withhold_token(work.run)
    entry = queue_entry(spool, contents, work.ticket_id)
    return Work(work.name, work.ticket_id, work.run, entry)


def landed_commits(repo: Repo, work: Work) -> list[str]:
    """Its commits that stand on the target, newest first."""
    if work.entry is None:
        return []
    ticket = work.entry.ticket
    tip = repo.tip(ticket.target)
    if tip is None:
        return []
    return history_since(repo.git, tip, [ticket.base]).standing_commits(ticket.id)


def base_and_head(repo: Repo, work: Work) -> tuple[str, str]:
    """The change of work that has no open ticket: as it landed, or as it is kept."""
    commits = landed_commits(repo, work)
    if commits:
        return f"{commits[-1]}^", commits[0]
    for saved in reversed(work.progress.saved_work):
        head = repo.git.commit_of(saved.revision)
        if head:
            return saved.base, head
    kept = refs.kept(repo.git).get(work.ticket_id or "")
    if not kept:
        raise ConductorError(
            f"{work.name} has no change on its target, in the queue or under a ref"
        )
    head = list(kept.values())[-1]
    return repo.git.maybe("merge-base", "HEAD", head) or f"{head}^", head


def _find_anywhere(
    repo: Repo, all_runs: list[Run], tickets: list[Ticket], name: str
) -> Work | None:
    for run in all_runs:
        with contextlib.suppress(MissingRun):
            if run.has_plan:
                work = _find_workstream(run, name)
                if work:
                    return work
                break

    ticket = find_ticket(name, tickets, repo.git.commit_of(name))
    if ticket is None:
        return _find_in_runs(all_runs, name)
    if ticket.run:
        return _find_in_runs([Run(repo, ticket.run)], ticket.name) or Work(ticket.name, ticket.id)
    drains = [run for run in all_runs if run.is_drain]
    return _find_in_runs(drains, ticket.id) or Work(ticket.name, ticket.id)


def _find_in_runs(candidates: Iterable[Run], name: str) -> Work | None:
    for run in candidates:
        with contextlib.suppress(MissingRun):
            work = _find_workstream(run, name)
            if work:
                return work
            if name in run.progress.consultants:
                return Work(name, run.progress.consultants[name].ticket, run)
            if name == final_check.NAME and run.progress.checks:
                return Work(name, None, run)
    return None


def _find_workstream(run: Run, name: str) -> Work | None:
    # A branch may have had several tickets in one run of drains, and its name means the latest.
    for id in [*run.workstreams, *reversed(run.progress.workstreams)]:
        ticket_id = run.progress.of(id).ticket
        if name in (id, ticket_id):
            return Work(id, ticket_id, run)
        if run.is_drain and ticket_id and _was_made_from(ticket_id, name):
            return Work(id, ticket_id, run)
    return None


def _was_made_from(ticket_id: str, branch: str) -> bool:
    prefix = prefix_of(ticket_id)
    return prefix != "" and prefix == id_prefix(branch)


def _names_in(searched: list[Run]) -> list[str]:
    names: list[str] = []
    for run in searched:
        with contextlib.suppress(MissingRun):
            names += [*run.workstreams, *run.progress.workstreams]
    return names
