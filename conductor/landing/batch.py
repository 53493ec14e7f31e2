"""Picking waiting tickets, one on top of the other, into a batch that can be gated as one commit."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

from conductor.config.settings import FILE, Settings
from conductor.git import trailers
from conductor.git.objects import CannotSign, Objects
from conductor.git.pick import Conflict, pick, span
from conductor.landing.checkout import NotNow
from conductor.landing.conflict.files import to_rebuild
from conductor.landing.screen import objections
from conductor.landing.target import InTheWay
from conductor.text import listing
from conductor_queue.ticket import Kind, Outcome, Ticket
from conductor_workers.git import GitError

UNSIGNED = (
    "its commits were signed and their picks are not; set commit.gpgsign where conductor lands them"
)


@dataclass(frozen=True)
class Pick:
    ticket: Ticket
    commit: str
    empty: bool = False
    """It adds nothing to the picks before it, which holds only if they land."""
    remark: str = ""


@dataclass
class Batch:
    tip: str
    picks: list[Pick] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)
    """Of the tickets that need no gate to decide."""

    @property
    def top(self) -> str:
        return self.picks[-1].commit if self.picks else self.tip


def assemble(
    objects: Objects,
    tip: str,
    tickets: list[Ticket],
    rules: Callable[[Ticket], Settings],
    in_the_way: InTheWay | None,
    overtaken: Iterable[Outcome],
) -> Batch:
    """`overtaken` are the earlier tickets that wait for the user's files: only unrelated ones may pass them."""
    batch = Batch(tip)
    past = trailers.history_since(objects.git, tip, {ticket.base for ticket in tickets})
    landed = past.landed_commits(objects.git, tip)
    reserved = {path: outcome.ticket.name for outcome in overtaken for path in outcome.paths}

    def add(ticket: Ticket) -> bool:
        """Returns whether the batch can take more."""

        def decide(kind: Kind, reason: str, paths: Iterable[str] = ()) -> bool:
            batch.outcomes.append(Outcome(ticket, kind, reason, tip, list(paths)))
            return True

        if ticket.id in past.tickets:
            batch.outcomes.append(Outcome(ticket, "landed", commit=past.tickets[ticket.id][0]))
            return True
        if ticket.workstream and ticket.source in past.sources:
            return decide("superseded", "another run has landed the same workstream meanwhile")
        if ticket.workstream and ticket.source in landed:
            return False
        settings, onto = rules(ticket), batch.top
        change = span(objects, ticket.base, ticket.head, tip, landed)
        net = objects.changes_between(change.base, change.head)
        if ticket.approved != ticket.head and change.commits:
            found = [*objections(objects, change, net), *filter(None, [ticket.hold])]
            found += ["require_merge_approval is set"] if settings.require_merge_approval else []
            if found:
                return decide("unapproved", f"it needs approval: {'; '.join(found)}")
        paths = [entry.path for entry in net]
        if earlier := next((reserved[path] for path in paths if path in reserved), None):
            reserved.update(dict.fromkeys(paths, ticket.name))
            return decide(
                "delayed", f"it waits behind {earlier}, which changes the same files", paths
            )

        rebuilt = to_rebuild(objects, settings, change, onto)
        picked = (
            Conflict(rebuilt)
            if rebuilt
            else pick(objects, change, onto, partial(trailers.with_trailers, ticket=ticket))
        )
        if isinstance(picked, Conflict):
            # Only a conflict with the real tip counts: the picks before it may yet turn out red.
            reason = f"it conflicts with {ticket.target} in {listing(picked.paths) or 'a renamed folder'}"
            return not batch.picks and decide("conflict", reason, picked.paths)
        if picked == tip:
            return decide("unchanged", f"its change is already on {ticket.target}")
        if in_the_way and (reason := in_the_way(objects.changes_between(onto, picked))):
            reserved.update(dict.fromkeys(paths, ticket.name))
            return decide("delayed", reason, paths)
        unsigned = any(objects.commit(id).signed for id in change.commits) and not objects.signing
        batch.picks.append(Pick(ticket, picked, picked == onto, UNSIGNED if unsigned else ""))
        landed.update([ticket.source, *change.commits])
        return FILE not in paths  # Those behind it are gated by the settings that it brings.

    for ticket in tickets:
        try:
            if not add(ticket):
                break
        except CannotSign as error:
            raise NotNow(str(error)) from None
        except GitError as error:
            if objects.git.commit_of(ticket.head) and objects.git.commit_of(ticket.base):
                batch.outcomes.append(
                    Outcome(ticket, "delayed", f"it could not be picked: {error}", tip)
                )
            else:
                batch.outcomes.append(
                    Outcome(ticket, "held", "its commits are not in this repository")
                )
    return batch
