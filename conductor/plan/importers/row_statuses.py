"""Whether a task in a table is open, finished or set aside."""

from conductor.errors import ConductorError
from conductor.plan.importers import statuses
from conductor.plan.importers.statuses import Status
from conductor.plan.importers.table_rows import TaskRow
from conductor.plan.importers.tables import says_something
from conductor.text import one_line


def status_of(task: TaskRow, name: str) -> Status:
    """Read a task's status from its rows, else from a mark on its text, else from a heading."""
    stated = {row: _in_status_column(row, name) for row in rows_with_status(task)}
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
    for section in reversed(task.section.trail):
        in_heading = statuses.of_heading(section.title)
        # The row itself says better whether it is finished.
        if in_heading and not (stated and in_heading == "finished"):
            return in_heading
    return "open"


def rows_with_status(task: TaskRow) -> list[TaskRow]:
    return [row for row in [task, *task.repeats] if row.columns.status is not None]


def _in_status_column(task: TaskRow, name: str) -> Status:
    assert task.columns.status is not None
    cell = task.row.cells[task.columns.status]
    status = statuses.of_cell(cell, task.columns.is_yes_or_no)
    if status is None:
        raise ConductorError(
            f"{name}, line {task.line + 1}: the status `{one_line(cell, 60)}` of {task.label} "
            "does not say whether it is to be done",
            "Use todo, in progress, done, skipped, deferred or blocked.",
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
        assert row.columns.status is not None
        cell = row.row.cells[row.columns.status]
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
