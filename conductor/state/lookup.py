"""From the name that a person typed to the work that they mean."""

import contextlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice

from conductor.errors import ConductorError
from conductor.git import refs as pins
from conductor.git import trailers
from conductor.git.repository import Repo
from conductor.state import runs
from conductor.state.runs import MissingRun, Run
from conductor.text import listing, near
from conductor_queue.ticket import Outcome, Ticket, id_prefix


@dataclass(frozen=True)
class Work:
    name: str
    id: str | None
    """Of its ticket, which it may not have yet, or any more."""
    run: Run | None = None
    ticket: Ticket | None = None
    """If one is open."""
    aside: Outcome | None = None

    @property
    def is_workstream(self) -> bool:
        return bool(self.run and self.name in self.run.workstreams)


def matching(name: str, tickets: Iterable[Ticket], commit: str | None) -> Ticket | None:
    """The ticket with that id or workstream, or the only one that was made from that branch or starts so."""
    newest = sorted(tickets, key=lambda ticket: -ticket.created)
    if exact := next((ticket for ticket in newest if name in (ticket.id, ticket.workstream)), None):
        return exact
    found = [
        ticket
        for ticket in newest
        if id_prefix(name) == ticket.id.rpartition("-")[0] != "" or ticket.source == commit
    ]
    found = found or [
        ticket
        for ticket in newest
        if len(name) >= 4 and not ticket.workstream and ticket.id.startswith(name)
    ]
    if len(found) > 1:
        raise ConductorError(f"`{name}` could be any of {listing(ticket.id for ticket in found)}")
    return found[0] if found else None


def find(repo: Repo, name: str, run_id: str | None = None) -> Work:
    """In the latest run, else in the queue, else in earlier runs."""
    queue, known = repo.spool.contents(), []
    open_tickets = {ticket.id: ticket for ticket in queue.tickets()}

    def work(name: str, id: str | None, run: Run | None) -> Work:
        return Work(name, id, run, open_tickets.get(id or ""), queue.aside.get(id or ""))

    def in_runs(candidates: Iterable[Run]) -> Work | None:
        for run in candidates:
            with contextlib.suppress(MissingRun):
                names = [*run.workstreams, *run.tally.workstreams]
                known.extend(names)
                for id in names:
                    ticket = run.of(id).ticket or ""
                    if name in (id, ticket) or (
                        run.header.kind == "drain"
                        and id_prefix(name) == ticket.rpartition("-")[0] != ""
                    ):
                        return work(id, ticket or None, run)
        return None

    plans = (run for run in runs.every(repo) if run.header.kind == "plan")
    if found := in_runs([runs.find(repo, run_id)] if run_id else islice(plans, 1)):
        return found
    if not run_id and (ticket := matching(name, open_tickets.values(), repo.git.commit_of(name))):
        named = in_runs([Run(repo, ticket.run)] if ticket.run else [])
        drained = (run for run in runs.every(repo) if ticket.id in run.tally.workstreams)
        return named or work(ticket.name, ticket.id, None if ticket.run else next(drained, None))
    if not run_id and (found := in_runs(runs.every(repo))):
        return found
    if name in pins.kept(repo.git):
        return work(name, name, None)
    hint = "`conductor status` and `conductor queue` list them."
    raise ConductorError(
        f"there is no workstream or ticket `{name}`{near(name, chain(known, open_tickets))}", hint
    )


def landed(repo: Repo, work: Work) -> list[str]:
    """Its commits that stand on the target, newest first."""
    closed = repo.spool.closed(work.id or "none")
    ticket = work.ticket or (closed.ticket if closed else None)
    if not (ticket and (tip := repo.tip(ticket.target))):
        return []
    past = trailers.history_since(repo.git, tip, [ticket.base])
    return [commit for commit in past.tickets.get(ticket.id, []) if commit not in past.reverted]


def change_of(repo: Repo, work: Work) -> tuple[str, str]:
    """The base and head of work that has no open ticket: as it landed, or as it is kept."""
    if commits := landed(repo, work):
        return f"{commits[-1]}^", commits[0]
    for base, revision in reversed(work.run.of(work.name).works if work.run else []):
        if head := repo.git.commit_of(revision):
            return base, head
    if kept := pins.kept(repo.git).get(work.id or ""):
        head = list(kept.values())[-1]
        return repo.git.maybe("merge-base", "HEAD", head) or f"{head}^", head
    raise ConductorError(f"{work.name} has no change on its target, in the queue or under a ref")
