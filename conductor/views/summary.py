"""Where a run stands, as text and as JSON."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from conductor.state import final_check
from conductor.state.final_check import FinalCheck
from conductor.state.progress import Launch
from conductor.state.run import Run
from conductor.state.status import DONE, State
from conductor.state.usage import total_usage
from conductor.text import one_line
from conductor.views import pull_request
from conductor.views.advice import advice
from conductor.views.next_command import command_that_resumes, command_that_shows_log
from conductor.views.rows import Overview, Row

STATE_WIDTH = 10
INDENT = " " * STATE_WIDTH
MOST_LEFT_IN_QUEUE = 5
MOST_URGENT_FIRST: list[State] = [
    "held", "failed", "blocked", "resolving", "running", "queued", "waiting", "unchanged", "landed",
]  # fmt: skip


def run_as_json(run: Run) -> dict[str, Any]:
    """All but its workstreams."""
    header = run.header
    closed = run.progress.closed
    return {
        "run": run.id,
        "kind": _kind(run),
        "goal": header.goal,
        "target": header.target or None,
        "base": header.base or None,
        "running": run.is_alive(),
        "reason": closed.reason if closed else "",
        "pull_request": pull_request.as_json(run),
        "edits_not_taken": run.progress.edits_not_taken,
        "usage": asdict(total_usage(run.progress.launches.values())),
    }


def as_json(run: Run, overview: Overview) -> dict[str, Any]:
    return {
        **run_as_json(run),
        "final_check": asdict(overview.check),
        "workstreams": [_row_as_json(row) for row in overview.rows],
        "left_in_queue": [_row_as_json(row) for row in overview.left_in_queue],
    }


def as_text(run: Run, overview: Overview, everything: bool = False) -> str:
    """Without `everything`, what is done with nothing to remark on is only counted."""
    lines = [f"edit not taken: {one_line(text, 600)}" for text in run.progress.edits_not_taken]
    for row in sorted(overview.rows, key=lambda row: MOST_URGENT_FIRST.index(row.state)):
        if everything or _needs_a_line(row):
            lines += _lines_of_row(run, row)
    lines += _lines_of_queue(overview.left_in_queue)
    lines += _lines_of_check(run, overview.check)
    lines += _lines_of_advice(run)
    lines.append(_total_line(run, overview.rows))
    lines += pull_request.lines(run)
    if run.progress.pull_request.has_ended:
        return "\n".join(lines)
    return "\n".join([*lines, *_lines_of_ending(run, overview)])


def count_states(states: Iterable[State]) -> dict[State, int]:
    return dict(Counter(states))


def describe_states(states: Iterable[State]) -> str:
    counts = [f"{count} {state}" for state, count in count_states(states).items()]
    return ", ".join(counts) or "nothing"


def describe_launch(launch: Launch) -> str:
    return f"{launch.purpose} {launch.attempt} by {launch.role or 'its command'}"


def _kind(run: Run) -> str:
    if run.is_drain:
        return "drain"
    return "plan" if run.has_plan else "goal"


def _row_as_json(row: Row) -> dict[str, Any]:
    record = asdict(row)
    for attempt in record["attempts"]:
        for internal in ("abandoned", "allowance", "is_setting_up", "setup_seconds"):
            del attempt[internal]
    return record


def _needs_a_line(row: Row) -> bool:
    has_more = row.remarks or row.assumptions or row.follow_ups or row.ref
    return row.state not in DONE or bool(has_more)


def _lines_of_row(run: Run, row: Row) -> list[str]:
    heading = f"{row.state:<{STATE_WIDTH}}{row.id}"
    if row.reason:
        heading += f": {one_line(row.reason, 5000)}"
    elif row.commit:
        heading += f": as {row.commit[:10]}"
    details = [f"assumed: {one_line(text, 600)}" for text in row.assumptions]
    details += [f"follow-up: {one_line(text, 600)}" for text in row.follow_ups]
    details += [one_line(remark, 600) for remark in row.remarks]
    setbacks = [launch for launch in row.attempts if launch.reason]
    if row.state == "failed" and len(setbacks) > 1:
        details += [f"{describe_launch(each)}: {one_line(each.reason, 120)}" for each in setbacks]
    if row.question and row.next:
        details.insert(0, f"answer: {row.next}")
    pointers = _pointers(run, row)
    if pointers:
        details.append("   ".join(pointers))
    return [heading, *(INDENT + detail for detail in details)]


def _pointers(run: Run, row: Row) -> list[str]:
    pointers = []
    if row.worktree:
        pointers.append(f"in {row.worktree}")
    elif row.ref:
        pointers.append(f"work kept at {row.ref}")
    if row.state in DONE or row.state == "blocked":
        return pointers
    if row.attempts:
        pointers.append(f"log: {command_that_shows_log(run, row.id)}")
    if row.next and not row.question:
        pointers.append(f"continue: {row.next}")
    return pointers


def _lines_of_queue(left: list[Row]) -> list[str]:
    lines = []
    for row in left[:MOST_LEFT_IN_QUEUE]:
        reason = one_line(row.reason, 600) or "it is still queued"
        heading = f"{row.id}, which is not part of this run, has not landed: {reason}"
        lines += [f"{'enqueued':<{STATE_WIDTH}}{heading}", f"{INDENT}continue: {row.next}"]
    if len(left) > MOST_LEFT_IN_QUEUE:
        lines.append(f"{INDENT}and {len(left) - MOST_LEFT_IN_QUEUE} more; see `conductor queue`")
    return lines


def _total_line(run: Run, rows: list[Row]) -> str:
    line = f"run {run.id}"
    if run.header.target:
        line += f" on {run.header.target}"
    line += f": {describe_states(row.state for row in rows)}"
    usage = total_usage(run.progress.launches.values())
    if usage.launches:
        line += f"; {usage}"
    return line


def _lines_of_check(run: Run, check: FinalCheck) -> list[str]:
    if check.state in ("none", "waiting"):
        return []
    line = f"final check: {check.state}"
    if check.reason:
        line += f": {one_line(check.reason, 1200)}"
    if check.has_failed:
        return [line, f"{INDENT}log: {command_that_shows_log(run, final_check.NAME)}"]
    return [line]


def _lines_of_advice(run: Run) -> list[str]:
    if not run.has_plan or run.progress.closed is None:
        return []
    words = advice(run.progress, run.plan, run.config.settings)
    return [f"{'slow':<{STATE_WIDTH}}{words}"] if words else []


def _lines_of_ending(run: Run, overview: Overview) -> list[str]:
    closed = run.progress.closed
    check = overview.check
    has_work_left = run.has_plan and any(row.state not in DONE for row in overview.rows)
    has_work_left |= not check.allows_success
    if closed is None:
        is_unpublished = run.has_plan and not run.is_published
        if (has_work_left or is_unpublished) and not run.is_alive():
            return [
                "stopped early: its process ended without finishing",
                f"continue: {command_that_resumes(run)}",
            ]
        return []
    if not has_work_left and not closed.reason and check.state != "due":
        return []
    command = f"{command_that_resumes(run)} {closed.resume_options}".strip()
    if closed.by_final_check:
        return [f"to check again: {command}"]
    if not closed.reason:
        return [f"continue: {command}"] if check.state == "due" else []
    if not has_work_left:
        return [closed.reason]
    return [f"stopped early: {closed.reason}", f"continue: {command}"]
