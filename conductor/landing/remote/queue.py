"""A remote's inbox as a merge queue.

A drain copies the open tickets of one branch into a spool of its own, lands them as it would local
ones, and publishes what became of them.
"""

import hashlib
import os
import re
import time
from dataclasses import replace
from functools import cached_property

from conductor.config.resolver import resolve
from conductor.config.settings import Settings
from conductor.config.sources import local_files
from conductor.errors import ConductorError
from conductor.git import branches, refs
from conductor.git.repository import Repo
from conductor.landing.queue import replaced_by
from conductor.landing.remote.branch import RemoteBranch
from conductor.landing.remote.inbox import Inbox, RemoteTicket
from conductor.landing.remote.refusals import NoAccess
from conductor.landing.remote.remote import Remote
from conductor.landing.remote.unreadable import ANY_TARGET
from conductor.landing.target import Target
from conductor.state import paths
from conductor.state.facts import queue_entry
from conductor.state.lookup import Work, find_ticket
from conductor.state.status import QueueEntry
from conductor_queue.spool import Spool
from conductor_queue.ticket import Outcome, Ticket, branch_key, new_id, prefix_of
from conductor_workers.git import GitError

_COMMIT_ID = re.compile(r"\b[0-9a-f]{7,64}\b")


class RemoteQueue:
    def __init__(self, repo: Repo, remote_name: str, named_target: str | None = None) -> None:
        self.repo = repo
        self.remote_name = remote_name
        self._remote = Remote(repo, remote_name)
        self._inbox = Inbox(self._remote)
        self._named_target = named_target
        self._may_push = False

    @cached_property
    def _branch(self) -> RemoteBranch:
        """The one that is named, or that the settings name, or else the remote's default."""
        name = self._named_target or resolve(local_files(self.repo, None)).settings.target
        try:
            name = name or self._remote.default_branch()
            branches.refuse_invalid_remote_name(self.repo, name, self._remote.has_branch)
            branch = RemoteBranch(self._remote, name, self._nothing_was_withdrawn)
            self._inbox.read(branch.ref)
        except NoAccess:
            raise
        except GitError as error:
            raise ConductorError(f"cannot read from {self.remote_name}: {error}", code=1) from None
        return branch

    @cached_property
    def spool(self) -> Spool:
        digest = hashlib.sha256(self._branch.name.encode()).hexdigest()[:8]
        return Spool(paths.remote_spool(self.repo, self._remote.key, digest))

    def target(self, name: str) -> Target:
        """The spool has tickets for one branch only."""
        return self._branch

    def drain_settings(self) -> Settings:
        return resolve(self._branch.project_files()).settings

    def destination(self) -> tuple[str, str]:
        return self._branch.name, self._branch.tip() or ""

    def entries(self) -> list[QueueEntry]:
        """Closed ones come first: only here can those who sent them see what became of them."""
        entries = [ticket.entry for ticket in self._inbox.read().values()]
        return sorted(entries, key=lambda entry: not entry.is_closed)

    def waiting_tickets(self) -> list[Ticket]:
        """As of the last fetch, which finding the `destination` makes."""
        remote_tickets = self._inbox.tickets.values()
        return [remote.ticket for remote in remote_tickets if remote.is_waiting]

    def unreadable_entries(self) -> list[QueueEntry]:
        """The open tickets that may be for the `destination`, and that cannot be read."""
        entries = []
        for remote in self._inbox.tickets.values():
            may_be_ours = remote.ticket.target in (self._branch.name, ANY_TARGET)
            if may_be_ours and remote.unreadable and not remote.is_closed:
                entries.append(remote.entry)
        return entries

    def reusable_tickets(self) -> list[Ticket]:
        """None: in the log, a ticket that was set aside stays so until it is withdrawn."""
        return []

    def known_entries(self) -> list[QueueEntry]:
        """This machine's spool knows sooner what became of a ticket, unless it was withdrawn."""
        contents = self.spool.contents()
        entries = []
        for id, remote in self._inbox.tickets.items():
            local = None if remote.is_closed else queue_entry(self.spool, contents, id)
            entries.append(local or remote.entry)
        return entries

    def damaged_files(self) -> list[str]:
        return []

    def find(self, name: str, run_id: str | None = None) -> Work:
        entries = {entry.ticket.id: entry for entry in self.entries() if not entry.is_closed}
        tickets = [entry.ticket for entry in entries.values()]
        ticket = find_ticket(name, tickets, self.repo.git.commit_of(name))
        if ticket is None:
            hint = f"`conductor queue --remote {self.remote_name}` lists them."
            raise ConductorError(f"{self.remote_name} has no open ticket `{name}`", hint)
        return Work(ticket.id, ticket.id, entry=entries[ticket.id])

    def submit(self, tickets: list[Ticket]) -> None:
        self._inbox.submit(tickets)

    def approve(self, ticket: Ticket) -> None:
        self._inbox.approve(ticket)

    def withdraw(self, ticket: Ticket) -> None:
        self._inbox.publish([Outcome(ticket, "discarded", "it was withdrawn")])

    def retire(self, ticket: Ticket, successor: Ticket) -> None:
        self._inbox.publish([replaced_by(ticket, successor)])

    def close(self, outcome: Outcome) -> None:
        self._inbox.publish([outcome])

    def retry(self, ticket: Ticket) -> Ticket:
        """Queue its change as it was submitted, and return the ticket that replaces it.

        With a new id, no build machine can take what it has stored of the old ticket for a result
        of this one, and the log needs no entry that an older conductor cannot read.
        """
        submitted = self._inbox.tickets[ticket.id].ticket
        successor = replace(submitted, id=_next_id(submitted.id), created=time.time())
        retired = Outcome(submitted, "superseded", f"it was retried, as {successor.id}")
        self._inbox.resubmit(retired, successor)
        return successor

    def sync(self) -> None:
        """Either side may be ahead of the other, after a crash or another machine's drain."""
        remote_tickets = self._inbox.read(self._branch.ref)
        contents = self.spool.contents()
        to_queue = []
        to_publish = []
        for id, remote in remote_tickets.items():
            if remote.ticket.target != self._branch.name:
                continue
            is_open_here = id in contents.waiting or id in contents.aside
            if not is_open_here and _has_landed(remote):
                continue
            local = queue_entry(self.spool, contents, id)
            if local is None:
                if remote.is_waiting:
                    to_queue.append(replace(remote.ticket, approved=remote.approved))
            elif is_open_here and remote.outcome and remote.is_closed:
                self.spool.settle([replace(remote.outcome, ticket=local.ticket)])
                refs.release(self.repo.git, {id})
            elif is_open_here and remote.unreadable:
                self.spool.remove(local.ticket)
            elif local.outcome and remote.approves(local.outcome):
                to_queue.append(replace(local.ticket, approved=remote.approved))
            elif local.outcome and _is_unpublished(local.outcome, remote):
                to_publish.append(local.outcome)
        if to_queue:
            self.spool.add(*to_queue)
        if not self._may_push and (to_publish or _has_work(self.spool)):
            self._check_push_access()
        self._inbox.publish(to_publish)

    def _check_push_access(self) -> None:
        """Many hosts let anyone fetch, so a missing token would show only after the gates."""
        tip = self._branch.tip()
        if tip:
            self._remote.check_push_access(tip)
            self._may_push = True

    def _nothing_was_withdrawn(self) -> bool:
        remote_tickets = self._inbox.read(self._branch.ref)
        waiting = self.spool.contents().waiting
        known = [remote_tickets[id] for id in waiting if id in remote_tickets]
        return not any(remote.is_closed or remote.unreadable for remote in known)


def _next_id(ticket_id: str) -> str:
    """A new id for the same branch, which stays its owner's whoever retries it."""
    key = branch_key(ticket_id)
    if key:
        return key + os.urandom(4).hex()
    return new_id(prefix_of(ticket_id))


def _has_work(spool: Spool) -> bool:
    contents = spool.contents()
    has_conflict = any(outcome.kind == "conflict" for outcome in contents.aside.values())
    return bool(contents.waiting) or has_conflict


def _has_landed(remote: RemoteTicket) -> bool:
    return remote.outcome is not None and remote.outcome.kind in ("landed", "unchanged")


def _is_unpublished(outcome: Outcome, remote: RemoteTicket) -> bool:
    if remote.outcome and _says_the_same(outcome, remote.outcome):
        return False
    published = [earlier for earlier in remote.outcomes if earlier.time == outcome.time]
    return not any(_says_the_same(outcome, earlier) for earlier in published)


def _says_the_same(one: Outcome, other: Outcome) -> bool:
    if one.kind != other.kind or one.ticket.head != other.ticket.head:
        return False
    # A host's refusal names the pick, which is another commit each time.
    return _COMMIT_ID.sub("", one.reason) == _COMMIT_ID.sub("", other.reason)
