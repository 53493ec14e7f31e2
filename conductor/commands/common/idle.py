"""cron's usual case: a drain with nothing to do. It is answered before the slow imports."""

import os

from conductor.commands.common.repository import own_repo
from conductor.git.repository import Repo
from conductor.state import paths
from conductor.state.queue_folder import open_spool
from conductor.views.terminal import say
from conductor_queue.locks import is_held
from conductor_queue.spool import Spool

ANOTHER_MERGER = "another process is landing the queue"


def answer_if_idle(quiet: bool) -> bool:
    """If a drain of the repository's own queue has nothing to do, say so and return True."""
    repo = own_repo()
    reason = why_idle(repo, open_spool(repo))
    if reason and not quiet:
        say(reason)
    return reason is not None


def why_idle(repo: Repo, spool: Spool) -> str | None:
    if spool.is_empty():
        return "the queue is empty"
    if is_held(paths.merger_lock(spool)) and not _needs_a_drain(repo, spool):
        return ANOTHER_MERGER
    return None


def _needs_a_drain(repo: Repo, spool: Spool) -> bool:
    """The merger may be a run's, which sees only its own tickets through to the end."""
    if paths.IN_MERGERS_HOOK in os.environ:
        # The drain would wait for the merger, which is waiting for the hook.
        return False
    if is_held(paths.drains_lock(spool), shared=True):
        return False
    contents = spool.contents()
    returned = [each.ticket for each in contents.aside.values() if each.kind in ("conflict", "red")]
    run_ids = {ticket.run for ticket in [*contents.waiting.values(), *returned]}
    return any(id is None or not is_held(paths.RunPaths(repo, id).claim) for id in run_ids)
