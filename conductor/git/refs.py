"""The refs that keep work: `refs/conductor/work/TICKET/NAME`, one for each thing made on the way to landing."""

import os
from collections.abc import Collection

from conductor_workers.git import Git

PREFIX = "refs/conductor/work/"


def new_ref(ticket: str, label: str) -> str:
    return f"{PREFIX}{ticket}/{label}-{os.urandom(3).hex()}"


def pin(git: Git, commits: dict[str, str]) -> None:
    """`commits` maps each ref to its commit."""
    git(
        "update-ref",
        "--stdin",
        stdin="".join(f"update {ref} {commit}\n" for ref, commit in commits.items()).encode(),
    )


def kept(git: Git) -> dict[str, dict[str, str]]:
    """Each ticket's refs with their commits, oldest first."""
    found: dict[str, dict[str, str]] = {}
    for line in git(
        "for-each-ref", "--sort=committerdate", "--format=%(refname) %(objectname)", PREFIX
    ).splitlines():
        ref, commit = line.split(" ")
        found.setdefault(ticket_of(ref), {})[ref] = commit
    return found


def ticket_of(ref: str) -> str:
    return ref.removeprefix(PREFIX).partition("/")[0]


def release(git: Git, tickets: Collection[str]) -> None:
    """Only for work that is on the target, or that the user discards."""
    if not tickets:
        return
    patterns = [f"{PREFIX}{ticket}/" for ticket in tickets] if len(tickets) < 50 else [PREFIX]
    refs = [
        ref
        for ref in git("for-each-ref", "--format=%(refname)", *patterns).split()
        if ticket_of(ref) in tickets
    ]
    git("update-ref", "--stdin", stdin="".join(f"delete {ref}\n" for ref in refs).encode())


def holding(git: Git, ticket: str, commit: str) -> str | None:
    return (
        git.maybe(
            "for-each-ref",
            "--count=1",
            "--format=%(refname)",
            f"--points-at={commit}",
            f"{PREFIX}{ticket}/",
        )
        or None
    )
