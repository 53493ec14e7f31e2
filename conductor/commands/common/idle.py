"""cron's usual case: a drain with nothing to do. It is answered before the slow imports."""

from conductor.commands.common.repository import own_repo
from conductor.state import paths
from conductor.state.queue_folder import open_spool
from conductor.views.terminal import say
from conductor_queue.locks import is_held
from conductor_queue.spool import Spool

ANOTHER_MERGER = "another process is landing the queue"


def answer_if_idle(quiet: bool) -> bool:
    """If a drain of the repository's own queue has nothing to do, say so and return True."""
    reason = why_idle(open_spool(own_repo()))
    if reason and not quiet:
        say(reason)
    return reason is not None


def why_idle(spool: Spool) -> str | None:
    if spool.is_empty():
        return "the queue is empty"
    if is_held(paths.merger_lock(spool)):
        return ANOTHER_MERGER
    return None
