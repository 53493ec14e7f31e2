# ruff: noqa: RUF001
import pytest

from conductor.errors import ConductorError
from conductor.plan import graph
from conductor.plan.read import parse


def dependencies(text):
    return {each.id: sorted(each.dependencies) for each in parse(text, "plan.md").workstreams}


def order(text):
    return [workstream.id for workstream in graph.order(parse(text, "plan.md"))]


def three_tasks(words):
    return f"## Task 1: A\n\n## Task 2: B\n\n{words}\n\n## Task 3: C\n"


def two_stories(words="", ending=""):
    first = f"## Phase 3: User Story 1\n{words}\n- [ ] T001 A\n"
    return f"{first}## Phase 4: User Story 2\n- [ ] T002 B\n## Dependencies\n{ending}\n"


@pytest.mark.parametrize(
    "text, ids",
    [
        ("- [ ] T001 A (depends on T003)\n- [ ] T002 B\n- [ ] T003 C", "T003 T001 T002"),
        ("- [ ] T001 [P] A (after T002)\n- [ ] T002 [P] B", "T002 T001"),
        ("- [ ] T001 [P] A\n- [ ] T002 [P] B. Blocks T001", "T002 T001"),
        ("- [ ] T001 [P] A\n- [ ] T002 [P] B\n\nT001 blocks T002.", "T001 T002"),
        ("- [ ] 1.1 A\n  - _Depends: 2.1_\n- [ ] 2.1 B", "2.1 1.1"),
        ("- [ ] 1. A\n  - Depends on: 2\n- [ ] 2. B", "2 1"),
        ("- [ ] T1 A, needs T3\n- [ ] T2 B\n- [ ] T3 C, needs T2", "T2 T3 T1"),
        ("- [ ] T1 A, needs T3 and T2\n- [ ] T2 B\n- [ ] T3 C", "T2 T3 T1"),
        ("- [ ] T1 A, needs T2-T4\n- [x] T2 B\n- [ ] T3 C\n- [ ] T4 D", "T3 T4 T1"),
        ("- [ ] T1 A\n- [ ] T2 B, needs T1-T3\n- [ ] T3 C", "T1 T3 T2"),
        ("- [ ] T1 A\n- [ ] T2 B\n- [ ] T3 C\n\nT3 needs T1, T2 needs T3", "T1 T3 T2"),
        ("- [ ] T1 A\n- [ ] T2 B\n## Dependencias\n- T1 depende de T2", "T2 T1"),
        ("- [ ] T1 A\n- [ ] T2 B\n## 依赖关系\n- T1：依赖 T2", "T2 T1"),
        ("### US-001: A\n**Blocked by:** US-002\n### US-002: B", "US-002 US-001"),
        (three_tasks("**Dependencies**: Task 1 (the model), Task 3"), "task-1 task-3 task-2"),
        (three_tasks("This task depends on Tasks 1 and 3."), "task-1 task-3 task-2"),
        (three_tasks("**Depends on:**\n- Task 1\n- Task 3: its model"), "task-1 task-3 task-2"),
        (three_tasks("Blocks: Task 1"), "task-2 task-1 task-3"),
        (three_tasks("**依赖**：任务1、任务3"), "task-1 task-3 task-2"),
        (three_tasks("Depende de: Tarea 1 y Tarea 3"), "task-1 task-3 task-2"),
        (three_tasks("不依赖任务3。No depende de Tarea 3"), "task-1 task-2 task-3"),
        (two_stories(words="**Depends on**: US2"), "T002 T001"),
        (two_stories(ending="- **User Story 1 (P1)**: Can start after Phase 4"), "T002 T001"),
        (two_stories(ending="- US1: needs US2's form"), "T002 T001"),
        (two_stories(ending="- Stories can run in parallel\n- T002 blocks T001"), "T002 T001"),
    ],
)
def test_what_is_needed_runs_first(text, ids):
    first, *others = ids.split()
    chain = {id: [before] for before, id in zip(ids.split(), others, strict=False)}
    assert dependencies(text) == {first: [], **chain}


def test_a_move_between_stories_leaves_the_other_stories_side_by_side():
    text = (
        "## Story 1\n- [ ] T1 a\n- [ ] T2 b (depends on T3)\n"
        "## Story 2\n- [ ] T3 c\n- [ ] T4 d\n## Story 3\n- [ ] T5 e\n"
        "## Dependencies\nAll stories can run in parallel"
    )
    assert dependencies(text) == {"T1": [], "T3": [], "T2": ["T1", "T3"], "T4": ["T3"], "T5": []}


def test_a_story_moves_without_the_phase_that_has_a_task_with_its_tag():
    polish = "## Phase 5: Polish\n- [ ] T003 [US2] C\n- [ ] T004 D"
    assert order(two_stories("Depends on: US2", polish)) == ["T002", "T001", "T003", "T004"]


def test_a_comment_does_not_let_stories_run_side_by_side():
    text = two_stories(ending="<!--\nAll stories can run in parallel\n-->")
    assert dependencies(text)["T002"] == ["T001"]


def test_a_long_chain_runs_backwards():
    text = "".join(f"- [ ] T{number} a (depends on T{number + 1})\n" for number in range(1, 1200))
    assert order(text)[:2] == ["T1199", "T1198"]


@pytest.mark.parametrize(
    "text, words",
    [
        (
            "- [ ] T1 A (depends on T2)\n- [ ] T2 B (depends on T1)",
            r"cycle: T1 needs T2 \(line 1\), T2 needs T1 \(line 2\)",
        ),
        (two_stories("Depends on: US2", "- T001 blocks T002"), "cycle"),
        ("- [ ] T1 A (depends on T2 or T3)\n- [ ] T2 B\n- [ ] T3 C", "line 1: .* a choice"),
        ("- [ ] 1.1 A (depends on 1.2)\n- [ ] 1.2 B\n- [ ] 1.2 C", "line 1: .* several tasks"),
    ],
)
def test_an_order_that_cannot_be_told_is_refused(text, words):
    with pytest.raises(ConductorError, match=words):
        parse(text, "plan.md")


@pytest.mark.parametrize(
    "text",
    [
        "- [ ] T001 A (depends on T002)\n- [x] T002 B",
        "- [x] T001 A (depends on T002)\n- [ ] T002 B",
        "- [ ] 1.1 A, requires 1.5 GB\n- [ ] 1.5 B",
        three_tasks("Depends on Task 1. Task 3 depends on this. Blocks Task 3."),
        three_tasks("Depends on Task 1, and Task 3 depends on this one."),
        three_tasks("Dependencies: Task 1, Task 3 can start after this"),
        three_tasks("The call is slow. It blocks 1-2 seconds."),
        "- [ ] T1 a\n- [ ] T2 b\n- [ ] T3 c\n\nT2 depends on T1 and T3 depends on T2",
        "- [ ] T1 a\n- [ ] T2 b\n- [ ] T3 c\n- [ ] T4 d\n\nT2 needs T1, T3 and T4 need T2",
        three_tasks("It does not depend on Task 3. Remove the stub after Task 3."),
        three_tasks("It depends on 3 services. Depends on Task 3 of the last plan."),
        three_tasks("1. Depends on Task 1\n```\n# depends on Task 3\n```"),
        three_tasks("<!--\nDepends on Task 3\n-->"),
        three_tasks("Add it. <!-- It was:\nDepends on Task 3 -->"),
        "- [ ] T1 a\n  <!--\n  Depends on T2\n  -->\n- [ ] T2 b",
        two_stories(ending="1. US2: Depends on US1\n2. US1: No dependency on US2"),
    ],
)
def test_other_words_about_a_later_task_are_no_dependency(text):
    assert order(text) == sorted(order(text))
