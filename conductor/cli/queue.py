"""Putting work in the queue, and looking at what is there."""

from typing import TYPE_CHECKING, Annotated

import typer

from conductor.cli.app import Json, command, own_repo, say, say_json
from conductor.cli.drain import Remote
from conductor.cli.run import Target
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.text import plural

if TYPE_CHECKING:
    from conductor.git.objects import Objects
    from conductor.landing.remote.inbox import Inbox
    from conductor_queue.ticket import Outcome, Ticket

MOST_CLOSED = 20


@command("Merge queue", "enqueue my-branch")
def enqueue(
    revisions: Annotated[
        list[str],
        typer.Argument(help="Branches or commits; each makes one ticket.", metavar="REV..."),
    ],
    target: Target = None,
    remote: Remote = None,
    allow_secrets: Annotated[
        bool,
        typer.Option(
            "--allow-secrets", help="With --remote: push commits that add a key or an .env file."
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Queue branches or commits, to land at the next drain."""
    from conductor.cli.draining import open_inbox
    from conductor.config.resolver import choose_target, resolve
    from conductor.config.sources import local_files
    from conductor.git import branches
    from conductor.git.objects import Objects
    from conductor.landing import enqueue
    from conductor.steps.context import place_queue
    from conductor.views import tickets as view

    repo = own_repo()
    objects = Objects(repo.committing, repo.common)
    if inbox := open_inbox(repo, remote, target) if remote else None:
        branch, tip = inbox.branch.name, inbox.branch.tip() or ""
        waiting = [entry.ticket for entry in inbox.entries.values() if entry.is_waiting]
        aside = {}
    else:
        branch = choose_target(repo, target, repo.default_branch())
        settings = resolve(local_files(repo, branch)).settings
        # A new branch starts from the default one: HEAD may be the very work that is being queued.
        start = repo.tip(repo.default_branch() or "") if target and not repo.tip(branch) else None
        tip = branches.tip_or_start(repo, branch, may_create=bool(target))
        tip = start or tip
        queue = repo.spool.contents()
        waiting, aside = (
            list(queue.waiting.values()),
            {(o.ticket.source, o.ticket.target): o for o in queue.aside.values()},
        )

    known, new, lines = {(ticket.source, ticket.target): ticket for ticket in waiting}, [], []
    for revision in revisions:
        if not (ticket := enqueue.ticket_for(repo, objects, revision, branch, tip)):
            lines.append(f"{revision}: {branch} already has all its commits")
        elif (key := (ticket.source, branch)) in known:
            lines.append(f"{revision}: already queued for {branch} as {known[key].id}")
        else:
            new.append(known.setdefault(key, aside[key].ticket if key in aside else ticket))
            lines.append(f"queued {revision} for {branch} as {known[key].id}")
    if inbox and new:
        lines += _publish(inbox, objects, new, tip, allow_secrets)
    elif new:
        branches.create_if_missing(repo, branch, tip)
        place_queue(repo, settings)
        enqueue.submit(repo, new)
    say("\n".join(lines), err=as_json)
    if as_json:
        say_json({"tickets": [view.as_json(ticket, None) for ticket in new]})


def _publish(
    inbox: "Inbox", objects: "Objects", tickets: list["Ticket"], tip: str, allow_secrets: bool
) -> list[str]:
    from conductor.git.pick import span
    from conductor.landing.enqueue import subject
    from conductor.landing.screen import secrets

    commits: dict[str, None] = {}
    for ticket in tickets:
        change = span(objects, ticket.base, ticket.head, tip)
        commits |= dict.fromkeys(change.commits)
        if not allow_secrets and (
            found := secrets(objects, change, objects.changes_between(change.base, change.head))
        ):
            hint = "Take it out of the commits, or add --allow-secrets if it is no secret."
            raise ConductorError(
                f"nothing was pushed, because {ticket.head[:10]} adds {found[0]}", hint, code=1
            )
    inbox.submit(tickets)
    listed = [f"  {commit[:10]} {subject(objects, commit)}" for commit in commits]
    return [
        f"published {plural(len(commits), 'commit')} to {inbox.remote.name}, under refs/conductor/inbox/:",
        *listed,
    ]


@command("Merge queue", "queue")
def queue(remote: Remote = None, as_json: Json = False) -> None:
    """List the tickets, with their age and what they wait for."""
    from conductor.views import tickets as view

    repo = Repo.find()
    found: list[tuple[Ticket, Outcome | None]]
    if remote:
        from conductor.landing.remote.branch import Remote
        from conductor.landing.remote.inbox import Inbox

        entries = list(Inbox(Remote(repo, remote)).read().values())
        closed = [entry for entry in entries if entry.is_closed]
        shown = [
            *(closed if as_json else closed[-MOST_CLOSED:]),
            *(entry for entry in entries if not entry.is_closed),
        ]
        found = [
            (
                e.ticket,
                None
                if e.is_waiting and e.outcome and e.outcome.kind == "unapproved"
                else e.outcome,
            )
            for e in shown
        ]
    else:
        contents = repo.spool.contents()
        found = [(ticket, repo.spool.delay(ticket)) for ticket in contents.waiting.values()]
        found += [(outcome.ticket, outcome) for outcome in contents.aside.values()]
    damaged = sorted(map(str, repo.spool.folder.glob("damaged/*")))
    if as_json:
        return say_json(
            {
                "tickets": [view.as_json(ticket, outcome, remote) for ticket, outcome in found],
                "damaged": damaged,
            }
        )
    lines = [view.listed(ticket, outcome, remote) for ticket, outcome in found]
    lines += [
        f"damaged   {path}; its commits are still under refs/conductor/work/" for path in damaged
    ]
    say("\n".join(lines) or "the queue is empty")
