"""What all readers of other tools' plans share: finished work drops out, order is kept, ids are made valid."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, product
from typing import Any, Literal
from unicodedata import normalize

import networkx as nx

from conductor.errors import ConductorError
from conductor.plan import limits
from conductor.plan.model import is_id
from conductor.plan.validate import refusal
from conductor.text import near

# From what comes first to what waits for it. An end that is a tuple is a junction: no work, only a point
# at which everything before it is done.
Edge = tuple[Hashable, Hashable]
State = Literal["open", "finished", "deferred"]
_MOST_DIRECT_EDGES = 400


@dataclass
class Task:
    """`id` and `needs` are spelled as in the other tool; `keys` are the rest of a workstream."""

    id: str
    keys: dict[str, Any]
    needs: list[str] = field(default_factory=list)
    state: State = "open"


def in_stages(stages: Iterable[Sequence[str]]) -> Iterator[Edge]:
    """Each stage waits for the whole of the one before."""
    for number, (before, after) in enumerate(pairwise(filter(None, stages))):
        yield from ((id, ("stage", number)) for id in before)
        yield from ((("stage", number), id) for id in after)


def assemble(tasks: list[Task], name: str, edges: Iterable[Edge] = ()) -> list[dict[str, Any]]:
    """The open tasks as workstreams."""
    limits.check(name, len(tasks), limits.WORKSTREAMS, "workstreams")
    limits.check(name, sum(len(task.needs) for task in tasks), limits.DEPENDENCIES, "dependencies")
    if error := refusal(name, _faults(tasks)):
        raise error
    rows: dict[Hashable, dict[str, Any]] = {
        task.id: task.keys for task in tasks if task.state == "open"
    }
    if tasks and not rows:
        raise ConductorError(
            f"{name} has nothing left to do: every task in it is finished or set aside"
        )
    graph: nx.DiGraph[Hashable] = nx.DiGraph()
    graph.add_nodes_from(rows)
    graph.add_edges_from(
        (id, task.id) for task in tasks if task.id in rows for id in task.needs if id in rows
    )
    graph.add_edges_from(edges)
    wishes = [task.id for task in tasks]
    ids: dict[Hashable, str] = dict(zip(wishes, valid_ids(wishes), strict=True))
    joins = _dissolve(graph, name)
    ids |= zip(joins, valid_ids([*ids.values(), *["join"] * len(joins)])[len(ids) :], strict=True)
    rows |= {join: {"name": "Wait for the group before", "command": "true"} for join in joins}
    return [
        {"id": ids[node]}
        | keys
        | ({"dependencies": needs} if (needs := [ids[id] for id in graph.pred[node]]) else {})
        for node, keys in rows.items()
    ]


def valid_ids(wishes: list[str]) -> list[str]:
    """A different valid id for each wish, which is the wish itself wherever that can be."""
    reserved, taken, ids = set(wishes), set(), []
    tries: Counter[str] = Counter()
    for wish in wishes:
        id = stem = wish if is_id(wish) else slug(wish)
        while id in taken or (id != wish and id in reserved):
            tries[stem] += 1
            id = f"{stem.encode()[:90].decode(errors='ignore')}-{tries[stem] + 1}"
        taken.add(id)
        ids.append(id)
    return ids


def slug(text: str) -> str:
    words = "-".join(re.findall(r"[^\W_]+", normalize("NFC", text[:200]))).encode()
    return (words if len(words) <= 32 else words[:33].rsplit(b"-", 1)[0]).decode(
        errors="ignore"
    ) or "task"


def _faults(tasks: list[Task]) -> Iterator[str]:
    states = {task.id: task.state for task in tasks}
    counts = Counter(task.id for task in tasks)
    yield from (
        f"duplicate id `{id}`: {count} tasks have it" for id, count in counts.items() if count > 1
    )
    for task in tasks:
        for id in task.needs if task.state == "open" else []:
            if id not in states:
                yield f"task `{task.id}` depends on a missing task `{id}`{near(id[:100], states.keys() - {task.id})}"
            elif states[id] == "deferred":
                yield f"task `{task.id}` depends on `{id}`, which is deferred: reopen that one, or defer this one too"


def _dissolve(graph: "nx.DiGraph[Hashable]", name: str) -> list[Hashable]:
    """Replace junctions by direct edges, and return those that stay because the edges would be too many."""
    kept: list[Hashable] = []
    made = 0
    for junction in [node for node in graph if isinstance(node, tuple)]:
        before, after = list(graph.pred[junction]), list(graph.succ[junction])
        if len(before) * len(after) > max(_MOST_DIRECT_EDGES, len(before) + len(after)):
            kept.append(junction)
        else:
            limits.check(
                name, made := made + len(before) * len(after), limits.DEPENDENCIES, "dependencies"
            )
            graph.add_edges_from(product(before, after))
            graph.remove_node(junction)
    return kept
