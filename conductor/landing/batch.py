"""Picking waiting tickets, one on top of the other, into a batch that is gated as one commit."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from conductor.config.settings import FILE, Settings
from conductor.git import trailers
from conductor.git.history import history_since, whole_history
from conductor.git.inert import inert_message
from conductor.git.objects import CannotSign, Change, Objects
from conductor.git.pick import Conflict, pick
from conductor.git.span import Span
from conductor.landing.checkout import NotNow
from conductor.landing.conflict.generated import files_to_rebuild
from conductor.landing.lineage import Lineage
from conductor.landing.own_change import OwnChanges
from conductor.landing.queue import Queue
from conductor.landing.rules import TicketRules
from conductor.landing.screening.findings import (
    changed_plan,
    changed_settings,
    findings,
    removed_sparse_folders,
)
from conductor.landing.stacks import Stacks
from conductor.landing.target import InTheWay
from conductor.text import listing
from conductor_queue.ticket import Kind, Outcome, Ticket
from conductor_workers.git import GitError

LONGEST_UNGATED_SECONDS = 0.7
"""With no gate run to share, a batch ends after this, so that it lands and signals are heard."""
UNSIGNED = (
    "its commits were signed and the landed copies are not; "
    "set commit.gpgsign where conductor lands them"
)


@dataclass(frozen=True)
class Pick:
    ticket: Ticket
    commit: str
    empty: bool = False
    """It adds nothing to the picks before it, which holds only if they land."""
    remark: str = ""
    brings: frozenset[str] = frozenset()
    """The ticket's source and its own commits."""
    settings: Settings | None = None
    """Those by which it was let through."""


@dataclass
class Batch:
    tip: str
    picks: list[Pick] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    """Of the tickets that need no gate to decide."""
    is_closed: bool = False
    """Whether the remaining tickets have to wait until these picks have landed."""

    @property
    def top(self) -> str:
        return self.picks[-1].commit if self.picks else self.tip


def assemble(
    objects: Objects,
    queue: Queue,
    start: Batch,
    tickets: list[Ticket],
    rules: Mapping[str, TicketRules],
    in_the_way: InTheWay | None,
    overtaken: Iterable[Outcome],
) -> Batch:
    """Add to the picks of `start`, which is left as it is.

    `overtaken` are earlier tickets that wait for the user's files. Only unrelated ones pass.
    """
    builder = _BatchBuilder(objects, queue, start, tickets, in_the_way, overtaken)
    batch = builder.batch
    deadline = time.monotonic() + LONGEST_UNGATED_SECONDS
    for ticket in tickets:
        try:
            builder.add(ticket, rules[ticket.id])
        except CannotSign as error:
            raise NotNow(str(error)) from None
        except GitError as error:
            batch.outcomes.append(_outcome_of_failed_pick(objects, ticket, batch.tip, error))
        if time.monotonic() > deadline and not rules[ticket.id].settings.gates:
            batch.is_closed = True
        if batch.is_closed:
            break
    return batch


class _BatchBuilder:
    def __init__(
        self,
        objects: Objects,
        queue: Queue,
        start: Batch,
        tickets: list[Ticket],
        in_the_way: InTheWay | None,
        overtaken: Iterable[Outcome],
    ) -> None:
        tip = start.tip
        self.batch = Batch(tip, list(start.picks))
        self._objects = objects
        self._spool = queue.spool
        self._in_the_way = in_the_way
        self._history = history_since(objects.git, tip, {t.base for t in tickets})
        self._as_queued = {ticket.id: ticket for ticket in tickets}
        self._landed = self._history.landed_commits(objects.git, tip)
        self._included = set(self._landed)
        """The commits and sources that the target has, or will have if this batch lands."""
        for ahead in start.picks:
            self._included.update(ahead.brings)
        self._own_changes = OwnChanges(objects, queue.target(tickets[0].target), tip)
        lineage = Lineage(objects.git, queue.known_entries, tickets[0].target, tip)
        self._stacks = Stacks(objects, lineage, tip, self._history)
        self._waiting_for_path: dict[str, str] = {}
        """For each path that a delayed ticket changes, that ticket's name."""
        for outcome in overtaken:
            self._reserve(outcome.paths, outcome.ticket)

    def add(self, ticket: Ticket, rules: TicketRules) -> None:
        if ticket.id in self._history.tickets:
            commit = self._history.tickets[ticket.id][0]
            self.batch.outcomes.append(Outcome(ticket, "landed", commit=commit))
            return
        if ticket.workstream and self._another_run_has_landed(ticket):
            reason = "another run has landed the same workstream meanwhile"
            self._decide(ticket, "superseded", reason)
            return
        if ticket.workstream and ticket.source in self._included:
            # Another run's ticket for it is in this batch, and may yet be red.
            self.batch.is_closed = True
            return
        missing = [name for name in rules.missing_dependencies if not self._is_ahead(ticket, name)]
        if missing:
            names = listing(missing)
            reason = f"it waits for {names}, on which it depends and which {ticket.target} lacks"
            self._decide(ticket, "delayed", reason)
            return

        change = self._own_changes.of(ticket, self._included)
        parents = self._stacks.parents_of(ticket, change.commits, self._included)
        if parents.waits_for:
            self._decide(ticket, "delayed", parents.waits_for)
            return
        if parents.settled_commits:
            change = self._own_changes.of(ticket, {*self._included, *parents.settled_commits})
            # If it conflicts, the architect too must see only its own commits.
            ticket = replace(ticket, base=change.base)
        rules = replace(rules, holds=parents.given_up + rules.holds)
        self._add_change(ticket, rules, change)

    def _is_ahead(self, ticket: Ticket, workstream: str) -> bool:
        picked = (pick.ticket for pick in self.batch.picks)
        return any(each.run == ticket.run and each.workstream == workstream for each in picked)

    def _another_run_has_landed(self, ticket: Ticket) -> bool:
        """A landing that the ticket was built on does not count: its command has run again."""
        if ticket.source not in self._history.sources:
            return False
        earlier = whole_history(self._objects.git, ticket.base).tickets
        landings = [record for record in self._history.standing if ticket.source in record.sources]
        return any(id not in earlier for record in landings for id in record.tickets)

    def _add_change(self, ticket: Ticket, rules: TicketRules, change: Span) -> None:
        net_changes = self._objects.changes_between(change.base, change.head)
        reasons = self._reasons_for_approval(ticket, rules, change, net_changes)
        if reasons:
            self._decide(ticket, "unapproved", f"it needs approval: {'; '.join(reasons)}")
            return
        paths = [file.path for file in net_changes]
        for path in paths:
            if path in self._waiting_for_path:
                ahead = self._waiting_for_path[path]
                self._delay(ticket, f"it waits behind {ahead}, which changes the same files", paths)
                return
        self._pick(ticket, rules, change, paths)

    def _reasons_for_approval(
        self, ticket: Ticket, rules: TicketRules, change: Span, net_changes: list[Change]
    ) -> list[str]:
        if ticket.approved == ticket.head or change.is_empty:
            return []
        net_changes = self._own_changes.less_those_of_the_base(change, net_changes)
        found = findings(self._objects, change, net_changes, rules.secret_values)
        found += changed_plan(net_changes, rules.plan_path)
        found += removed_sparse_folders(self._objects, change, rules.settings.sparse_checkout)
        return found + changed_settings(net_changes) + rules.holds

    def _pick(self, ticket: Ticket, rules: TicketRules, change: Span, paths: list[str]) -> None:
        objects = self._objects
        onto = self.batch.top
        generated = files_to_rebuild(objects, rules.settings, change, onto)
        if generated:
            self._conflict(ticket, rules, change, generated)
            return
        picked = pick(objects, change, onto, partial(self._reworded, ticket, rules))
        if isinstance(picked, Conflict) and self._own_changes.builds_on_upstream(change):
            # An architect could only resolve it by copying the upstream's changes.
            self._decide(
                ticket, "delayed", f"it needs commits that {ticket.target} has yet to pull"
            )
            return
        if isinstance(picked, Conflict):
            self._conflict(ticket, rules, change, picked.paths)
            return
        if picked == self.batch.tip:
            self._decide(ticket, "unchanged", f"its change is already on {ticket.target}")
            return
        if self._in_the_way:
            obstacle = self._in_the_way(objects.changes_between(onto, picked))
            if obstacle:
                self._delay(ticket, obstacle, paths)
                return

        was_signed = any(objects.commit(commit).signed for commit in change.commits)
        remark = UNSIGNED if was_signed and not objects.signing else ""
        brings = frozenset([ticket.source, *change.commits])
        is_empty = picked == onto
        self.batch.picks.append(Pick(ticket, picked, is_empty, remark, brings, rules.settings))
        self._included.update(brings)
        if change.merged:
            # The tickets behind it may be built on what it brings.
            self.batch.is_closed = True
        if FILE in paths:
            # The tickets behind it are gated by the settings that it brings.
            self.batch.is_closed = True

    def _reworded(self, ticket: Ticket, rules: TicketRules, message: bytes) -> bytes:
        if rules.is_for_a_host:
            message = inert_message(message)
        return trailers.with_trailers(message, ticket, self._is_open)

    def _is_open(self, ticket_id: str) -> bool:
        return ticket_id in self._open_ids

    @cached_property
    def _open_ids(self) -> set[str]:
        return {ticket.id for ticket in self._spool.contents().tickets()}

    def _conflict(self, ticket: Ticket, rules: TicketRules, change: Span, paths: list[str]) -> None:
        if self.batch.picks and not self._can_resolve_on_picks(ticket, rules, change):
            self.batch.is_closed = True
            return
        place = listing(paths) or "a renamed folder"
        self._decide(ticket, "conflict", f"it conflicts with {ticket.target} in {place}", paths)

    def _can_resolve_on_picks(self, ticket: Ticket, rules: TicketRules, change: Span) -> bool:
        """Whether the architect may start while the picks ahead are gated, and may yet be red."""
        if not rules.settings.gates or change.merged:
            # Ungated picks land at once, and a merge has to be made on the real tip.
            return False
        if not rules.will_be_taken_up:
            # Nothing would queue it again if those picks never land.
            return False
        if rules.missing_dependencies:
            # They are among the picks, and it could be resolved and verified without them.
            return False
        # If it is stacked on a pick that turns out red, its resolution would take in that work.
        without_picks = self._own_changes.of(self._as_queued[ticket.id], self._landed)
        return without_picks.commits == change.commits

    def _delay(self, ticket: Ticket, reason: str, paths: list[str]) -> None:
        self._reserve(paths, ticket)
        self._decide(ticket, "delayed", reason, paths)

    def _reserve(self, paths: list[str], ticket: Ticket) -> None:
        for path in paths:
            self._waiting_for_path[path] = ticket.name

    def _decide(self, ticket: Ticket, kind: Kind, reason: str, paths: Iterable[str] = ()) -> None:
        self.batch.outcomes.append(Outcome(ticket, kind, reason, self.batch.tip, list(paths)))


def _outcome_of_failed_pick(objects: Objects, ticket: Ticket, tip: str, error: GitError) -> Outcome:
    if objects.git.commit_of(ticket.head) and objects.git.commit_of(ticket.base):
        return Outcome(ticket, "delayed", f"it could not be cherry-picked: {error}", tip)
    return Outcome(ticket, "held", "its commits are not in this repository")
