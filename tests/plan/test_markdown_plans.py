import re
from pathlib import Path

import pytest

from conductor.errors import ConductorError
from conductor.plan.importers.checklist import mark_done
from conductor.plan.read import parse, read

SAMPLES = Path(__file__).with_name("samples")
STEPS = (SAMPLES / "steps.md").read_text()
STORIES = (SAMPLES / "stories.md").read_text()
KIRO = """\
- [-] 1. Store crossings
  - [-] 1.1 Add the table
    - _Requirements: 1.1_
  - [ ]* 1.2 Try random crossings
    - A thousand of them
- [ ] 2. Show crossings
- [ ] 2.1 (P) List them
- [ ] 2.2 (P) Map them
  - _Requirements: 2.1_
- [ ] 3. Sell crossings
  - [ ] 3.1 (P) By card
  - [ ] 3.2 (P) For cash
  - [ ] 3.3 (P) Add up both
    - _Depends: 3.1_
"""


def by_id(text):
    return {workstream.id: workstream for workstream in parse(text, "plan.md").workstreams}


def dependencies(text):
    return {id: sorted(workstream.dependencies) for id, workstream in by_id(text).items()}


def test_a_task_heading_keeps_its_steps_and_their_code():
    plan = parse(STEPS, "plan.md")
    first, second = plan.workstreams
    assert (first.id, first.name, second.dependencies) == ("task-1", "Price a crossing", ["task-1"])
    assert "    return 900 * cars" in first.description and "Commit" in first.description
    assert "tide" in second.description and "uncommitted" not in second.description
    assert "offline" in first.context and "offline" not in plan.design
    assert "in cents" in plan.design and "Nothing is uncommitted" in plan.design
    assert plan.left_out == ['1 item under "Before you finish": not tasks, so only read as text']


@pytest.mark.parametrize(
    "text, ids",
    [
        ("## US-001: a\n- [ ] x\n- [ ] y\n## US-002: b\n- [x] z", ["US-001"]),
        ("## Epic 1\n### Story 1.1: a\nx\n### Story 1.2: b\ny", ["story-1.1", "story-1.2"]),
        ("## Story 1\n### Task 1\n### Task 2\n## Story 2\nx", ["task-1", "task-2", "story-2"]),
        ("## Task 1\n### Task 1a\n### Task 1b\n## Task 2", ["task-1", "task-2"]),
        ("## Task 1\n- [ ] 1.1 a\n- [ ] 1.2 b\n## Task 2\n- [ ] c", ["1.1", "1.2", "task-2"]),
        ("## Task 1\n- [ ] 1. a\n- [ ] 2. b\n## Task 2\n- [ ] 1. c", ["task-1", "task-2"]),
        ("## Story 1\nAcceptance criteria:\n- [ ] 1.1 a\n- [ ] 1.2 b", ["story-1"]),
        ("## Task 1 \u2705\n## Task 2\n**Status:** Done\n## **Task 3**: c", ["task-3"]),
        ("## Tasks\n### 1. a\nx\n### 2. b\ny\n## Risks\n### 1. c", ["1", "2"]),
        ("## 1. a\n- [ ] Step 1: x\n## 2. b\n- [ ] Step 1: y", ["1", "2"]),
        ("## Step 1: a\n- [ ] x\n## Step 2: b", ["step-1", "step-2"]),
        ("- [ ] 1. a\n- [ ] 1.1 Test a\n- [ ] 2.0 b\n- [ ] 2.1 c", ["1", "1.1", "2.0", "2.1"]),
        ("- [ ] 1. Fares\n- [ ] 1.1 Add the fare table\n- [ ] 2. b", ["1.1", "2"]),
        ("## 1. One\n- [ ] a\n## 2. Two\n- [ ] b", ["a", "b"]),
        ("## A\n- [ ] 2.0 notes\n## B\n- [ ] b", ["2.0", "b"]),
        ("## Phase 1\n- [ ] T1 a\n## Phase 2\n- [ ] b\n## Review\n- [ ] c", ["T1", "b"]),
        ("## Acceptance criteria\n### Speed\n- [ ] a\n## Work\n### Fares\n- [ ] b", ["b"]),
        ("## Out of scope\n### Phones\n- [ ] a\n## Work\n- [ ] b", ["b"]),
        ("# Review checklist\n## Fares\n- [ ] a", ["a"]),
        ("## Work\n- [ ] a\n## Open questions\n- [ ] Which port?", ["a"]),
        ("## Task 1\n```md\n## A\n```sh\nls\n```\n## Task 7\n```\n## Task 2", ["task-1", "task-2"]),
    ],
)
def test_the_tasks_are_those_that_a_person_reads(text, ids):
    assert list(by_id(text)) == ids


@pytest.mark.parametrize("above", ["", "**Try it:**"])
def test_a_quoted_document_with_plain_fences_stays_in_its_task(above):
    quoted = f"```markdown\n# Ferry\n{above}\n```\nferry --help\n```\n\n## Fares\n\nIn cents.\n```"
    plan = parse(f"### Task 1\n{quoted}\n\nThen commit.\n\n### Task 2\nb", "plan.md")
    first, second = plan.workstreams
    assert first.description.endswith("Then commit.")
    assert second.description == "Task 2\n\nb"


def test_a_quotation_that_ends_with_a_blank_line_hides_no_task():
    quoted = "```markdown\nFog\n\n```\n"
    assert list(by_id(f"- [ ] T1 a\n\n{quoted}- [ ] T2 b\n\n{quoted}- [ ] T3 c")) == [
        "T1",
        "T2",
        "T3",
    ]


def test_criteria_at_the_level_of_their_story_stay_with_it():
    story = "## US-{0}: a\n## Acceptance criteria\n- [ ] Rule {0}\n"
    plan = by_id(story.format(1) + story.format(2) + "## Risks\nFog")
    assert plan["US-1"].acceptance_criteria == ["Rule 1"]
    assert plan["US-2"].acceptance_criteria == ["Rule 2"]
    assert "Fog" not in plan["US-2"].description


@pytest.mark.parametrize(
    "text",
    [
        '# Ferry\n## 1. Aims\nSend {"cars": 1}.\n## 2. Risks\nFog.',
        "## Booking\n**Acceptance Criteria:**\n- [ ] It is quick",
        "## Booking\n- [ ] Step 1: a\n## Refunds\n- [ ] Step 1: b",
        "## List\n### Story 1: a\n## Details\n### Story 1: a",
        "## Task 1\n```\nls\n## Task 2\n```\nls\n```\n```\n## Task 3",
        "### Task 1\n- [ ] Step 1: a\n## Stray\n- [ ] Step 2: b",
        "### Task 1\n**Step 1: a**\n## Stray\n```\n**Step 2: b**\n```\n### Task 2",
        "Sell tickets.",
    ],
)
def test_a_file_with_unclear_tasks_is_refused(text):
    with pytest.raises(ConductorError) as refusal:
        parse(text, "plan.md")
    assert "--goal-file" in refusal.value.hint


def test_code_after_an_item_reaches_only_that_item():
    plan = by_id("## A\n- [ ] T1 a\n\n```\none\n```\n- [ ] T2 b\n\n**Checkpoint**: it floats")
    assert "one" in plan["T1"].context and "one" not in plan["T2"].context
    assert "floats" in plan["T1"].context and "floats" in plan["T2"].context
    assert plan["T1"].source == by_id("## A\n- [ ] T1 a")["T1"].source


def test_a_storys_goal_reaches_only_its_tasks():
    plan = by_id(STORIES)
    assert [id for id in plan if "counts the cars" in plan[id].context] == ["T005"]


@pytest.mark.parametrize(
    "text, ids",
    [
        (STORIES, ["T001", "T002-T004", "T005", "T006", "T007"]),
        (
            "## Phase 1: Tests First\n- [ ] T1 Test a\n## Phase 2: Core (after tests fail)\n"
            "- [ ] T2 a\n## Phase 3: Integration\n- [ ] T3 b\n## Phase 4: Polish\n- [ ] T4 c",
            ["T1-T3", "T4"],
        ),
        (
            "- [ ] T1 Write a failing test\n- [ ] T2 Run it\n- [ ] T3 Add a\n"
            "- [ ] T4 Add failing unit tests\n- [ ] T5 Add b\n- [ ] T6 Run the linter",
            ["T1-T3", "T4-T5", "T6"],
        ),
        ("Tests must fail before the code.\n\n- [ ] T1 Write tests\n- [ ] T2 a", ["T1-T2"]),
        ("## Task 1: Write failing tests\n## Task 2: Add a", ["task-1-task-2"]),
        (
            "- [ ] 1. Write a test of the leak\n  - The test must fail while the leak is there\n"
            "- [ ] 2. Write tests of what works\n- [ ] 3. Plug it\n- [ ] 4. Checkpoint: all green",
            ["1-3", "4"],
        ),
        ("- [ ] T1 Write tests\n  - A full ferry should fail.\n- [ ] T2 Add b", ["T1", "T2"]),
        (
            "## Phase 1: Tests First\n- [ ] T1 Test a\n## Phase 2: Tables\n- [ ] T2 a\n"
            "## Phase 3: Implement the routes\n- [ ] T3 b\n## Phase 4: Screens\n- [ ] T4 c",
            ["T1-T3", "T4"],
        ),
        (
            "Tests come before implementation.\n## Contracts\n- [ ] T1 Add the types\n"
            "- [ ] T2 Implement the fare tests\n## Implementation\n- [ ] T3 Add fares",
            ["T1", "T2-T3"],
        ),
        (
            "Tests come before implementation.\n## Polish\n- [ ] T1 Unit tests for fares\n"
            "- [ ] T2 Tidy up\n- [ ] T3 Write tests for tolls\n- [ ] T4 Implement tolls",
            ["T1", "T2", "T3-T4"],
        ),
        (
            "## Test helpers\n- [ ] T1 Mend the test clock\n## Implementation\n- [ ] T2 a",
            ["T1", "T2"],
        ),
        ("- [ ] T1 Add a\n- [ ] T2 Write tests for a\n- [ ] T3 Add b", ["T1", "T2", "T3"]),
        ("- [ ] T1 Fix the failing test\n- [ ] T2 Add b", ["T1", "T2"]),
        ("## Code\n- [ ] T1 a\n## Tests\n- [ ] T2 Test a\n## Docs\n- [ ] T3 b", ["T1", "T2", "T3"]),
    ],
)
def test_tests_that_must_fail_first_join_their_code(text, ids):
    assert list(by_id(text)) == ids


@pytest.mark.parametrize(
    "statements, second, third",
    [
        ("", ["T002-T004"], ["T005"]),
        ("- Then all user stories can start in parallel", ["T001"], ["T001"]),
        ("- US1 and US2 can run in parallel", ["T001"], ["T002-T004", "T005"]),
        ("- US2, US3 can run in parallel after US1", ["T002-T004"], ["T002-T004"]),
        ("- **US3 (Phase 4)**: Depends on Phase 2", ["T002-T004"], ["T002-T004"]),
        ("- US3: Depends on T003", ["T002-T004"], ["T002-T004"]),
        ("- US3: Depends on Phase 1, independent of US1-US2", ["T002-T004"], ["T001"]),
        ("- US3: Depends on Phase 1, but uses US2's tally", ["T002-T004"], ["T005"]),
        (
            "- Stories can run in parallel\n- US3: Depends on the tally",
            ["T001"],
            ["T002-T004", "T005"],
        ),
        ("- Stories can run in parallel\n- US2: Shares a form with US3", ["T001"], ["T005"]),
        ("- US1 and US2 cannot run in parallel", ["T002-T004"], ["T005"]),
        ("- Phase 3: T005 has parts that run in parallel", ["T002-T004"], ["T005"]),
    ],
)
def test_stories_run_side_by_side_only_as_the_file_says(statements, second, third):
    plan = dependencies(STORIES + statements)
    assert (plan["T005"], plan["T006"]) == (second, third)


def test_what_follows_the_stories_waits_for_all_of_them():
    text = STORIES + "- All stories can run in parallel"
    assert dependencies(text)["T007"] == ["T002-T004", "T005", "T006"]


def test_no_break_spaces_change_no_task_or_order():
    for text in (STEPS, STORIES + "- US1 and US2 can run in parallel"):
        assert dependencies(re.sub(r"(?<=[\w#]) ", "\xa0", text)) == dependencies(text)


def test_order_passes_through_a_finished_story():
    text = STORIES.replace("[ ] T005", "[x] T005") + "- US2: Depends on US1\n- US3: Depends on US2"
    assert dependencies(text)["T006"] == ["T002-T004"]


def test_kiros_marks():
    assert dependencies(KIRO) == {
        "1": [],
        "2.1": ["1"],
        "2.2": ["1"],
        "3.1": ["2.1", "2.2"],
        "3.2": ["2.1", "2.2"],
        "3.3": ["3.1", "3.2"],
    }
    plan = parse(KIRO, "tasks.md")
    assert plan.workstreams[0].acceptance_criteria == ["1.1 Add the table"]
    assert "Show crossings" in plan.workstreams[1].context
    assert "thousand" not in str(plan.as_data())
    assert plan.left_out == ["1.2 Try random crossings: it is optional"]


def test_a_dash_is_in_progress_in_kiros_folder_and_skipped_elsewhere(tmp_path):
    for folder, ids in [(".kiro", ["1", "2"]), ("specs", ["2"])]:
        path = tmp_path / folder / "tasks.md"
        path.parent.mkdir()
        path.write_text("- [-] 1. a\n- [ ] 2. b\n")
        assert [workstream.id for workstream in read(str(path)).workstreams] == ids


@pytest.mark.parametrize(
    "text, ids, notes",
    [
        (
            "- [ ] 1.1 a\n- [ ] 1.2* b\n  - c\n- [ ] **1.3** d",
            ["1.1", "1.3"],
            ["1.2* b: it is opt"],
        ),
        ("- [ ]* 1. a\n- [ ] 1.1 b\n  - c\n- [ ] 10. d", ["10"], ["1. a: it is optional"]),
        ("- [-] a\n  - [ ] b\n- [ ] c", ["c"], ["a: it is marked as skipped"]),
        ("- [ ] ~~a~~\n- [ ] ~~b~~ c", ["b-c"], ["~~a~~: it is struck out"]),
        ("## Now\n- [ ] a\n## Out of scope\n- [ ] b", ["a"], ['b: it is under "Out of scope"']),
        ("- [ ] T1 a\n- T2 b\n- [ ] T3 c", ["T1", "T3"], ["T2 b: it has no box"]),
        (
            "## Task 1 (deferred)\n## Task 2\n**Status:** Cancelled\n## Task 3: List skipped",
            ["task-3"],
            ["Task 1 (deferred): it is marked as deferred", "Task 2: it is marked as cancelled"],
        ),
        (
            "## A\n## Epic 1\n### Story 1.1\n## Mend the ramp\n## Epic 2\n### Story 2.1\n## Risks",
            ["story-1.1", "story-2.1"],
            ["Mend the ramp: it has no task"],
        ),
        ("## Task 1: a\n## Last task: b", ["task-1"], ["Last task: b: it has no task"]),
    ],
)
def test_what_will_not_run_is_named(text, ids, notes):
    assert list(by_id(text)) == ids
    for note, start in zip(parse(text, "plan.md").left_out, notes, strict=True):
        assert note.startswith(start)


def test_an_agent_is_told_which_steps_are_finished_or_skipped():
    task = by_id("- [ ] T1 a\n  - [x] Paint\n  - [-] Polish\n  - [ ] Launch")["T1"]
    assert task.context == "These parts need no more work:\n- Paint\n- Polish"


def test_a_storys_open_questions_are_no_criteria():
    text = "## US-1\n### Acceptance criteria\n- [ ] Quick\n### Open questions\n- [ ] Which port?"
    assert by_id(text)["US-1"].acceptance_criteria == ["Quick"]


def test_an_item_with_a_word_for_a_box_is_named():
    assert "T2" in parse("- [ ] T1 a\n- [later] T2 b", "tasks.md").left_out[0]


@pytest.mark.parametrize(
    "text", [STEPS, STORIES, KIRO, "Task 1\n---\na\n\n## [ ] Task 2\n- [ ] b\n"]
)
def test_every_kind_of_task_can_be_ticked_without_changing_the_others(tmp_path, text):
    path = tmp_path / "plan.md"
    path.write_text(text)
    sources = [workstream.source for workstream in read(str(path)).workstreams]
    while len(sources) > 1:
        assert mark_done(path, [sources.pop(0)]) == 1
        assert [workstream.source for workstream in read(str(path)).workstreams] == sources
    assert mark_done(path, sources) == 1
    with pytest.raises(ConductorError, match="nothing left to do"):
        read(str(path))


@pytest.mark.parametrize(
    "text, id, ticked",
    [
        (STEPS, "task-2", ["### [x] Task 2: Print a ticket"]),
        ("- [ ] 1. a\n- [ ] 1.1 b\n- [ ] 1.2 c", "1.1", ["- [x] 1.1 b"]),
        (
            "- [ ] 1. a\n- [x] 1.1 b\n- [ ] 1.2 c\n- [ ]* 1.3 d",
            "1.2",
            ["- [x] 1. a", "- [x] 1.2 c"],
        ),
        (KIRO, "1", ["- [x] 1. Store crossings", "  - [x] 1.1 Add the table"]),
    ],
)
def test_which_lines_are_ticked(tmp_path, text, id, ticked):
    path = tmp_path / "plan.md"
    path.write_text(text)
    mark_done(path, [by_id(text)[id].source])
    assert [line for line in path.read_text().splitlines() if line not in text] == ticked


@pytest.mark.parametrize(
    "text, words",
    [
        ("".join(f"## Story {n}\n- [ ] T{n} a\n" for n in range(201)), "200 stories"),
        ("## A\n" + "fog " * 60_000 + "\n" + "- [ ] T1 a\n" * 500, "characters of context"),
    ],
    ids=["stories", "context"],
)
def test_a_small_file_cannot_make_a_huge_plan(text, words):
    with pytest.raises(ConductorError, match=words):
        parse(text, "plan.md")
