"""Where a run stands, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from conductor.state import usage as cost
from conductor.state.runs import Run
from conductor.state.status import DONE, Row
from conductor.text import one_line

INDENT = " " * 10


def as_json(run: Run, rows: list[Row]) -> dict[str, Any]:
    header, closed = run.header, run.tally.closed or {}
    return {
        "run": run.id,
        "kind": header.kind,
        "goal": header.goal,
        "target": header.target or None,
        "base": header.base or None,
        "running": run.is_alive(),
        "reason": closed.get("reason", ""),
        "usage": asdict(cost.total(run.tally.launches.values())),
        "workstreams": [asdict(row) for row in rows],
    }


def tally(rows: list[Row]) -> dict[str, int]:
    return dict(Counter(str(row.state) for row in rows))


def counts(rows: list[Row]) -> str:
    return ", ".join(f"{count} {state}" for state, count in tally(rows).items()) or "nothing"


def of_row(row: Row) -> Iterator[str]:
    reason = row.reason or (f"as {row.commit[:10]}" if row.commit else "")
    yield f"{row.state:<10}{row.id}{': ' + one_line(reason, 1000) if reason else ''}"
    for remark in row.remarks:
        yield INDENT + one_line(remark, 400)
    for launch in row.attempts if len(row.attempts) > 1 else ():
        ending = one_line(launch.reason, 120) or ("finished" if launch.ended else "not finished")
        yield f"{INDENT}{launch.purpose} {launch.attempt} by {launch.role or 'its command'}: {ending}"
    if row.state not in DONE and row.state != "blocked":
        parts = [
            row.ref and f"work kept at {row.ref}",
            row.attempts and f"log: conductor logs {row.id}",
        ]
        if pointers := [
            part for part in [*parts, row.next and f"continue: {row.next}"] if isinstance(part, str)
        ]:
            yield INDENT + "   ".join(pointers)
    elif row.ref:
        yield f"{INDENT}work kept at {row.ref}"


def text(run: Run, rows: list[Row], everything: bool = False) -> str:
    """Without `everything`, workstreams that landed with nothing to remark on are only counted."""
    shown = [
        row
        for row in rows
        if everything or row.state not in DONE or row.remarks or row.ref or len(row.attempts) > 1
    ]
    lines = [line for row in shown for line in of_row(row)]
    spent = cost.total(run.tally.launches.values())
    where = f" on {run.header.target}" if run.header.target else ""
    usage = f"; {spent}" if spent.launches else ""
    lines.append(f"run {run.id}{where}: {counts(rows)}{usage}")
    closed, unfinished = run.tally.closed, any(row.state not in DONE for row in rows)
    if run.header.kind == "plan" and unfinished and (closed or not run.is_alive()):
        if reason := closed["reason"] if closed else "its process ended without finishing":
            why, command, options = reason.partition("; conductor resume")
            lines.append(
                f"stopped early: {why}\ncontinue: conductor resume{options if command else ''}"
            )
    elif closed and closed["reason"]:
        lines.append(closed["reason"])
    return "\n".join(lines)
