"""A person's part: looking at held work, and saying what becomes of it."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from conductor.cli.app import Json, command, own_repo, say, say_json
from conductor.cli.drain import Remote
from conductor.cli.run import Detach
from conductor.cli.status import InRun
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.text import listing, plural
from conductor_queue import files
from conductor_queue.locks import Lock, try_lock
from conductor_queue.ticket import Outcome, Ticket, id_prefix

if TYPE_CHECKING:
    from conductor.landing.remote.inbox import Entry, Inbox
    from conductor.state.lookup import Work

Id = Annotated[str, typer.Argument(help="A workstream or ticket.")]
Ids = Annotated[list[str], typer.Argument(help="Workstreams or tickets.", metavar="ID...")]


def _on_remote(repo: Repo, remote: str, name: str) -> tuple["Inbox", "Entry", Ticket]:
    """The ticket as it now is, which after a resolution is not as it was submitted."""
    from conductor.landing.remote.branch import Remote
    from conductor.landing.remote.inbox import Inbox
    from conductor.state.lookup import matching

    inbox = Inbox(Remote(repo, remote))
    tickets = [entry.ticket for entry in inbox.read().values() if not entry.is_closed]
    if not (ticket := matching(name, tickets, repo.git.commit_of(name))):
        raise ConductorError(
            f"{remote} has no open ticket `{name}`",
            f"`conductor queue --remote {remote}` lists them.",
        )
    entry = inbox.entries[ticket.id]
    return (
        inbox,
        entry,
        entry.outcome.ticket if entry.outcome and entry.outcome.kind == "unapproved" else ticket,
    )


def _claim(repo: Repo, work: "Work") -> Lock:
    launches = (
        work.run.of(work.name).launches
        if work.run and work.run.is_alive() and work.is_workstream
        else []
    )
    held = (
        None
        if launches and not launches[-1].ended
        else try_lock(repo.state / "locks/tickets" / str(work.id))
    )
    if not held:
        raise ConductorError(
            f"{work.name} is being worked on", "Wait for that to end, or `conductor stop`.", code=1
        )
    return held


def _next(work: "Work") -> str:
    if work.run and work.is_workstream:
        return (
            "its run takes it from here" if work.run.is_alive() else "`conductor resume` lands it"
        )
    return "`conductor drain` lands it"


@command("Step in", "diff login")
def diff(id: Id, run_id: InRun = None, remote: Remote = None, as_json: Json = False) -> None:
    """Show a ticket's commits and change, or a workstream's kept work."""
    from conductor.state import lookup

    repo, ticket = Repo.find(), None
    if remote:
        ticket = _on_remote(repo, remote, id)[2]
    else:
        work = lookup.find(repo, id, run_id)
        ticket = work.ticket
    if ticket:
        base, head = ticket.base, ticket.head
        files.write(repo.state / "shown" / f"{id_prefix(ticket.name)}.json", {"head": head})
    else:
        from conductor.engine.clean import rescue_dead_runs

        rescue_dead_runs(repo)
        base, head = lookup.change_of(repo, work)
    log = repo.git(
        "log", "--reverse", "--no-show-signature", "--no-color", "--stat", f"{base}..{head}", "--"
    )
    patch = repo.git("diff-tree", "-r", "-p", "-M", base, head)
    if as_json:
        return say_json({"id": id, "base": base, "head": head, "log": log, "diff": patch})
    say(
        f"{log}\n\n{patch}".replace("\x1b", "^[").replace("\r", "^M")
    )  # What is approved must be what was seen.


@command("Step in", "approve login")
def approve(ids: Ids, remote: Remote = None) -> None:
    """Let a held change land. The approval lapses if the change is altered."""
    from conductor.state import lookup

    repo = own_repo()
    for name in ids:
        if remote:
            inbox, _, ticket = _on_remote(repo, remote, name)
            _refuse_unseen(repo, ticket)
            inbox.append([{"approve": ticket.id, "head": ticket.head}])
            say(f"approved {ticket.id} at {ticket.head[:10]}; the next drain of {remote} lands it")
            continue
        work = lookup.find(repo, name)
        if not work.ticket or (work.aside and work.aside.kind != "unapproved"):
            why = f": {work.aside.reason}" if work.aside else ""
            raise ConductorError(
                f"{work.name} is not waiting for approval{why}", "`conductor queue` says what is."
            )
        _refuse_unseen(repo, work.ticket)
        repo.spool.add(replace(work.ticket, approved=work.ticket.head))
        say(f"approved {work.name} at {work.ticket.head[:10]}; {_next(work)}")


def _refuse_unseen(repo: Repo, ticket: Ticket) -> None:
    shown = repo.state / "shown" / f"{id_prefix(ticket.name)}.json"
    if files.read_optional(shown).get("head", ticket.head) != ticket.head:
        hint = f"Look again with `conductor diff {ticket.name}`."
        raise ConductorError(f"{ticket.name} has changed since it was last shown", hint, code=1)
    shown.unlink(missing_ok=True)


@command("Step in", "resolve login")
def resolve(
    id: Id,
    done: Annotated[
        bool, typer.Option("--continue", help="Queue what the worktree now holds.")
    ] = False,
) -> None:
    """Open a held conflict in a worktree, to resolve it yourself."""
    import os

    from conductor.landing.conflict.files import commands_for
    from conductor.state import lookup
    from conductor.steps import manual_resolution as by_hand
    from conductor.steps.context import Session

    repo = Repo.find()
    if (
        "CONDUCTOR_REPOSITORY" in os.environ
    ):  # A person may well run this inside the worktree; a job may not.
        repo.refuse_nesting()
    repo = (
        repo
        if repo.checkout is None or repo.checkout.parent != repo.worktrees
        else Repo(repo.common, None)
    )
    work = lookup.find(repo, id)
    if not (work.aside and work.aside.kind in ("conflict", "held") and work.aside.paths):
        raise ConductorError(
            f"{work.name} has no conflict to resolve", "`conductor queue` says what it waits for."
        )
    session = Session(repo)
    with _claim(repo, work), session.held:
        context = session.context(session.run_of(work.aside.ticket), work.aside.ticket.target)
        if done:
            by_hand.queue_resolution(context, work.aside)
            return say(f"queued your resolution of {work.name}; {_next(work)}")
        path, conflicted = by_hand.open_conflict(context, work.aside)
    say(f"{path}\nin conflict there: {listing(conflicted.sides, 30) or 'nothing any more'}")
    for file in conflicted.rebuilt:
        say(f"rebuild {file} with: {'; '.join(commands_for(context.settings, file))}")
    say(f"when you have edited them: conductor resolve {work.name} --continue")


@command("Step in", "retry login signup")
def retry(
    ids: Ids,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start from the tip, not from the work so far.")
    ] = False,
    run_id: InRun = None,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Try again with fresh attempts, by the plan as it now reads, and go on with what that frees."""
    from conductor.cli import conducting, draining
    from conductor.engine import opening as start
    from conductor.engine.retry import retry
    from conductor.state import lookup

    repo = own_repo()
    found = [lookup.find(repo, name, run_id) for name in ids]
    planned = [work for work in found if work.is_workstream]
    if len({work.run.id for work in planned if work.run}) > 1:
        raise ConductorError("these belong to different runs; retry each run's by themselves")
    if closed := [work.name for work in found if not work.is_workstream and not work.ticket]:
        raise ConductorError(
            f"{closed[0]} is no longer in the queue", "Queue it again with `conductor enqueue`."
        )
    for work in found:
        with _claim(repo, work):
            if work.ticket and not work.is_workstream:
                # One whose run has been lost goes on under the repository's own gates.
                repo.spool.add(
                    work.ticket if work.run else replace(work.ticket, run=None, workstream=None)
                )
    if not (planned and (run := planned[0].run)):
        draining.drain_queue(repo, quiet=False, watch=False, as_json=as_json)
    retry(run, [work.name for work in planned], fresh)
    if not (claim := try_lock(run.folder / "lock", patience=2)):
        return (
            say_json({"run": run.id})
            if as_json
            else say(f"run {run.id} is still going, and takes it from here")
        )
    conducting.announce(start.reopen(run, {}), as_json or detach)
    conducting.carry_on(run, claim, detach, as_json)


@command("Step in", "discard login")
def discard(ids: Ids, run_id: InRun = None, remote: Remote = None) -> None:
    """Give up on work: its ticket is withdrawn and its refs are deleted."""
    from conductor.git import refs as pins
    from conductor.state import lookup
    from conductor.steps import manual_resolution as by_hand

    repo = own_repo()
    for name in ids if remote else ():
        inbox, entry, ticket = _on_remote(repo, remote or "", name)
        inbox.withdraw(entry)
        say(f"withdrew {ticket.id}, which was at {ticket.head}")
    for work in [] if remote else [lookup.find(repo, name, run_id) for name in ids]:
        kept = pins.kept(repo.git).get(work.id or "", {})
        closed = repo.spool.closed(work.id or "none")
        if lookup.landed(repo, work):
            raise ConductorError(
                f"{work.name} has landed", f"`conductor undo {work.name}` takes it back."
            )
        with _claim(repo, work):
            if work.ticket:
                repo.spool.settle([Outcome(work.ticket, "discarded", "it was discarded")])
            if (
                work.run
                and work.is_workstream
                and not closed
                and not work.run.of(work.name).verdict
            ):
                work.run.record("verdict", id=work.name, state="failed", reason="it was discarded")
            if work.id:
                by_hand.close(repo, work.id, keep=False)
                pins.release(repo.git, {work.id})
        was = f", which was at {list(kept.values())[-1]}" if kept else ""
        say(f"discarded {work.name}{was}")


@command("Step in", "undo login")
def undo(
    id: Annotated[
        str | None, typer.Argument(help="A workstream, ticket or run; by default the latest run.")
    ] = None,
    run_id: InRun = None,
    as_json: Json = False,
) -> None:
    """Revert a workstream or a whole run, through the queue and its gates."""
    from conductor.cli.draining import drain_queue
    from conductor.engine.undo import undo

    repo = own_repo()
    reverts, behind = undo(repo, id, run_id)
    aside = (
        f"; set aside, with their work kept: {listing(ticket.name for ticket in behind)}"
        if behind
        else ""
    )
    say(f"queued {plural(len(reverts), 'revert')}{aside}", err=as_json)
    drain_queue(repo, quiet=False, watch=False, as_json=as_json)


@command("Step in", "clean --dry-run")
def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    days: Annotated[
        float, typer.Option(help="Keep finished runs' records and logs for this long.", min=0)
    ] = 14,
    as_json: Json = False,
) -> None:
    """Remove idle worktrees and old records. Work that has not landed always stays."""
    from conductor.engine.clean import clean

    removed, kept = clean(own_repo(), days, dry_run)
    if as_json:
        return say_json({"dry_run": dry_run, "removed": removed, "kept": kept})
    lines = [f"{'would remove' if dry_run else 'removed'} {what}" for what in removed] or [
        "nothing to remove"
    ]
    say(
        "\n".join(
            [
                *lines,
                *(f"kept {ref}; `conductor discard {id}` drops it" for id, ref in kept.items()),
            ]
        )
    )
