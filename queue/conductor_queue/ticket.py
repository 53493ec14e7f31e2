"""A ticket, and what can become of it."""

import os
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from conductor_queue.files import Damaged

_NAME = re.compile(r"\w[\w.-]{0,120}")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def id_prefix(branch: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", branch).strip("-")[-40:].lstrip("-")


def new_id(prefix: str = "") -> str:
    return f"{prefix}-{os.urandom(4).hex()}" if prefix else os.urandom(5).hex()


@dataclass(frozen=True)
class Ticket:
    """A request to land the commits `base..head` on `target`.

    A change that was repaired, resolved or approved joins the back of the queue as a new ticket
    with the same `id`.
    """

    id: str
    target: str
    base: str
    head: str
    title: str
    source: str
    """Identifies the change, even after a repair or a resolution: a workstream's id and task, or
    the commit that was enqueued."""
    run: str | None = None
    workstream: str | None = None
    hold: str = ""
    """Why it needs a person's approval, apart from anything that the merger finds."""
    approved: str | None = None
    """The head that a person approved."""
    created: float = field(default_factory=time.time)
    sequence: int = 0

    @classmethod
    def parse(cls, record: Any) -> "Ticket":
        """Make a ticket from its stored form.

        Tickets also come from other people, so this refuses values that could act as a path, a git
        option or a trailer.
        """
        try:
            ticket = cls(**record)
            names = (ticket.id, ticket.run or "none")
            sound = (
                all(_NAME.fullmatch(name) and ".." not in name for name in names)
                and all(_COMMIT.fullmatch(commit) for commit in (ticket.base, ticket.head))
                and re.fullmatch(r"[^\s\0-][^\s\0]*", ticket.target)
                and re.fullmatch(r"[\w. -]+", ticket.source)
                and isinstance(ticket.title, str)
                and isinstance(ticket.hold, str)
                and isinstance(ticket.workstream, str | None)
                and isinstance(ticket.created, int | float)
                and isinstance(ticket.sequence, int)
            )
        except TypeError:
            sound = False
        if not sound:
            raise Damaged("it is not a ticket")
        return ticket

    @property
    def name(self) -> str:
        """What a person calls it."""
        return self.workstream or self.id


Kind = Literal[
    "delayed",  # Still in the FIFO; not now.
    "conflict", "red",  # Aside, for an agent.
    "unapproved", "held", "failed",  # Aside, for a person.
    "landed", "unchanged", "discarded", "superseded",  # Closed.
]  # fmt: skip
CLOSED = ("landed", "unchanged", "discarded", "superseded")


@dataclass(frozen=True)
class Outcome:
    ticket: Ticket
    kind: Kind
    reason: str = ""
    commit: str | None = None
    """Where it landed, or the tip on which it did not."""
    paths: list[str] = field(default_factory=list)
    """The files in conflict."""
    output: str = ""
    """The end of a red gate's output."""
    target_red: bool = False
    refusals: int = 0
    gates: str = ""
    """With `target_red`, a digest of the gates that it was tried with."""
    time: float = field(default_factory=time.time)

    @classmethod
    def parse(cls, record: Mapping[str, Any]) -> "Outcome":
        try:
            return cls(**{**record, "ticket": Ticket.parse(record["ticket"])})
        except (TypeError, KeyError):
            raise Damaged("it is not an outcome") from None

    def record(self) -> dict[str, Any]:
        record = {**vars(self), "ticket": vars(self.ticket)}
        if not self.gates:
            # Format 1 has no such key, and other machines may read this record.
            del record["gates"]
        return record
