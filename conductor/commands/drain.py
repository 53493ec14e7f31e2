"""`conductor drain`, with which `retry` and `undo` also end."""

import contextlib
from functools import partial

import trio

from conductor.commands.common.idle import ANOTHER_MERGER, why_idle
from conductor.commands.common.leftovers import warn_of_undeletable_folders
from conductor.commands.common.queues import open_queue
from conductor.commands.common.repository import own_repo
from conductor.engine.drain import DrainResult, drain
from conductor.errors import ConductorError
from conductor.landing.queue import Queue
from conductor.landing.remote.refusals import is_refused_move
from conductor.state import paths
from conductor.state.events import Entry, Settled
from conductor.state.run import Listener, Options, Run
from conductor.text import listing, plural
from conductor.views import live, tickets
from conductor.views.terminal import say, say_json
from conductor_queue.locks import is_held


def main(
    remote: str | None,
    target: str | None,
    quiet: bool,
    watch: bool,
    as_json: bool,
    cluster: str | None = None,
    cluster_remote: str | None = None,
    insecure: bool = False,
) -> int:
    repo = own_repo()
    if target and not remote:
        raise ConductorError(
            "--target goes with --remote; a local drain follows each ticket's own target"
        )
    cluster_options = None
    if cluster is not None or cluster_remote or insecure:
        # A drain without a cluster imports none of this.
        from conductor.cluster import options_of_drain

        cluster_options = options_of_drain(cluster, cluster_remote, remote, insecure)
    queue = open_queue(repo, remote, target)
    idle_reason = _why_idle(queue)
    if watch or idle_reason is None:
        return drain_queue(
            queue, quiet=quiet, watch=watch, as_json=as_json, cluster=cluster_options
        )
    if as_json:
        say_json({"tickets": [], "note": idle_reason})
    elif not quiet:
        say(idle_reason)
    return 0


def drain_queue(
    queue: Queue,
    quiet: bool = False,
    watch: bool = False,
    as_json: bool = False,
    cluster: Options | None = None,
) -> int:
    with contextlib.ExitStack() as stack:
        listeners = []
        if not quiet:
            show = stack.enter_context(live.showing(queue.repo, queue.spool, None, as_json))
            listeners.append(_without_repeated_refusals(show, watch))
        result = trio.run(drain, queue, watch, listeners, partial(say, stderr=True), cluster)
    warn_of_undeletable_folders(queue.repo)

    notes = _notes(queue, result)
    if as_json:
        entries = [*result.closed, *result.stuck]
        records = [tickets.as_json(entry, queue.remote_name) for entry in entries]
        say_json({"tickets": records, "note": "\n".join([*result.problems, *notes])})
    else:
        _print_result(queue, result, notes, quiet)
    return result.code


def _without_repeated_refusals(show: Listener, watch: bool) -> Listener:
    """A host refuses a whole batch at once. A drain that ends says so in its summary."""
    last_shown = ""

    def listener(run: Run, entry: Entry) -> None:
        nonlocal last_shown
        event = entry.event
        if isinstance(event, Settled) and event.kind == "landed":
            last_shown = ""
        if isinstance(event, Settled) and is_refused_move(event.reason):
            if not watch or event.reason == last_shown:
                return
            last_shown = event.reason
        show(run, entry)

    return listener


def _why_idle(queue: Queue) -> str | None:
    if queue.remote_name is None:
        return why_idle(queue.repo, queue.spool)
    # An empty spool says nothing of a remote's queue.
    if is_held(paths.merger_lock(queue.spool)):
        return ANOTHER_MERGER
    return None


def _notes(queue: Queue, result: DrainResult) -> list[str]:
    """Mention the tickets that this drain has left alone."""
    notes = []
    if queue.remote_name:
        branch, _ = queue.destination()
        others = [ticket.id for ticket in queue.waiting_tickets() if ticket.target != branch]
        if others:
            notes.append(f"left for a drain of another branch than {branch}: {listing(others)}")
    stuck_ids = {entry.ticket.id for entry in result.stuck}
    set_aside_earlier = queue.spool.contents().aside.keys() - stuck_ids
    if set_aside_earlier:
        count = plural(len(set_aside_earlier), "earlier ticket")
        notes.append(f"{count} set aside; see `conductor queue`")
    return notes


def _print_result(queue: Queue, result: DrainResult, notes: list[str], quiet: bool) -> None:
    refused = []
    for entry in result.stuck:
        if entry.outcome and is_refused_move(entry.outcome.reason):
            refused.append(entry)
        else:
            say(tickets.as_stuck(queue.repo, entry, queue.remote_name))
    if refused:
        say(tickets.as_refused(refused, queue.remote_name))
    for problem in result.problems:
        say(problem)
    if not quiet:
        say("\n".join([*notes, f"{len(result.closed)} done, {len(result.stuck)} not landed"]))
        return
    # A landing with a remark is news, and its own line was not printed.
    for entry in result.closed:
        if entry.outcome and entry.outcome.kind == "landed" and entry.outcome.reason:
            say(f"{entry.ticket.name}: {entry.outcome.reason}")
