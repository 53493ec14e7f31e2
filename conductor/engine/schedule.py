"""Which workstream goes next. It is pure: no process, no clock and no disk."""

import heapq
from collections.abc import Collection, Iterable
from itertools import islice
from typing import NamedTuple

from conductor.plan import graph
from conductor.plan.model import Plan, Workstream
from conductor.plan.patterns import overlap


class _Priority(NamedTuple):
    """The smallest goes first."""

    negative_rank: float
    place_in_plan: int
    id: str


class Schedule:
    """The longest remaining path goes first, and among equals the plan's own order."""

    def __init__(self, plan: Plan, done: Collection[str] = (), taken: Collection[str] = ()) -> None:
        """Workstreams that are already `taken` are not offered until they are put back."""
        ranks = graph.ranks(plan)
        self._dependants = graph.dependants(plan)
        self._workstreams = {workstream.id: workstream for workstream in plan.workstreams}
        self._priorities = {}
        self._unmet_dependencies = {}
        for place, workstream in enumerate(plan.workstreams):
            id = workstream.id
            self._priorities[id] = _Priority(-ranks[id], place, id)
            self._unmet_dependencies[id] = {
                name for name in workstream.dependencies if name not in done
            }
        self._offered = {*done, *taken}
        self._ready: list[_Priority] = []
        self._passed_over: dict[str, list[_Priority]] = {}
        """A heap for each pattern, of the ready workstreams that found it busy."""
        self._offer(self._workstreams)

    @property
    def has_ready(self) -> bool:
        return bool(self._ready or self._passed_over)

    def finish(self, id: str) -> None:
        dependants = self._dependants[id]
        for dependant in dependants:
            self._unmet_dependencies[dependant].discard(id)
        self._offer(dependants)

    def unmet_dependencies(self, id: str) -> Collection[str]:
        return self._unmet_dependencies[id]

    def ready_ids(self) -> list[str]:
        return [priority.id for priority in self._ready]

    def waiting_dependants(self, ids: Iterable[str]) -> list[str]:
        """Those that are neither ready nor taken, in the order in which they should go."""
        dependants = {dependant for id in ids for dependant in self._dependants[id]}
        return self.in_order(dependants - self._offered)

    def in_order(self, ids: Iterable[str]) -> list[str]:
        """A dependency has the longer path, so it comes before its dependants."""
        return sorted(ids, key=self._priorities.__getitem__)

    def take_early(self, id: str) -> None:
        """Take one that is not ready. It is not offered until it is put back."""
        self._offered.add(id)

    def put_back(self, id: str) -> None:
        self._offered.discard(id)
        self._offer([id])

    def take(
        self,
        free_slots: int,
        unlanded: Collection[str],
        landing: Collection[str] = (),
        busy_elsewhere: Collection[str] = (),
    ) -> list[Workstream]:
        """Take workstreams whose files overlap neither each other's nor those of the `unlanded`.

        Nor do they overlap the patterns that are `busy_elsewhere`, in other runs.

        A slot is left free for each workstream that will be ready once the `landing` have landed,
        if it outranks the one that would get the slot now.
        """
        soon_ready = self._ready_after(landing)
        busy_files = [*self._files_of(unlanded), *busy_elsewhere]
        self._recall_first(list(self._passed_over), busy_files)
        taken: list[Workstream] = []
        while self._ready:
            best = self._ready[0]
            outranking = [soon for soon in soon_ready if soon.negative_rank < best.negative_rank]
            if len(taken) + len(outranking) >= free_slots:
                break
            heapq.heappop(self._ready)
            workstream = self._workstreams[best.id]
            busy = [pattern for pattern in workstream.files if overlap([pattern], busy_files)]
            if busy:
                heapq.heappush(self._passed_over.setdefault(busy[0], []), best)
            else:
                taken.append(workstream)
                busy_files += workstream.files
            self._recall_first(workstream.files, busy_files)
        return taken

    def first_waiting_for(
        self, patterns: list[str], unlanded: Collection[str], most: int
    ) -> list[str]:
        """Of those that `take` has passed over, the next to go when these patterns are free.

        Those that also have to wait for the `unlanded` are left out.
        """
        firsts = {
            waiting[0]
            for pattern, waiting in self._passed_over.items()
            if overlap([pattern], patterns)
        }
        busy_files = self._files_of(unlanded)
        ids = (priority.id for priority in sorted(firsts))
        only_for_these = (id for id in ids if not overlap(self._workstreams[id].files, busy_files))
        return list(islice(only_for_these, most))

    def _files_of(self, ids: Collection[str]) -> list[str]:
        return [pattern for id in ids for pattern in self._workstreams[id].files]

    def _recall_first(self, patterns: list[str], busy_files: list[str]) -> None:
        """For each pattern that is free, make ready the first workstream that waits for it.

        The others stay where they are, since that one is likely to make the pattern busy again.
        """
        for pattern in patterns:
            if pattern in self._passed_over and not overlap([pattern], busy_files):
                heapq.heappush(self._ready, heapq.heappop(self._passed_over[pattern]))
                if not self._passed_over[pattern]:
                    del self._passed_over[pattern]

    def _offer(self, ids: Iterable[str]) -> None:
        for id in ids:
            if not self._unmet_dependencies[id] and id not in self._offered:
                self._offered.add(id)
                heapq.heappush(self._ready, self._priorities[id])

    def _ready_after(self, landing: Collection[str]) -> set[_Priority]:
        landing = set(landing)
        priorities = set()
        for id in landing:
            for dependant in self._dependants[id]:
                if self._unmet_dependencies[dependant] <= landing:
                    priorities.add(self._priorities[dependant])
        return priorities
