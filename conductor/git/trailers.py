"""What has landed, read from the trailers on the target."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from conductor_queue.ticket import Ticket
from conductor_workers.git import Git

_TRAILER = re.compile(rb"^Conductor-(Ticket|Source): (.+)$", re.MULTILINE)
_UNDOES = re.compile(rb"^Conductor-Undoes: (.+)$", re.MULTILINE)
_COMMIT = re.compile(r"[0-9a-f]{40,64}")
_REVERT = re.compile(rb"^This reverts commit ([0-9a-f]{40,64})", re.MULTILINE)
_ENDS_IN_TRAILERS = re.compile(rb"\n\n(?:[\w-]+: .+\n)*[\w-]+: .+\Z")


def with_trailers(message: bytes, ticket: Ticket) -> bytes:
    # A trailer that was there already is a copy or a quotation, and must not count as a landing.
    message = _TRAILER.sub(rb"Earlier-\g<0>", message).rstrip() or b"(no message)"
    gap = b"\n" if _ENDS_IN_TRAILERS.search(message[-4000:]) else b"\n\n"
    return (
        message
        + gap
        + f"Conductor-Source: {ticket.source}\nConductor-Ticket: {ticket.id}\n".encode()
    )


@dataclass
class History:
    commits: set[str] = field(default_factory=set)
    tickets: dict[str, list[str]] = field(default_factory=dict)
    """Each landed ticket's commits, newest first."""
    sources: dict[str, str] = field(default_factory=dict)
    """The last commit of each `Ticket.source` that has landed and still stands."""
    reverted: dict[str, str] = field(default_factory=dict)
    """Commits that were undone, and by which."""
    undone_sources: set[str] = field(default_factory=set)

    def holding(self, git: Git, tip: str) -> set[str]:
        """The commits that the target has, as they are or as the picks of a branch that was enqueued."""
        stand, undone = (
            list(filter(_COMMIT.fullmatch, each)) for each in (self.sources, self.undone_sources)
        )
        selection = "".join(
            f"{line}\n" for line in [*stand, *(f"^{commit}" for commit in [tip, *undone])]
        ).encode()
        below = (
            git("rev-list", "--ignore-missing", "--stdin", stdin=selection).split() if stand else []
        )
        return {*self.commits, *stand, *below}

    def undone_by(self, ticket: str) -> str | None:
        commits = self.tickets.get(ticket, [])
        return (
            self.reverted[commits[0]]
            if commits and all(commit in self.reverted for commit in commits)
            else None
        )


def since(git: Git, tip: str, bases: Iterable[str]) -> History:
    """Everything that came after any of the bases."""
    oldest = sorted(set(bases))
    while len(oldest) > 1:
        common = git.maybe("merge-base", "--octopus", *oldest[:1000])
        oldest = [common, *oldest[1000:]] if common else []
    if oldest == [tip]:
        return History()
    return _read(git, "--ignore-missing", tip, *(f"^{base}" for base in oldest))


def whole(git: Git, tip: str) -> History:
    return _read(git, "--extended-regexp", "--grep=^(Conductor-Ticket: |This reverts commit )", tip)


def _read(git: Git, *selection: str) -> History:
    history, undone = History(), dict[str, str]()
    options = ["--topo-order", "--no-commit-header", "--encoding=none", "--format=%H%n%B%x00"]
    for record in git.raw("rev-list", *options, *selection, "--").split(b"\0\n")[:-1]:
        name, _, message = record.partition(b"\n")
        commit = name.decode()
        history.commits.add(commit)
        trailers = [
            (kind, value.decode(errors="replace")) for kind, value in _TRAILER.findall(message)
        ]
        for kind, value in trailers:
            if kind == b"Ticket":
                history.tickets.setdefault(value, []).append(commit)
                if value in undone:  # By name, which unlike the commit's id outlasts a rebase.
                    history.reverted[commit] = undone[value]
        sources = [value for kind, value in trailers if kind == b"Source"]
        if commit in history.reverted:
            history.undone_sources.update(sources)
            continue
        history.sources |= {source: commit for source in sources if source not in history.sources}
        history.reverted |= {other.decode(): commit for other in _REVERT.findall(message)}
        undone |= {ticket.decode(errors="replace"): commit for ticket in _UNDOES.findall(message)}
    return history
