"""The order that a table states for tasks that are headings or boxes."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product, takewhile

from conductor.errors import ConductorError
from conductor.plan import size_limits
from conductor.plan.importers import statements, statuses, table_notes, table_rows, vocabulary
from conductor.plan.importers.reordering import Need
from conductor.plan.importers.sections import Sections
from conductor.plan.importers.table_columns import Columns
from conductor.plan.importers.table_dependencies import (
    TasksByName,
    pieces,
    tasks_mentioned,
    tasks_named,
)
from conductor.plan.importers.table_rows import TaskRow
from conductor.plan.importers.table_summaries import Words, starts_of, words_of
from conductor.plan.importers.units import Unit


class UnitFinder:
    """Finds the indexes of the units that a row, or some words in one, stand for."""

    def __init__(self, units: list[Unit], by_names: Callable[[str], list[int]]) -> None:
        self._units = units
        self._by_names = by_names
        self._taken = {line for unit in units for line in unit.lines}
        # Under each key, the units of each item or heading that has it, by its line.
        self._by_title: dict[Words, dict[int, list[int]]] = defaultdict(dict)
        self._by_start: dict[Words, dict[int, list[int]]] = defaultdict(dict)
        titles = {unit.lines[0]: unit.title for unit in units}
        indexes = defaultdict(list)
        for index, unit in enumerate(units):
            indexes[unit.lines[0]].append(index)
            for section in unit.section.trail:
                titles[section.start] = section.title
                indexes[section.start].append(index)
        for line, title in titles.items():
            self._by_title[words_of(title)][line] = indexes[line]
            for start in starts_of(title):
                self._by_start[start][line] = indexes[line]
        for index, unit in enumerate(units):
            if not unit.id.removeprefix("task-").isdigit():
                self._by_title[words_of(unit.id.removeprefix("task-"))][unit.lines[0]] = [index]

    def is_inside_a_task(self, columns: Columns) -> bool:
        """Say whether it may list that task's steps, which have numbers of their own."""
        return columns.table.line in self._taken and not columns.is_about_tasks_elsewhere

    def of_words(self, text: str) -> list[int]:
        by_title = _only(self._by_title, text)
        return by_title or self._by_names(vocabulary.with_english_names(text[:200]))

    def of_row(self, row: TaskRow) -> list[int]:
        if not row.number and statements.is_name(row.title):
            return self.of_words(row.title)
        by_title = _only(self._by_title, row.title)
        if by_title or self.is_inside_a_task(row.columns):
            return by_title
        if not row.number.isdigit():
            return self.of_words(row.number or row.title) or _only(self._by_start, row.title)
        return _only(self._by_start, row.title) or self._of_whole_number(row)

    def _of_whole_number(self, row: TaskRow) -> list[int]:
        if row.columns.id in row.columns.phases:
            return self.of_words(f"Phase {row.number}")
        if row.columns.names_stories:
            return self.of_words(f"Story {row.number}")
        if not row.columns.names_tasks:
            return []
        found = self.of_words(row.number)
        # Beside ids such as `T001`, it may only count the rows.
        if found and row.title and self._units[found[0]].id.startswith("T"):
            return []
        return found


def find_needs(
    tables: list[Columns], finder: UnitFinder, sections: Sections, name: str
) -> list[Need]:
    needs: list[Need] = []
    for columns in tables:
        rows = [table_rows.as_task(row, columns, sections) for row in columns.table.rows]
        indexes = {row: finder.of_row(row) for row in rows}
        lists_the_tasks = columns.names_tasks and not finder.is_inside_a_task(columns)
        if not lists_the_tasks and not any(indexes.values()):
            continue
        by_name = TasksByName(rows, name)
        for row in rows:
            for other, is_reversed in _named_in(row, by_name):
                if isinstance(other, str):
                    theirs = finder.of_words(other)
                else:
                    theirs = indexes[other]
                    is_against_the_rows = (other.line > row.line) != is_reversed
                    if is_against_the_rows and lists_the_tasks and not (indexes[row] and theirs):
                        _refuse_unknown_task(other if indexes[row] else row, row, name)
                waiting, needed = (theirs, indexes[row]) if is_reversed else (indexes[row], theirs)
                size_limits.check_dependencies(name, len(needs) + len(waiting) * len(needed))
                needs += _needs(waiting, needed, row.line)
    return needs


def _named_in(row: TaskRow, by_name: TasksByName) -> Iterator[tuple[TaskRow | str, bool]]:
    """Yield each row that it names, or the words if they are no row, and whether that waits."""
    for columns, is_reversed in [(row.columns.needs, False), (row.columns.blocks, True)]:
        for piece in pieces([row.row.cells[index] for index in columns], row, by_name):
            named = tasks_named(piece, row, by_name) or tasks_mentioned(piece, row, by_name)
            for other in named:
                yield other, is_reversed
            if not named:
                # The cell may repeat the verb, as in `after T2`.
                words, _ = next(statements.in_note(piece), (piece, False))
                yield words, is_reversed
    for words, is_reversed in table_notes.statements_of(row):
        named, _ = table_notes.tasks_at_start(words, row, by_name)
        for other in named:
            yield other, is_reversed
        for piece in takewhile(statements.is_name, pieces([words], row, by_name)):
            if not tasks_named(piece, row, by_name):
                yield piece, is_reversed


def _needs(waiting: Sequence[int], needed: Sequence[int], line: int) -> list[Need]:
    # A task that names its own story, or the reverse, orders nothing.
    if not waiting or not needed or not set(waiting).isdisjoint(needed):
        return []
    return [Need([first], [second], line) for first, second in product(waiting, needed)]


def _refuse_unknown_task(unknown: TaskRow, asking: TaskRow, name: str) -> None:
    """The file's order would be wrong, and what to move is not known."""
    if "finished" in (statuses.of_cell(unknown.status_cell), statuses.of_cell(asking.status_cell)):
        return
    raise ConductorError(
        f"{name}, line {asking.line + 1}: a dependency on a later task is unclear, "
        f"since no one heading or box is `{unknown.label}`",
        "Give the row the id or the title of its task.",
    )


def _only(by_words: dict[Words, dict[int, list[int]]], text: str) -> list[int]:
    """Return no units if several items or headings have these words."""
    words = words_of(text)
    if not words or len(by_words[words]) != 1:
        return []
    [indexes] = by_words[words].values()
    return indexes
