"""Choosing the dependants that start on queued work: no git, no process and no file."""

from dataclasses import replace

from conductor.engine.early_starts import MOST_TICKETS_BENEATH, EarlyStarts
from conductor.engine.schedule import Schedule
from conductor.plan.model import Plan
from conductor.state.run_progress import RunProgress
from conductor_queue.ticket import Ticket
from stubs import job


class Scene:
    def __init__(self, *workstreams, queued, taken=(), done=()):
        plan = Plan.from_data({"workstreams": workstreams})
        self.schedule = Schedule(plan, done, taken={*queued, *taken})
        self.early = EarlyStarts(self.schedule, {each.id: each for each in plan.workstreams})
        self.queued = {id: Ticket(id, "main", "", "", "", "", workstream=id) for id in queued}

    def take(self, free_slots=5, unlanded=(), busy_elsewhere=()):
        unlanded = [*self.queued, *unlanded]
        taken = self.early.take(free_slots, self.queued, unlanded, RunProgress(), busy_elsewhere)
        return {id: [ticket.name for ticket in tickets] for id, tickets in taken.items()}


def test_it_starts_on_every_unlanded_ticket_beneath_it_in_order():
    scene = Scene(
        job("top", after=["left", "right"]),
        job("left", after=["root", "landed"]),
        job("right", after=["root"]),
        job("root"),
        job("landed"),
        queued=["right", "left", "root"],
        done=["landed"],
    )
    assert scene.take() == {"top": ["root", "left", "right"]}


def test_it_waits_while_anything_beneath_it_is_out_of_the_queue():
    chain = [job("a"), job("b", after=["a"]), job("c", after=["b"])]
    assert Scene(*chain, queued=["b"], taken=["a"]).take() == {}


def test_the_longest_remaining_path_gets_the_free_slot():
    after_a = [job("short", after=["a"]), job("long", after=["a"]), job("z", after=["long"])]
    assert Scene(job("a"), *after_a, queued=["a"]).take(1) == {"long": ["a"]}


def test_it_is_not_offered_again_when_its_dependency_lands():
    scene = Scene(job("a"), job("b", after=["a"]), queued=["a"])
    assert scene.take() == {"b": ["a"]}
    scene.schedule.finish("a")
    assert not scene.schedule.has_ready
    scene.schedule.put_back("b")
    assert scene.schedule.ready_ids() == ["b"]


def test_one_that_did_not_start_is_only_offered_other_tickets():
    scene = Scene(job("a"), job("b", after=["a"]), queued=["a"])
    scene.take()
    scene.schedule.put_back("b")
    assert scene.take() == {}
    scene.queued["a"] = replace(scene.queued["a"], sequence=2)
    assert scene.take() == {"b": ["a"]}


def test_it_shares_files_only_with_the_work_beneath_it():
    a = job("a", files=["x"])
    b = job("b", after=["a"], files=["x"])
    other = job("other", files=["x"])
    assert Scene(a, b, job("c", after=["a"], files=["x"]), queued=["a"]).take() == {"b": ["a"]}
    assert Scene(a, b, other, queued=["a"], taken=["other"]).take(unlanded=["other"]) == {}
    # Here the other is ready, and waits for the file.
    assert Scene(a, b, other, queued=["a"]).take() == {}


def test_it_waits_above_too_many_tickets():
    ids = [f"w{number}" for number in range(MOST_TICKETS_BENEATH + 1)]
    workstreams = [*map(job, ids), job("top", after=ids)]
    assert Scene(*workstreams, queued=ids).take() == {}
    assert Scene(*workstreams, queued=ids[1:], done=ids[:1]).take() == {"top": ids[1:]}


def test_it_waits_for_files_that_another_run_is_changing():
    scene = Scene(job("a"), job("b", after=["a"], files=["src/x.py"]), queued=["a"])
    assert scene.take(busy_elsewhere=["src/"]) == {}
    assert scene.take(busy_elsewhere=["docs/"]) == {"b": ["a"]}
