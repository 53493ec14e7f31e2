"""Whether a task in a table is open, finished or set aside."""

import re

from conductor.errors import ConductorError
from conductor.plan.importers import boxes, statuses, vocabulary
from conductor.plan.importers.sections import Section
from conductor.plan.importers.statuses import Status
from conductor.plan.importers.table_columns import Columns
from conductor.plan.importers.table_rows import TaskRow
from conductor.plan.importers.tables import Row, says_something
from conductor.plan.markdown import Outline
from conductor.text import one_line

_STATUS_LINE = re.compile(
    rf"[-*_> ]*+{vocabulary.STATUS}[*_ ]*+[:\uff1a](?P<status>.+)", re.IGNORECASE
)
_LABEL = re.compile(r"\*\*[^*]++\*\*:?|[^|]{1,80}:")


def read_statuses(tasks: list[TaskRow], outline: Outline, name: str) -> dict[TaskRow, Status]:
    sections = {section for task in tasks for section in task.section.trail}
    by_section = {section: _of_section(section, outline) for section in sections}
    header_lines = {task.columns.table.line for task in tasks}
    by_label = {line: _of_label_over(line, outline) for line in header_lines}
    out_of_scope = boxes.under_titles_of_what_not_to_do(outline, header_lines)
    by_task = {}
    for task in tasks:
        header_line = task.columns.table.line
        of_sections = [by_section[section] for section in reversed(task.section.trail)]
        status = _status_of(task, [by_label[header_line], *of_sections], name)
        if header_line in out_of_scope and status != "finished":
            status = "cancelled"
        by_task[task] = status
    return by_task


def rows_with_status(task: TaskRow) -> list[TaskRow]:
    return [row for row in [task, *task.repeats] if row.columns.status is not None]


def further_statuses(row: Row, columns: Columns) -> dict[int, Status]:
    """Read the columns such as `Done` beside the status. They may be empty, or hold remarks."""
    found = {}
    for index in columns.further_statuses:
        status = statuses.of_cell(row.cells[index], is_yes_or_no=True)
        if status and says_something(row.cells[index]):
            found[index] = status
    return found


def _of_section(section: Section, outline: Outline) -> Status | None:
    """Read its heading, or a line such as `Status: done` under that."""
    in_heading = statuses.of_heading(section.title)
    if in_heading:
        return in_heading
    for number in section.own_lines:
        line = _STATUS_LINE.match(outline.lines[number])
        if line and number not in outline.code_lines:
            return statuses.of_cell(line["status"])
    return None


def _of_label_over(header_line: int, outline: Outline) -> Status | None:
    """Read a line such as `**Completed:**` that introduces a table."""
    for number in reversed(range(header_line)):
        line = outline.lines[number].strip()
        if not line:
            continue
        if number not in outline.headings and _LABEL.fullmatch(line):
            return statuses.of_heading(line.rstrip(":*"))
        break
    return None


def _status_of(task: TaskRow, of_titles: list[Status | None], name: str) -> Status:
    """Read it from its rows, else from a mark on its text, else from the nearest title over it."""
    stated = {row: _in_status_columns(row, name) for row in rows_with_status(task)}
    finished = [row for row, status in stated.items() if status == "finished"]
    unfinished = [row for row, status in stated.items() if status != "finished"]
    if finished and unfinished:
        raise ConductorError(
            f"{name}: {task.label} is finished at line {finished[0].line + 1}, "
            f"but not at line {unfinished[0].line + 1}",
            "Give it the same status in both tables.",
        )
    in_column = next((status for status in stated.values() if status != "open"), None)
    in_text = _marked_in_text(task)
    if in_text == "finished" and not in_column:
        _refuse_open_status(task, name)
    marked = in_column or in_text
    if marked:
        return marked
    if not stated:
        _refuse_unnamed_status(task, name)
    for of_title in of_titles:
        # The row itself says better whether it is finished.
        if of_title and not (stated and of_title == "finished"):
            return of_title
    if not stated:
        for section in task.section.trail:
            statuses.refuse_unclear_ending(section, name)
    return "open"


def _in_status_columns(task: TaskRow, name: str) -> Status:
    cell = task.status_cell
    status = statuses.of_cell(cell, task.columns.is_yes_or_no)
    if status is None:
        raise ConductorError(
            f"{name}, line {task.line + 1}: the status `{one_line(cell, 60)}` of {task.label} "
            "does not say whether it is to be done",
            "Use todo, in progress, done, skipped, deferred or blocked.",
        )
    for index, further in further_statuses(task.row, task.columns).items():
        if not says_something(cell):
            cell = task.row.cells[index]
            status = further
        elif status != "cancelled" and (status == "finished") != (further == "finished"):
            header = one_line(task.columns.table.header[index], 60)
            raise ConductorError(
                f"{name}, line {task.line + 1}: {task.label} has the status "
                f"`{one_line(cell, 60)}`, but `{one_line(task.row.cells[index], 60)}` "
                f"in the column `{header}`",
                "Make the two agree, or empty one of them.",
            )
    return status


def _marked_in_text(task: TaskRow) -> Status | None:
    """Return None if its id and its title have no mark."""
    marks = [statuses.of_mark(task.row.cells[index]) for index in task.columns.id_and_title]
    if "finished" in marks:
        return "finished"
    not_open = [mark for mark in marks if mark and mark != "open"]
    if not_open:
        return not_open[0]
    if "open" in marks:
        return "open"
    return None


def _refuse_open_status(task: TaskRow, name: str) -> None:
    """What looks like a mark may be a part of the text, as in `Show a ✅`."""
    for row in rows_with_status(task):
        cell = row.status_cell
        if says_something(cell):
            raise ConductorError(
                f"{name}, line {row.line + 1}: {task.label} has the status `{one_line(cell, 60)}`, "
                "but its text is marked as finished",
                "Change the status, or reword the text so that no such mark starts or ends it.",
            )


def _refuse_unnamed_status(task: TaskRow, name: str) -> None:
    """A tick in another column may mean "finished", or as well "needs tests"."""
    for index in task.columns.others:
        cell = task.row.cells[index]
        if index not in task.columns.needs and statuses.of_cell(cell) in ("finished", "deferred"):
            header = one_line(task.columns.table.header[index], 60)
            raise ConductorError(
                f"{name}, line {task.line + 1}: `{one_line(cell, 60)}` in the column `{header}` "
                f"may or may not be the status of {task.label}",
                "Call that column Status, or add one that is called so.",
            )
