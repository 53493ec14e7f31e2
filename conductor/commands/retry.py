"""`conductor retry`."""

from dataclasses import replace

from conductor.commands.common.queues import claim_work, who_lands
from conductor.commands.common.repository import own_repo
from conductor.commands.common.running import carry_on, hand_over, say_edits
from conductor.commands.drain import drain_queue
from conductor.engine.opening import reopen_run
from conductor.engine.retry import retry_workstreams
from conductor.errors import ConductorError
from conductor.landing.queue import LocalQueue
from conductor.landing.remote.queue import RemoteQueue
from conductor.landing.remote.unreadable import is_unreadable
from conductor.landing.requeue import dropped_tickets, queue_dropped_ticket
from conductor.state import runs
from conductor.state.lookup import Work
from conductor.state.run import Run
from conductor.state.status import QueueEntry
from conductor.views import preview, tickets
from conductor.views.terminal import say, say_json


def main(
    ids: list[str], run_id: str | None, remote: str | None, fresh: bool, detach: bool, as_json: bool
) -> int:
    if remote is None:
        return _retry_here(ids, run_id, fresh, detach, as_json)
    for option, is_given in {"--run": run_id, "--fresh": fresh, "--detach": detach}.items():
        if is_given:
            hint = "A remote's tickets belong to no run, and its build machine lands them."
            raise ConductorError(f"{option} does not go with --remote", hint)
    return _retry_on_remote(RemoteQueue(own_repo(), remote), ids, as_json)


def _retry_on_remote(queue: RemoteQueue, ids: list[str], as_json: bool) -> int:
    # All are looked up first, so that a mistyped name retries nothing.
    found = [queue.find(id) for id in ids]
    works = {work.name: work for work in found}.values()
    for work in works:
        if is_unreadable(work.status.reason):
            # The entry may be its withdrawal.
            raise ConductorError(f"{work.name} cannot be retried: {work.status.reason}", code=1)
    queued = []
    for work in works:
        assert work.entry
        ticket = work.entry.ticket
        if work.entry.outcome is None:
            words = f"{work.name} is already queued"
        else:
            ticket = queue.retry(ticket)
            words = f"queued {work.name} again, as {ticket.id}"
        say(f"{words}; {who_lands(queue, work)}", stderr=as_json)
        queued.append(QueueEntry(ticket))
    if as_json:
        say_json({"tickets": [tickets.as_json(entry, queue.remote_name) for entry in queued]})
    return 0


def _retry_here(
    ids: list[str], run_id: str | None, fresh: bool, detach: bool, as_json: bool
) -> int:
    queue = LocalQueue(own_repo())
    works = [queue.find(id, run_id) for id in ids]
    run = _the_one_run(works)
    closed = [work for work in works if not work.run_of_workstream and not work.open_ticket]
    closed_ids = {work.ticket_id for work in closed if work.ticket_id}
    dropped = dropped_tickets(queue.repo, queue.spool, closed_ids)
    for work in closed:
        if work.ticket_id not in [ticket.id for ticket in dropped]:
            hint = "Queue it again with `conductor enqueue`."
            raise ConductorError(f"{work.name} is no longer in the queue", hint)
    for ticket in dropped:
        queue_dropped_ticket(queue.repo, queue.spool, ticket)
    for work in works:
        with claim_work(queue.spool, work):
            if not work.run_of_workstream and work.open_ticket:
                _queue_again(queue, work)

    if run:
        names = [work.name for work in works if work.run_of_workstream]
        return _retry_in_run(queue, run, names, fresh, detach, as_json)
    if detach:
        drain = runs.todays_drain(queue.repo)
        return hand_over(drain, drain.claim(), as_json)
    return drain_queue(queue, as_json=as_json)


def _the_one_run(works: list[Work]) -> Run | None:
    """The run of those that are workstreams."""
    by_id = {work.run.id: work.run for work in works if work.run and work.run_of_workstream}
    if len(by_id) > 1:
        raise ConductorError("these belong to different runs; retry them one run at a time")
    return next(iter(by_id.values()), None)


def _queue_again(queue: LocalQueue, work: Work) -> None:
    ticket = work.open_ticket
    assert ticket
    if work.run is None:
        # If its run has been lost, it goes on under the repository's own gates.
        ticket = replace(ticket, run=None, workstream=None)
    queue.spool.add(ticket)


def _retry_in_run(
    queue: LocalQueue, run: Run, names: list[str], fresh: bool, detach: bool, as_json: bool
) -> int:
    claim, edits = retry_workstreams(run, queue.spool, names, fresh)
    say_edits(edits)
    if claim:
        prepared = reopen_run(run, run.header)
        say(preview.banner(prepared), stderr=as_json or detach)
        code = carry_on(run, claim, detach, as_json)
        return code if detach else edits.exit_code(code)
    if run.progress.request:
        message = f"run {run.id} has been asked to {run.progress.request}, and starts nothing more"
        raise ConductorError(message, "Once it has ended, `conductor resume` retries.", code=1)
    if as_json:
        say_json({"run": run.id})
    else:
        say(f"run {run.id} is still going, and will retry it")
    return 0
