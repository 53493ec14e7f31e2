"""`conductor approve`."""

from conductor.commands.common.queues import open_queue, refuse_if_changed_since_shown, who_lands
from conductor.commands.common.repository import own_repo
from conductor.errors import ConductorError
from conductor.state.status import Stage
from conductor.views.terminal import say

# A ticket can be approved before the merger has asked for that.
APPROVABLE = (Stage.NEEDS_APPROVAL, Stage.QUEUED)


def main(ids: list[str], remote: str | None) -> int:
    queue = open_queue(own_repo(), remote)
    for id in ids:
        work = queue.find(id)
        ticket = work.open_ticket
        status = work.status
        if ticket is None or status.stage not in APPROVABLE:
            message = f"{work.name} is not waiting for approval"
            if status.reason:
                message += f": {status.reason}"
            raise ConductorError(message, "`conductor queue` says what is.")
        refuse_if_changed_since_shown(queue.repo, ticket)
        queue.approve(ticket)
        say(f"approved {work.name} at {ticket.head[:10]}; {who_lands(queue, work)}")
    return 0
