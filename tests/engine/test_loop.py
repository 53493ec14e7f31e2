"""The loop and its schedulers on trio's mock clock.

The journal, the spool and the state function are real. Jobs and the merger only let time pass.
"""

import contextlib
from dataclasses import replace
from itertools import pairwise
from types import SimpleNamespace

import pytest
import trio

from conductor.engine.drain import DrainScheduler
from conductor.engine.gathering import Gathering
from conductor.engine.loop import MergeTask, Wakeup, run_loop
from conductor.engine.opening import start_run
from conductor.engine.plan_scheduler import PlanScheduler
from conductor.engine.preflight import prepare_run
from conductor.engine.session import Session, step_context
from conductor.engine.step_tasks import StepTasks
from conductor.errors import Halt
from conductor.git.repository import Repo
from conductor.landing.merger import MergeResult
from conductor.landing.outcomes import Outcomes
from conductor.landing.queue import LocalQueue
from conductor.plan.model import Plan
from conductor.state import events
from conductor.state.facts import run_statuses
from conductor.state.open_runs import OpenRuns
from conductor.state.run import Header
from conductor.state.status import Stage, status_of
from conductor.steps.advance import advance
from conductor.steps.context import Later
from conductor_queue.spool import Contents
from conductor_queue.ticket import Outcome, Ticket
from stubs import job

STEP_SECONDS = 10


class Cluster:
    name = "a cluster"
    capacity = 2


class Engine:
    """`script` gives each workstream what goes wrong in its steps, in turn."""

    def __init__(self, sealed, stack, *workstreams, **settings):
        repo = Repo.find(sealed.path)
        plan = Plan.from_data({"workstreams": workstreams, **settings})
        self.run, self.claim = start_run(prepare_run(repo, plan, Header()))
        queue = LocalQueue(repo)
        runs = stack.enter_context(OpenRuns(repo, self.run))
        self.session = Session(queue, runs, Outcomes(queue.spool, runs), signals=None)
        self.spool = queue.spool
        self.read_queue = self.spool.contents
        self.script = {}
        self.outcomes = {}
        self.gate_seconds = 0
        self.needs_review = False
        self.starts = []

    async def run_plan(self, cluster=None):
        changed = Wakeup()
        self.tasks = StepTasks(changed, take_step=self.step, wall_clock=trio.current_time)
        session = self.session
        context = step_context(session.queue, session.outcomes, self.run, "main", cluster)
        await self.loop(PlanScheduler(context, self.tasks), changed)

    async def watch(self):
        self.claim.release()
        changed = Wakeup()
        self.tasks = StepTasks(changed, True, self.step, trio.current_time)
        await self.loop(DrainScheduler(self.session, self.tasks, watch_seconds=1), changed)

    async def loop(self, scheduler, changed):
        await run_loop(scheduler, MergeTask(self.merge, 5, changed), self.read_queue, changed)

    async def step(self, subject, facts, busy):
        stage = status_of(facts).stage
        if stage in (Stage.NEEDS_TICKET, Stage.FAILED, Stage.QUEUED):
            return await advance(subject, facts, busy)
        name, tip = subject.name, self.run.header.base
        self.starts.append((round(trio.current_time()), name, stage))
        trouble = self.script[name].pop(0) if self.script.get(name) else None
        if isinstance(trouble, Exception):
            raise trouble
        await trio.sleep(STEP_SECONDS)
        if stage in (Stage.NEEDS_ARCHITECT, Stage.NEEDS_REPAIR):
            self.spool.add(facts.entry.ticket)
            return None
        self.run.record(events.Queued(name, tip, f"{name}-1"))
        reviewed = stage is Stage.NEEDS_REVIEW or not self.needs_review
        return self.run.record(trouble or events.Built(name, tip, tip, reviewed))

    async def merge(self, due_by):
        """A ticket closes as `unchanged`, which is done without a commit in git."""
        for ticket in self.spool.contents().waiting.values():
            await trio.sleep(self.gate_seconds)
            if not self.spool.is_waiting(ticket):
                # Another run's merger has taken it. Real ones keep apart by a lock.
                return MergeResult.TRIED_TICKETS
            scripted = self.outcomes.get(ticket.name)
            kind, paths = scripted.pop(0) if scripted else ("unchanged", [])
            self.session.outcomes.settle(Outcome(ticket, kind, paths=paths))
            return MergeResult.TRIED_TICKETS
        return MergeResult.NOTHING_DUE

    def times(self, stage=Stage.NEEDS_WORK):
        return sorted((time, name) for time, name, started in self.starts if started is stage)

    def states(self):
        return {id: status.state for id, status in run_statuses(self.run, self.spool).items()}


@pytest.fixture
def make(repo):
    with contextlib.ExitStack() as stack:
        yield lambda *workstreams, **settings: Engine(repo, stack, *workstreams, **settings)


async def alongside(work, *timed_actions):
    async def act():
        for time, action in timed_actions:
            await trio.sleep_until(time)
            action()

    async with trio.open_nursery() as nursery:
        nursery.start_soon(act)
        await work()


async def test_slots_are_filled_as_they_free_and_never_overfilled(make, autojump_clock):
    engine = make(*(job(id) for id in "abcde"), max_parallel_workstreams=2)
    await engine.run_plan()
    assert engine.times() == [(0, "a"), (0, "b"), (10, "c"), (10, "d"), (20, "e")]
    assert set(engine.states().values()) == {"unchanged"}


async def test_a_dependant_waits_for_the_gates_and_a_slot_is_kept_only_briefly(
    make, autojump_clock
):
    workstreams = job("a"), job("b", after=["a"], estimated_complexity="high"), job("side")
    engine = make(*workstreams, max_parallel_workstreams=1)
    engine.gate_seconds = 30
    await engine.run_plan()
    assert engine.times() == [(0, "a"), (11, "side"), (40, "b")]


async def test_overlapping_files_wait_for_a_landing_but_not_for_a_person(make, autojump_clock):
    engine = make(*(job(id, files=["x"]) for id in "abc"))
    engine.gate_seconds = 5
    engine.outcomes["b"] = [("unapproved", [])]
    await engine.run_plan()
    assert engine.times() == [(0, "a"), (15, "b"), (30, "c")]
    assert engine.states() == {"a": "unchanged", "b": "held", "c": "unchanged"}


async def test_a_pause_lets_work_be_reviewed_and_land_and_starts_no_more(make, autojump_clock):
    engine = make(job("a"), job("b", after=["a"]))
    engine.needs_review = True
    await alongside(engine.run_plan, (5, lambda: engine.run.record(events.PauseRequested())))
    assert engine.states() == {"a": "unchanged", "b": "waiting"}


async def test_a_stop_cancels_the_steps_within_a_tick(make, autojump_clock):
    engine = make(job("a"))
    await alongside(engine.run_plan, (5, lambda: engine.run.record(events.StopRequested())))
    assert trio.current_time() <= 5.25
    assert engine.states() == {"a": "waiting"}


async def test_a_limit_is_waited_out_while_others_use_the_slot(make, autojump_clock):
    engine = make(job("a"), job("b"), max_parallel_workstreams=1)
    engine.script["a"] = [Later("limit", until=60)]
    await engine.run_plan()
    assert engine.times() == [(0, "a"), (0, "b"), (60, "a")]


async def test_waits_that_add_up_to_more_than_max_wait_hours_end_the_run(make, autojump_clock):
    engine = make(job("a"), max_wait_hours=100 / 3600)
    engine.script["a"] = [Later("limit", until=60), Later("limit", until=120)]
    await engine.run_plan()
    assert round(trio.current_time()) == 60
    assert "past max_wait_hours" in run_statuses(engine.run, engine.spool)["a"].reason


async def test_a_halt_starts_nothing_more_and_what_is_in_progress_lands(make, autojump_clock):
    engine = make(job("a"), job("b"), job("c"), max_parallel_workstreams=2)
    engine.script["b"] = [Halt("no login")]
    await engine.run_plan()
    assert engine.states() == {"a": "unchanged", "b": "waiting", "c": "waiting"}
    assert str(engine.tasks.halt_of(engine.run.id)) == "no login"


async def test_a_retry_reaches_the_loop_and_frees_the_dependants(make, autojump_clock):
    engine = make(job("a"), job("b", after=["a"]), job("slow"))
    engine.script["a"] = [events.Finished("a", "failed")]
    engine.script["slow"] = [Later("limit", until=100)]
    await alongside(engine.run_plan, (20, lambda: engine.run.record(events.Retried("a", False))))
    assert engine.times() == [(0, "a"), (0, "slow"), (20, "a"), (30, "b"), (100, "slow")]


async def test_a_plan_that_changes_by_an_event_is_followed(make, autojump_clock):
    engine = make(job("a"))
    longer = events.PlanAdopted({"workstreams": [job("a"), job("b"), job("c", after=["a"])]})
    await alongside(engine.run_plan, (5, lambda: engine.run.record(longer)))
    assert engine.times() == [(0, "a"), (5, "b"), (10, "c")]


async def test_conflicts_in_one_file_go_one_at_a_time(make, autojump_clock):
    engine = make(job("a"), job("b"), job("c"))
    engine.outcomes = {
        "a": [("conflict", ["x"])],
        "b": [("conflict", ["x", "y"])],
        "c": [("conflict", ["z"])],
    }
    await engine.run_plan()
    times = {name: time for time, name in engine.times(Stage.NEEDS_ARCHITECT)}
    assert (sorted([times["a"], times["b"]]), times["c"]) == ([10, 20], 10)


async def test_a_cluster_and_this_machine_each_have_their_own_limit(make, autojump_clock):
    engine = make(*(job(id) for id in "abcd"), max_parallel_workstreams=1)
    engine.outcomes = {"a": [("conflict", ["x"])], "b": [("conflict", ["y"])]}
    await engine.run_plan(Cluster())
    assert engine.times() == [(0, "a"), (0, "b"), (10, "c"), (10, "d")]
    assert [time for time, _ in engine.times(Stage.NEEDS_ARCHITECT)] == [10, 20]


async def test_a_watching_drain_tries_again_after_a_halt_at_growing_intervals(make, autojump_clock):
    engine = make(job("unused"))
    tip = engine.run.header.base
    engine.spool.add(Ticket("t", "main", tip, tip, "title", tip))
    engine.outcomes["t"] = [("conflict", ["x"])]
    engine.script["t"] = [Halt("no login")] * 3
    with trio.move_on_after(200):
        await engine.watch()
    assert engine.times(Stage.NEEDS_ARCHITECT) == [(0, "t"), (10, "t"), (30, "t"), (70, "t")]
    assert engine.spool.is_empty()


async def test_the_merger_polls_when_idle_and_wakes_at_once_for_a_ticket(autojump_clock):
    steps = []

    async def step(due_by):
        steps.append((trio.current_time(), due_by))
        return MergeResult.NOTHING_DUE

    task = MergeTask(step, 5, Wakeup())
    ticket = replace(Ticket("t", "main", "", "", "", ""), sequence=1)
    with trio.move_on_after(13):
        await alongside(task.run, (7, lambda: task.notice(Contents({"t": ticket}))))
    assert steps == [(0, 0), (5, 5), (7, 7), (12, 12)]


async def test_the_merger_gathers_tickets_only_while_they_can_wait(autojump_clock):
    steps = []

    async def step(due_by):
        steps.append(trio.current_time())
        return MergeResult.TRIED_TICKETS

    task = MergeTask(step, 5, Wakeup(), can_wait=lambda contents: not contents.waiting)
    awaited = Contents({"t": Ticket("t", "main", "", "", "", "")})
    notices = [(0.5, lambda: task.notice(Contents())), (1.5, lambda: task.notice(awaited))]
    with trio.move_on_after(2):
        await alongside(task.run, *notices)
    assert steps == [0, 1, 1.5]


@pytest.mark.parametrize(("gates", "expected"), [([], ["free"]), (["true"], [])])
def test_only_ungated_tickets_that_hold_nothing_up_can_wait(make, gates, expected):
    jobs = [job("needed"), job("free", after=["needed"]), job("claims", files=["a"])]
    run = make(*jobs, gates=gates).run

    def can_wait(name, any_active=True):
        ticket = Ticket(name, "main", "", "", "", "", run=run.id, workstream=name)
        gathering = Gathering(run, SimpleNamespace(any_active=any_active))
        return gathering.can_wait(Contents({name: ticket}))

    assert list(filter(can_wait, run.workstreams)) == expected
    assert not can_wait("free", any_active=False)


async def test_slow_retries_do_not_make_more_retries_due(autojump_clock):
    due_bys = []

    async def step(due_by):
        due_bys.append(due_by)
        await trio.sleep(60)
        return MergeResult.TRIED_TICKETS

    with trio.move_on_after(150):
        await MergeTask(step, 5, Wakeup()).run()
    assert due_bys == [0, 0, 0]


async def test_a_retry_between_reading_the_queue_and_the_journal_is_not_lost(make, autojump_clock):
    engine = make(job("a"))
    engine.outcomes["a"] = [("failed", [])]

    def read_queue_and_then_retry():
        contents = engine.spool.contents()
        if contents.aside and engine.run.progress.changes == 1:
            engine.spool.add(contents.aside["a-1"].ticket)
            engine.run.record(events.Retried("a", afresh=False))
        return contents

    engine.read_queue = read_queue_and_then_retry
    await engine.run_plan()
    assert engine.states() == {"a": "unchanged"}


async def side_by_side(*engines):
    """Each starts a second after the one before."""
    async with trio.open_nursery() as nursery:
        for engine in engines:
            nursery.start_soon(engine.run_plan)
            await trio.sleep(1)


def order_of_starts(*engines):
    return [name for _, name in sorted(start for engine in engines for start in engine.times())]


async def test_runs_with_overlapping_files_take_turns_in_order_of_arrival(make, autojump_clock):
    long = make(*(job(id, files=["src/"]) for id in ("a1", "a2", "a3")))
    second = make(job("b", files=["src/x.py"]), job("free", files=["docs/"]))
    third = make(job("c", files=["src/*.py"]))
    await side_by_side(long, second, third)
    assert order_of_starts(long, second, third) == ["a1", "free", "b", "c", "a2", "a3"]
    times = sorted(
        time for each in (long, second, third) for time, id in each.times() if id != "free"
    )
    assert all(later - earlier >= STEP_SECONDS for earlier, later in pairwise(times))


async def test_runs_that_each_want_the_others_files_both_finish(make, autojump_clock):
    one = make(job("a1", files=["x"]), job("a2", after=["a1"], files=["x", "y"]))
    other = make(job("b1", files=["y"]), job("b2", after=["b1"], files=["x", "y"]))
    await side_by_side(one, other)
    assert set((one.states() | other.states()).values()) == {"unchanged"}


async def test_work_keeps_its_files_through_a_repair_and_a_conflict(make, autojump_clock):
    one, other = make(job("a", files=["x"])), make(job("b", files=["x"]))
    one.script["a"] = [events.Setback("a", "verify", "it failed")]
    one.outcomes["a"] = [("conflict", ["x"])]
    other.outcomes = one.outcomes
    await side_by_side(one, other)
    assert (one.times(), other.times()) == ([(0, "a"), (10, "a")], [(30, "b")])


@pytest.mark.parametrize("kind", ["unapproved", "failed", "conflict"])
async def test_no_run_waits_for_work_that_stands_still(make, autojump_clock, kind):
    # `busy` keeps the run alive, and the conflict's architect has to wait for its provider.
    busy = job("busy1"), job("busy2", after=["busy1"]), job("busy3", after=["busy2"])
    one, other = make(job("a", files=["x"]), *busy), make(job("b", files=["x"]))
    one.script["a"] = [None, Later("a limit", 100)]
    one.outcomes["a"] = [(kind, ["x"])]
    other.outcomes = one.outcomes
    await side_by_side(one, other)
    assert other.times() == [(10, "b")]
