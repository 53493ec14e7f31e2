"""Where a run's workstreams stand: from git first, then from the queue, and last from the journal."""

from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from typing import Literal

from conductor.git import refs as pins
from conductor.git import trailers
from conductor.state.progress import Launch, Progress, left_out
from conductor.state.runs import Run
from conductor.text import listing
from conductor_queue.spool import Contents, Spool
from conductor_queue.ticket import Outcome

State = Literal[
    "waiting", "running", "queued", "resolving", "landed", "unchanged", "held", "failed", "blocked"
]
DONE = ("landed", "unchanged")
STUCK = ("held", "failed", "blocked")


@dataclass
class Row:
    id: str
    name: str
    state: State = "waiting"
    reason: str = ""
    commit: str | None = None
    """Where it landed."""
    ref: str | None = None
    """Where its work is kept, if it has not."""
    next: str | None = None
    """The command that continues."""
    ticket: str | None = None
    dependencies: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    attempts: list[Launch] = field(default_factory=list)


def of_outcome(outcome: Outcome, name: str) -> tuple[State, str | None]:
    """The state of a ticket that is open, and the command that continues."""
    match outcome.kind:
        case "delayed":
            return "queued", "conductor drain"
        case "conflict":
            return "resolving", "conductor drain"
        case "red":
            return "waiting", "conductor drain"
        case "unapproved":
            return "held", f"conductor diff {name}, then conductor approve {name}"
        case "held":
            return "held", f"conductor {'resolve' if outcome.paths else 'retry'} {name}"
    return "failed", f"conductor retry {name}"


def rows(run: Run, spool: Spool | None = None) -> list[Row]:
    repo = run.repo
    spool = spool or repo.spool
    alive = run.is_alive()
    run.refresh()
    found = {
        id: Row(id, each.title, dependencies=each.dependencies)
        for id, each in run.workstreams.items()
    }
    found = found or {
        id: Row(id, progress.title or id) for id, progress in run.tally.workstreams.items()
    }
    # The queue is read before git: a ticket that lands in between is then seen in one or both.
    queue = spool.contents()
    tickets = {progress.ticket for progress in run.tally.workstreams.values() if progress.ticket}
    closed = {
        id: spool.closed(id) for id in tickets if id not in queue.waiting and id not in queue.aside
    }
    tip = repo.tip(run.header.target) if run.header.kind == "plan" else None
    skipped = {
        id
        for id, each in run.tally.workstreams.items()
        if each.verdict and each.verdict.state == "landed"
    }
    past = None
    if tip:
        past = (
            trailers.whole_history(repo.git, tip)
            if skipped
            else trailers.history_since(repo.git, tip, [run.header.base])
        )
    kept = pins.kept(repo.git)

    for id in TopologicalSorter({id: row.dependencies for id, row in found.items()}).static_order():
        row, progress = found[id], run.of(id)
        row.ticket, row.attempts = progress.ticket, progress.launches
        _from_journal(row, progress, [found[name] for name in row.dependencies])
        _from_queue(row, spool, queue, closed.get(row.ticket or ""))
        if past is not None and id in skipped:
            _from_source(
                row, past.sources.get(run.workstreams[id].source), progress, run.header.target
            )
        elif (
            past is not None
            and row.ticket
            and not (progress.verdict and progress.verdict.state in DONE)
        ):
            _from_git(row, past, run.header.target)
        latest = progress.launches[-1] if progress.launches else None
        if (
            alive
            and row.state == "waiting"
            and latest
            and latest.ended is None
            and latest.started >= run.tally.opened
        ):
            row.state, row.reason = "running", ""
        if progress.waiting and row.state in ("waiting", "resolving"):
            row.reason = progress.waiting
        if run.header.kind == "plan" and row.state in ("waiting", "resolving"):
            row.next = None if alive else "conductor resume"
        if run.header.kind == "plan" and row.state == "queued" and run.settings.auto_merge:
            row.next = (
                None if alive else "conductor resume"
            )  # Unlike a drain, it reads mended settings.
        if row.state != "landed" and (refs := kept.get(row.ticket or "")):
            row.ref = _latest(refs, progress, queue, row.ticket or "")
        row.remarks += [
            choice for resolution in progress.resolutions for choice in resolution["choices"]
        ]
        if progress.built and progress.built.left_out:
            row.remarks.append(left_out(progress.built.left_out))
        if progress.built and progress.built.outside:
            row.remarks.append(
                f"changed files outside its `files`: {listing(progress.built.outside)}"
            )
    for gate in run.tally.gates.values():
        for name in gate.tickets if gate.retries else ():
            found.get(name, Row(name, name)).remarks += gate.retries
    return list(found.values())


def _from_journal(row: Row, progress: Progress, dependencies: list[Row]) -> None:
    if verdict := progress.verdict:
        row.state, row.reason, row.commit = verdict.state, verdict.reason, verdict.commit  # type: ignore[assignment]
        row.next = f"conductor retry {row.id}" if row.state == "failed" else None
    elif stuck := next((row for row in dependencies if row.state in STUCK), None):
        row.state, row.next = "blocked", stuck.next
        row.reason = f"its dependency {stuck.id} {'failed' if stuck.state == 'failed' else 'is ' + stuck.state}"
    elif pending := [row.id for row in dependencies if row.state not in DONE]:
        row.reason = f"it waits for {listing(pending)}"
    elif progress.launches and progress.launches[-1].ended is None:
        row.reason = "it was interrupted"
    elif progress.launches:
        row.reason = progress.launches[-1].reason


def _from_queue(row: Row, spool: Spool, queue: Contents, closed: Outcome | None) -> None:
    if ticket := queue.waiting.get(row.ticket or ""):
        delay = spool.delay(ticket)
        row.state, row.reason, row.next = "queued", delay.reason if delay else "", "conductor drain"
    elif outcome := queue.aside.get(row.ticket or ""):
        (row.state, row.next), row.reason = of_outcome(outcome, row.id), outcome.reason
    elif closed and closed.kind in DONE:
        row.state, row.reason, row.next = closed.kind, closed.reason, None  # type: ignore[assignment]
        row.commit = closed.commit if closed.kind == "landed" else None
    elif closed and row.state not in DONE:
        row.state, row.reason, row.next = "failed", closed.reason, f"conductor retry {row.id}"


def _from_source(row: Row, commit: str | None, progress: Progress, target: str) -> None:
    """For a workstream that an earlier run landed."""
    if commit:
        row.state, row.commit, row.next = "landed", commit, None
        row.reason = progress.verdict.reason if progress.verdict else ""
    else:
        row.state, row.commit, row.next = "failed", None, f"conductor retry {row.id}"
        row.reason = f"an earlier run landed it, but it is no longer on {target}"


def _from_git(row: Row, past: trailers.History, target: str) -> None:
    commits = past.tickets.get(row.ticket or "")
    if commits and not (undone := past.undone_by(row.ticket or "")):
        row.reason = row.reason if row.state == "landed" else ""
        row.state, row.commit, row.next = "landed", commits[0], None
    elif commits or row.state == "landed":
        gone = f"was undone by {str(undone)[:10]}" if commits else f"is no longer on {target}"
        row.reason = f"it landed as {str(row.commit)[:10]}, but {gone}"
        row.state, row.commit, row.next = "failed", None, f"conductor retry {row.id}"


def _latest(refs: dict[str, str], progress: Progress, queue: Contents, ticket: str) -> str:
    open_ticket = queue.waiting.get(ticket) or (
        queue.aside[ticket].ticket if ticket in queue.aside else None
    )
    of_ticket = [ref for ref, commit in refs.items() if open_ticket and commit == open_ticket.head]
    return (of_ticket or [ref for _, ref in progress.works if ref in refs] or list(refs))[-1]
