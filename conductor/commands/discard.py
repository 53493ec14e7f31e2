"""`conductor discard`."""

import trio

from conductor.commands.common.queues import claim_work
from conductor.commands.common.repository import own_repo
from conductor.errors import ConductorError
from conductor.git import refs
from conductor.landing.queue import LocalQueue
from conductor.landing.remote.queue import RemoteQueue
from conductor.state.events import Finished
from conductor.state.lookup import Work, landed_commits
from conductor.state.status import DONE
from conductor.steps import manual_resolution
from conductor.views.terminal import say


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
    # All are looked up first, so that a mistyped name discards nothing.
    for work in [queue.find(id, run_id) for id in ids]:
        _discard(queue, work)
    return 0


def _discard(queue: LocalQueue, work: Work) -> None:
    repo = queue.repo
    if landed_commits(repo, work):
        hint = f"`conductor undo {work.name}` takes it back."
        raise ConductorError(f"{work.name} has landed", hint)
    kept_commits = list(refs.kept(repo.git).get(work.ticket_id or "", {}).values())
    is_done = work.status.state in DONE
    with claim_work(queue.spool, work):
        if work.open_ticket:
            queue.withdraw(work.open_ticket)
        if work.run_of_workstream and not is_done:
            discarded = Finished(work.name, "failed", "it was discarded", discarded=True)
            work.run_of_workstream.record(discarded)
        if work.ticket_id:
            trio.run(manual_resolution.close, repo, work.ticket_id, False)
            refs.release(repo.git, {work.ticket_id})
    if kept_commits:
        say(f"discarded {work.name}, which was at {kept_commits[-1]}")
    else:
        say(f"discarded {work.name}")
