"""A run's side of the loop: following its workstreams, and starting those that are ready."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import trio

from conductor.engine.attendance import Attendance, is_behind_users_files
from conductor.engine.early_starts import EarlyStarts
from conductor.engine.loop import TICK
from conductor.engine.other_runs import OtherRuns
from conductor.engine.returned_tickets import ReturnedTickets
from conductor.engine.schedule import Schedule
from conductor.engine.step_tasks import StepTasks
from conductor.state.facts import run_statuses
from conductor.state.status import DONE, STUCK, Stage, status_of
from conductor.state.turns import FilesById
from conductor.steps.context import StepContext
from conductor.steps.subject import Subject
from conductor_queue.spool import Contents
from conductor_queue.ticket import Ticket

RESERVE_SECONDS = 1.0
"""How long a slot may stay free for the dependant of a ticket that has just been queued."""


class PlanScheduler:
    """Each unfinished workstream is in one place: the schedule, `_started` or `_queued`.

    The schedule has it until it is started. When its step is over, its status says where it goes:
    to `_queued` with a ticket, or back to the schedule for another attempt. When its ticket closes,
    it passes through `_started` once more, and then frees its dependants.
    """

    def __init__(self, context: StepContext, tasks: StepTasks, is_attended: bool = False) -> None:
        self._context = context
        self._run = context.run
        self._tasks = tasks
        self._returned = ReturnedTickets(context.spool, context.outcomes, tasks, lambda _: context)
        self._attendance = Attendance(context.run, is_attended)
        self._started: set[str] = set()
        """The workstreams to look at again when their step is over."""
        self._queued: dict[str, str] = {}
        """The workstreams that have an open ticket, by that ticket's id."""
        self._queued_at: dict[str, float] = {}
        self._other_runs = OtherRuns(context.run)
        self._other_runs.leave()
        self._load_plan()

    def start_steps(
        self, nursery: trio.Nursery, contents: Contents, is_merging: bool
    ) -> float | None:
        self._run.refresh()
        self._tasks.stop_discarded()
        request = self._run.progress.request
        if request == "stop":
            self._other_runs.leave()
            return None
        if self.changes_seen != self._run.progress.changes:
            # Whoever changed the run may also have fixed what halted it.
            self._tasks.lift_halt(self._run.id)
            self._context.local_workers.pool.forget_included()
            self._load_plan()
            # `contents` may be older than the change, so the queue is read again at once.
            return 0

        # Asked first: a wait that ends during this call must lead to one more look.
        expects_more = self._tasks.any_to_try_later
        put_back = self._follow(contents)
        is_ending = request or self._tasks.halt_of(self._run.id)
        if is_ending:
            expects_more = False
            self._finish_turn(contents, is_merging)
        else:
            expects_more |= self._returned.start_steps(nursery, contents, is_merging, self._is_ours)
            expects_more |= self._start_in_turn(nursery, contents, is_merging, put_back)

        if expects_more or self._is_at_work(contents, is_merging):
            return TICK
        if not is_ending and self._attendance.waits_for(partial(self._needs_of_the_user, contents)):
            return TICK
        return None

    def _is_at_work(self, contents: Contents, is_merging: bool) -> bool:
        if self._tasks.any_active:
            return True
        return is_merging and any(ticket_id in contents.waiting for ticket_id in self._queued)

    def _needs_of_the_user(self, contents: Contents) -> dict[str, str]:
        needs = {}
        for id in self._workstreams.keys() & self._run.progress.workstreams.keys():
            facts = self._subject(id).facts(contents) if self._may_need_the_user(id) else None
            if facts and status_of(facts).question:
                needs[id] = f'your answer: conductor tell {id} "..."'
            elif facts and facts.entry and is_behind_users_files(facts.entry):
                needs[id] = "you to commit, stash or move the files in its way"
        return needs

    def _may_need_the_user(self, id: str) -> bool:
        progress = self._run.progress.of(id)
        return progress.question is not None or progress.ticket in self._queued

    def _load_plan(self) -> None:
        statuses = run_statuses(self._run, self._context.spool)
        self.changes_seen = self._run.progress.changes
        self._workstreams = self._run.workstreams
        self._has_files = any(workstream.files for workstream in self._workstreams.values())
        if not self._has_files:
            self._other_runs.leave()
        self._queued = {}
        done = set()
        failed = set()
        for id, status in statuses.items():
            if status.state in DONE:
                done.add(id)
            elif status.stage is Stage.FAILED:
                failed.add(id)
            elif self._run.progress.of(id).ticket:
                self._started.add(id)
        self._started -= done | failed
        self._started &= statuses.keys()
        self.has_work_for_agents = any(
            self._workstreams[id].role and status.state == "waiting"
            for id, status in statuses.items()
        )
        self._schedule = Schedule(self._run.plan, done, taken=failed | self._started)
        self._early_starts = EarlyStarts(self._schedule, self._workstreams)

    def _follow(self, contents: Contents) -> list[str]:
        """See what has become of the workstreams that were started or queued.

        Returns those that go back to the schedule for another attempt.
        """
        put_back = []
        for ticket_id in list(self._queued):
            if ticket_id not in contents.waiting and ticket_id not in contents.aside:
                self._started.add(self._queued.pop(ticket_id))
        for id in list(self._started):
            subject = self._subject(id)
            if self._tasks.is_active(subject) or self._tasks.is_postponed(subject):
                continue
            self._started.remove(id)
            facts = subject.facts(contents)
            status = status_of(facts)
            if facts.entry and not facts.entry.is_closed and status.stage is not Stage.NEEDS_WORK:
                self._queued[facts.entry.ticket.id] = id
                self._queued_at[id] = trio.current_time()
            elif status.state in DONE:
                self._schedule.finish(id)
            elif status.state not in STUCK:
                self._schedule.put_back(id)
                put_back.append(id)
        return put_back

    def _start_in_turn(
        self, nursery: trio.Nursery, contents: Contents, is_merging: bool, put_back: list[str]
    ) -> bool:
        """Start what is ready, and return whether a free slot waits for another run's files."""
        if not self._has_files:
            self._start_ready(nursery, contents, is_merging, busy_elsewhere=[])
            return False
        with self._other_runs.turn(put_back) as turn:
            self._start_ready(nursery, contents, is_merging, turn.busy_files)
            turn.changing = self._files_in_progress(contents, is_merging)
            free_slots = self._tasks.free_slots(self._context.workers)
            if turn.busy_files and free_slots > 0:
                awaiting = self._schedule.first_waiting_for(
                    turn.busy_files, turn.changing, free_slots
                )
                turn.awaiting = self._files_of(awaiting)
        return bool(turn.awaiting)

    def _finish_turn(self, contents: Contents, is_merging: bool) -> None:
        """A run that starts nothing more keeps only the files of its work in progress."""
        if self._has_files:
            with self._other_runs.turn([]) as turn:
                turn.changing = self._files_in_progress(contents, is_merging)

    def _files_in_progress(self, contents: Contents, is_merging: bool) -> FilesById:
        """What other runs wait for. It leaves out work that may stand still for a long time."""
        if not self._is_at_work(contents, is_merging):
            # Its unlanded work is then not moving, and two such runs could wait for each other.
            return {}
        unlanded = self._unlanded(contents, is_merging)
        moving = [id for id in unlanded if not self._tasks.is_postponed(self._subject(id))]
        return self._files_of(moving)

    def _files_of(self, ids: Iterable[str]) -> FilesById:
        return {id: self._workstreams[id].files for id in ids if self._workstreams[id].files}

    def _start_ready(
        self, nursery: trio.Nursery, contents: Contents, is_merging: bool, busy_elsewhere: list[str]
    ) -> None:
        workers = self._context.workers
        free_slots = self._tasks.free_slots(workers)
        settings = self._context.settings
        starts_early = settings.early_start and bool(settings.gates) and is_merging
        if free_slots <= 0 or not (self._schedule.has_ready or starts_early):
            return
        unlanded = self._unlanded(contents, is_merging)
        landing = []
        if is_merging and not starts_early:
            landing = self._just_queued(contents, unlanded)
        taken = self._schedule.take(free_slots, unlanded, landing, busy_elsewhere)
        subjects = [self._subject(workstream.id) for workstream in taken]
        if starts_early and len(taken) < free_slots:
            unlanded.update(workstream.id for workstream in taken)
            subjects += self._take_early(
                free_slots - len(taken), contents, unlanded, busy_elsewhere
            )
        for subject in subjects:
            self._started.add(subject.name)
            self._tasks.start(nursery, subject, workers)

    def _unlanded(self, contents: Contents, is_merging: bool) -> set[str]:
        """The workstreams that are on their way to the target, and need no person for that."""
        waiting = self._waiting_tickets(contents)
        unlanded = self._workstreams.keys() & self._tasks.active_names(self._run.id)
        for ticket_id, id in self._queued.items():
            if ticket_id in contents.aside:
                if status_of(self._subject(id).facts(contents)).state not in STUCK:
                    unlanded.add(id)
            elif is_merging and not self._is_stranded(id, waiting):
                unlanded.add(id)
        return unlanded

    def _just_queued(self, contents: Contents, unlanded: set[str]) -> list[str]:
        since = trio.current_time() - RESERVE_SECONDS
        waiting = self._waiting_tickets(contents)
        return [id for id in waiting if id in unlanded and self._queued_at[id] > since]

    def _take_early(
        self, free_slots: int, contents: Contents, unlanded: set[str], busy_elsewhere: list[str]
    ) -> list[Subject]:
        waiting = self._waiting_tickets(contents)
        progress = self._run.progress
        taken = self._early_starts.take(free_slots, waiting, unlanded, progress, busy_elsewhere)
        return [replace(self._subject(id), queued_dependencies=taken[id]) for id in taken]

    def _waiting_tickets(self, contents: Contents) -> dict[str, Ticket]:
        """By workstream."""
        waiting = contents.waiting
        return {id: waiting[ticket] for ticket, id in self._queued.items() if ticket in waiting}

    def _is_stranded(self, id: str, waiting: dict[str, Ticket]) -> bool:
        """Whether its ticket waits for work that has left the queue, and may need its files."""
        if not self._run.progress.of(id).built_on:
            return False
        return self._early_starts.tickets_beneath(id, waiting) is None

    def _subject(self, id: str) -> Subject:
        return Subject(self._context, id, self._workstreams[id])

    def _is_ours(self, ticket: Ticket) -> bool:
        return ticket.id in self._queued
