"""From any tool's tasks to workstreams: finished work is left out, and the order is kept."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from conductor.errors import NothingLeft
from conductor.plan import problems, size_limits
from conductor.plan.importers.ids import valid_ids
from conductor.text import near

if TYPE_CHECKING:
    import networkx as nx

_MAX_DIRECT_EDGES = 400
_JOIN_KEYS = {"name": "Wait for the group before", "command": "true"}

State = Literal["open", "finished", "deferred"]


@dataclass(frozen=True)
class Task:
    """One task of another tool. `id` and `dependencies` are spelled as they are there."""

    id: str
    keys: dict[str, Any]
    """The other keys of its workstream."""
    dependencies: list[str] = field(default_factory=list)
    state: State = "open"


class Junction(NamedTuple):
    """A node that is not work: only the point at which everything before it is done."""

    kind: str
    name: str


Node = str | Junction
"""A task's id, or a junction."""
Edge = tuple[Node, Node]
"""What comes first, and what waits for it."""


def in_stages(stages: Iterable[Sequence[str]]) -> Iterator[Edge]:
    """Yield the edges that make each stage wait for the whole of the one before."""
    stages_with_tasks = [stage for stage in stages if stage]
    for number, (before, after) in enumerate(pairwise(stages_with_tasks)):
        junction = Junction("stage", str(number))
        for id in before:
            yield id, junction
        for id in after:
            yield junction, id


def assemble(
    tasks: list[Task], name: str, edges: Iterable[Edge] = (), left_out: Iterable[str] = ()
) -> dict[str, Any]:
    """Return a plan's `workstreams` and `left_out`.

    The open tasks become workstreams, ordered by their dependencies and by `edges`.
    """
    size_limits.check_workstreams(name, len(tasks))
    size_limits.check_dependencies(name, sum(len(task.dependencies) for task in tasks))
    problems.raise_if_any(name, _problems(tasks))
    postponed = _postponed(tasks)
    open_tasks = [task for task in tasks if task.state == "open" and task.id not in postponed]
    notes = [*left_out, *(f"{id}: {reason}" for id, reason in postponed.items())]
    if not open_tasks and (tasks or notes):
        lines = [f"{name} has nothing left to do: every task in it is finished or set aside"]
        lines += [f"left out: {note}" for note in notes]
        raise NothingLeft("\n".join(lines))

    graph = _dependency_graph(open_tasks)
    graph.add_edges_from(edges)
    joins = _bypass_junctions(graph, name)
    ids = _workstream_ids(tasks, joins)

    def workstream(node: Node, keys: dict[str, Any]) -> dict[str, Any]:
        row = {"id": ids[node], **keys}
        dependencies = [ids[dependency] for dependency in graph.predecessors(node)]
        if dependencies:
            row["dependencies"] = dependencies
        return row

    workstreams = [workstream(task.id, task.keys) for task in open_tasks]
    workstreams += [workstream(join, _JOIN_KEYS) for join in joins]
    return {"left_out": notes, "workstreams": workstreams}


def _problems(tasks: list[Task]) -> Iterator[str]:
    for id, count in Counter(task.id for task in tasks).items():
        if count > 1:
            yield f"duplicate id `{id}`: {count} tasks have it"

    ids = {task.id for task in tasks}
    for task in tasks:
        if task.state != "open":
            continue
        for dependency in task.dependencies:
            if dependency not in ids:
                suggestion = near(dependency[:100], ids - {task.id})
                yield f"task `{task.id}` depends on a missing task `{dependency}`{suggestion}"


def _postponed(tasks: list[Task]) -> dict[str, str]:
    """Map the deferred tasks, and the open ones that wait for them, to why they will not run."""
    dependants = defaultdict(list)
    for task in tasks:
        if task.state == "open":
            for dependency in task.dependencies:
                dependants[dependency].append(task.id)
    reasons = {task.id: "it is deferred" for task in tasks if task.state == "deferred"}
    unvisited = list(reasons)
    while unvisited:
        id = unvisited.pop()
        for dependant in dependants[id]:
            if dependant not in reasons:
                reasons[dependant] = f"it waits for {id}, which is left out"
                unvisited.append(dependant)
    return reasons


def _dependency_graph(open_tasks: list[Task]) -> nx.DiGraph[Node]:
    import networkx as nx  # Slow to import, and a plan in our own format does not need it.

    graph: nx.DiGraph[Node] = nx.DiGraph()
    graph.add_nodes_from(task.id for task in open_tasks)
    for task in open_tasks:
        for dependency in task.dependencies:
            # A dependency that is not in the graph is finished.
            if dependency in graph:
                graph.add_edge(dependency, task.id)
    return graph


def _bypass_junctions(graph: nx.DiGraph[Node], name: str) -> list[Junction]:
    """Replace junctions by direct edges. Return those that stay, since they would need too many."""
    junctions = [node for node in graph if isinstance(node, Junction)]
    kept = []
    edges_added = 0
    for junction in junctions:
        before = list(graph.predecessors(junction))
        after = list(graph.successors(junction))
        direct_edges = len(before) * len(after)
        edges_through_junction = len(before) + len(after)
        if direct_edges > max(_MAX_DIRECT_EDGES, edges_through_junction):
            kept.append(junction)
            continue
        edges_added += direct_edges
        size_limits.check_dependencies(name, edges_added)
        graph.add_edges_from(product(before, after))
        graph.remove_node(junction)
    return kept


def _workstream_ids(tasks: list[Task], joins: list[Junction]) -> dict[Node, str]:
    """Give every node a valid id.

    Finished tasks get one too, so that finishing a task changes the id of no other.
    """
    originals = [task.id for task in tasks]
    task_ids = valid_ids(originals)
    join_names = ["join" for _ in joins]
    nodes: list[Node] = [*originals, *joins]
    return dict(zip(nodes, valid_ids(task_ids + join_names), strict=True))
