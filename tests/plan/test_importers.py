import json
from pathlib import Path

import pytest

from conductor.errors import ConductorError
from conductor.plan.read import parse, read


def load(data, tag=None):
    return parse(json.dumps(data), "theirs.json", tag)


def dependencies_in(plan):
    return {workstream.id: workstream.dependencies for workstream in plan.workstreams}


def task(id, *dependencies, status="pending", **keys):
    return {"id": id, "title": f"Task {id}", "status": status, "dependencies": dependencies, **keys}


def bead(id, kind="task", parent=None, blocks=()):
    links = [{"depends_on_id": other, "type": "blocks"} for other in blocks]
    if parent:
        links.append({"depends_on_id": parent, "type": "parent-child"})
    return {"id": id, "title": id, "status": "open", "issue_type": kind, "dependencies": links}


def spec(id, **keys):
    return {"id": id, "description": "Do it", **keys}


def test_orxa_groups_run_one_after_another():
    rows = [
        spec("ws 1", agent_type="orxa-worker", files_to_modify=["a.py"]),
        spec("b"),
        spec("c", dependencies=["b"]),
    ]
    plan = load({"workstreams": rows, "parallel_groups": [["ws 1"], [], ["b", "c"]]})
    assert dependencies_in(plan) == {"ws-1": [], "b": ["ws-1"], "c": ["b", "ws-1"]}
    assert (plan.workstreams[0].agent, plan.workstreams[0].files) == ("orxa-worker", ["a.py"])


@pytest.mark.parametrize(
    "wrap", [list, lambda rows: {"session_id": "s", "created_at": "now", "workstreams": rows}]
)
def test_orxa_saved_specs_need_only_a_description(wrap):
    first = {"description": "a"}
    second = spec(None, recommended_agent="coder", dependencies=["workstream-1"])
    plan = load(wrap([first, second]))
    assert dependencies_in(plan) == {"workstream-1": [], "workstream-2": ["workstream-1"]}
    assert [workstream.role for workstream in plan.workstreams] == ["build", "coder"]


def test_task_master_skips_finished_work():
    steps = [task(1, status="done"), task(2, details="Use a pool")]
    rows = [
        task(1, status="Done"),
        task("2", 1, subtasks=steps, testStrategy="It connects", details=None),
        task(3, 2, "4"),
        task(4, status="cancelled"),
        task(5, status="deferred"),
        task(6, "2.2"),
        task(7, "2.1"),
    ]
    plan = load({"tasks": rows})
    assert dependencies_in(plan) == {"2": [], "3": ["2"], "6": ["2"], "7": []}
    assert plan.workstreams[0].description == "Task 2\n\nStep: Task 2\nUse a pool"
    assert plan.workstreams[0].acceptance_criteria == ["It connects"]
    assert load({"only": {"tasks": rows}}) == plan
    assert load({"a": {"tasks": []}, "b": {"tasks": rows}}, "b") == plan


def test_what_waits_for_a_deferred_task_is_left_out_with_it():
    rows = [task(1, status="deferred"), task(2, 1), task(3, 2), task(4, 1, status="done")]
    plan = load({"tasks": [*rows, task(5, 4)]})
    assert dependencies_in(plan) == {"5": []}
    assert plan.left_out[2] == "3: it waits for 2, which is left out"


def test_beads_are_ordered_only_by_blocks():
    plan = read(str(Path(__file__).with_name("samples") / "issues.jsonl"))
    assert dependencies_in(plan) == {"cafe-3": [], "cafe-4": ["cafe-3"], "cafe-6": []}
    assert dependencies_in(load(bead("alone"))) == {"alone": []}


def test_order_passes_through_epics():
    first = [
        bead("E1", "epic", blocks=["a"]),
        bead("a", parent="E1"),
        bead("b", parent="E1", blocks=["E1"]),
    ]
    second = [
        bead("E2", "epic", blocks=["E1"]),
        bead("E3", "epic", parent="E2"),
        bead("c", parent="E3"),
    ]
    by_id = dependencies_in(load([*first, *second]))
    assert {id: sorted(before) for id, before in by_id.items()} == {
        "a": [],
        "b": [],
        "c": ["a", "b"],
    }


def test_ralph_stories_build_on_each_other_unless_they_say_otherwise():
    stories = [
        {"id": "c", "title": "c", "priority": 10, "passes": False},
        {"id": "a", "title": "a", "priority": 1, "passes": False},
        {"id": "b", "title": "b", "priority": 2, "passes": True},
    ]
    assert dependencies_in(load({"userStories": stories})) == {"a": [], "c": ["a"]}
    stories[0] |= {"dependsOn": ["b"], "acceptanceCriteria": ["Works"]}
    plan = load({"userStories": stories})
    assert dependencies_in(plan) == {"a": [], "c": []}
    assert plan.workstreams[1].acceptance_criteria == ["Works"]


def test_ids_are_made_valid_and_stay_apart():
    plan = load({"tasks": [task("a/b"), task("a-b", "a/b"), task("?", "a-b")]})
    assert dependencies_in(plan) == {"a-b-2": [], "a-b": ["a-b-2"], "task": ["a-b"]}


TAGGED = {"master": {"tasks": [task(1)]}, "mobile": {"tasks": [task(1, 16)]}}


@pytest.mark.parametrize(
    "data, tag, words",
    [
        (TAGGED, None, "several tags: master, mobile"),
        (TAGGED, "mobil", "no tag `mobil` (did you mean `mobile`?)"),
        (TAGGED, "mobile", "task `1` depends on a missing task `16`"),
        ([spec("a")], "master", "has no tags"),
        ({"tasks": [task(1, status="done")]}, None, "nothing left to do"),
        ({"tasks": [task(1), task("1")]}, None, "duplicate id `1`"),
        ({"tasks": [task(1, 2), task(2, 1)]}, None, "cycle: 1 -> 2 -> 1"),
        ({"userStories": [spec("a", passes="maybe")]}, None, "task `a`: `passes` is 'maybe'"),
        ([spec("a", agent_type="build", verfy="x")], None, "unknown key `verfy`"),
        (
            {"workstreams": [spec("ws-1")], "parallel_groups": [["ws1"]]},
            None,
            "`ws1` (did you mean `ws-1`?)",
        ),
        ({"workstreams": [spec("a")], "parallel_groups": ["a"]}, None, "list of lists"),
    ],
)
def test_a_fault_is_named(data, tag, words):
    with pytest.raises(ConductorError) as caught:
        load(data, tag)
    assert words in str(caught.value)


def test_a_broken_line_of_jsonl_is_not_passed_over():
    with pytest.raises(ConductorError, match="line 2, column 1"):
        parse(f"{json.dumps(bead('a'))}\n<<<<<<< HEAD\n{json.dumps(bead('b'))}\n", "issues.jsonl")
