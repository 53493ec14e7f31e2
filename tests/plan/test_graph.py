from itertools import pairwise

from conductor.plan import graph
from conductor.plan.validate import validate


def job(id, dependencies, complexity="medium"):
    return {
        "id": id,
        "command": "true",
        "dependencies": dependencies,
        "estimated_complexity": complexity,
    }


def plan_of(*rows):
    return validate({"workstreams": [job(*row) for row in rows]}, "plan")


def test_order_keeps_to_the_file_where_it_can():
    plan = plan_of(("z", []), ("late", ["m"]), ("m", []), ("a", []))
    assert [workstream.id for workstream in graph.order(plan)] == ["z", "m", "late", "a"]
    assert list(graph.build(plan).edges) == [("m", "late")]


def test_the_longest_path_is_by_weight_and_not_by_count():
    plan = plan_of(
        ("a", []), ("b", ["a"], "low"), ("c", ["b"], "low"), ("d", ["a"], "high"), ("e", [])
    )
    assert graph.ranks(plan) == {"a": 6, "b": 2, "c": 1, "d": 4, "e": 2}
    assert graph.longest_path(plan) == ["a", "d"]


def test_a_chain_of_ten_thousand():
    ids = [f"w{number}" for number in range(10_000)]
    rows = [(ids[0], [])]
    rows += [(id, [previous]) for previous, id in pairwise(ids)]
    plan = plan_of(*reversed(rows))
    assert [workstream.id for workstream in graph.order(plan)] == graph.longest_path(plan) == ids
