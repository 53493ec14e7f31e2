"""What each row of a table of tasks says."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from conductor.errors import ConductorError
from conductor.plan.importers import statuses, vocabulary
from conductor.plan.importers.sections import Section, Sections
from conductor.plan.importers.table_columns import Columns, id_in, without_marks
from conductor.plan.importers.tables import Row, plain
from conductor.plan.importers.units import NUMBER, is_marked_parallel, without_parallel_marks
from conductor.text import one_line

_ID_BEFORE_TEXT = re.compile(rf"({NUMBER}|[A-Z]{{1,10}}-\d++|\d++(?=[.)] ))(?:[.:)]? |\uff1a)")
_BOLD = re.compile(r"\*\*[^*]++\*\*:?")
_PHASE = re.compile(r"(?:Phase|Stage|Wave|Sprint|Milestone) [\d.]++(?! \w)", re.IGNORECASE)
# `Phase 1`, `Week 2`, `EPIC-12` or `Part B`, but not a chapter such as `3. Tasks`.
_PHASE_HEADING = re.compile(r"[^\W\d][ -]\d{1,3}\b|\b(?i:phase|stage|part) [A-Z]\b")
_TOTAL = re.compile(
    rf"(?:(?:grand|estimated|phase [\d.]++) )?{vocabulary.TOTAL}"
    r"(?: (?:estimated?|effort|hours|days|time|points|tasks))*+(?: \([^()]*+\))?\W*+",
    re.IGNORECASE,
)
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_WORD = re.compile(r"\w")
_PARALLEL = re.compile(rf"\[?P\]?|{vocabulary.YES}|[\u2705\u2713\u2714]", re.IGNORECASE)
_SERIAL = re.compile(rf"{vocabulary.NO}|[\u274c\u2717\u2718]", re.IGNORECASE)


@dataclass(eq=False)
class TaskRow:
    row: Row
    columns: Columns
    section: Section
    group_line: int
    """The line of its table's header, or of the title row or first row of its phase."""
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
        title, *details = [self.row.cells[index] for index in self.columns.texts]
        texts = [without_parallel_marks(cell) for cell in [statuses.without_mark(title), *details]]
        first, *others = [with_line_breaks(text) for text in texts if text]
        if self.columns.id is not None:
            first = f"{self.number} {first}".strip()
        return "\n\n".join([first, *others])

    @property
    def phase_section(self) -> Section | None:
        """The nearest section over it that is called `Phase 1` or the like."""
        sections = reversed(self.section.trail)
        return next(
            (each for each in sections if _PHASE_HEADING.search(each.english_title[:200])), None
        )

    @property
    def status_cell(self) -> str:
        if self.columns.status is None:
            return ""
        return self.row.cells[self.columns.status]

    @property
    def is_marked_parallel(self) -> bool:
        cells = self.row.cells
        if any(_PARALLEL.fullmatch(plain(cells[index])) for index in self.columns.parallel):
            return True
        return any(map(is_marked_parallel, cells))

    @property
    def is_marked_serial(self) -> bool:
        cells = self.row.cells
        return any(_SERIAL.fullmatch(plain(cells[index])) for index in self.columns.parallel)


def read_rows(columns: Columns, sections: Sections, name: str) -> Iterator[TaskRow]:
    """Yield the rows, but for those that are empty, a title over others, or a total."""
    width = len(columns.table.header)
    group_line = columns.table.line
    title_lines = _lines_of_titles(columns)
    phase: list[str] = []
    previous = None
    for row in columns.table.rows:
        if any(row.cells[width:]):
            raise ConductorError(
                f"{name}, line {row.line + 1}: the row has more cells than its table has columns",
                "Write a `|` in the text as `\\|`.",
            )
        if row.line in title_lines:
            group_line = row.line
            continue
        if row.cells == columns.table.header:
            continue
        # A phase may be named only in its first row.
        its_phase = [row.cells[index] for index in columns.phases if index != columns.id]
        if any(its_phase) and its_phase != phase:
            phase = its_phase
            group_line = row.line
        number, title = _number_and_title(row, columns)
        is_total = not id_in(number) and _TOTAL.fullmatch(number or title)
        if (number or title) and not is_total:
            task = TaskRow(row, columns, sections.at(row.line), group_line, number, title)
            _refuse_possible_header(task, name)
            if previous:
                _refuse_wrapped_text(previous, task, name)
            yield task
            previous = task


def as_task(row: Row, columns: Columns, sections: Sections) -> TaskRow:
    """Read a row that will not run, and so is never refused for its form."""
    number, title = _number_and_title(row, columns)
    return TaskRow(row, columns, sections.at(row.line), columns.table.line, number, title)


def with_line_breaks(cell: str) -> str:
    return "\n".join(line.strip() for line in _LINE_BREAK.split(cell))


def _lines_of_titles(columns: Columns) -> set[int]:
    """Find the rows that are only a title, such as `**Backend**`."""
    if len(columns.table.header) == 1:
        return set()
    rows = columns.table.rows
    without_id = [row for row in rows if columns.id is None or not id_in(row.cells[columns.id])]
    standing_out = [row for row in without_id if _BOLD.fullmatch(_start_of(row, columns))]
    if len(without_id) < len(rows):
        # Among rows with ids, `Phase 2` needs no bold.
        standing_out += [row for row in without_id if _names_a_phase(_start_of(row, columns))]
    elif len(standing_out) == sum(any(row.cells) for row in rows):
        # That is how this table writes its tasks.
        return set()
    lines = set()
    for row in standing_out:
        filled = {index for index, cell in enumerate(row.cells) if cell}
        if len(filled) == 1 or filled <= set(columns.id_and_title):
            lines.add(row.line)
    return lines


def _start_of(row: Row, columns: Columns) -> str:
    """Return its id, else its title, else its first cell that is filled in."""
    cells = [statuses.without_mark(row.cells[index]) for index in columns.id_and_title]
    return next((cell for cell in [*cells, *row.cells] if cell), "")


def _names_a_phase(cell: str) -> bool:
    return bool(_PHASE.match(vocabulary.with_english_start(plain(cell))))


def _refuse_possible_header(task: TaskRow, name: str) -> None:
    if not task.row.is_over_rule or id_in(task.number):
        return
    # A header would have no status either.
    if task.columns.status is None or not statuses.of_cell(task.status_cell):
        raise ConductorError(
            f"{name}, line {task.line + 1}: the row may be a task, or the header of another table",
            "Put a blank line above it, or remove the `|---|` under it.",
        )


def _refuse_wrapped_text(previous: TaskRow, task: TaskRow, name: str) -> None:
    lacks_id = task.columns.id is not None and not task.number
    if lacks_id and task.title[0].islower() and previous.number and previous.title[:1].isupper():
        raise ConductorError(
            f"{name}, line {task.line + 1}: the row may be a task, or the rest of {previous.label}",
            "Give it an id, or join it to the row above with `<br>`.",
        )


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
