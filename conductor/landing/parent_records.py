"""Which closed tickets `lineage.py` may still need, to recognise a branch as stacked on them."""

from conductor.git import refs
from conductor.git.repository import Repo
from conductor_queue.ticket import Ticket, branch_key, new_id_for_branch


def possible_parents(repo: Repo, enqueued: list[Ticket]) -> set[str]:
    """The ids of those whose commits a branch still holds, and of each such branch's latest."""
    targets = {ticket.target for ticket in enqueued}
    commits_by_target = {target: _commits_not_on(repo, target) for target in targets}
    held = [ticket for ticket in enqueued if ticket.source in commits_by_target[ticket.target]]

    keys = {branch_key(ticket.id) for ticket in held}
    # The reflog of a branch that is still there names commits that were never enqueued.
    keys |= {branch_key(new_id_for_branch(branch, owner="")) for branch in repo.branches()}
    latest_by_branch = {}
    for ticket in sorted(enqueued, key=lambda ticket: ticket.created):
        key = branch_key(ticket.id)
        if key and key in keys:
            latest_by_branch[key, ticket.target] = ticket
    return {ticket.id for ticket in [*held, *latest_by_branch.values()]}


def _commits_not_on(repo: Repo, target: str) -> set[str]:
    """Those of all branches and of all work that is kept. Empty if the target is gone."""
    tip = repo.tip(target)
    if tip is None:
        return set()
    everything = ["--branches", "--remotes", f"--glob={refs.PREFIX}*"]
    return set(repo.git("rev-list", *everything, f"^{tip}", "--").split())
