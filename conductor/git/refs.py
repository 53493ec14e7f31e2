"""The refs that keep work.

Each thing that is made on the way to landing is pinned at `refs/conductor/work/TICKET/NAME`.
When the ticket lands, that becomes `refs/conductor/landed/TICKET/NAME`, since the target may yet be
rewound. Those grow with the runs on record, so nothing that happens for each job may list them all.
"""

import contextlib
import os
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager

from conductor_workers.git import NO_HOOKS, Git, GitError
from conductor_workers.side_refs import ASIDE, BORROWED_START, IGNORED, side_label

PREFIX = "refs/conductor/work/"
LANDED_PREFIX = "refs/conductor/landed/"
_MOST_PATTERNS = 50
# Otherwise git looks for six refs by the name of each commit that it is given.
_NO_LOOKUPS = ("-c", "core.warnAmbiguousRefs=false")
# Any command may tidy the refs of a pull request's run, with a token that hooks must not get.
_UPDATE_REFS = (*_NO_LOOKUPS, *NO_HOOKS, "update-ref", "--stdin")


def new_ref(ticket: str, label: str) -> str:
    return f"{PREFIX}{ticket}/{label}-{os.urandom(3).hex()}"


def ticket_of(ref: str) -> str:
    return ref.removeprefix(PREFIX).removeprefix(LANDED_PREFIX).partition("/")[0]


def pin(git: Git, commits_by_ref: Mapping[str, str]) -> None:
    _update(git, [f"update {ref} {commit}" for ref, commit in commits_by_ref.items()])


def kept(git: Git) -> dict[str, dict[str, str]]:
    """The refs of each ticket that has not landed, with their commits, oldest first."""
    return _by_ticket(git, [PREFIX])


def landed(git: Git, tickets: Collection[str] | None = None) -> dict[str, dict[str, str]]:
    """The same for tickets that have landed: for these, or else for all."""
    if tickets is None:
        return _by_ticket(git, [LANDED_PREFIX])
    by_ticket = _by_ticket(git, _patterns(LANDED_PREFIX, tickets))
    return {ticket: commits for ticket, commits in by_ticket.items() if ticket in tickets}


def _by_ticket(git: Git, patterns: list[str]) -> dict[str, dict[str, str]]:
    if not patterns:
        return {}
    by_ticket: dict[str, dict[str, str]] = {}
    options = ["--sort=committerdate", "--format=%(refname) %(objectname)"]
    for line in git("for-each-ref", *options, *patterns).splitlines():
        ref, commit = line.split(" ")
        by_ticket.setdefault(ticket_of(ref), {})[ref] = commit
    return by_ticket


def ref_at(git: Git, ticket: str, commit: str) -> str | None:
    """One of the ticket's refs that points at the commit."""
    options = ["--count=1", "--format=%(refname)", f"--points-at={commit}"]
    return git("for-each-ref", *options, f"{PREFIX}{ticket}/") or None


def borrowed_start(git: Git, ticket: str, work: str) -> str | None:
    """The commit of another branch on which a job built this work, if it did."""
    commits_by_ref = _commits_by_ref(git, [ticket])
    for ref, commit in commits_by_ref.items():
        if commit == work and ref + BORROWED_START in commits_by_ref:
            return commits_by_ref[ref + BORROWED_START]
    return None


def aside_owner(ticket: str) -> str:
    """The name under which the commits that a landed ticket's jobs left aside are kept."""
    return f"{ticket}-aside"


def aside(kept: Mapping[str, Mapping[str, str]], ticket: str, label: str = ASIDE) -> list[str]:
    """The refs with this label that were kept beside the work of a ticket, landed or not."""
    every_ref = [*kept.get(ticket, {}), *kept.get(aside_owner(ticket), {})]
    return [ref for ref in every_ref if side_label(ref) == label]


def release(git: Git, tickets: Collection[str]) -> None:
    """Delete the tickets' refs. Only for work that the user discards, or that a remote has."""
    _update(git, [f"delete {ref}" for ref in _commits_by_ref(git, tickets)])
    release_landed(git, tickets)


def release_landed(git: Git, tickets: Collection[str]) -> None:
    """Delete the refs that the tickets have had since they landed."""
    _update(git, [f"delete {ref}" for ref in _commits_by_ref(git, tickets, LANDED_PREFIX)])


def mark_landed(git: Git, tickets: Collection[str]) -> None:
    """Move the refs of work that is on the target."""
    _update(git, _moves_to_landed(git, tickets))


def marking_landed(git: Git, tickets: Collection[str]) -> AbstractContextManager[None]:
    """As `mark_landed`, while a block runs. If git fails, the refs stay for `conductor clean`."""
    with contextlib.suppress(GitError):
        moves = _moves_to_landed(git, tickets)
        if moves:
            return git.in_background(*_UPDATE_REFS, stdin=_as_input(moves))
    return contextlib.nullcontext()


def _moves_to_landed(git: Git, tickets: Collection[str]) -> list[str]:
    """Commits that are no part of the landed work stay in view."""
    commands = []
    for ref, commit in _commits_by_ref(git, tickets).items():
        new_name = LANDED_PREFIX + ref.removeprefix(PREFIX)
        if side_label(ref) in (ASIDE, IGNORED):
            new_name = f"{PREFIX}{aside_owner(ticket_of(ref))}/{ref.rpartition('/')[2]}"
        commands += [f"update {new_name} {commit}", f"delete {ref}"]
    return commands


def mark_unlanded(git: Git, tickets: Collection[str]) -> None:
    """Move the refs back, for work that the target has lost."""
    commands = []
    for ref, commit in _commits_by_ref(git, tickets, LANDED_PREFIX).items():
        commands += [f"update {PREFIX}{ref.removeprefix(LANDED_PREFIX)} {commit}", f"delete {ref}"]
    _update(git, commands)


def _patterns(prefix: str, tickets: Collection[str]) -> list[str]:
    if len(tickets) >= _MOST_PATTERNS:
        return [prefix]
    return [f"{prefix}{ticket}/" for ticket in tickets]


def _commits_by_ref(git: Git, tickets: Collection[str], prefix: str = PREFIX) -> dict[str, str]:
    if not tickets:
        return {}
    patterns = _patterns(prefix, tickets)
    lines = git("for-each-ref", "--format=%(refname) %(objectname)", *patterns).splitlines()
    listed = dict(line.split(" ") for line in lines)
    return {ref: commit for ref, commit in listed.items() if ticket_of(ref) in tickets}


def _update(git: Git, commands: list[str]) -> None:
    if commands:
        git(*_UPDATE_REFS, stdin=_as_input(commands))


def _as_input(commands: list[str]) -> bytes:
    return "".join(f"{line}\n" for line in commands).encode()
