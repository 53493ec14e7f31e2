"""Where a run stands, as text and as JSON."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from conductor.state.progress import Launch
from conductor.state.run import Run
from conductor.state.status import DONE, State
from conductor.state.usage import total_usage
from conductor.text import one_line
from conductor.views.rows import Row

STATE_WIDTH = 10
INDENT = " " * STATE_WIDTH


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
        "usage": asdict(total_usage(run.progress.launches.values())),
    }


def as_json(run: Run, rows: list[Row]) -> dict[str, Any]:
    return {**run_as_json(run), "workstreams": [_row_as_json(row) for row in rows]}


def as_text(run: Run, rows: list[Row], everything: bool = False) -> str:
    """Without `everything`, what is done with nothing to remark on is only counted."""
    lines = []
    for row in rows:
        if everything or _needs_a_line(row):
            lines += _lines_of_row(row)
    return "\n".join([*lines, _total_line(run, rows), *_lines_of_ending(run, rows)])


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
        del attempt["abandoned"]
    return record


def _needs_a_line(row: Row) -> bool:
    return row.state not in DONE or bool(row.remarks or row.ref) or len(row.attempts) > 1


def _lines_of_row(row: Row) -> list[str]:
    heading = f"{row.state:<{STATE_WIDTH}}{row.id}"
    if row.reason:
        heading += f": {one_line(row.reason, 1000)}"
    elif row.commit:
        heading += f": as {row.commit[:10]}"
    details = [one_line(remark, 400) for remark in row.remarks]
    if len(row.attempts) > 1:
        details += [f"{describe_launch(launch)}: {_ending(launch)}" for launch in row.attempts]
    pointers = _pointers(row)
    if pointers:
        details.append("   ".join(pointers))
    return [heading, *(INDENT + detail for detail in details)]


def _ending(launch: Launch) -> str:
    if launch.reason:
        return one_line(launch.reason, 120)
    return "finished" if launch.ended else "not finished"


def _pointers(row: Row) -> list[str]:
    pointers = []
    if row.ref:
        pointers.append(f"work kept at {row.ref}")
    if row.state in DONE or row.state == "blocked":
        return pointers
    if row.attempts:
        pointers.append(f"log: conductor logs {row.id}")
    if row.next:
        pointers.append(f"continue: {row.next}")
    return pointers


def _total_line(run: Run, rows: list[Row]) -> str:
    line = f"run {run.id}"
    if run.header.target:
        line += f" on {run.header.target}"
    line += f": {describe_states(row.state for row in rows)}"
    usage = total_usage(run.progress.launches.values())
    if usage.launches:
        line += f"; {usage}"
    return line


def _lines_of_ending(run: Run, rows: list[Row]) -> list[str]:
    closed = run.progress.closed
    has_work_left = run.has_plan and any(row.state not in DONE for row in rows)
    if closed is None:
        if has_work_left and not run.is_alive():
            return [
                "stopped early: its process ended without finishing",
                "continue: conductor resume",
            ]
        return []
    if not closed.reason:
        return []
    if not has_work_left:
        return [closed.reason]
    command = f"conductor resume {closed.resume_options}".strip()
    return [f"stopped early: {closed.reason}", f"continue: {command}"]
