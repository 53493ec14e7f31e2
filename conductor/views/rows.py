"""A run's workstreams as the summary, the board, the report and the JSON show them."""

from dataclasses import dataclass, field, replace

from conductor.git import refs
from conductor.state.facts import open_entries, run_check, run_statuses, subjects_without_plan
from conductor.state.final_check import FinalCheck
from conductor.state.progress import Launch, Progress
from conductor.state.run import Run
from conductor.state.status import DONE, STUCK, Facts, QueueEntry, Stage, State, Status, status_of
from conductor.views.next_command import (
    command_that_answers,
    command_that_resumes,
    commands_for,
    in_turn,
    name_in_commands,
)
from conductor.views.remarks import remarks_on
from conductor.views.waiting import reasons_for_waiting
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
    question: str | None = None
    worktree: str | None = None
    """Where it is being worked on now."""
    ticket: str | None = None
    dependencies: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    assumptions: list[str] = field(default_factory=list)
    follow_ups: list[str] = field(default_factory=list)
    attempts: list[Launch] = field(default_factory=list)


@dataclass(frozen=True)
class Overview:
    rows: list[Row]
    check: FinalCheck
    is_published: bool = True
    left_in_queue: list[Row] = field(default_factory=list)
    """Enqueued work that was left when the run ended. It is not the run's, nor in its exit code."""

    @property
    def allows_success(self) -> bool:
        return self.check.allows_success and self.is_published


def overview_of(run: Run, spool: Spool) -> Overview:
    statuses = run_statuses(run, spool)
    rows = _rows(run, spool, statuses)
    return Overview(rows, run_check(run, statuses), run.is_published, _left_in_queue(run, spool))


def rows_of(run: Run, spool: Spool) -> list[Row]:
    return _rows(run, spool, run_statuses(run, spool))


def _rows(run: Run, spool: Spool, statuses: dict[str, Status]) -> list[Row]:
    is_alive = run.is_alive()
    kept = _refs_of_dropped_work(run, statuses) | refs.kept(run.repo.git)
    heads = {ticket.id: ticket.head for ticket in spool.contents().tickets()}
    gate_retries = _gate_retries(run)
    losses = run.progress.losses([id for id in statuses if statuses[id].state == "landed"])
    why_waiting = reasons_for_waiting(run, statuses) if is_alive else {}
    resume = None if is_alive else command_that_resumes(run)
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
            reason=why_waiting.get(id, status.reason),
            commit=status.commit,
            ref=ref,
            next=_next_command(run, resume, statuses, id),
            question=status.question,
            worktree=_worktree_of(progress) if is_alive else None,
            ticket=progress.ticket,
            dependencies=workstream.dependencies if workstream else [],
            remarks=remarks_on(progress, status, kept)
            + losses.get(id, [])
            + gate_retries.get(id, []),
            assumptions=progress.reported.assumptions,
            follow_ups=progress.reported.follow_ups,
            attempts=progress.launches,
        )
        rows.append(row)
    return rows


def _left_in_queue(run: Run, spool: Spool) -> list[Row]:
    """A run's merger tries enqueued branches too, so a person may take it to have landed them."""
    if run.progress.closed is None or not _merges_by_itself(run):
        return []
    entries = open_entries(spool, spool.contents())
    return [_row_of_ticket(entry) for entry in entries if _was_left_by(run, entry)]


def _was_left_by(run: Run, entry: QueueEntry) -> bool:
    if entry.ticket.run or entry.ticket.created > run.progress.updated_at:
        return False
    if entry.outcome is None or entry.outcome.kind == "delayed":
        return True
    return run.progress.opened_at <= entry.outcome.time <= run.progress.updated_at


def _row_of_ticket(entry: QueueEntry) -> Row:
    ticket = entry.ticket
    if entry.outcome and entry.outcome.kind == "red":
        # It has no agent to repair it, which is all that a drain would find.
        entry = QueueEntry(ticket, replace(entry.outcome, kind="failed"))
    status = status_of(Facts(entry=entry))
    command = in_turn(commands_for(status.stage, ticket.id))
    return Row(ticket.id, ticket.title, status.state, status.reason, next=command, ticket=ticket.id)


def _worktree_of(progress: Progress) -> str | None:
    if progress.launches and progress.launches[-1].is_open:
        return progress.launches[-1].worktree
    return None


def _refs_of_dropped_work(run: Run, statuses: dict[str, Status]) -> dict[str, dict[str, str]]:
    """Work that landed and has failed since, other than by an undo, was lost by its target."""
    tickets = set()
    for id, status in statuses.items():
        ticket = run.progress.of(id).ticket
        if ticket and status.stage is Stage.FAILED and not status.is_given_up:
            tickets.add(ticket)
    return refs.landed(run.repo.git, tickets)


def _next_command(run: Run, resume: str | None, statuses: dict[str, Status], id: str) -> str | None:
    """`resume` is the command for that, or None while the run is going."""
    id = statuses[id].blocked_by or id
    status = statuses[id]
    if status.state in DONE or status.state == "running":
        return None
    if status.question:
        return command_that_answers(name_in_commands(run, id))
    is_left_for_a_drain = status.state == "queued" and not _merges_by_itself(run)
    if run.is_drain or is_left_for_a_drain or status.state in STUCK:
        return in_turn(commands_for(status.stage, name_in_commands(run, id)))
    # Unlike a drain, `resume` reads settings that have been fixed since.
    return resume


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


def _gate_retries(run: Run) -> dict[str, list[str]]:
    by_name: dict[str, list[str]] = {}
    for gate_run in run.progress.gate_runs.values():
        for name in gate_run.tickets:
            by_name.setdefault(name, []).extend(gate_run.retries)
    return by_name
