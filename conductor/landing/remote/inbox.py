"""The queue between machines, kept on a git remote under `refs/conductor/inbox/`.

`work/ID` holds a ticket's commits. `log` is a chain of empty commits, each with one JSON entry as its message; the
chain is the order. A drain copies the open tickets into a spool of its own, lands them as it would local ones, and
appends what became of them.
"""

import contextlib
import hashlib
import random
import re
import time
from dataclasses import dataclass, field, replace
from typing import Any

from conductor.errors import ConductorError
from conductor.git import refs as pins
from conductor.landing.remote.branch import Remote, RemoteBranch
from conductor_queue import files
from conductor_queue.spool import Spool
from conductor_queue.ticket import CLOSED, Outcome, Ticket
from conductor_workers.git import GitError

INBOX = "refs/conductor/inbox"
LOG = f"{INBOX}/log"


@dataclass
class Entry:
    ticket: Ticket
    outcomes: list[Outcome] = field(default_factory=list)
    approved: str | None = None

    @property
    def outcome(self) -> Outcome | None:
        """The latest, except that nothing takes back a landing, and only a landing a withdrawal."""
        rank = {"landed": 2, "unchanged": 1, "discarded": 1}
        return max(
            reversed(self.outcomes), key=lambda outcome: rank.get(outcome.kind, 0), default=None
        )

    @property
    def is_closed(self) -> bool:
        return bool(self.outcome and self.outcome.kind in CLOSED)

    @property
    def is_waiting(self) -> bool:
        last = self.outcome
        return (
            not last
            or last.kind in ("delayed", "conflict")
            or (last.kind, last.ticket.head) == ("unapproved", self.approved)
        )


class Inbox:
    def __init__(self, remote: Remote, target: str | None = None) -> None:
        self.remote = remote
        self.git = remote.repo.committing
        self.branch = RemoteBranch(remote, target or "")
        self.branch.still_wanted = self._nothing_withdrawn
        self.spool = Spool(
            remote.repo.state
            / "remotes"
            / remote.key
            / hashlib.sha256(self.branch.name.encode()).hexdigest()[:8]
        )
        self.entries: dict[str, Entry] = {}
        self._head: str | None = None

    def read(self) -> dict[str, Entry]:
        self.remote.fetch(f"{INBOX}/*", *([self.branch.ref] if self.branch.name else []))
        head = self.git.commit_of(self.remote.copy_of(LOG))
        if not (head and self._head and self.git.is_ancestor(self._head, head)):
            self.entries, self._head = {}, None
        if head:
            seen = [f"^{self._head}"] if self._head else []
            for message in self.git.raw(
                "rev-list", "--reverse", "--no-commit-header", "--format=%s", head, *seen
            ).splitlines():
                with contextlib.suppress(files.Damaged, KeyError, TypeError):
                    self._apply(files.loads(message, f"the inbox on {self.remote.name}"))
        self._head = head
        return self.entries

    def _apply(self, record: dict[str, Any]) -> None:
        if "ticket" in record:
            # Only the change is taken on trust: no run of this machine's, and no approval of its own.
            given = Ticket.parse(record["ticket"])
            ticket = Ticket(
                given.id,
                given.target,
                given.base,
                given.head,
                given.title,
                given.head,
                created=given.created,
            )
            self.entries.setdefault(ticket.id, Entry(ticket))
        elif "outcome" in record:
            outcome = Outcome.parse(record["outcome"])
            self.entries[outcome.ticket.id].outcomes.append(outcome)
        else:
            self.entries[record["approve"]].approved = record["head"]

    def append(self, records: list[dict[str, Any]]) -> None:
        """After `read`. A push that loses a race is made again on the new end of the log."""
        empty, refusals = self.git("hash-object", "-w", "-t", "tree", "--stdin"), 0
        while True:
            before = head = self._head
            for record in records:
                parent = ("-p", head) if head else ()
                head = self.git(
                    "commit-tree", "--no-gpg-sign", *parent, empty, stdin=files.dumps(record)
                )
            refusal = self.remote.push(f"{head}:{LOG}", options=("--no-verify",))
            self.read()
            if not refusal or (head and self._head and self.git.is_ancestor(head, self._head)):
                return
            if (refusals := refusals + 1 if self._head == before else 0) == 3:
                raise GitError(f"{self.remote.name} refused the inbox's log: {refusal}")
            time.sleep(random.random() * 0.2)

    def submit(self, tickets: list[Ticket]) -> None:
        if refusal := self.remote.push(
            *(f"{ticket.head}:{INBOX}/work/{ticket.id}" for ticket in tickets)
        ):
            raise ConductorError(f"{self.remote.name} refused the commits: {refusal}", code=1)
        self.append([{"ticket": vars(ticket)} for ticket in tickets])

    def withdraw(self, entry: Entry) -> None:
        self.append([{"outcome": Outcome(entry.ticket, "discarded", "it was withdrawn").record()}])
        self._tidy()

    def _nothing_withdrawn(self) -> bool:
        entries = self.read()
        return not any(
            id in entries and entries[id].is_closed for id in self.spool.contents().waiting
        )

    def sync(self) -> None:
        """Bring the drain's spool and the log into step. Either may be ahead, after a crash or another drain."""
        entries, queue = self.read(), self.spool.contents()
        arrived, told = [], []
        for id, entry in entries.items():
            aside, last = queue.aside.get(id), entry.outcome
            ticket = aside.ticket if aside else queue.waiting.get(id)
            if entry.ticket.target != self.branch.name or (
                last and last.kind in ("landed", "unchanged") and not ticket
            ):
                continue
            mine = (aside or self.spool.delay(ticket)) if ticket else self.spool.closed(id)
            if last and entry.is_closed and ticket:
                self.spool.settle([replace(last, ticket=ticket)])
                pins.release(self.git, {id})
            elif aside and aside.kind == "unapproved" and entry.approved == aside.ticket.head:
                arrived.append(replace(aside.ticket, approved=entry.approved))
            elif mine and _is_news(mine, entry):
                told.append(mine)
            elif not ticket and not mine and entry.is_waiting:
                arrived.append(replace(entry.ticket, approved=entry.approved))
        if arrived:
            self.spool.add(*arrived)
        for outcome in told:  # A person can only approve a resolution that they can see.
            if (
                outcome.kind == "unapproved"
                and outcome.ticket.head != entries[outcome.ticket.id].ticket.head
            ):
                self.remote.push(
                    f"+{outcome.ticket.head}:{INBOX}/work/{outcome.ticket.id}.resolved"
                )
        if told:
            self.append([{"outcome": outcome.record()} for outcome in told])
        self._tidy()

    def _tidy(self) -> None:
        names = self.git(
            "for-each-ref", "--format=%(refname:lstrip=-1)", self.remote.copy_of(f"{INBOX}/work")
        ).split()
        closed = [
            name
            for name in names
            if (entry := self.entries.get(name.removesuffix(".resolved"))) and entry.is_closed
        ]
        if closed:
            self.remote.push(
                *(f":{INBOX}/work/{name}" for name in closed), options=("--no-verify",)
            )


def _is_news(mine: Outcome, entry: Entry) -> bool:
    last = entry.outcome

    def gist(outcome: Outcome) -> tuple[str, ...]:
        """A host's refusal names the pick, which is another commit each time."""
        return outcome.kind, re.sub(r"\b[0-9a-f]{7,64}\b", "", outcome.reason), outcome.ticket.head

    told = any(
        (outcome.time, gist(outcome)) == (mine.time, gist(mine)) for outcome in entry.outcomes
    )
    return not told and not (last and gist(last) == gist(mine))
