"""`conductor enqueue`."""

from conductor.commands.common.queues import open_queue
from conductor.commands.common.repository import own_repo
from conductor.config.settings import DEFAULTS
from conductor.errors import ConductorError
from conductor.git.objects import Objects
from conductor.git.span import span
from conductor.landing.amendments import Amendments
from conductor.landing.new_tickets import branch_named, subject, ticket_for_revision
from conductor.landing.queue import Queue
from conductor.landing.screening.findings import steps_of
from conductor.landing.screening.secrets import secrets_in_span
from conductor.state.slots import slot_pool
from conductor.state.status import QueueEntry
from conductor.text import plural, unique
from conductor.views import tickets as tickets_view
from conductor.views.terminal import say, say_json
from conductor_queue.ticket import Ticket, branch_key, new_id_for_branch


def main(
    revisions: list[str], target: str | None, remote: str | None, allow_secrets: bool, as_json: bool
) -> int:
    repo = own_repo()
    queue = open_queue(repo, remote, target)
    objects = Objects(repo.committing, repo.common)
    _, tip = queue.destination()
    # On a remote, two people may each have a branch of the same name.
    owner = objects.identity.rsplit(b" ", 2)[0].decode(errors="replace") if remote else ""
    tickets, lines = _tickets_for(queue, objects, revisions, owner)
    tickets, warnings = _after_earlier_landings(queue, objects, tickets)
    if remote and not allow_secrets:
        _refuse_secrets(queue, objects, tickets, tip)
    # The old ones go first, or a merger could land one of them and then its successor too.
    lines += _retire_earlier_tickets(queue, revisions, owner, tickets)
    if tickets:
        queue.submit(tickets)
        lines += warnings
    if tickets and remote:
        lines += _published_commits(objects, tickets, tip, remote)
    say("\n".join(lines), stderr=as_json)
    if as_json:
        say_json({"tickets": [tickets_view.as_json(QueueEntry(ticket)) for ticket in tickets]})
    return 0


def _tickets_for(
    queue: Queue, objects: Objects, revisions: list[str], owner: str
) -> tuple[list[Ticket], list[str]]:
    """Make the tickets that are needed, and a line for each revision."""
    branch, tip = queue.destination()
    waiting = _by_source(queue.waiting_tickets(), branch)
    set_aside = _by_source(queue.reusable_tickets(), branch)
    tickets = []
    lines = []
    for revision in revisions:
        ticket = ticket_for_revision(queue.repo, objects, revision, branch, tip, owner)
        if ticket is None:
            lines.append(f"{revision}: {branch} already has all its commits")
        elif ticket.source in waiting:
            lines.append(f"{revision}: already queued for {branch} as {waiting[ticket.source].id}")
        else:
            ticket = set_aside.get(ticket.source, ticket)
            waiting[ticket.source] = ticket
            tickets.append(ticket)
            lines.append(f"queued {revision} for {branch} as {ticket.id}")
    return tickets, lines


def _retire_earlier_tickets(
    queue: Queue, revisions: list[str], owner: str, tickets: list[Ticket]
) -> list[str]:
    """Close the tickets that these branches had at other commits, with or without a successor."""
    target, _ = queue.destination()
    revision_by_key = {}
    for revision in revisions:
        branch = branch_named(queue.repo, revision)
        if branch:
            revision_by_key[branch_key(new_id_for_branch(branch, owner))] = revision
    if not revision_by_key:
        return []
    current = _by_source([*queue.waiting_tickets(), *tickets], target)
    lines = []
    for entry in queue.known_entries():
        earlier = entry.ticket
        key = branch_key(earlier.id)
        if entry.is_closed or earlier.target != target or key not in revision_by_key:
            continue
        successor = current.get(queue.repo.git.commit_of(revision_by_key[key]) or "")
        if successor is None:
            queue.withdraw(earlier)
            lines.append(f"withdrew {earlier.id}, which was at {earlier.source}")
        elif successor.id != earlier.id:
            queue.retire(earlier, successor)
            lines.append(f"{successor.id} replaces {earlier.id}, which was at {earlier.source}")
    return lines


def _after_earlier_landings(
    queue: Queue, objects: Objects, tickets: list[Ticket]
) -> tuple[list[Ticket], list[str]]:
    """Rewrite the tickets of branches that were amended after they had landed, or warn of them."""
    target, tip = queue.destination()
    entries = [*queue.known_entries(), *map(QueueEntry, tickets)]
    amendments = Amendments(
        objects, [each for each in entries if each.ticket.target == target], tip
    )
    rewritten = []
    warnings = []
    for ticket in tickets:
        earlier = amendments.earlier_form(ticket)
        amendment = amendments.on_top_of(earlier.ticket, ticket) if earlier else None
        rewritten.append(amendment or ticket)
        if earlier and not amendment:
            warnings.append(
                f"warning: an earlier form of {ticket.id} has landed, as {earlier.commit[:10]}, "
                f"and what the branch has dropped since stays on {target}; to replace that "
                f"landing, `conductor discard {ticket.id}`, `conductor undo {earlier.ticket.id}`, "
                "and enqueue again"
            )
    return rewritten, warnings


def _by_source(tickets: list[Ticket], branch: str) -> dict[str, Ticket]:
    return {ticket.source: ticket for ticket in tickets if ticket.target == branch}


def _refuse_secrets(queue: Queue, objects: Objects, tickets: list[Ticket], tip: str) -> None:
    included = slot_pool(queue.repo, DEFAULTS).secret_values()
    # These were pushed before. The `source` of an amended branch was not, so it is still searched.
    landed_heads = {
        entry.ticket.head
        for entry in queue.known_entries()
        if entry.outcome and entry.outcome.kind == "landed"
    }
    for ticket in tickets:
        change = span(objects, ticket.base, ticket.head, tip, landed_heads)
        steps = steps_of(objects, change, objects.changes_between(change.base, change.head))
        secrets = secrets_in_span(objects, change, steps, included)
        if secrets:
            hint = "Take it out of the commits, or add --allow-secrets if it is not a secret."
            message = f"nothing was pushed, because {ticket.head[:10]} adds {secrets}"
            raise ConductorError(message, hint, code=1)


def _published_commits(objects: Objects, tickets: list[Ticket], tip: str, remote: str) -> list[str]:
    commits = []
    for ticket in tickets:
        commits += span(objects, ticket.base, ticket.head, tip).commits
    commits = unique(commits)
    heading = (
        f"published {plural(len(commits), 'commit')} to {remote}, under refs/conductor/inbox/:"
    )
    return [heading, *(f"  {commit[:10]} {subject(objects, commit)}" for commit in commits)]
