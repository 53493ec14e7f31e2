"""A drain with work to do, for `drain` itself and for the commands that end in one."""

import contextlib
from collections.abc import Callable
from typing import NoReturn

import trio
import typer

from conductor.cli.app import say, say_json
from conductor.config.resolver import resolve
from conductor.config.sources import local_files
from conductor.engine.drain import drain
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.landing.remote.branch import Remote
from conductor.landing.remote.inbox import Inbox
from conductor.steps.context import Session
from conductor.text import listing, plural
from conductor.views import live, tickets
from conductor_queue.locks import is_held
from conductor_workers.git import GitError


def open_inbox(repo: Repo, name: str, target: str | None) -> Inbox:
    """Read, for the branch that is named, or that the settings name, or else the remote's default one."""
    remote = Remote(repo, name)
    try:
        target = target or resolve(local_files(repo, None)).settings.target
        inbox = Inbox(remote, target or remote.default_branch())
        inbox.read()
    except GitError as error:
        raise ConductorError(f"cannot read from {name}: {error}", code=1) from None
    return inbox


def drain_queue(
    repo: Repo,
    remote: str | None = None,
    target: str | None = None,
    *,
    quiet: bool,
    watch: bool,
    as_json: bool,
) -> NoReturn:
    session, sync, notes = Session(repo), None, []
    if remote:
        inbox = open_inbox(repo, remote, target)
        if not watch and is_held(inbox.spool.home / "locks/merger"):
            _leave(["another merger is at work"], quiet, as_json)
        session.spool, session.target, target = (
            inbox.spool,
            lambda name: inbox.branch,
            inbox.branch.name,
        )
        sync = _patient(inbox.sync) if watch else inbox.sync
        if others := [
            id
            for id, entry in inbox.entries.items()
            if entry.ticket.target != target and entry.is_waiting
        ]:
            notes.append(f"left for a drain of another branch than {target}: {listing(others)}")
    else:
        target = (
            next((ticket.target for ticket in repo.spool.contents().tickets()), None)
            or repo.default_branch()
        )
    settings = session.rules(None, target or "")

    with contextlib.ExitStack() as stack:
        if not quiet:
            session.listeners.append(
                stack.enter_context(live.showing(repo, session.spool, None, as_json))
            )
        drained = trio.run(drain, session, settings, watch, sync)
    if parked := len(
        session.spool.contents().aside.keys() - {outcome.ticket.id for outcome in drained.stuck}
    ):
        notes.append(f"{plural(parked, 'earlier ticket')} set aside; see `conductor queue`")
    trouble = [*session.spool.damage, *drained.halted]
    if as_json:
        found = [
            tickets.as_json(outcome.ticket, outcome)
            for outcome in [*drained.closed, *drained.stuck]
        ]
        say_json({"tickets": found, "note": "\n".join([*trouble, *notes])})
    else:
        for outcome in drained.stuck:
            say(tickets.stuck(repo, outcome, remote))
        remarks = [
            f"{outcome.ticket.name}: {outcome.reason}"
            for outcome in drained.closed
            if outcome.kind == "landed" and outcome.reason
        ]
        total = f"{len(drained.closed)} done, {len(drained.stuck)} not"
        if lines := [*trouble, *(remarks if quiet else [*notes, total])]:
            say("\n".join(lines))
    raise typer.Exit(drained.code or bool(trouble))


def _leave(notes: list[str], quiet: bool, as_json: bool) -> NoReturn:
    if as_json:
        say_json({"tickets": [], "note": "\n".join(notes)})
    elif not quiet:
        say("\n".join(notes))
    raise typer.Exit


def _patient(sync: Callable[[], None]) -> Callable[[], None]:
    """A drain that watches outlasts the network."""

    def tried() -> None:
        try:
            sync()
        except GitError as error:
            say(str(error), err=True)

    return tried
