"""A run's workstreams as the summary, the board, the report and the JSON show them."""

from dataclasses import dataclass, field

from conductor.git import refs
from conductor.state.facts import run_statuses, subjects_without_plan
from conductor.state.progress import Launch, Progress, describe_left_out
from conductor.state.run import Run
from conductor.state.status import DONE, STUCK, State, Status
from conductor.text import listing
from conductor.views.next_command import commands_for, in_turn
from conductor_queue.spool import Spool


@dataclass(frozen=True)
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


def rows_of(run: Run, spool: Spool) -> list[Row]:
    statuses = run_statuses(run, spool)
    is_alive = run.is_alive()
    kept = refs.kept(run.repo.git)
    heads = {ticket.id: ticket.head for ticket in spool.contents().tickets()}
    gate_retries = _gate_retries(run)
    rows = []
    for id, status in statuses.items():
        workstream = run.workstreams.get(id)
        progress = run.progress.of(id) if workstream else subjects_without_plan(run)[id]
        ticket_id = progress.ticket or ""
        ref = None
        if status.state != "landed" and ticket_id in kept:
            ref = _latest_ref(kept[ticket_id], progress, heads.get(ticket_id))
        row = Row(
            id=id,
            name=workstream.title if workstream else progress.title or id,
            state=status.state,
            reason=status.reason,
            commit=status.commit,
            ref=ref,
            next=_next_command(run, is_alive, statuses, id),
            ticket=progress.ticket,
            dependencies=workstream.dependencies if workstream else [],
            remarks=_remarks(progress) + _commits_aside(kept, ticket_id) + gate_retries.get(id, []),
            attempts=progress.launches,
        )
        rows.append(row)
    return rows


def _next_command(run: Run, is_alive: bool, statuses: dict[str, Status], id: str) -> str | None:
    id = statuses[id].blocked_by or id
    status = statuses[id]
    if status.state in DONE or status.state == "running":
        return None
    is_left_for_a_drain = status.state == "queued" and not _merges_by_itself(run)
    if run.is_drain or is_left_for_a_drain or status.state in STUCK:
        return in_turn(commands_for(status.stage, id))
    if is_alive:
        return None
    # Unlike a drain, `resume` reads settings that have been fixed since.
    return "conductor resume" if run.has_plan else f"conductor resume {run.id}"


def _merges_by_itself(run: Run) -> bool:
    return run.has_plan and run.config.settings.auto_merge


def _latest_ref(commits_by_ref: dict[str, str], progress: Progress, head: str | None) -> str:
    """Prefer the open ticket's commit, then the latest attempt's, then the newest of any kind."""
    for ref, commit in reversed(commits_by_ref.items()):
        if commit == head:
            return ref
    for saved in reversed(progress.saved_work):
        if saved.revision in commits_by_ref:
            return saved.revision
    return list(commits_by_ref)[-1]


def _remarks(progress: Progress) -> list[str]:
    remarks = []
    for resolution in progress.resolutions:
        remarks += resolution.choices
    built = progress.built
    if built and built.left_out:
        remarks.append(describe_left_out(built.left_out))
    if built and built.outside:
        remarks.append(f"changed files outside its `files`: {listing(built.outside)}")
    if progress.made_refs:
        names = listing([_describe_ref(ref) for ref in progress.made_refs])
        remarks.append(f"set {names} in its worktree only; your repository does not get that")
    return remarks


def _describe_ref(ref: str) -> str:
    if ref.startswith("refs/tags/"):
        return f"the tag {ref.removeprefix('refs/tags/')}"
    return f"the branch {ref.removeprefix('refs/heads/')}"


def _commits_aside(kept: dict[str, dict[str, str]], ticket_id: str) -> list[str]:
    aside = refs.aside(kept, ticket_id)
    if not aside:
        return []
    return [f"made commits that are not part of its work; they are kept at {listing(aside)}"]


def _gate_retries(run: Run) -> dict[str, list[str]]:
    by_name: dict[str, list[str]] = {}
    for gate_run in run.progress.gate_runs.values():
        for name in gate_run.tickets:
            by_name.setdefault(name, []).extend(gate_run.retries)
    return by_name
