"""Which dependants start on queued work, in the slots that ready work has left. It is pure."""

from collections.abc import Collection, Mapping

from conductor.engine.schedule import Schedule
from conductor.plan.model import Workstream
from conductor.plan.patterns import overlap
from conductor.state.run_progress import RunProgress
from conductor_queue.ticket import Ticket

MOST_TICKETS_BENEATH = 32
"""Each is picked for every start, and a change to any of them may waste the work on top."""


class EarlyStarts:
    def __init__(self, schedule: Schedule, workstreams: Mapping[str, Workstream]) -> None:
        self._schedule = schedule
        self._workstreams = workstreams
        self._last_offers: dict[str, tuple[int, list[Ticket]]] = {}
        """For each workstream, how many launches it had, and the tickets that it was offered."""

    def tickets_beneath(self, id: str, queued: Mapping[str, Ticket]) -> list[Ticket] | None:
        """The tickets of all that has to land before it, each after its own dependencies.

        `queued` are the waiting tickets, by workstream. None if it needs others, or too many.
        """
        names = [id]
        # The loop also visits what it appends.
        for name in names:
            for dependency in self._schedule.unmet_dependencies(name):
                if dependency in names:
                    continue
                if dependency not in queued or len(names) > MOST_TICKETS_BENEATH:
                    return None
                names.append(dependency)
        return [queued[name] for name in self._schedule.in_order(names[1:])]

    def take(
        self,
        free_slots: int,
        queued: Mapping[str, Ticket],
        unlanded: Collection[str],
        progress: RunProgress,
        busy_elsewhere: Collection[str] = (),
    ) -> dict[str, list[Ticket]]:
        """Take workstreams from the schedule, each with the tickets that it starts on."""
        # Ready work that has not started is waiting for its files, and gets them first.
        rivals = [*self._schedule.ready_ids(), *unlanded]
        taken: dict[str, list[Ticket]] = {}
        for id in self._schedule.waiting_dependants(queued):
            if len(taken) >= free_slots:
                break
            tickets = self.tickets_beneath(id, queued)
            if tickets is None or self._shares_files(id, rivals, tickets):
                continue
            if overlap(self._workstreams[id].files, list(busy_elsewhere)):
                continue
            offer = (len(progress.of(id).launches), tickets)
            if self._last_offers.get(id) == offer:
                # Its step has found that it cannot start on these.
                continue
            self._last_offers[id] = offer
            self._schedule.take_early(id)
            taken[id] = tickets
            rivals.append(id)
        return taken

    def _shares_files(self, id: str, rivals: list[str], beneath: list[Ticket]) -> bool:
        """It cannot conflict with the work that it starts on."""
        files = self._workstreams[id].files
        if not files:
            return False
        names_beneath = {ticket.name for ticket in beneath}
        others = (self._workstreams[name] for name in rivals if name not in names_beneath)
        return any(other.files and overlap(files, other.files) for other in others)
