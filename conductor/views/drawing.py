"""Where things go in the report's two pictures: the timeline and the graph."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean

import networkx as nx

from conductor.plan.graph import link
from conductor.state.journal import Event
from conductor.state.progress import Tally
from conductor.state.status import Row
from conductor.text import listing

IDLE = 600
"""Seconds of nothing, as before a resume, after which a new timeline starts."""
NODE, STEP = (150, 28), (200, 38)
MOST_EDGES = 3000


@dataclass(frozen=True)
class Bar:
    lane: tuple[str, int] | None
    """A machine and its slot; None is the merger."""
    id: str
    kind: str
    started: float
    ended: float
    note: str


@dataclass(frozen=True)
class Timeline:
    started: float
    ended: float
    lanes: dict[str, list[Bar]]


@dataclass(frozen=True)
class Graph:
    width: int
    height: int
    nodes: dict[str, tuple[int, int]]
    edges: list[tuple[str, str]]


def bars(tally: Tally, events: list[Event]) -> Iterator[Bar]:
    """What never ended is drawn up to the last sign of life of its process."""
    last = {event["by"]: event["time"] for event in events}
    placed = {event["key"]: event["time"] for event in events if event["event"] == "placed"}
    for event in events:
        if event["event"] == "started" and event["key"] in placed:
            launch = tally.launches[event["key"]]
            kind = "cut" if launch.ended is None else "bad" if launch.reason else launch.purpose
            note = f"{launch.purpose} {launch.attempt} by {launch.role or 'its command'} {launch.reason}"
            lane = launch.machine or "", launch.slot or 0
            yield Bar(
                lane, launch.id, kind, placed[launch.key], launch.ended or last[event["by"]], note
            )
        elif event["event"] == "gating":
            gate = tally.gates[event["key"]]
            kind = "cut" if gate.ended is None else "bad" if gate.reason else "gate"
            tested = listing(gate.tickets, 3) or "the target"
            yield Bar(
                None,
                tested,
                kind,
                gate.started,
                gate.ended or last[event["by"]],
                f"gates {gate.reason}",
            )
        elif event["event"] == "settled" and event["kind"] in ("landed", "conflict"):
            yield Bar(
                None,
                event["id"],
                f"mark {event['kind']}",
                event["time"],
                event["time"],
                event["kind"],
            )


def timelines(found: list[Bar]) -> Iterator[Timeline]:
    spells: list[list[Bar]] = []
    busy_until = 0.0
    for bar in sorted(found, key=lambda bar: bar.started):
        if bar.started > busy_until + IDLE:
            spells.append([])
        spells[-1].append(bar)
        busy_until = max(busy_until, bar.ended)
    several = len({bar.lane[0] for bar in found if bar.lane}) > 1
    for spell in spells:
        lanes = defaultdict(list)
        for bar in sorted(spell, key=lambda bar: (bar.lane is None, bar.lane)):
            lanes[
                f"{bar.lane[0] * several} slot {bar.lane[1]}".strip() if bar.lane else "merger"
            ].append(bar)
        yield Timeline(spell[0].started, max(bar.ended + 0.001 for bar in spell), dict(lanes))


def graphs(rows: list[Row]) -> list[Graph]:
    """One for each connected part, largest first. It reads from left to right, each node near those that it needs."""
    ids, room, found = {row.id for row in rows}, MOST_EDGES, []
    whole = link([(row.id, [id for id in row.dependencies if id in ids]) for row in rows])
    place = {id: number for number, id in enumerate(whole)}
    for members in sorted(nx.weakly_connected_components(whole), key=len, reverse=True):
        part, nodes = whole.subgraph(members), dict[str, tuple[int, int]]()
        for column, generation in enumerate(nx.topological_generations(part)):
            wanted = {
                id: fmean([nodes[needed][1] for needed in whole.pred[id]] or [0])
                for id in generation
            }
            y = -STEP[1]
            for id in sorted(generation, key=lambda id: (wanted[id], place[id])):
                y = max(y + STEP[1], int(wanted[id]))
                nodes[id] = column * STEP[0], y
        edges = [(needed, id) for id in nodes for needed in whole.pred[id]][:room]
        room -= len(edges)
        width, height = (max(spot[axis] for spot in nodes.values()) + NODE[axis] for axis in (0, 1))
        found.append(Graph(width, height, nodes, edges))
    return found
