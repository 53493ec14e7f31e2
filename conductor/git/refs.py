"""The refs that keep work.

Each thing that is made on the way to landing is pinned at `refs/conductor/work/TICKET/NAME`.
"""

import os
from collections.abc import Collection, Mapping

from conductor_workers.git import Git

PREFIX = "refs/conductor/work/"
_MOST_PATTERNS = 50


def new_ref(ticket: str, label: str) -> str:
    return f"{PREFIX}{ticket}/{label}-{os.urandom(3).hex()}"


def ticket_of(ref: str) -> str:
    return ref.removeprefix(PREFIX).partition("/")[0]


def pin(git: Git, commits_by_ref: Mapping[str, str]) -> None:
    updates = "".join(f"update {ref} {commit}\n" for ref, commit in commits_by_ref.items())
    git("update-ref", "--stdin", stdin=updates.encode())


def kept(git: Git) -> dict[str, dict[str, str]]:
    """Each ticket's refs with their commits, oldest first."""
    by_ticket: dict[str, dict[str, str]] = {}
    options = ["--sort=committerdate", "--format=%(refname) %(objectname)"]
    for line in git("for-each-ref", *options, PREFIX).splitlines():
        ref, commit = line.split(" ")
        by_ticket.setdefault(ticket_of(ref), {})[ref] = commit
    return by_ticket


def ref_at(git: Git, ticket: str, commit: str) -> str | None:
    """One of the ticket's refs that points at the commit."""
    options = ["--count=1", "--format=%(refname)", f"--points-at={commit}"]
    return git("for-each-ref", *options, f"{PREFIX}{ticket}/") or None


def release(git: Git, tickets: Collection[str]) -> None:
    """Delete the tickets' refs. Only for work that is on the target, or that the user discards."""
    if not tickets:
        return
    patterns = [f"{PREFIX}{ticket}/" for ticket in tickets]
    if len(patterns) >= _MOST_PATTERNS:
        patterns = [PREFIX]
    listed = git("for-each-ref", "--format=%(refname)", *patterns).split()
    deletions = "".join(f"delete {ref}\n" for ref in listed if ticket_of(ref) in tickets)
    git("update-ref", "--stdin", stdin=deletions.encode())
