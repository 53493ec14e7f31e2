"""A plan's dependencies, drawn for a terminal, for Mermaid and as data."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from rich.cells import cell_len, set_cell_size

from conductor.plan.graph import longest_path, order, ranks
from conductor.plan.model import Plan, Workstream
from conductor.text import listing, one_line, plural

_MAX_LANES = 12
_MAX_ID_WIDTH = 32
_MIN_TITLE_WIDTH = 16
# The last alternative is there because Mermaid obeys `direction TB` even inside quotes.
_MERMAID_SYNTAX = re.compile(r"[^\w .,/-]|_|(?<=direction) ")


def as_text(plan: Plan, width: int = 80) -> str:
    """List the workstreams in an order in which they can run, beside lanes as in `git log`."""
    workstreams = order(plan)
    path = longest_path(plan)
    drawings = _draw_lanes(workstreams, set(path))
    drawing_width = max(len(drawing) for drawing in drawings)
    widest_id = max(cell_len(workstream.id) for workstream in workstreams)
    id_width = min(widest_id, _MAX_ID_WIDTH)

    lines = []
    if plan.goal:
        lines += [one_line(plan.goal, width), ""]
    for workstream, drawing in zip(workstreams, drawings, strict=True):
        padding = " " * (id_width - cell_len(workstream.id))
        prefix = f"{drawing:{drawing_width}} {workstream.id}{padding}  "
        suffix = ""
        if workstream.dependencies:
            suffix = f"  (after {listing(workstream.dependencies, 3)})"
        title_width = max(width - cell_len(prefix + suffix), _MIN_TITLE_WIDTH)
        lines.append(prefix + _shorten(one_line(workstream.title), title_width) + suffix)
    lines += ["", f"● longest path: {len(path)} of {plural(len(workstreams), 'workstream')}"]
    return "\n".join(lines)


def as_mermaid(plan: Plan) -> str:
    workstreams = order(plan)
    path = longest_path(plan)
    path_edges = set(pairwise(path))
    # Nodes are numbered, because an id such as `end` is a keyword in Mermaid.
    nodes = {workstream.id: f"n{number}" for number, workstream in enumerate(workstreams)}

    lines = ["flowchart TD"]
    for workstream in workstreams:
        id = _escape_for_mermaid(workstream.id)
        title = _escape_for_mermaid(one_line(workstream.title, 60))
        lines.append(f'{nodes[workstream.id]}["{id}<br>{title}"]')
    for workstream in workstreams:
        for dependency in workstream.dependencies:
            arrow = "==>" if (dependency, workstream.id) in path_edges else "-->"
            lines.append(f"{nodes[dependency]} {arrow} {nodes[workstream.id]}")
    path_nodes = ",".join(nodes[id] for id in path)
    lines.append("classDef longest stroke-width:4px")
    lines.append(f"class {path_nodes} longest")
    return "\n    ".join(lines)


def as_json(plan: Plan) -> dict[str, Any]:
    rank = ranks(plan)
    rows = [
        {
            "id": workstream.id,
            "name": workstream.title,
            "dependencies": workstream.dependencies,
            "rank": rank[workstream.id],
        }
        for workstream in order(plan)
    ]
    return {"workstreams": rows, "longest_path": longest_path(plan)}


def _shorten(text: str, width: int) -> str:
    if cell_len(text) <= width:
        return text
    return set_cell_size(text, width - 3) + "..."


def _escape_for_mermaid(text: str) -> str:
    return _MERMAID_SYNTAX.sub(lambda match: f"#{ord(match[0])};", text)


@dataclass(frozen=True)
class _Row:
    """The lanes beside one workstream, numbered from the left."""

    own: int
    joined: set[int]
    """The lanes of its dependencies."""
    continuing: set[int]
    """The lanes from above that go on below this row."""


def _draw_lanes(workstreams: list[Workstream], longest: set[str]) -> list[str]:
    """Draw the lanes beside each workstream, or only its dot if they are too many to follow."""
    dots = ["●" if workstream.id in longest else "○" for workstream in workstreams]
    rows = _assign_lanes(workstreams)
    if rows is None:
        return dots
    return [_draw_row(row, dot) for row, dot in zip(rows, dots, strict=True)]


def _assign_lanes(workstreams: list[Workstream]) -> list[_Row] | None:
    """Give each workstream a lane down to its last dependant. None if that takes too many."""
    dependants_left: Counter[str] = Counter()
    for workstream in workstreams:
        dependants_left.update(workstream.dependencies)

    lane_of: dict[str, int] = {}
    rows = []
    for workstream in workstreams:
        joined = set()
        ended = set()
        for dependency in workstream.dependencies:
            joined.add(lane_of[dependency])
            dependants_left[dependency] -= 1
            if dependants_left[dependency] == 0:
                ended.add(lane_of.pop(dependency))
        continuing = set(lane_of.values())
        free = set(range(_MAX_LANES)) - continuing
        if not free:
            return None
        # Taking over a lane that ends here keeps a chain in a straight line.
        own = min(ended or free)
        rows.append(_Row(own, joined, continuing))
        if dependants_left[workstream.id]:
            lane_of[workstream.id] = own
    return rows


def _draw_row(row: _Row, dot: str) -> str:
    # A horizontal line from `left` to `right` connects the dot with its dependencies' lanes.
    left = min(row.joined | {row.own})
    right = max(row.joined | {row.own})
    last_lane = max(row.continuing | {right})
    drawing = ""
    for lane in range(last_lane + 1):
        if lane == row.own:
            drawing += dot
        elif lane in row.joined:
            drawing += _connector(lane, left, right, continues=lane in row.continuing)
        elif lane in row.continuing:
            drawing += "│"
        elif left < lane < right:
            drawing += "─"
        else:
            drawing += " "
        drawing += "─" if left <= lane < right else " "
    return drawing.rstrip()


def _connector(lane: int, left: int, right: int, continues: bool) -> str:
    """Choose the character where a lane meets the horizontal line from `left` to `right`."""
    at_left, between, at_right = "├┼┤" if continues else "└┴┘"
    if lane == left:
        return at_left
    if lane == right:
        return at_right
    return between
