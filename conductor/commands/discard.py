"""`conductor discard`."""

import time

import trio

from conductor.commands.common.queues import claim_work
from conductor.commands.common.repository import own_repo
from conductor.config.settings import DEFAULTS
from conductor.errors import ConductorError
from conductor.git import refs
from conductor.landing.queue import DISCARDED, LocalQueue
from conductor.landing.remote.queue import RemoteQueue
from conductor.state import paths, runs
from conductor.state.dropped import dropped_landings
from conductor.state.events import Finished
from conductor.state.lookup import Work, landed_commits
from conductor.state.slots import slot_pool
from conductor.state.status import DONE
from conductor.steps import manual_resolution
from conductor.views.terminal import say
from conductor_queue.locks import is_held
from conductor_workers import slots

LONGEST_WAIT = 60


def main(ids: list[str], run_id: str | None, remote: str | None) -> int:
    repo = own_repo()
    if remote:
        remote_queue = RemoteQueue(repo, remote)
        for id in ids:
            ticket = remote_queue.find(id).open_ticket
            assert ticket
            remote_queue.withdraw(ticket)
            say(f"withdrew {ticket.id}, which was at {ticket.head}")
        return 0
    queue = LocalQueue(repo)
    # The work of a run that was killed is still in its slots, and would get its ref afterwards.
    trio.run(slots.recover, slot_pool(repo, DEFAULTS))
    # All are looked up first, so that a mistyped name discards nothing.
    for work in [queue.find(id, run_id) for id in ids]:
        _refuse_if_landed(queue, work)
        _discard(queue, _stop(queue, work))
    return 0


def _refuse_if_landed(queue: LocalQueue, work: Work) -> None:
    if landed_commits(queue.repo, work):
        hint = f"`conductor undo {work.name}` takes it back."
        raise ConductorError(f"{work.name} has landed", hint)


def _stop(queue: LocalQueue, work: Work) -> Work:
    """Have whoever is at work on it stop, and return it as it then is."""
    discarded = Finished(work.name, "failed", DISCARDED, discarded=True)
    run = work.run_of_workstream
    if run and (work.status.state not in DONE or _was_dropped(queue, work)):
        run.record(discarded)
    elif run is None and _is_being_worked_on(queue, work):
        runs.todays_drain(queue.repo).record(discarded)

    deadline = time.monotonic() + LONGEST_WAIT
    while _is_being_worked_on(queue, work) and time.monotonic() < deadline:
        time.sleep(0.05)
    if run:
        return queue.find(work.name, run.id)
    return work


def _was_dropped(queue: LocalQueue, work: Work) -> bool:
    """The queue says that it has landed, but its target has lost it since."""
    outcome = work.entry.outcome if work.entry else None
    return outcome is not None and bool(dropped_landings(queue.repo, [outcome]))


def _is_being_worked_on(queue: LocalQueue, work: Work) -> bool:
    if work.ticket_id and is_held(paths.ticket_lock(queue.spool, work.ticket_id)):
        return True
    run = work.run_of_workstream
    if run is None:
        return False
    run.refresh()
    return run.is_alive() and any(launch.is_open for launch in work.progress.launches)


def _discard(queue: LocalQueue, work: Work) -> None:
    repo = queue.repo
    _refuse_if_landed(queue, work)
    ticket_id = work.ticket_id or ""
    with claim_work(queue.spool, work):
        # Work that the target has lost still has the refs of a landing.
        kept = refs.landed(repo.git, [ticket_id]) | refs.kept(repo.git)
        kept_commits = list(kept.get(ticket_id, {}).values())
        if work.open_ticket:
            queue.withdraw(work.open_ticket)
        if work.ticket_id:
            trio.run(manual_resolution.close, repo, work.ticket_id, False)
            refs.release(repo.git, {work.ticket_id})
    if kept_commits:
        say(f"discarded {work.name}, which was at {kept_commits[-1]}")
    else:
        say(f"discarded {work.name}")
