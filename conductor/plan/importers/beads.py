"""Beads' `issues.jsonl`."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from conductor.plan import size_limits
from conductor.plan.importers.assemble import Edge, Junction, Node, Task, assemble
from conductor.plan.importers.rows import Row, parse_rows


class _Dependency(BaseModel):
    depends_on_id: str
    type: str = "blocks"


class _Issue(Row):
    issue_type: str = ""
    design: str = ""
    notes: str = ""
    acceptance_criteria: str = ""
    dependencies: list[_Dependency] = []

    @property
    def is_epic(self) -> bool:
        return self.issue_type.lower() == "epic"

    def linked_ids(self, type: str) -> list[str]:
        return [
            dependency.depends_on_id.strip()
            for dependency in self.dependencies
            if dependency.type.strip().lower() == type
        ]


def convert(rows: list[Any], name: str) -> dict[str, Any]:
    issues = parse_rows(_Issue, rows, name)
    tasks = [_task(issue) for issue in issues]
    open_issues = [issue for issue in issues if issue.state == "open"]
    return {"workstreams": assemble(tasks, name, _edges_through_epics(open_issues))}


def _task(issue: _Issue) -> Task:
    keys = issue.workstream_keys(
        details=[issue.design, issue.notes], criteria=[issue.acceptance_criteria]
    )
    # An epic only groups other issues, so it gets no workstream.
    state = "finished" if issue.is_epic else issue.state
    return Task(issue.id, keys, issue.linked_ids("blocks"), state)


def _edges_through_epics(open_issues: list[_Issue]) -> Iterator[Edge]:
    """Yield the edges by which blocking an epic, or waiting for it, applies to the issues in it.

    Each epic becomes two junctions, its start and its end, with its issues between them.
    """
    open_ids = {issue.id for issue in open_issues}
    epics = {issue.id for issue in open_issues if issue.is_epic}
    parents = _parent_epics(open_issues, epics)

    def start_of(id: str) -> Node:
        return Junction("start", id) if id in epics else id

    def end_of(id: str) -> Node:
        return Junction("end", id) if id in epics else id

    for issue in open_issues:
        if issue.id in epics:
            yield start_of(issue.id), end_of(issue.id)
        parent = parents.get(issue.id)
        if parent:
            yield start_of(parent), start_of(issue.id)
            yield end_of(issue.id), end_of(parent)
        for blocker in issue.linked_ids("blocks"):
            involves_epic = blocker in epics or issue.id in epics
            if blocker not in open_ids or not involves_epic:
                continue
            # Between an epic and its own issues, people use `blocks` to say they belong together.
            if _is_inside(blocker, issue.id, parents) or _is_inside(issue.id, blocker, parents):
                continue
            yield end_of(blocker), start_of(issue.id)


def _parent_epics(issues: list[_Issue], epics: set[str]) -> dict[str, str]:
    """Map each issue that is in an epic to the first such epic."""
    parents = {}
    for issue in issues:
        its_epics = [id for id in issue.linked_ids("parent-child") if id in epics]
        if its_epics:
            parents[issue.id] = its_epics[0]
    return parents


def _is_inside(id: str, epic: str, parents: dict[str, str]) -> bool:
    # The walk is bounded, because parents can form a cycle.
    for _ in range(size_limits.DEPTH):
        if id not in parents:
            return False
        id = parents[id]
        if id == epic:
            return True
    return False
