"""The tickets on a git remote, under `refs/conductor/inbox/`.

`work/ID` holds a ticket's commits. `log` is a chain of empty commits, each with one JSON record as
its message: a ticket, an outcome or an approval. The chain is the order.
"""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from conductor.errors import ConductorError
from conductor.landing.remote import refusals, unreadable
from conductor.landing.remote.remote import Remote
from conductor.state.status import Facts, QueueEntry, Stage, status_of
from conductor_queue import files
from conductor_queue.ticket import CLOSED, Outcome, Ticket, is_commit
from conductor_workers.git import GitError

INBOX = "refs/conductor/inbox"
LOG = f"{INBOX}/log"
WORK = f"{INBOX}/work"
RESOLVED_SUFFIX = ".resolved"
MOST_REFUSED_PUSHES = 3
# Nothing takes back a landing, and only a landing takes back a withdrawal.
_FINALITY = {"landed": 2, "unchanged": 1, "discarded": 1, "superseded": 1}


class ClosedMeanwhile(ConductorError):
    """Someone else has closed the ticket since the log was read."""


@dataclass
class RemoteTicket:
    """All that the log says of one ticket."""

    ticket: Ticket
    outcomes: list[Outcome] = field(default_factory=list)
    approved: str | None = None
    unreadable: str = ""
    """Why an entry about it cannot be read. That may be its withdrawal, so it must not land."""

    @property
    def outcome(self) -> Outcome | None:
        """The latest of the most final."""
        newest_first = reversed(self.outcomes)
        return max(newest_first, key=lambda outcome: _FINALITY.get(outcome.kind, 0), default=None)

    @property
    def is_closed(self) -> bool:
        return self.outcome is not None and self.outcome.kind in CLOSED

    @property
    def is_waiting(self) -> bool:
        if self.unreadable:
            return False
        outcome = self.entry.outcome
        return outcome is None or outcome.kind in ("delayed", "conflict")

    @property
    def entry(self) -> QueueEntry:
        if self.unreadable and not self.is_closed:
            return QueueEntry(self.ticket, Outcome(self.ticket, "delayed", self.unreadable))
        outcome = self.outcome
        if outcome is None or outcome.kind != "unapproved":
            return QueueEntry(self.ticket, outcome)
        # What needs approval may be a resolution, and not the change that was submitted.
        if self.approves(outcome):
            return QueueEntry(outcome.ticket)
        return QueueEntry(outcome.ticket, outcome)

    def approves(self, outcome: Outcome) -> bool:
        """Whether a person has given the approval that this outcome asks for.

        To approve of a change is not to agree that it is superseded. That closes the ticket.
        """
        stage = status_of(Facts(entry=QueueEntry(outcome.ticket, outcome))).stage
        return stage is Stage.NEEDS_APPROVAL and outcome.ticket.head == self.approved


class Inbox:
    def __init__(self, remote: Remote) -> None:
        self.remote = remote
        self.tickets: dict[str, RemoteTicket] = {}
        """As of the last `read`, in order."""
        self._git = remote.repo.committing
        self._head: str | None = None

    def read(self, *other_refs: str) -> dict[str, RemoteTicket]:
        """Fetch the inbox, with any other refs, and take in what is new in its log."""
        self.remote.fetch(f"{INBOX}/*", *other_refs)
        head = self._git.commit_at(self.remote.copy_of(LOG))
        if head and self._head and self._git.is_ancestor(self._head, head):
            self._take_in(head, f"^{self._head}")
        else:
            self.tickets = {}
            if head:
                self._take_in(head)
        self._head = head
        return self.tickets

    def submit(self, tickets: list[Ticket]) -> None:
        self._push_work(tickets)
        self._append([{"ticket": vars(ticket)} for ticket in tickets])

    def resubmit(self, retired: Outcome, successor: Ticket) -> None:
        """Close a ticket and submit the same change again, both or neither, with any approval."""
        earlier = retired.ticket
        records: list[dict[str, Any]] = [{"outcome": retired.record()}, {"ticket": vars(successor)}]
        if self.tickets[earlier.id].approved == successor.head:
            records.append({"approve": successor.id, "head": successor.head})
        self._push_work([successor])
        try:
            self._append(records, check=lambda: self._refuse_if_closed(earlier))
        except ClosedMeanwhile:
            self.remote.push(f":{WORK}/{successor.id}", options=("--no-verify",))
            raise
        self._remove_closed_work()

    def approve(self, ticket: Ticket) -> None:
        self._append([{"approve": ticket.id, "head": ticket.head}])

    def publish(self, outcomes: list[Outcome]) -> None:
        for outcome in outcomes:
            ticket = outcome.ticket
            is_resolution = ticket.head != self.tickets[ticket.id].ticket.head
            if outcome.kind == "unapproved" and is_resolution:
                # A person can only approve a resolution that they can see.
                self.remote.push(f"+{ticket.head}:{WORK}/{ticket.id}{RESOLVED_SUFFIX}")
        if outcomes:
            # `gates` is for this machine's merger, and clients of format 1 would refuse it.
            public = [replace(outcome, gates="") for outcome in outcomes]
            self._append([{"outcome": outcome.record()} for outcome in public])
        self._remove_closed_work()

    def _push_work(self, tickets: list[Ticket]) -> None:
        refusal = self.remote.push(*(f"{ticket.head}:{WORK}/{ticket.id}" for ticket in tickets))
        if refusal:
            raise ConductorError(f"{self.remote.name} refused the commits: {refusal}", code=1)

    def _refuse_if_closed(self, ticket: Ticket) -> None:
        remote_ticket = self.tickets.get(ticket.id)
        if remote_ticket is None or remote_ticket.is_closed:
            hint = f"`conductor queue --remote {self.remote.name}` says how."
            raise ClosedMeanwhile(f"{ticket.id} has just been closed", hint, code=1)

    def _take_in(self, *selection: str) -> None:
        options = ["--reverse", "--no-commit-header", "--format=%H %ct %s"]
        for line in self._git.raw("rev-list", *options, *selection).split(b"\n")[:-1]:
            commit, seconds, message = line.split(b" ", 2)
            # Anyone who can push can write here, and one bad record must not stop the queue.
            try:
                self._apply(files.loads(message, f"the inbox on {self.remote.name}"))
            except (files.Damaged, files.NewerFormat, KeyError, TypeError) as error:
                self._mark_unreadable(commit.decode(), int(seconds or 0), message, error)

    def _mark_unreadable(self, commit: str, seconds: int, message: bytes, error: Exception) -> None:
        """Make the tickets that an entry is about wait."""
        submitted = unreadable.submitted_fields(message)
        ids = unreadable.words_in(message) & self.tickets.keys()
        if submitted or (not ids and isinstance(error, files.NewerFormat)):
            ticket = unreadable.stand_in(commit, seconds, submitted)
            self.tickets.setdefault(ticket.id, RemoteTicket(ticket))
            ids = {ticket.id}
        for id in ids:
            self.tickets[id].unreadable = unreadable.describe(commit, error)

    def _apply(self, record: dict[str, Any]) -> None:
        if "ticket" in record:
            given = Ticket.parse(record["ticket"])
            # Only the change is taken on trust: no run or workstream, and no approval.
            ticket = Ticket(
                id=given.id,
                target=given.target,
                base=given.base,
                head=given.head,
                title=given.title,
                source=given.source if is_commit(given.source) else given.head,
                created=given.created,
            )
            self.tickets.setdefault(ticket.id, RemoteTicket(ticket))
        elif "outcome" in record:
            outcome = Outcome.parse(record["outcome"])
            self.tickets[outcome.ticket.id].outcomes.append(outcome)
        elif isinstance(record["head"], str):
            self.tickets[record["approve"]].approved = record["head"]
        else:
            raise files.Damaged("it is not an approval")

    def _append(
        self, records: list[dict[str, Any]], check: Callable[[], None] = lambda: None
    ) -> None:
        """Add records to the log as last read. A push that loses a race is made again.

        `check` is called before each try, and raises if the log no longer allows these records.
        """
        refused_pushes = 0
        while True:
            check()
            old_head = self._head
            new_head = self._commit(records, old_head)
            refusal = self.remote.push(f"{new_head}:{LOG}", options=("--no-verify",))
            self.read()
            if not refusal or (self._head and self._git.is_ancestor(new_head, self._head)):
                return
            if self._head == old_head:
                refused_pushes += 1
            else:
                refused_pushes = 0
            is_final = refused_pushes > 0 and refusals.is_by_rule(refusal)
            if is_final or refused_pushes == MOST_REFUSED_PUSHES:
                raise GitError(f"{self.remote.name} refused the inbox's log: {refusal}")
            time.sleep(random.random() * 0.2)

    def _commit(self, records: list[dict[str, Any]], parent: str | None) -> str:
        empty_tree = self._git("hash-object", "-w", "-t", "tree", "--stdin")
        for record in records:
            parents = ["-p", parent] if parent else []
            arguments = ["commit-tree", "--no-gpg-sign", *parents, empty_tree]
            parent = self._git(*arguments, stdin=files.dumps(record))
        assert parent
        return parent

    def _remove_closed_work(self) -> None:
        listed = self._git(
            "for-each-ref", "--format=%(refname:lstrip=-1)", self.remote.copy_of(WORK)
        )
        deletions = []
        for name in listed.split():
            ticket = self.tickets.get(name.removesuffix(RESOLVED_SUFFIX))
            if ticket and ticket.is_closed:
                deletions.append(f":{WORK}/{name}")
        if deletions:
            self.remote.push(*deletions, options=("--no-verify",))
