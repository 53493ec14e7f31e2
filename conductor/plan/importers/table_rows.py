"""What each row of a table of tasks says."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from conductor.errors import ConductorError
from conductor.plan.importers import statuses, vocabulary
from conductor.plan.importers.sections import Section, Sections
from conductor.plan.importers.statuses import Status
from conductor.plan.importers.table_columns import Columns, id_in, without_marks
from conductor.plan.importers.tables import Row, plain
from conductor.plan.importers.units import NUMBER, is_marked_parallel, without_parallel_marks
from conductor.text import one_line

_ID_BEFORE_TEXT = re.compile(rf"({NUMBER}|[A-Z]{{1,10}}-\d++|\d++(?=[.)] ))(?:[.:)]? |\uff1a)")
_BOX = re.compile(r"^\[[ xX~-]?\](?!\()\s*")
_TICK = re.compile(r"^\u2705\ufe0f?|\u2705\ufe0f?$")
_STRUCK_OUT = re.compile(r"~~[^~]++~~")
_BOLD = re.compile(r"\*\*[^*]++\*\*:?")
_TOTAL = re.compile(rf"{vocabulary.TOTAL}\W*+", re.IGNORECASE)
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_WORD = re.compile(r"\w")
_PARALLEL = re.compile(rf"\[?P\]?|{vocabulary.YES}|[\u2705\u2713\u2714]", re.IGNORECASE)


@dataclass(eq=False)
class TaskRow:
    row: Row
    columns: Columns
    section: Section
    group_line: int
    """The line of its table's header, or of the row that is a title over it."""
    number: str
    """Its id as the file spells it. Empty if it has none."""
    title: str
    """Empty if the row only says more about a task of another table."""
    repeats: list["TaskRow"] = field(default_factory=list)
    """The rows of other tables that are about the same task."""

    @property
    def line(self) -> int:
        return self.row.line

    @property
    def label(self) -> str:
        return one_line(self.number or self.title, 70)

    @property
    def text(self) -> str:
        """The task. It has nothing that changes as work goes on, such as a date or an owner."""
        texts = [_without_state(self.row.cells[index]) for index in self.columns.texts]
        first, *others = [with_line_breaks(text) for text in texts if text]
        if self.columns.id is not None:
            first = f"{self.number} {first}".strip()
        return "\n\n".join([first, *others])

    @property
    def is_marked_parallel(self) -> bool:
        cells = self.row.cells
        if any(_PARALLEL.fullmatch(plain(cells[index])) for index in self.columns.parallel):
            return True
        return any(map(is_marked_parallel, cells))


def read_rows(columns: Columns, sections: Sections, name: str) -> Iterator[TaskRow]:
    """Yield the rows, but for those that are empty, a title over others, or a total."""
    width = len(columns.table.header)
    group_line = columns.table.line
    for row in columns.table.rows:
        if any(row.cells[width:]):
            raise ConductorError(
                f"{name}, line {row.line + 1}: the row has more cells than its table has columns",
                "Write a `|` in the text as `\\|`.",
            )
        filled = [cell for cell in row.cells if cell]
        if len(filled) == 1 and width > 1 and _BOLD.fullmatch(filled[0]):
            group_line = row.line
            continue
        if row.cells == columns.table.header:
            continue
        number, title = _number_and_title(row, columns)
        is_total = not id_in(number) and _TOTAL.fullmatch(number or title)
        if (number or title) and not is_total:
            yield TaskRow(row, columns, sections.at(row.line), group_line, number, title)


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
    marked = in_column or _marked_in_text(task)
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


def with_line_breaks(cell: str) -> str:
    return "\n".join(line.strip() for line in _LINE_BREAK.split(cell))


def _number_and_title(row: Row, columns: Columns) -> tuple[str, str]:
    texts = [without_marks(_LINE_BREAK.sub(" ", row.cells[index])) for index in columns.texts]
    title = without_parallel_marks(next((text for text in texts if _WORD.search(text)), ""))
    if columns.id is not None:
        cell = row.cells[columns.id]
        if _WORD.search(cell):
            return id_in(cell) or without_marks(cell), title
        return "", title
    start = _ID_BEFORE_TEXT.match(title)
    if start:
        return start[1], title[start.end() :].lstrip("-\u2013\u2014 ")
    return "", title


def _without_state(cell: str) -> str:
    return without_parallel_marks(_TICK.sub("", _BOX.sub("", cell)))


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
    indexes = [index for index in [task.columns.id, *task.columns.texts[:1]] if index is not None]
    for index in indexes:
        cell = task.row.cells[index]
        box = _BOX.match(cell)
        if _TICK.search(cell):
            return "finished"
        if _STRUCK_OUT.fullmatch(cell):
            return "cancelled"
        if box:
            return statuses.of_cell(box[0])
    return None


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
