# ruff: noqa: RUF001
import pytest

from conductor.errors import ConductorError, NothingLeft
from conductor.plan.importers.checklist import mark_done
from conductor.plan.read import parse, read


def table(header, *rows):
    rule = "|".join("---" for _ in header.split("|"))
    return "".join(f"| {line} |\n" for line in [header, rule, *rows]) + "\n"


def by_id(text):
    return {workstream.id: workstream for workstream in parse(text, "plan.md").workstreams}


def dependencies(text):
    return {id: sorted(workstream.dependencies) for id, workstream in by_id(text).items()}


PHASES = (
    "# Ferry\n## Phase 1\nSell crossings.\n\n"
    + table(
        "Task | Description | Completed | Date",
        "TASK-001 | Store fares | ✅ | 2031-04-02",
        r"TASK-002 | Accept `car \| van`<br>Refuse `bus | tram` | | ",
    )
    + "## Phase 2\n"
    + table("Task | Description | Completed | Date", "TASK-003 | Print tickets")
    + "## At the end\n- [ ] Tag it\n"
)
NEEDS = "ID | Task | Status | Depends on"
TWO_STATUSES = "ID | Task | Status | Done"


def test_rows_under_phases_run_in_order():
    plan = parse(PHASES, "plan.md")
    first, second = plan.workstreams
    assert (
        first.description == "TASK-002 Accept `car | van`\nRefuse `bus | tram`\n\nPart of: Phase 1"
    )
    assert first.context == "Phase 1\n\nSell crossings."
    assert (second.id, second.name, second.dependencies) == (
        "TASK-003",
        "Print tickets",
        [first.id],
    )
    assert plan.left_out == ['1 item under "At the end": not tasks, so only read as text']


def test_other_columns_reach_the_worker_and_do_not_identify_the_task():
    header = "ID | Task | Files | Acceptance criteria | Owner"
    task = by_id(table(header, "A1 | Fares | `fares.py` | Quick<br>Exact | -"))["A1"]
    assert (task.context, task.acceptance_criteria) == ("Files: `fares.py`", ["Quick", "Exact"])
    assert task.source == by_id(table(header, "A1 | Fares | | | Kim"))["A1"].source


@pytest.mark.parametrize(
    "text, ids",
    [
        ("Task | Status\n:--|--:\nAdd fares | todo\nAdd tolls | done", ["add-fares"]),
        (table("Task | Status", "T1 a | todo", "**T2**: b | "), ["T1", "T2"]),
        (table("# | Task | Description", "1 | [T1](t1.md) | a", "2 | `T2` | b"), ["T1", "T2"]),
        (table("# | Task | Hours", "**Setup** | | ", "1 | a | 2", " | **Total** | 2"), ["1"]),
        (
            table("ID | Task", "**Phase 1** | **Setup**", "T1 | a", " | Phase 2: End", "T2 | b"),
            ["T1", "T2"],
        ),
        (table("Task | Status", "a | ", "Total estimate | ", "**Total (1 task)** | "), ["a"]),
        (table("Task | Status", "**a** | todo", "**b** | "), ["a", "b"]),
        (table("ID | Task", "1 | a").strip() + "\nThen run `ls | wc`.", ["1"]),
        (
            table("ID | Task", "1 | a") + "## More\n| 2 | b |\n## Terms\n| fare | price |",
            ["1", "2"],
        ),
        (table("Task | Status", "Phase 1: a | ", "b | "), ["phase-1-a", "b"]),
        (table(" | ID | Task", "✅ | 1 | a", "⬜ | 2 | b"), ["2"]),
        (table(TWO_STATUSES, "1 | a | | yes", "2 | b | done | ", "3 | c | todo | the form"), ["3"]),
        (table("ID | Task", "T1 | a")[:-1] + table("Risk | Impact", "Fog | High"), ["T1"]),
        (table("Task | Status", "a | ")[:-1] + table("Risk | Odds | Cost", "Fog | - | -"), ["a"]),
        (table("Term | Meaning", "Fare | Price")[:-1] + table("ID | Task", "T1 | a"), ["T1"]),
        (table("ID | Task", "T1 | a", "T2 | b", "--- | ---", "T3 | c"), ["T1", "T2", "T3"]),
        (table("Task | Status", "a | ", "b | todo", "--- | ---", "c | "), ["a", "b", "c"]),
        (table("ID | Task", "1 | ~~a~~", "2 | ✅ b", "3 | c"), ["3"]),
        (table("ID | Task", "1 | a") + "Then:\n\n| 2 | b |\n<!--\n| 3 | c |\n-->", ["1", "2"]),
        (
            ("## Phase 1\n" + table("ID | Task", "T1 | a"))
            + ("## Phase 2\n" + table("ID | Task", "T1 | b")),
            ["T1", "T1-2"],
        ),
        (
            ("## EPIC-1\n### Tasks\n" + table("ID | Task", "T1 | a"))
            + ("## EPIC-2\n### Tasks\n" + table("ID | Task", "BUG-1 | c", "T1 | b")),
            ["T1", "BUG-1", "T1-2"],
        ),
        ("```markdown\n" + table("ID | Task", "1 | a") + "```", ["1"]),
        (table("编号 | 任务 | 状态", "1 | 甲 | 已完成", "2 | 乙 | 未完成"), ["2"]),
        (table("Nr. | Aufgabe | Erledigt", "1 | a | ja", "2 | b | nein"), ["2"]),
        (
            ("## Tasks\n" + table("ID | Title", "A1 | a"))
            + ("## Week 2\n" + table("ID | Title", "A2 | b"))
            + ("## Risks\n" + table("ID | Title", "R1 | Fog")),
            ["A1", "A2"],
        ),
        (
            ("## Now\n" + table("ID | Task", "1 | a"))
            + ("## Completed tasks\n" + table("ID | Task", "2 | b"))
            + ("## Later (deferred)\n" + table("ID | Task", "3 | c"))
            + ("## Out of scope\n" + table("ID | Task", "4 | d"))
            + ("## Acceptance criteria\n" + table("ID | Task", "5 | e")),
            ["1"],
        ),
        (table("ID | Task", "T1 | a", "T2 | b") + table("ID | Status", "T1 | done"), ["T2"]),
        (
            table("# | Task | Files", "1 | a", "2 | Write tests")
            + table("# | Task | Notes", "3 | b", "4 | Write tests"),
            ["1", "2", "3", "4"],
        ),
        (table("# | Task", "1 | a", "2 | b") + table("Task | Status", "a | done"), ["2"]),
    ],
)
def test_the_tasks_are_those_that_a_person_reads(text, ids):
    assert list(by_id(text)) == ids


@pytest.mark.parametrize(
    "tasks",
    [
        "## Task 1: Add fares\n## Task 2: Add tolls\n",
        "- [ ] T1 Add fares\n- [ ] T2 Add tolls\n",
        "## List\n- [ ] Add fares\n- [ ] Add tolls in cents\n",
        "## Part 1: Add fares\n- [ ] a\n## Part 2: Add tolls\n- [ ] b\n",
    ],
)
@pytest.mark.parametrize("letter", ["", "T"])
def test_a_summary_changes_no_task(tasks, letter):
    summary = table(
        "ID | Task | Status", f"{letter}1 | Add fares | ?", f"{letter}2 | Add tolls | ?"
    )
    with_summary = parse(summary + tasks, "plan.md")
    assert [each.source for each in with_summary.workstreams] == [
        each.source for each in by_id(tasks).values()
    ]
    assert not with_summary.left_out


@pytest.mark.parametrize(
    "tasks", ["## T1: Fares\n## T2: Tolls\n", "## Fares\n- [ ] a\n## Tolls\n- [ ] b\n"]
)
def test_a_row_of_a_summary_that_has_no_task_is_named(tasks):
    summary = table("ID | Task | Status", "T1 | Fares", "T2 | Tolls", "T3 | Tickets")
    plan = parse(summary + tasks, "plan.md")
    assert plan.left_out == ["T3 Tickets: it is only in the table at line 1"]


@pytest.mark.parametrize(
    "other, is_named",
    [
        ("## Test matrix\n" + table("ID | Scenario", "T1 | x", "T2 | y", "T3 | z"), False),
        ("## Security\n" + table("ID | Description | Status", "T1 | x", "T2 | y"), False),
        ("## Prices\n" + table("Tier | Price", "T1 | 5", "T2 | 9"), True),
    ],
)
def test_other_things_may_be_numbered_like_tasks(other, is_named):
    plan = parse("- [ ] a\n- [ ] b\n" + other, "plan.md")
    assert [workstream.id for workstream in plan.workstreams] == ["a", "b"]
    assert bool(plan.left_out) == is_named


@pytest.mark.parametrize(
    "other",
    [
        "## Phase 1: Task model\n" + table("# | Name | Type", "1 | due | date"),
        "## 阶段 1：任务模型\n" + table("# | 名称 | 类型", "1 | due | date"),
        "## Future work\n" + table("ID | Task", "T8 | x", "T9 | y"),
        "## 6. Risks & mitigations\n" + table("ID | Task | Status", "R1 | x | Accepted"),
        "## Phase 3: Future enhancements\n" + table("Task | Hours", "x | 2"),
    ],
)
def test_a_table_that_is_not_for_this_run_is_named(other):
    plan = parse(other + "## Phase 2: Risk engine\n" + table("ID | Task", "T1 | a"), "plan.md")
    assert [workstream.id for workstream in plan.workstreams] == ["T1"]
    [note] = plan.left_out
    assert note.startswith("the table at line 2")


def test_future_work_does_not_replace_the_boxes():
    assert list(by_id("- [ ] a\n## Later\n" + table("ID | Task", "T1 | x", "T2 | y"))) == ["a"]


def test_a_file_that_is_called_future_work_runs():
    assert list(by_id("# Future work\n" + table("ID | Task", "T1 | a"))) == ["T1"]


def test_open_boxes_beside_finished_rows_are_pointed_out():
    rows = table(NEEDS, "T1 | a | done", "T2 | b | done")
    with pytest.raises(NothingLeft, match="boxes at line 6 may or may not be tasks"):
        parse(rows + "- [ ] c", "plan.md")
    with pytest.raises(NothingLeft, match="nothing left to do"):
        parse(rows + "## Definition of done\n- [ ] c", "plan.md")
    assert list(by_id(rows + "- [ ] T10 c")) == ["T10"]


LOGGED = [
    table("ID | Task", "T1 | {}Add fares", "T2 | Add tolls"),
    "## {}Task 1: Add fares\n## Task 2: Add tolls\n",
]


def log(*entries):
    rows = [f"2031-04-02 | {entry}" for entry in entries]
    return "## Log\n" + table("Date | Task | Status", *rows)


@pytest.mark.parametrize("tasks", LOGGED)
@pytest.mark.parametrize("task", ["T1", "Task 1 (the prices)", "Add fares"])
@pytest.mark.parametrize("status", ["done", "blocked"])
def test_an_open_task_that_a_log_calls_closed_is_refused(tasks, task, status):
    with pytest.raises(ConductorError, match=r"1 is \w+ in the table at line"):
        parse(tasks.format("") + log(f"{task} | {status}"), "plan.md")


@pytest.mark.parametrize("tasks", LOGGED)
@pytest.mark.parametrize("word", ["T", "Task "])
def test_a_log_that_agrees_with_the_tasks_adds_none(tasks, word):
    entries = log(f"{word}1 | started", f"{word}1 | done", f"{word}2 | Blocked by T1")
    assert [each.name for each in by_id(tasks.format("[x] ") + entries).values()] == ["Add tolls"]


def test_a_log_may_have_ids_under_any_header_but_whole_numbers_count_anything():
    tasks = "## Task 1: a\n## Log\n"
    with pytest.raises(ConductorError, match="task-1 is finished in the table at line 5"):
        parse(tasks + table("Date | ID | Status", "2031-04-02 | T1 | done"), "plan.md")
    assert list(by_id(tasks + table("Rank | Needs | Status", "1 | - | done"))) == ["task-1"]


def test_a_schedule_lists_tasks_and_its_dates_are_no_ids():
    assert list(by_id(log("a | done", "b | todo", "c | todo"))) == ["b", "c"]
    assert list(by_id("## Tasks\n" + table("Date | Title", "2031-04-02 | a"))) == ["a"]


@pytest.mark.parametrize(
    "tasks",
    [
        "## Task 1: Add fares\n## Task 2: Add tolls\n",
        "- [ ] T001 Add fares\n- [ ] T002 Add tolls\n",
        "- [ ] Add fares\n- [ ] Add tolls in cents\n",
        "## Part 1: Add fares\n- [ ] a\n## Part 2: Add tolls\n- [ ] b\n",
    ],
)
@pytest.mark.parametrize(
    "summary",
    [
        table("# | Task | Depends on", "1 | Add fares | 2", "2 | Add tolls | -"),
        table("ID | Task | Blocks", "T1 | Add fares | -", "T2 | Add tolls | T1"),
        table("ID | Task | Notes", "T1 | Add fares | After T2", "T2 | Add tolls"),
    ],
)
def test_a_summary_orders_the_tasks(tasks, summary):
    first, second = by_id(tasks)
    assert dependencies(summary + tasks) == {second: [], first: [second]}


@pytest.mark.parametrize("rows", [["T2 | T1"], ["Task 1 | -", "Task 2 | Task 1"], ["2 | 1"]])
def test_a_table_of_dependencies_keeps_parallel_boxes_apart(rows):
    text = "- [ ] T1 [P] a\n- [ ] T2 [P] b\n## Order\n" + table("Task | Depends on", *rows)
    assert dependencies(text) == {"T1": [], "T2": ["T1"]}


@pytest.mark.parametrize("header", ["Task | Notes", "Task | Depends on"])
@pytest.mark.parametrize("row", ["T1 | after T2", "Task 1 | after Task 2"])
def test_a_row_may_need_a_task_that_has_no_row(header, row):
    text = "## Task 1: a\n## Task 2: b\n" + table(header, row)
    assert dependencies(text) == {"task-2": [], "task-1": ["task-2"]}


def test_a_table_of_the_steps_of_a_task_moves_no_task():
    steps = table("# | Task | Depends on", "1 | x | 2", "2 | y | -")
    assert dependencies(f"## Task 1: a\n{steps}## Task 2: b")["task-1"] == []


def test_a_table_that_loses_to_the_boxes_is_named():
    plan = parse(table("# | Task", "1 | Prices") + "- [ ] a\n- [ ] b", "plan.md")
    assert [workstream.id for workstream in plan.workstreams] == ["a", "b"]
    assert plan.left_out[0].startswith("the table at line 1")


@pytest.mark.parametrize(
    "status, runs, is_named",
    [
        *((text, True, False) for text in ["", "-", "[ ]", "IN_PROGRESS", "❌ Not started", "40%"]),
        *((text, False, False) for text in ["[x]", "**Done** (a1b2)", "✅ 2031-04-02", "100%"]),
        *((text, False, False) for text in ["✅ 3/3", "✅ 4/12/2031", "✅ PR #7", "✅ Done in v2"]),
        *((text, False, True) for text in ["[-]", "Won't do", "⏸️ Deferred", "Blocked on keys"]),
    ],
)
def test_statuses(status, runs, is_named):
    plan = parse(table("ID | Task | Status", f"1 | a | {status}", "2 | b | "), "plan.md")
    assert (plan.workstreams[0].id == "1", bool(plan.left_out)) == (runs, is_named)


@pytest.mark.parametrize(
    "cell, is_named",
    [
        *(
            (text, False)
            for text in ["a (done)", "a ✔", "☑ a", "**[x]** a", "- [x] a", "a ✅ Done"]
        ),
        *((text, True) for text in ["[ ] a (deferred)", "[-] a", "~~a~~ (see b)", "甲（已取消）"]),
    ],
)
def test_a_mark_on_the_text_keeps_a_row_from_running(cell, is_named):
    plan = parse(table("ID | Task", f"1 | {cell}", "2 | b"), "plan.md")
    assert [workstream.id for workstream in plan.workstreams] == ["2"]
    assert bool(plan.left_out) == is_named


@pytest.mark.parametrize(
    "title",
    [
        "## Phase 1: Fares - COMPLETE",
        "## Phase 1: Fares ✅ Complete",
        "## Phase 1\n**Status:** Done",
        "## Phase 1\n- Status: deferred",
        "**Completed:**",
    ],
)
def test_rows_with_no_status_have_that_of_the_title_over_them(title):
    later = "## Phase 2: Orders - Completed\n" + table("ID | Task", "T2 | b")
    assert list(by_id(f"{title}\n\n" + table("ID | Task", "T1 | a") + later)) == ["T2"]


@pytest.mark.parametrize(
    "cell, needed",
    [
        ("—", []),
        ("None (see T2)", []),
        ("T01, `T03` (its form)", ["T1", "T3"]),
        ("Tasks 1 and 2", ["T1", "T2"]),
        ("T1-T3", ["T1", "T2", "T3"]),
        ("Add tolls", ["T2"]),
        ("T5", ["T5"]),
        *(
            (text, ["T1", "T2", "T3"])
            for text in ["T1 and the review", "T1 (and T2)", "(T3)", "None (after T2)", "?", "↑"]
        ),
    ],
)
def test_a_row_waits_for_what_its_column_names(cell, needed):
    rows = ["T1 | a | | -", "T2 | Add tolls | | -", "T3 | c | | -", f"T4 | d | | {cell}", "T5 | e"]
    assert dependencies(table(NEEDS, *rows))["T4"] == needed


@pytest.mark.parametrize(
    "header, first, second",
    [("Parallel", "no", "no"), ("Blocks", "everything", "-"), ("Phase", "1", "2")],
)
def test_another_column_may_order_rows_that_depend_on_nothing(header, first, second):
    text = table(
        f"ID | Task | Depends on | {header}", f"T1 | a | - | {first}", f"T2 | b | - | {second}"
    )
    assert dependencies(text) == {"T1": [], "T2": ["T1"]}


@pytest.mark.parametrize(
    "note, needed",
    [
        ("Quick", []),
        ("Can run in parallel with A1", []),
        ("Not in parallel with A1", ["A1"]),
        ("Depends on A3", ["A3"]),
        ("Small. Do after #3", ["A3"]),
        ("需要审核，依赖 A3", ["A3"]),
        ("After A1 and A3", ["A1", "A3"]),
        ("Needs A3's form", ["A1", "A3"]),
        ("Uses the table of A1", ["A1"]),
        ("After the fares are in", ["A1"]),
        ("Needs 3 reviewers", ["A1"]),
        ("Does not depend on A3", ["A1"]),
        ("Needs A1, A3 builds on it", ["A1"]),
    ],
)
def test_a_note_may_order_a_row(note, needed):
    rows = ["A1 | a | -", f"A2 | b | - | {note}", "A3 | c | -"]
    assert dependencies(table("ID | Task | Depends on | Notes", *rows))["A2"] == needed


def test_a_note_may_say_what_waits_for_its_row():
    text = table("# | Task | Notes", "1 | a", "2 | b | Before 1")
    assert dependencies(text) == {"2": [], "1": ["2"]}


def test_tables_follow_each_other_and_numbers_are_those_of_the_own_table():
    first = table(NEEDS, "1 | a | | -", "2 | b | | -")
    second = table(NEEDS, "1 | c | | 2", "2 | d | | -")
    assert dependencies(first + second) == {
        "1": [],
        "2": [],
        "2-2": ["1", "2"],
        "1-2": ["1", "2", "2-2"],
    }


def test_a_row_that_is_a_title_stands_for_the_rows_numbered_after_it():
    rows = ["1 | Fares", "1.1 | a", "1.2 | b", "2 | Tolls | | 1", "2.1 | c", "2.2 | d | | 2"]
    later = ["3 | Tickets | deferred", "3.1 | e", "3.2 | f"]
    plan = table(NEEDS, *rows, *later)
    assert dependencies(plan) == {
        "1.1": [],
        "1.2": [],
        "2.1": ["1.1", "1.2"],
        "2.2": ["1.1", "1.2"],
    }
    assert "Tolls" in parse(plan, "plan.md").design


@pytest.mark.parametrize(
    "overview", [table("ID | Story", "US1 | Pay"), table("Phase | Task | Status", "1 | Fares")]
)
def test_a_table_that_other_tables_break_down_does_not_run(overview):
    plan = parse(overview + "## Phase 1: Fares\n" + table("ID | Task", "T1 | a"), "plan.md")
    assert [workstream.id for workstream in plan.workstreams] == ["T1"]
    assert plan.left_out[0].startswith("the table at line 1")


def test_an_empty_column_of_dependencies_keeps_the_order():
    assert dependencies(table(NEEDS, "1 | a", "2 | b")) == {"1": [], "2": ["1"]}


def test_dependencies_may_have_a_table_of_their_own():
    text = table("ID | Task", "T1 | a", "T2 | b") + table("Task | Depends on", "T1 | T2", "T2 | -")
    assert dependencies(text) == {"T2": [], "T1": ["T2"]}


@pytest.mark.parametrize(
    "status, cell, runs",
    [
        ("🔒 Blocked", "T1", True),
        ("Blocked by T1", "T1", True),
        ("Blocked (waiting on dependencies)", "T1", True),
        ("Blocked (waiting for legal)", "T1", False),
        ("Blocked by T1 and the vendor", "T1", False),
        ("Blocked", "T1, legal", False),
    ],
)
def test_a_blocked_row_runs_only_if_nothing_but_its_dependencies_blocks_it(status, cell, runs):
    plan = parse(table(NEEDS, "T1 | a | | -", f"T2 | b | {status} | {cell}"), "plan.md")
    assert plan.left_out == ([] if runs else ["T2: it is marked as blocked"])


def test_what_waits_for_a_deferred_row_is_left_out_with_it():
    rows = [
        "1 | a | deferred",
        "2 | b | | 1",
        "3 | c | | 2",
        "4 | d | skipped",
        "5 | e | blocked | 4",
    ]
    plan = parse(table(NEEDS, *rows), "plan.md")
    assert [workstream.id for workstream in plan.workstreams] == ["5"]
    assert plan.left_out[2] == "3: it waits for 2, which is left out"


@pytest.mark.parametrize(
    "text, words",
    [
        *(
            (table(NEEDS, f"T1 | a | {status}"), "line 3: the status .* of T1")
            for status in [
                "In review",
                "❌",
                "✅ Ready",
                "✅ Approved",
                "✅ 2/3",
                "Done (2 of 3)",
                "✅ (50%)",
                "✅ UI only",
                "Done, except on iOS",
                "[ ] done",
            ]
        ),
        (table(NEEDS, "T1 | Show a ✅ | todo"), "line 3: T1 has the status `todo`, but"),
        (table("ID | Task", "T1 | Store the", " | fares"), "line 4: .* or the rest of T1"),
        (table(NEEDS, "T1 | a | done") + "## T1: a", "table at line 3, but not at line 5"),
        (table("ID | Task | Tested", "T1 | a | ✅"), "line 3: .* column `Tested`"),
        (table("ID | Task", "T1 | a | b"), "line 3: the row has more cells"),
        (table(NEEDS, "T1 | a | | T9"), "line 3: task `T1` depends on a missing task `T9`"),
        (table(NEEDS, "T1 | a | | T2", "T2 | b | | T1"), r"cycle: T1 needs T2 \(line 3\)"),
        (table(NEEDS, "T1 | a", "T1 | b", "T2 | c | | T1"), "line 5: .* line 3 or .* line 4"),
        (table(NEEDS, "T1 | a") + table("ID | Task", "T1 | b"), "T1 is at lines 3 and 7"),
        (table(NEEDS, "T1 | a") + table("Task | Status", "T1 | done"), "line 7, but not at line 3"),
        (table(NEEDS, "A1 | a", "A2 | b") + "- [ ] c", "rows at line 1 or the boxes at line 6"),
        (table("Tunnus | Työ", "T1 | a", "T2 | b") + "- [ ] c", "line 1 .* no column `Task`"),
        ("## Tests\n" + table("ID | Title | Status", "T1 | a", "T2 | b"), "no column `Task`"),
        ("| T1 | a |\n| T2 | b |\n\n- [ ] c", "rows at line 1 have no header"),
        ("## 任务 1：订单 - 完成\n## 任务 2", "line 1: `完成` may be a part of the title"),
        ("## 阶段 1：订单 - 完成\n" + table("ID | Task", "T1 | a"), "line 1: `完成` may be"),
        (table(TWO_STATUSES, "T1 | a | todo | ✅"), "line 3: .* `todo`, but `✅` in the column"),
        (table(TWO_STATUSES, "T1 | a | done | [ ]"), "line 3: .* `done`, but .* column `Done`"),
        (
            "## Tasks\n"
            + table("Task | Owner", "a | Kim")[:-1]
            + table("Risk | Odds", "Fog | Low"),
            "line 5: .* or the header of another table",
        ),
        (table("ID | Task", "T1 | a") + table("ID | Task", "T1 | b"), "T1 is at lines 3 and 7"),
        (
            ("## Phase 1\n" + table("ID | Task", "T1 | a", "T2 | b"))
            + ("## Phase 2\n" + table("ID | Task", "T2 | c", "T3 | d")),
            "T2 is at lines 5 and 10",
        ),
        (
            table(NEEDS, "A1 | a | | A2", "A2 | x") + "## Task 1: a\n## Task 2: b",
            "line 3: a dependency on a later task is unclear, .* `A2`",
        ),
        (table("Task | Command", "Build | make"), "no table of tasks"),
    ],
)
def test_what_is_unclear_is_refused(text, words):
    with pytest.raises(ConductorError, match=words):
        parse(text, "plan.md")


@pytest.mark.parametrize(
    "text, ticked",
    [
        (
            PHASES,
            [
                r"| TASK-002 | Accept `car \| van`<br>Refuse `bus | tram` | ✅ |  |",
                "| TASK-003 | Print tickets | ✅ |  |",
            ],
        ),
        (table(NEEDS, "1 | a | DONE", "2 | b | IN PROGRESS"), ["| 2 | b | DONE        |"]),
        (table(TWO_STATUSES, "1 | a | todo | [ ]"), ["| 1 | a | ✅    | [x] |"]),
        (table(NEEDS, "1 | a [ ] | `[ ]` | -"), ["| 1 | a [ ] | `[x]` | - |"]),
        (
            table("ID | Task", "[ ] T1 | a", "T2 | **[ ]** b"),
            ["| [x] T1 | a |", "| T2 | **[x]** b |"],
        ),
        (table("ID | Task", "1 | - [ ] a", "2 | ⬜ b"), ["| 1 | - [x] a |", "| 2 | [x] b |"]),
        (table("ID | Task", "1 | a", "2 | [ ] b"), ["| 1 | [x] a |", "| 2 | [x] b |"]),
        (
            table(NEEDS, "T1 | a | todo") + table("Task | Done", "T1 | no"),
            ["| T1 | a | ✅    |", "| T1 | ✅  |"],
        ),
    ],
)
def test_rows_are_ticked_one_by_one_without_changing_the_others(tmp_path, text, ticked):
    path = tmp_path / "plan.md"
    path.write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    sources = [workstream.source for workstream in read(str(path)).workstreams]
    while sources:
        assert [workstream.source for workstream in read(str(path)).workstreams] == sources
        assert mark_done(path, [sources.pop(0)]) == 1
    lines = path.read_bytes().decode("utf-16").split("\r\n")
    assert [line for line in lines if line not in text.split("\n")] == ticked
    with pytest.raises(NothingLeft):
        read(str(path))


def test_the_hint_names_what_a_table_lacks():
    with pytest.raises(ConductorError) as raised:
        parse(table("Task | Owner", "Add fares | Kim"), "plan.md")
    assert "`ID` or `Status`" in raised.value.hint
