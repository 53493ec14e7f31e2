"""Which parts of a Markdown plan are its tasks.

They are the items that have ids, else the numbered task or story headings, else the rows of its
tables of tasks or the plain items.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from conductor.plan import size_limits
from conductor.plan.importers import (
    statuses,
    table_or_checklist,
    table_search,
    table_summaries,
    table_tasks,
    task_headings,
    unread,
    vocabulary,
)
from conductor.plan.importers.boxes import Boxes
from conductor.plan.importers.checklist_items import Item, read_items
from conductor.plan.importers.ids import valid_ids
from conductor.plan.importers.sections import Section, Sections
from conductor.plan.importers.table_columns import Columns
from conductor.plan.importers.table_rows import TaskRow
from conductor.plan.importers.task_headings import Label
from conductor.plan.importers.units import Unit, unclear
from conductor.plan.markdown import Outline
from conductor.text import listing

_PHASE = re.compile(r"\W*+Phase\b", re.IGNORECASE)
_START_OF_OPEN_STEP = re.compile(r"[-*+] \[ \] [*_]*+|\*\*")
_STEP = re.compile(r"Step (\d{1,4})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Tasks:
    units: list[Unit]
    groups: list[Unit]
    """The items that are only a title for other items."""
    left_out: list[str]
    rows: dict[int, TaskRow] = field(default_factory=dict)
    """By line, if the tasks are in tables."""
    boxes_beside_rows: list[int] = field(default_factory=list)
    """The lines of the open plain boxes that were passed over for the rows."""
    tables_beside: list[Columns] = field(default_factory=list)
    """The tables that may be about the tasks, if those are headings or boxes."""

    @property
    def header_lines(self) -> set[int]:
        """The headers of the tables of tasks, with their rules."""
        starts = {row.columns.table.line for row in self.rows.values() if row.title}
        return starts | {start + 1 for start in starts}


def find_tasks(outline: Outline, sections: Sections, boxes: Boxes, name: str) -> Tasks:
    items = read_items(outline, sections, boxes, name)
    labels = task_headings.find_headings(outline, sections, boxes)
    size_limits.check_workstreams(name, len(labels))
    with_ids = _with_ids(items, labels, boxes)
    headings = list(labels)
    lines_of_items = {line for item in items for line in item.unit.lines}
    tables = table_search.find_tables(outline, sections, lines_of_items)
    notes_on_tables = []
    if with_ids:
        places = [item.unit.section for item in with_ids]
        headings = task_headings.without_own_tasks(headings, places)
        # An item that was added to a numbered list without a number is a task all the same.
        lists = set(places)
        lists.update(section for section in sections.all if _PHASE.match(section.english_title))
        whole = set(headings)
        lists = {section for section in lists if whole.isdisjoint(section.trail)}
        chosen = [item for item in items if item.unit.section in lists]
        chosen = [item for item in chosen if item.number or item.line not in boxes.checks]
    elif headings:
        chosen = []
    else:
        chosen = [item for item in items if item.line not in boxes.checks]
        table_search.refuse_rows_without_header(outline, name)
        if not table_summaries.is_summary(tables.of_tasks, chosen):
            if table_or_checklist.tables_are_the_tasks(tables, chosen, sections, name):
                return _from_tables(tables, items, outline, sections, boxes, name)
            passed_over = tables.of_tasks + table_or_checklist.that_may_list_tasks(tables, sections)
            notes_on_tables = list(unread.tables(passed_over))
        _refuse_steps_of_several_tasks(chosen, boxes, name)

    units = [item.unit for item in chosen if not item.is_group]
    groups = [item.unit for item in chosen if item.is_group]
    if headings:
        _refuse_repeated_headings(headings, labels, name)
        _refuse_hidden_headings(outline, labels, name)
        heading_units = _heading_units(headings, labels, units, outline, boxes, name)
        units = sorted([*units, *heading_units], key=lambda unit: unit.lines[0])
    if not units and not boxes.left_out and not tables.left_out:
        if items:
            raise unclear(name, "its boxes are criteria or questions, under no numbered task")
        raise unclear(name, "it has no checklist, no numbered task headings and no table of tasks")

    taken = {line for unit in [*units, *groups] for line in unit.lines}
    other_items = [item for item in items if item.line not in taken]
    if headings:
        _refuse_steps_outside_tasks(taken, outline, name)
    summaries = [columns for columns in tables.of_tasks if columns.table.line not in taken]
    references = [columns for columns in tables.others if columns.is_about_tasks_elsewhere]
    table_summaries.refuse_closed_only_in_table(
        [*summaries, *references, *tables.logs], units, name
    )
    if not notes_on_tables:
        notes_on_tables = list(table_summaries.rows_with_no_task(summaries, [*units, *groups]))
    left_out = [
        *boxes.left_out,
        *unread.headings(labels, units, outline, boxes),
        *unread.sections(sections, labels, units, other_items),
        *unread.items(other_items),
        *unread.bullets(units, outline),
        *notes_on_tables,
        *tables.left_out,
    ]
    others = [each for each in tables.others if each.names_tasks or each.is_about_tasks_elsewhere]
    beside = [*tables.of_tasks, *tables.overviews, *others]
    return Tasks(units, groups, left_out, tables_beside=beside)


def _from_tables(
    tables: table_search.PlanTables,
    items: list[Item],
    outline: Outline,
    sections: Sections,
    boxes: Boxes,
    name: str,
) -> Tasks:
    tasks = table_tasks.read_tasks(tables, outline, sections, name)
    if not tasks.units:
        line = tables.of_tasks[0].table.line + 1
        raise unclear(name, f"no row of the table at line {line} has a task's text")
    table_summaries.refuse_closed_only_in_table(tables.logs, tasks.units, name)
    left_out = [
        *tasks.left_out,
        *tables.left_out,
        *boxes.left_out,
        *unread.sections(sections, {}, tasks.units, items),
        *unread.items(items),
    ]
    beside = [item.line for item in items if item.unit.is_open and item.line not in boxes.checks]
    return Tasks(tasks.units, [], left_out, tasks.rows, beside)


def _with_ids(items: list[Item], labels: dict[Section, Label], boxes: Boxes) -> list[Item]:
    with_ids = []
    for item in items:
        if not item.number:
            continue
        is_code = item.number.startswith("T")
        # Next to task headings, `1.` only counts the steps of a task.
        is_step = bool(labels) and item.number.isdigit()
        is_criterion = item.line in boxes.checks and (bool(labels) or item.number.isdigit())
        if is_code or not (is_step or is_criterion):
            with_ids.append(item)
    if len(with_ids) == 1 and not with_ids[0].number.startswith("T"):
        # One number is no numbering: it may be a version, as in "2.0 release notes".
        return []
    return with_ids


def _heading_units(
    headings: list[Section],
    labels: dict[Section, Label],
    item_units: list[Unit],
    outline: Outline,
    boxes: Boxes,
    name: str,
) -> Iterator[Unit]:
    item_ids = [unit.id for unit in item_units]
    ids = valid_ids(item_ids + [labels[section].id for section in headings])[len(item_ids) :]
    spans = task_headings.spans(headings)
    for section, span, id in zip(headings, spans, ids, strict=True):
        if item_units:
            # The sections after it may hold the items.
            span = range(section.start, section.end)
        unit = task_headings.as_unit(section, span, id, outline, boxes)
        if unit.is_open:
            statuses.refuse_unclear_ending(section, name)
        yield unit


def _refuse_steps_of_several_tasks(items: list[Item], boxes: Boxes, name: str) -> None:
    first_steps = [item.line for item in items if boxes.steps.get(item.line) == 1]
    if len(first_steps) > 1:
        lines = listing(str(line + 1) for line in first_steps)
        raise unclear(name, f"steps start again at lines {lines}, under no numbered task")


def _refuse_steps_outside_tasks(taken: set[int], outline: Outline, name: str) -> None:
    """A stray heading or fence cuts a task short, which is told by its steps going on after it."""
    previous = 0
    for number, line in enumerate(outline.lines):
        start = _START_OF_OPEN_STEP.match(line)
        if start is None or number in taken:
            continue
        step = _STEP.match(vocabulary.with_english_start(line[start.end() :]))
        if step is None:
            continue
        if int(step[1]) > previous + 1:
            raise unclear(name, f"the step at line {number + 1} is under no numbered task")
        previous = int(step[1])


def _refuse_repeated_headings(
    headings: list[Section], labels: dict[Section, Label], name: str
) -> None:
    first_lines: dict[Label, int] = {}
    for section in headings:
        first_line = first_lines.setdefault(labels[section], section.start)
        if first_line != section.start:
            lines = f"{first_line + 1} and {section.start + 1}"
            raise unclear(name, f"the same task is at lines {lines}")


def _refuse_hidden_headings(outline: Outline, labels: dict[Section, Label], name: str) -> None:
    """A fence that lacks its end hides the next task, which is told by its number."""
    ids = {label.id for label in labels.values()}
    levels = {section.level for section in labels}
    for number in sorted(outline.code_lines):
        if number >= len(outline.lines):
            break
        hashes, _, title = outline.lines[number].partition(" ")
        if set(hashes) != {"#"} or len(hashes) not in levels:
            continue
        label = task_headings.label_of(title)
        if label and label.id not in ids and _id_before(label.id) in ids:
            raise unclear(name, f"the task at line {number + 1} is inside a code fence")


def _id_before(id: str) -> str | None:
    stem = id.rstrip("0123456789")
    digits = id.removeprefix(stem)
    if not 0 < len(digits) < 9:
        return None
    width = len(digits) if digits.startswith("0") else 1
    return f"{stem}{int(digits) - 1:0{width}}"
