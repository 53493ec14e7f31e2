"""cron's usual case: a drain with nothing to do. It is decided without typer, whose start-up would be most of it."""

from conductor.git.repository import Repo
from conductor_queue.locks import is_held

PLAIN_DRAINS = (["drain"], ["drain", "--quiet"], ["drain", "-q"])


def why_idle(repo: Repo) -> str:
    repo.refuse_nesting()
    if repo.spool.is_empty():
        return "the queue is empty"
    return "another merger is at work" if is_held(repo.state / "locks/merger") else ""
