"""A ticket, and what can become of it."""

import os
import re
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from conductor_queue.files import Damaged, is_time

_NAME = re.compile(r"\w[\w.-]{0,120}")
_DIGEST_LENGTH = 4
_BRANCH_ID = re.compile(rf"(.+-[0-9a-f]{{{_DIGEST_LENGTH}}})[0-9a-f]{{8}}")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_TARGET = re.compile(r"[^\s\0-][^\s\0]*")
_SOURCE = re.compile(r"[\w. -]+")
_LARGEST_COUNT = 10**11
"""A sequence number has twelve digits in a file's name."""


def is_count(value: object) -> bool:
    return isinstance(value, int) and 0 <= value <= _LARGEST_COUNT


def is_commit(text: str) -> bool:
    return _COMMIT.fullmatch(text) is not None


def id_prefix(branch: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", branch).strip("-")[-40:].lstrip("-")


def new_id(prefix: str = "") -> str:
    return f"{prefix}-{os.urandom(4).hex()}" if prefix else os.urandom(5).hex()


def new_id_for_branch(branch: str, owner: str) -> str:
    """The id starts with the branch's `branch_key`. `owner` tells two people's branches apart."""
    digest = zlib.crc32(os.fsencode(f"{owner} {branch}")) % 16**_DIGEST_LENGTH
    return f"{id_prefix(branch) or 'branch'}-{digest:0{_DIGEST_LENGTH}x}{os.urandom(4).hex()}"


def branch_key(ticket_id: str) -> str | None:
    """What the ids of all tickets of one branch share. None for any other ticket.

    The name alone would not do, because `fix/login` and `fix-login` have the same `id_prefix`.
    """
    match = _BRANCH_ID.fullmatch(ticket_id)
    return match[1] if match else None


def prefix_of(ticket_id: str) -> str:
    return ticket_id.rpartition("-")[0]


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
        """Make a ticket from its stored form."""
        try:
            ticket = cls(**record)
        except TypeError:
            raise Damaged("it is not a ticket") from None
        if not ticket.is_sound():
            raise Damaged("it is not a ticket")
        return ticket

    def is_sound(self) -> bool:
        """Tickets also come from other people, so no value may act as a path, option or trailer."""
        names = (self.id, self.run or "none")
        try:
            return bool(
                all(_NAME.fullmatch(name) and ".." not in name for name in names)
                and is_commit(self.base)
                and is_commit(self.head)
                and _TARGET.fullmatch(self.target)
                and _SOURCE.fullmatch(self.source)
                and isinstance(self.title, str)
                and isinstance(self.hold, str)
                and isinstance(self.workstream, str | None)
                and isinstance(self.approved, str | None)
                and is_time(self.created)
                and is_count(self.sequence)
            )
        except TypeError:
            return False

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
            outcome = cls(**{**record, "ticket": Ticket.parse(record["ticket"])})
        except (TypeError, KeyError):
            raise Damaged("it is not an outcome") from None
        if not outcome.is_sound():
            raise Damaged("it is not an outcome")
        return outcome

    def is_sound(self) -> bool:
        return (
            self.kind in get_args(Kind)
            and all(isinstance(text, str) for text in (self.reason, self.output, self.gates))
            and isinstance(self.commit, str | None)
            and isinstance(self.paths, list)
            and all(isinstance(path, str) for path in self.paths)
            and isinstance(self.target_red, bool)
            and is_count(self.refusals)
            and is_time(self.time)
        )

    def record(self) -> dict[str, Any]:
        record = {**vars(self), "ticket": vars(self.ticket)}
        if not self.gates:
            # Format 1 has no such key, and other machines may read this record.
            del record["gates"]
        return record
