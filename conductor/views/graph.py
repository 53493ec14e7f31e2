"""A plan's dependencies, drawn for a terminal, for Mermaid and as data."""

import re
from collections import Counter
from itertools import pairwise
from typing import Any

from rich.cells import cell_len, set_cell_size

from conductor.plan.graph import longest_path, order, ranks
from conductor.plan.model import Plan, Workstream
from conductor.text import listing, one_line, plural

_MOST_LANES = 12
# Mermaid finds `direction TB` even inside quotes.
_MERMAID_SYNTAX = re.compile(r"[^\w .,/-]|_|(?<=direction) ")


def as_text(plan: Plan, width: int = 80) -> str:
    """One line for each workstream, in the order in which they can run, beside lanes like those of `git log`."""
    rows, path = order(plan), longest_path(plan)
    marks = dict.fromkeys(path, "●")
    lanes = _lanes(rows, marks) or [marks.get(row.id, "○") for row in rows]
    gutter = max(map(len, lanes))
    column = min(max(cell_len(row.id) for row in rows), 32)
    lines = [one_line(plan.goal, width), ""] if plan.goal else []
    for row, lane in zip(rows, lanes, strict=True):
        start = f"{lane:{gutter}} {row.id}{' ' * (column - cell_len(row.id))}  "
        after = f"  (after {listing(row.dependencies, 3)})" if row.dependencies else ""
        title, room = one_line(row.title), max(width - cell_len(start + after), 16)
        lines.append(
            start
            + (title if cell_len(title) <= room else set_cell_size(title, room - 3) + "...")
            + after
        )
    return "\n".join(
        [*lines, "", f"● longest path: {len(path)} of {plural(len(rows), 'workstream')}"]
    )


def as_mermaid(plan: Plan) -> str:
    rows, path = order(plan), longest_path(plan)
    # Numbered, because an id such as `end` is a word of Mermaid's.
    node = {row.id: f"n{number}" for number, row in enumerate(rows)}
    thick = set(pairwise(path))
    lines = [
        f'{node[row.id]}["{_label(row.id)}<br>{_label(one_line(row.title, 60))}"]' for row in rows
    ]
    for row in rows:
        lines += [
            f"{node[id]} {'==>' if (id, row.id) in thick else '-->'} {node[row.id]}"
            for id in row.dependencies
        ]
    lines += [
        "classDef longest stroke-width:4px",
        f"class {','.join(node[id] for id in path)} longest",
    ]
    return "\n    ".join(["flowchart TD", *lines])


def as_json(plan: Plan) -> dict[str, Any]:
    rank = ranks(plan)
    rows = [
        {"id": w.id, "name": w.title, "dependencies": w.dependencies, "rank": rank[w.id]}
        for w in order(plan)
    ]
    return {"workstreams": rows, "longest_path": longest_path(plan)}


def _label(text: str) -> str:
    return _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", text)


def _lanes(rows: list[Workstream], marks: dict[str, str]) -> list[str]:
    """A lane runs from a workstream down to its last dependant. Nothing if there would be too many to follow."""
    waiting = Counter(id for row in rows for id in row.dependencies)
    live: dict[str, int] = {}
    drawn = []
    for row in rows:
        waiting.subtract(row.dependencies)
        joined = {live[id] for id in row.dependencies}
        ended = {live.pop(id) for id in row.dependencies if not waiting[id]}
        own = min(ended or set(range(len(live) + 1)) - set(live.values()))
        if own >= _MOST_LANES:
            return []
        left, right = min(joined | {own}), max(joined | {own})
        line = ""
        for lane in range(max([right, *live.values()]) + 1):
            if lane == own:
                line += marks.get(row.id, "○")
            elif lane in joined:
                line += ("└┴┘" if lane in ended else "├┼┤")[(lane > left) + (lane == right)]
            else:
                line += "│" if lane in live.values() else "─" if left < lane < right else " "
            line += "─" if left <= lane < right else " "
        drawn.append(line.rstrip())
        if waiting[row.id]:
            live[row.id] = own
    return drawn
