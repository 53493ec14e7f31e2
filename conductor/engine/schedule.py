"""Which workstream goes next. It is pure: no process, no clock and no disk."""

import heapq
from collections.abc import Collection, Iterable

from conductor.plan import graph
from conductor.plan.model import Plan, Workstream
from conductor.plan.patterns import overlap


class Schedule:
    """Longest remaining path first, and among equals the plan's own order."""

    def __init__(
        self, plan: Plan, done: Collection[str] = (), elsewhere: Collection[str] = ()
    ) -> None:
        """Workstreams that are `elsewhere`, in the queue or at a dead end, are not offered until they are put back."""
        ranks = graph.ranks(plan)
        self._workstreams = {each.id: each for each in plan.workstreams}
        self._keys = {
            each.id: (-ranks[each.id], index, each.id)
            for index, each in enumerate(plan.workstreams)
        }
        self._graph = graph.build(plan)
        self._unmet = {each.id: set(each.dependencies) - set(done) for each in plan.workstreams}
        self._offered = {*done, *elsewhere}
        self._ready: list[tuple[float, int, str]] = []
        self._offer(self._workstreams)

    def _offer(self, ids: Iterable[str]) -> None:
        for id in ids:
            if not self._unmet[id] and id not in self._offered:
                self.put_back(id)

    def put_back(self, id: str) -> None:
        if self._unmet[id]:
            self._offered.discard(id)
        else:
            self._offered.add(id)
            heapq.heappush(self._ready, self._keys[id])

    def finish(self, id: str) -> None:
        dependants = list(self._graph.successors(id))
        for dependant in dependants:
            self._unmet[dependant].discard(id)
        self._offer(dependants)

    def take(
        self, free: int, unlanded: Collection[str], landing: Collection[str] = ()
    ) -> list[Workstream]:
        """Workstreams for `free` slots, whose files overlap neither each other's nor those of the `unlanded`.

        A slot is kept for each dependant of the `landing` that is about to be ready and outranks what would take it.
        """
        soon = {
            id
            for parent in landing
            for id in self._graph.successors(parent)
            if self._unmet[id] <= set(landing)
        }
        claimed = [files for id in unlanded if (files := self._workstreams[id].files)]
        taken: list[Workstream] = []
        passed = []
        while (
            self._ready
            and len(taken) + sum(self._keys[id][0] < self._ready[0][0] for id in soon) < free
        ):
            key = heapq.heappop(self._ready)
            workstream = self._workstreams[key[2]]
            if workstream.files and any(overlap(workstream.files, files) for files in claimed):
                passed.append(key)
            else:
                taken.append(workstream)
                claimed.append(workstream.files)
        for key in passed:
            heapq.heappush(self._ready, key)
        return taken

    @property
    def has_ready(self) -> bool:
        return bool(self._ready)
