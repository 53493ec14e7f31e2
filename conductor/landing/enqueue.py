"""Tickets for work that was done elsewhere: a branch, or the undoing of what landed."""

from dataclasses import replace

from conductor.errors import ConductorError
from conductor.git import refs as pins
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.text import near, one_line
from conductor_queue.ticket import Ticket, id_prefix, new_id


def ticket_for(repo: Repo, objects: Objects, revision: str, target: str, tip: str) -> Ticket | None:
    """None if the target already has all its commits."""
    if not (head := repo.git.commit_of(revision)):
        branches = repo.git("for-each-ref", "--format=%(refname:short)", "refs/heads").splitlines()
        hint = "Name a branch or a commit; its ticket holds all its commits that the target lacks."
        raise ConductorError(f"`{revision}` is not a commit{near(revision, branches)}", hint)
    if not (base := repo.git.maybe("merge-base", tip, head)):
        raise ConductorError(
            f"`{revision}` shares no history with {target}",
            "In a shallow clone, `git fetch --deepen`.",
        )
    if base == head:
        return None
    name = "" if head.startswith(revision) else id_prefix(revision)
    return Ticket(new_id(name), target, base, head, subject(objects, head), head)


def subject(objects: Objects, commit: str) -> str:
    return one_line(
        objects.commit(commit).message.decode(errors="replace").strip().partition("\n")[0]
    )


def reversal(objects: Objects, name: str, id: str, target: str, commits: list[str]) -> Ticket:
    """A ticket that takes back consecutive commits of the landed ticket `id`, which are given newest first."""
    before = objects.commit(objects.commit(commits[-1]).parents[0])
    title = f'Revert "{subject(objects, commits[-1])}"'
    message = f"{title}\n\n" + "".join(f"This reverts commit {commit}.\n" for commit in commits)
    message += f"\nConductor-Undoes: {id}\n"
    undone = replace(
        before,
        parents=(commits[0],),
        author=objects.identity,
        message=message.encode(),
        encoding=b"",
    )
    head = objects.write_commit(undone, sign=False)
    return Ticket(new_id(f"undo-{name}"), target, commits[0], head, title, f"undo {commits[0]}")


def submit(repo: Repo, tickets: list[Ticket]) -> None:
    """The refs come first: `git gc` would delete a commit that only a ticket names."""
    pins.pin(repo.git, {pins.new_ref(ticket.id, "enqueued"): ticket.head for ticket in tickets})
    repo.spool.add(*tickets)
