"""Where the nodes of the report's dependency graph go."""

from dataclasses import dataclass
from statistics import fmean

import networkx as nx

from conductor.plan.graph import link
from conductor.views.rows import Row

NODE_WIDTH = 150
NODE_HEIGHT = 28
COLUMN_STEP = 200
ROW_STEP = 38
MOST_EDGES = 3000

Position = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    nodes: dict[str, Position]
    edges: list[tuple[str, str]]


def layouts(rows: list[Row]) -> list[Layout]:
    """Lay out each connected part, the largest first."""
    shown = {row.id for row in rows}
    links = []
    for row in rows:
        links.append((row.id, [id for id in row.dependencies if id in shown]))
    graph = link(links)
    place_in_plan = {id: number for number, id in enumerate(graph)}

    parts = []
    edges_left = MOST_EDGES
    for members in sorted(nx.weakly_connected_components(graph), key=len, reverse=True):
        nodes = _positions(graph.subgraph(members), place_in_plan)
        edges = list(graph.in_edges(nodes))[:edges_left]
        edges_left -= len(edges)
        width = max(x for x, _ in nodes.values()) + NODE_WIDTH
        height = max(y for _, y in nodes.values()) + NODE_HEIGHT
        parts.append(Layout(width, height, nodes, edges))
    return parts


def _positions(part: "nx.DiGraph[str]", place_in_plan: dict[str, int]) -> dict[str, Position]:
    """Dependants go to the right, each as near as it can to the height of those that it needs."""
    positions: dict[str, Position] = {}
    for column, generation in enumerate(nx.topological_generations(part)):
        wanted_heights = {}
        for id in generation:
            heights = [positions[dependency][1] for dependency in part.predecessors(id)]
            wanted_heights[id] = fmean(heights or [0])
        next_free = 0
        for id in sorted(generation, key=lambda id: (wanted_heights[id], place_in_plan[id])):
            y = max(next_free, int(wanted_heights[id]))
            positions[id] = (column * COLUMN_STEP, y)
            next_free = y + ROW_STEP
    return positions
