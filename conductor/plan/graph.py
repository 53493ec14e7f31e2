"""A plan as a graph: the order of its workstreams, and the path that decides how long it takes."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx

from conductor.plan.model import Plan, Workstream

WEIGHTS = {"low": 1.0, "medium": 2.0, "high": 4.0}


def build(plan: Plan) -> nx.DiGraph[str]:
    """Build the graph of a plan's ids, with an edge from each dependency to its dependant."""
    return link([(workstream.id, workstream.dependencies) for workstream in plan.workstreams])


def link(links: list[tuple[str, list[str]]]) -> nx.DiGraph[str]:
    """Build the same graph from pairs of an id and its dependencies."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(id for id, _ in links)
    for id, dependencies in links:
        for dependency in dependencies:
            graph.add_edge(dependency, id)
    return graph


def order(plan: Plan) -> list[Workstream]:
    """Sort the workstreams: dependencies first, and otherwise as in the file."""
    position = {workstream.id: index for index, workstream in enumerate(plan.workstreams)}
    ids = nx.lexicographical_topological_sort(build(plan), key=lambda id: position[id])
    return [plan.workstreams[position[id]] for id in ids]


def ranks(plan: Plan) -> dict[str, float]:
    """Weigh the longest path that starts at each workstream, itself included."""
    return _ranks(plan, build(plan))


def longest_path(plan: Plan) -> list[str]:
    graph = build(plan)
    rank = _ranks(plan, graph)
    path = []
    candidates = list(graph)
    while candidates:
        heaviest = max(candidates, key=lambda id: rank[id])
        path.append(heaviest)
        candidates = list(graph.successors(heaviest))
    return path


def cycles(graph: nx.DiGraph[str]) -> Iterator[list[str]]:
    """Yield one cycle from each group of ids that depend on each other.

    In a cycle, every id depends on the next, and the last is the first again.
    """
    position = {id: index for index, id in enumerate(graph)}
    for component in nx.strongly_connected_components(graph):
        first = min(component, key=lambda id: position[id])
        if len(component) > 1 or graph.has_edge(first, first):
            yield _cycle_in(graph, component, first)


def _cycle_in(graph: nx.DiGraph[str], component: set[str], start: str) -> list[str]:
    """Follow dependencies within a strongly connected component until an id repeats."""
    path = []
    visited = set()
    id = start
    while id not in visited:
        path.append(id)
        visited.add(id)
        id = next(dependency for dependency in graph.predecessors(id) if dependency in component)
    return [*path[path.index(id) :], id]


def _ranks(plan: Plan, graph: nx.DiGraph[str]) -> dict[str, float]:
    rank = {
        workstream.id: WEIGHTS[workstream.estimated_complexity] for workstream in plan.workstreams
    }
    for id in reversed(list(nx.topological_sort(graph))):
        rank[id] += max((rank[dependant] for dependant in graph.successors(id)), default=0)
    return rank
