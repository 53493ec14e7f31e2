"""`conductor queue`."""

from conductor.commands.common.queues import open_queue
from conductor.git import refs
from conductor.git.repository import Repo
from conductor.views import tickets
from conductor.views.terminal import say, say_json

MOST_CLOSED = 20


def main(remote: str | None, as_json: bool) -> int:
    queue = open_queue(Repo.find(), remote)
    entries = queue.entries()
    damaged = queue.damaged_files()
    if as_json:
        records = [tickets.as_json(entry, remote) for entry in entries]
        say_json({"tickets": records, "damaged": damaged})
        return 0
    closed = [entry for entry in entries if entry.is_closed]
    still_open = [entry for entry in entries if not entry.is_closed]
    lines = [tickets.as_listed(entry, remote) for entry in closed[-MOST_CLOSED:] + still_open]
    lines += [f"damaged   {path}; its commits are still under {refs.PREFIX}" for path in damaged]
    say("\n".join(lines) or "the queue is empty")
    return 0
