"""A table that lists again the tasks that a Markdown plan has elsewhere."""

import re
from collections import defaultdict
from collections.abc import Iterator

from conductor.errors import ConductorError
from conductor.plan.importers import row_statuses, statements, statuses, vocabulary
from conductor.plan.importers.checklist_items import Item
from conductor.plan.importers.statuses import Status
from conductor.plan.importers.table_columns import Columns, id_in, without_marks
from conductor.plan.importers.tables import Row
from conductor.plan.importers.units import Unit
from conductor.text import one_line

_WORD = re.compile(r"[^\W_]++")
_MOST_WORDS_COMPARED = 6
# Room for a label such as `Phase 1.2` before the words that are compared.
_MOST_WORDS_SKIPPED = 3

Words = tuple[str, ...]


def is_summary(tables: list[Columns], items: list[Item]) -> bool:
    """Say whether most rows are written out elsewhere, as an item or as a heading over items."""
    if not tables:
        return False
    written_out = _written_out([item.unit for item in items])
    rows = [_names(row, columns) for columns in tables for row in columns.table.rows]
    return 2 * sum(not written_out.isdisjoint(names) for names in rows) > len(rows)


def refuse_closed_only_in_table(tables: list[Columns], units: list[Unit], name: str) -> None:
    """Refuse a task that would run, although a summary or a log calls it finished or set aside."""
    by_key: dict[Words, list[Unit]] = defaultdict(list)
    for unit in units:
        for key in {words_of(unit.title), _key_of_id(unit.id)} - {()}:
            by_key[key].append(unit)
    for columns in tables:
        for row in columns.table.rows:
            status = _status(row, columns)
            if status in (None, "open") or _waits_only_for_tasks(row, columns):
                continue
            for key in _keys_of_row(row, columns):
                same = by_key[key]
                if len(same) == 1 and same[0].is_open:
                    raise ConductorError(
                        f"{name}: {same[0].id} is {status} in the table at line {row.line + 1}, "
                        f"but not at line {same[0].lines[0] + 1}",
                        "Mark it there too, or change its status in the table.",
                    )


def rows_with_no_task(tables: list[Columns], units: list[Unit]) -> Iterator[str]:
    """Name the open rows that are missing from the tasks, in each table that has some of them."""
    written_out = _written_out(units) | {words_of(unit.id) for unit in units}
    numbers = {unit.id.rpartition("-")[2] for unit in units}
    for columns in tables:
        rows = columns.table.rows
        missing = [row for row in rows if written_out.isdisjoint(_names(row, columns))]
        if len(missing) == len(rows):
            continue
        for row in missing:
            id = "" if columns.id is None else id_in(row.cells[columns.id])
            # A row with no id, among rows with ids, is a total or a title.
            if columns.id is not None and (not id or id in numbers):
                continue
            label = one_line(f"{id} {_title(row, columns)}".strip(), 70)
            if label and _status(row, columns) != "finished":
                yield f"{label}: it is only in the table at line {columns.table.line + 1}"


def _key_of_id(id: str) -> Words:
    """Make `T1`, `task-1` and `1` the same."""
    if not statements.is_name(id):
        return words_of(id)
    [(name, _)] = statements.names_in(id)
    return name


def _keys_of_row(row: Row, columns: Columns) -> list[Words]:
    """Beside a title, an id may count anything, so it is used only where there is no title."""
    index = columns.texts[0] if columns.texts else columns.id
    assert index is not None
    text = without_marks(row.cells[index][:200])
    if text.isdigit() and not columns.names_tasks:
        return []
    names = statements.names_at_start(vocabulary.with_english_names(text))
    return [words_of(text), *(name for name, _ in statements.names_in(names))]


def _waits_only_for_tasks(row: Row, columns: Columns) -> bool:
    """Say whether it is called blocked, and all that it names as the cause has a number."""
    if columns.status is None or _status(row, columns) != "blocked":
        return False
    cells = [row.cells[index] for index in [columns.status, *columns.needs]]
    blockers = [word for cell in cells for word in statuses.blockers_in(cell)]
    return bool(blockers) and all(map(id_in, blockers))


def _written_out(units: list[Unit]) -> set[Words]:
    titles = {unit.title for unit in units}
    titles.update(section.title for unit in units for section in unit.section.trail)
    return {start for title in titles for start in starts_of(title)}


def _title(row: Row, columns: Columns) -> str:
    return without_marks(row.cells[columns.texts[0]])


def _status(row: Row, columns: Columns) -> Status | None:
    if columns.status is None:
        return None
    if "finished" in row_statuses.further_statuses(row, columns).values():
        return "finished"
    return statuses.of_cell(row.cells[columns.status], columns.is_yes_or_no)


def _names(row: Row, columns: Columns) -> list[Words]:
    names = [words_of(_title(row, columns))[:_MOST_WORDS_COMPARED]]
    if columns.id is not None:
        id = id_in(row.cells[columns.id])
        if not id.isdigit():
            names.append(words_of(id))
    return names


def starts_of(title: str) -> set[Words]:
    words = words_of(title)
    return {
        words[start : start + length]
        for start in range(min(len(words), _MOST_WORDS_SKIPPED + 1))
        for length in range(1, _MOST_WORDS_COMPARED + 1)
    }


def words_of(text: str) -> Words:
    return tuple(_WORD.findall(text[:200].lower()))
