"""Moving a task up, because one before it in a Markdown plan needs it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import NamedTuple

from conductor.errors import ConductorError
from conductor.plan import size_limits
from conductor.plan.importers.units import Unit
from conductor.text import listing


class Need(NamedTuple):
    """A dependency that the file states. Units are given by their indexes, in rising order."""

    waiting: Sequence[int]
    needed: Sequence[int]
    line: int

    @property
    def is_on_later(self) -> bool:
        return self.waiting[-1] < self.needed[0]


class Order(NamedTuple):
    units: list[Unit]
    dependencies: list[tuple[str, str]]
    """Pairs of ids: what is needed, and what waits for it."""


_LinesByNeeded = dict[int, int]
"""The index of each unit that one unit needs, and the line that says so."""


def put_needed_first(units: list[Unit], needs: list[Need], name: str) -> Order:
    """Keep the file's order, but put what a unit needs directly before it if that came later."""
    if not any(need.is_on_later for need in needs):
        # Nothing moves, so the stories and phases already wait as the file says.
        needs = [need for need in needs if len(need.waiting) == len(need.needed) == 1]
    size_limits.check_dependencies(
        name, sum(len(need.waiting) * len(need.needed) for need in needs)
    )
    needed_by: dict[int, _LinesByNeeded] = defaultdict(dict)
    dependencies = []
    for need in needs:
        for waiting, needed in product(need.waiting, need.needed):
            if units[waiting].is_open and units[needed].is_open:
                needed_by[waiting].setdefault(needed, need.line)
                dependencies.append((units[needed].id, units[waiting].id))
    return Order(_in_order(units, needed_by, name), dependencies)


def _in_order(units: list[Unit], needed_by: dict[int, _LinesByNeeded], name: str) -> list[Unit]:
    placed: dict[int, Unit] = {}
    for start in range(len(units)):
        if start in placed:
            continue
        # A chain can be longer than Python lets a function recurse.
        path = [start]
        unvisited: dict[int, Iterator[int]] = {start: iter(sorted(needed_by[start]))}
        while path:
            index = path[-1]
            needed = next(unvisited[index], None)
            if needed is None:
                placed[index] = units[index]
                del unvisited[path.pop()]
            elif needed in unvisited:
                raise _cycle([*path[path.index(needed) :], needed], units, needed_by, name)
            elif needed not in placed:
                path.append(needed)
                unvisited[needed] = iter(sorted(needed_by[needed]))
    return list(placed.values())


def _cycle(
    indexes: list[int], units: list[Unit], needed_by: dict[int, _LinesByNeeded], name: str
) -> ConductorError:
    links = [
        f"{units[waiting].id} needs {units[needed].id} (line {needed_by[waiting][needed] + 1})"
        for waiting, needed in pairwise(indexes)
    ]
    return ConductorError(
        f"{name}: dependency cycle: {listing(links)}", "Remove one of these dependencies."
    )
