"""A plan as a graph: the order of its workstreams, and the path that decides how long it takes."""

from __future__ import annotations

from collections.abc import Iterator

import networkx as nx

from conductor.plan.model import Plan, Workstream

WEIGHTS = {"low": 1.0, "medium": 2.0, "high": 4.0}


def build(plan: Plan) -> nx.DiGraph[str]:
    """Ids, with an edge from each dependency to its dependant."""
    return link([(each.id, each.dependencies) for each in plan.workstreams])


def link(links: list[tuple[str, list[str]]]) -> nx.DiGraph[str]:
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(id for id, _ in links)
    graph.add_edges_from((needed, id) for id, needs in links for needed in needs)
    return graph


def order(plan: Plan) -> list[Workstream]:
    """Dependencies first, and otherwise as in the file."""
    place = {each.id: number for number, each in enumerate(plan.workstreams)}
    return [
        plan.workstreams[place[id]]
        for id in nx.lexicographical_topological_sort(build(plan), place.__getitem__)
    ]


def ranks(plan: Plan) -> dict[str, float]:
    """The weight of the longest path that starts at each workstream, itself included."""
    return _ranks(plan, build(plan))


def longest_path(plan: Plan) -> list[str]:
    graph = build(plan)
    rank = _ranks(plan, graph)
    path, choices = [], list(graph)
    while choices:
        path.append(max(choices, key=rank.__getitem__))
        choices = list(graph[path[-1]])
    return path


def cycles(graph: nx.DiGraph[str]) -> Iterator[list[str]]:
    """One cycle from each knot. Every id depends on the next, and the last is the first again."""
    place = {id: number for number, id in enumerate(graph)}
    for knot in nx.strongly_connected_components(graph):
        id = min(knot, key=place.__getitem__)
        if len(knot) > 1 or graph.has_edge(id, id):
            walked: dict[str, int] = {}
            while id not in walked:
                walked[id] = len(walked)
                id = next(needed for needed in graph.predecessors(id) if needed in knot)
            yield [*list(walked)[walked[id] :], id]


def _ranks(plan: Plan, graph: nx.DiGraph[str]) -> dict[str, float]:
    rank = {each.id: WEIGHTS[each.estimated_complexity] for each in plan.workstreams}
    for id in reversed(list(nx.topological_sort(graph))):
        rank[id] += max((rank[dependant] for dependant in graph[id]), default=0)
    return rank
