"""The rows of a Markdown plan's tables, as units of work."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from conductor.plan import size_limits
from conductor.plan.importers import row_statuses, statuses, table_notes, table_rows, title_rows
from conductor.plan.importers.ids import slug, valid_ids
from conductor.plan.importers.sections import Section, Sections
from conductor.plan.importers.statuses import Status
from conductor.plan.importers.table_columns import Columns, id_in
from conductor.plan.importers.table_dependencies import (
    Dependencies,
    TasksByName,
    read_dependencies,
)
from conductor.plan.importers.table_rows import TaskRow, with_line_breaks
from conductor.plan.importers.table_search import PlanTables, mentions_tasks
from conductor.plan.importers.tables import plain, says_something
from conductor.plan.importers.units import Unit, unclear
from conductor.plan.markdown import Outline
from conductor.text import one_line

_REASONS: dict[Status, str] = {
    "cancelled": "it is marked as skipped",
    "deferred": "it is marked as deferred",
    "blocked": "it is marked as blocked",
}


class TableTasks(NamedTuple):
    units: list[Unit]
    rows: dict[int, TaskRow]
    """By line."""
    left_out: list[str]


def read_tasks(found: PlanTables, outline: Outline, sections: Sections, name: str) -> TableTasks:
    """Read the rows, finished ones too, so that ticking one changes no other's id or text."""
    rows = [row for each in found.of_tasks for row in table_rows.read_rows(each, sections, name)]
    tasks = _without_repeats([row for row in rows if row.title], name)
    size_limits.check_workstreams(name, len(tasks))
    left_out = [f"{row.label}: its row has no text" for row in rows if not row.title]
    left_out += [
        f"the table at line {columns.table.line + 1}: other tables have its tasks, "
        "so it is only read as text"
        for columns in found.overviews
    ]
    left_out += [
        f"the table at line {columns.table.line + 1}: it is taken for a log, so no row of it runs"
        for columns in found.logs
        if columns.texts
    ]
    left_out += _add_other_tables(found.others, tasks, sections, name)

    status = row_statuses.read_statuses(tasks, outline, name)
    parts = title_rows.find_parts(tasks)
    status = title_rows.with_statuses_of_titles(status, parts)
    closed = {task for task, its in status.items() if its in ("finished", "cancelled")}
    dependencies = read_dependencies(tasks, closed, name)
    dependencies = table_notes.with_notes(dependencies, tasks, closed, name)
    links = title_rows.between_tasks(dependencies.links, parts, name)
    unclear_parts = {task for title in dependencies.unclear for task in parts.get(title, [])}
    dependencies = Dependencies(links, dependencies.stated, dependencies.unclear | unclear_parts)
    tasks = [task for task in tasks if task not in parts]
    reasons = _reasons_not_to_run(status, dependencies, TasksByName(tasks, name))
    left_out += [f"{task.label}: {reasons[task]}" for task in tasks if task in reasons]

    to_run = {task for task in tasks if task not in closed and task not in reasons}
    units = list(_units(tasks, to_run, dependencies))
    by_line = {row.line: row for task in tasks for row in [task, *task.repeats]}
    return TableTasks(units, by_line, left_out)


def _without_repeats(rows: list[TaskRow], name: str) -> list[TaskRow]:
    """A second table, with other columns, may list the same tasks again."""
    tasks = []
    by_id: dict[str, TaskRow] = {}
    by_title: dict[str, TaskRow] = {}
    repeating_tables = _tables_that_repeat_titles(rows)
    for row in rows:
        title = row.title.lower()
        # Whole numbers may start again in each table.
        has_own_id = bool(row.number) and not row.number.isdigit()
        if has_own_id:
            first = by_id.setdefault(row.number, row)
        elif row.columns in repeating_tables:
            first = by_title.get(title, row)
        else:
            first = row
        by_title.setdefault(title, row)
        has_other_columns = first.columns.table.header != row.columns.table.header
        if has_other_columns and first.title.lower() == title:
            first.repeats.append(row)
        elif has_own_id and first is not row and (has_other_columns or first.title == row.title):
            lines = f"{first.line + 1} and {row.line + 1}"
            raise unclear(name, f"the task {row.label} is at lines {lines}")
        else:
            tasks.append(row)
    _refuse_reused_ids(tasks, name)
    return tasks


def _refuse_reused_ids(tasks: list[TaskRow], name: str) -> None:
    """An id in a second table may be the same task in other words, unless the ids start again."""
    with_ids = [task for task in tasks if id_in(task.number) and not task.number.isdigit()]
    # What repeats within a table, such as the priority `P1`, is no name of one task.
    counts = Counter((task.columns, task.number) for task in with_ids)
    without_names = {columns for (columns, _), count in counts.items() if count > 1}
    first_ids: dict[tuple[Section | None, str], str] = {}
    latest: dict[str, TaskRow] = {}
    for task in with_ids:
        if task.columns in without_names:
            continue
        phase = task.phase_section
        # `BUG-1` and `TASK-1` are counted apart.
        series = task.number.rstrip("0123456789")
        first_ids.setdefault((phase, series), task.number)
        earlier = latest.get(task.number)
        latest[task.number] = task
        if earlier is None:
            continue
        earlier_phase = earlier.phase_section
        is_new_phase = bool(phase and earlier_phase and phase is not earlier_phase)
        if not is_new_phase or first_ids[phase, series] != first_ids[earlier_phase, series]:
            lines = f"{earlier.line + 1} and {task.line + 1}"
            raise unclear(name, f"the task {task.label} is at lines {lines}")


def _tables_that_repeat_titles(rows: list[TaskRow]) -> set[Columns]:
    """Find those with mostly the titles of earlier tables, or with most titles of one of them.

    One equal title shows nothing: each phase may have its `Write tests`.
    """
    first_tables: dict[str, Columns] = {}
    repeated: Counter[Columns] = Counter()
    shared: Counter[tuple[Columns, Columns]] = Counter()
    for row in rows:
        earlier = first_tables.setdefault(row.title.lower(), row.columns)
        if earlier is not row.columns:
            repeated[row.columns] += 1
            shared[earlier, row.columns] += 1
    sizes = Counter(row.columns for row in rows)
    found = {table for table, count in repeated.items() if 2 * count > sizes[table]}
    found.update(later for (earlier, later), count in shared.items() if 2 * count > sizes[earlier])
    return found


def _add_other_tables(
    tables: list[Columns], tasks: list[TaskRow], sections: Sections, name: str
) -> Iterator[str]:
    """Give the tasks their rows in a table such as `Task | Depends on`, and note the others."""
    by_name = TasksByName(tasks, name)
    for columns in tables:
        is_under_tasks = mentions_tasks(sections.at(columns.table.line))
        if columns.texts and (columns.tracks_work or columns.has_task_codes or is_under_tasks):
            line = columns.table.line + 1
            yield f"the table at line {line}: it has no column `Task`, so it is only read as text"
        if not columns.is_about_tasks_elsewhere:
            continue
        for row in table_rows.read_rows(columns, sections, name):
            task = by_name.find(row.number, row)
            if task:
                task.repeats.append(row)
            elif columns.names_tasks and columns.id == 0:
                yield f"{row.label}: its row has no text"


def _reasons_not_to_run(
    status: dict[TaskRow, Status], dependencies: Dependencies, by_name: TasksByName
) -> dict[TaskRow, str]:
    dependants = defaultdict(list)
    for link in dependencies.links:
        dependants[link.needed].append(link.waiting)
    needed: dict[TaskRow, set[TaskRow]] = defaultdict(set)
    for link in dependencies.links:
        needed[link.waiting].add(link.needed)
    reasons = {task: _REASONS[its] for task, its in status.items() if its in _REASONS}
    for task in needed.keys() - dependencies.unclear:
        # The run waits for its dependencies anyway.
        if status[task] == "blocked" and _is_blocked_only_by(needed[task], task, by_name):
            del reasons[task]

    postponed = [task for task in reasons if status[task] != "cancelled"]
    while postponed:
        task = postponed.pop()
        for dependant in dependants[task]:
            if dependant not in reasons and status[dependant] != "finished":
                reasons[dependant] = f"it waits for {task.label}, which is left out"
                postponed.append(dependant)
    return reasons


def _is_blocked_only_by(needed: set[TaskRow], task: TaskRow, by_name: TasksByName) -> bool:
    """Say whether its own row calls it blocked, and gives no cause other than these tasks."""
    rows = [row for row in [task, *task.repeats] if statuses.of_cell(row.status_cell) == "blocked"]
    blockers = [(word, row) for row in rows for word in statuses.blockers_in(row.status_cell)]
    return bool(rows) and all(by_name.find(word, row) in needed for word, row in blockers)


def _units(
    tasks: list[TaskRow], to_run: set[TaskRow], dependencies: Dependencies
) -> Iterator[Unit]:
    needed_lines: dict[TaskRow, dict[int, int]] = defaultdict(dict)
    for link in dependencies.links:
        needed_lines[link.waiting][link.needed.line] = link.line
    ids = valid_ids([task.number or slug(task.title.lower()) for task in tasks])
    descriptions = [task.text + task.section.part_of for task in tasks]
    copies = Counter(descriptions)
    for task, id, description in zip(tasks, ids, descriptions, strict=True):
        if copies[description] > 1:
            # As with equal items: deleting one that has landed must not make the next count as it.
            description += f"\n\nThis task is listed {copies[description]} times."
        open_lines = []
        if task in to_run:
            open_lines = [row.line for row in row_statuses.rows_with_status(task) or [task]]
        yield Unit(
            id=id,
            title=one_line(task.title),
            description=description,
            section=task.section,
            lines=[task.line],
            open_lines=open_lines,
            is_parallel=_is_parallel(task, dependencies),
            criteria=_criteria(task),
            context=_other_cells(task),
            parent_line=task.group_line,
            needed_lines=needed_lines[task],
        )


def _is_parallel(task: TaskRow, dependencies: Dependencies) -> bool:
    """A row that says all that it needs waits for no other row of its table."""
    if task in dependencies.unclear or task.is_marked_serial:
        return False
    return task in dependencies.stated or task.is_marked_parallel


def _criteria(task: TaskRow) -> list[str]:
    cells = [task.row.cells[index] for index in task.columns.criteria]
    lines = [line for cell in cells for line in with_line_breaks(cell).splitlines()]
    return [line for line in lines if says_something(line)]


def _other_cells(task: TaskRow) -> list[str]:
    lines = []
    for index in task.columns.others:
        cell = task.row.cells[index]
        if says_something(cell):
            header = one_line(plain(task.columns.table.header[index][:200]), 40)
            lines.append(f"{header}: {with_line_breaks(cell)}")
    return ["\n".join(lines)]
