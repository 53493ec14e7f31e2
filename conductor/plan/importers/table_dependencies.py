"""The columns of a table that say which task needs which."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from conductor.errors import ConductorError
from conductor.plan import size_limits
from conductor.plan.importers import vocabulary
from conductor.plan.importers.table_columns import ID
from conductor.plan.importers.table_rows import TaskRow, with_line_breaks
from conductor.plan.importers.tables import plain
from conductor.text import one_line

# A question mark, an arrow up or a ditto mark does not say that a task needs nothing.
_SIGNS = r'[^\w?\uff1f\u2191\u2b06^"\u3003]*+'
_NOTHING = re.compile(rf"{_SIGNS}(?:{vocabulary.NONE}{_SIGNS})?", re.IGNORECASE)
_REMARK = re.compile(r"\([^()]*+\)")
_ONLY_INFORMS = re.compile(r"\((?:see|(?:can run )?(?:in )?parallel)\b", re.IGNORECASE)
_SEPARATOR = re.compile(rf"[,;+&/]| {vocabulary.AND} ", re.IGNORECASE)
_WORD_FOR_TASK = re.compile(r"\b(?:tasks?|stor(?:y|ies)|steps?) (?=#?\w*+(?<=\d))", re.IGNORECASE)
_RANGE = re.compile(r"\.\.\.?|[\u2013\u2014\u2026~]| - | to | through ")
_ID = re.compile(ID)
_ID_IN_TEXT = re.compile(rf"(?<![\w.#-]){ID}")
_LEADING_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)")
_DIGITS = re.compile(r"\d++")
_LETTERS_AT_START = re.compile(r"^[a-z-]++")


class Dependency(NamedTuple):
    waiting: TaskRow
    needed: TaskRow
    line: int


class Dependencies(NamedTuple):
    links: list[Dependency]
    stated: set[TaskRow]
    """The tasks that have a column for what they need."""
    unclear: set[TaskRow]
    """The tasks with words that are not understood in such a column, or in `Blocks`."""


class TasksByName:
    """Finds a task by its id, however that is spelt, or by its title."""

    def __init__(self, tasks: list[TaskRow], name: str) -> None:
        self._tasks = tasks
        self._name = name
        self._places = {task: place for place, task in enumerate(tasks)}
        self._shapes = {_shape(task.number) for task in tasks if task.number}
        # Each is there twice: with the line of its table, and with None for any table.
        self._by_key: dict[tuple[int | None, str], list[TaskRow]] = defaultdict(list)
        for task in tasks:
            number = _key(task.number)
            for key in {number, _LETTERS_AT_START.sub("", number), _key(task.title)} - {""}:
                self._by_key[task.columns.table.line, key].append(task)
                self._by_key[None, key].append(task)

    def find(self, text: str, asking: TaskRow) -> TaskRow | None:
        """Numbers may start again in each table, so the asking row's own table comes first."""
        key = _key(text)
        found = self._by_key.get((asking.columns.table.line, key)) or self._by_key.get((None, key))
        if not found:
            return None
        if len(found) > 1:
            raise ConductorError(
                f"{self._name}, line {asking.line + 1}: `{one_line(text, 60)}` may be the task "
                f"at line {found[0].line + 1} or the one at line {found[1].line + 1}",
                "Give each task an id of its own.",
            )
        return found[0]

    def between(self, first: TaskRow, last: TaskRow) -> list[TaskRow]:
        start, end = sorted([self._places[first], self._places[last]])
        return self._tasks[start : end + 1]

    def looks_like_an_id(self, text: str) -> bool:
        return bool(_ID.fullmatch(text)) and _shape(text) in self._shapes


def read_dependencies(tasks: list[TaskRow], finished: set[TaskRow], name: str) -> Dependencies:
    by_name = TasksByName(tasks, name)
    rows = [(task, row) for task in tasks for row in [task, *task.repeats]]
    # A column in which nothing is filled in says nothing.
    tables_in_use = {row.columns for _, row in rows if any(_cells(row, row.columns.needs))}
    stated = {task for task, row in rows if row.columns in tables_in_use}
    unclear = set()
    links: list[Dependency] = []
    for task, row in rows:
        if task in finished:
            continue
        for piece in pieces(_cells(row, row.columns.needs), row, by_name):
            needed = tasks_named(piece, row, by_name)
            if needed is None:
                _refuse_missing(piece, row, by_name, name)
                unclear.add(task)
                needed = tasks_mentioned(piece, row, by_name)
            links += [Dependency(task, other, row.line) for other in needed if other is not task]
            size_limits.check_dependencies(name, len(links))
        if _has_remark_that_may_order(row, by_name):
            unclear.add(task)
        for piece in pieces(_cells(row, row.columns.blocks), row, by_name):
            waiting = tasks_named(piece, row, by_name)
            if waiting is None:
                unclear.add(task)
                continue
            links += [Dependency(other, task, row.line) for other in waiting if other is not task]
            size_limits.check_dependencies(name, len(links))
    return Dependencies(links, stated, unclear)


def _cells(row: TaskRow, indexes: list[int]) -> list[str]:
    return [row.row.cells[index] for index in indexes]


def _has_remark_that_may_order(row: TaskRow, by_name: TasksByName) -> bool:
    """Find one that is all of a cell, or that names a task, as in `T1 (and T2)`."""
    for cell in _cells(row, row.columns.needs):
        text = vocabulary.with_english_names(plain(cell))
        if _REMARK.fullmatch(text) and not _NOTHING.fullmatch(text):
            return True
        remarks = [remark for remark in _REMARK.findall(text) if not _ONLY_INFORMS.match(remark)]
        if any(tasks_mentioned(remark, row, by_name) for remark in remarks):
            return True
    return False


def pieces(cells: list[str], row: TaskRow, by_name: TasksByName) -> Iterator[str]:
    """Split cells into what should each be a task or a range of tasks."""
    lines = [line for cell in cells for line in with_line_breaks(cell).splitlines()]
    text = plain(", ".join(lines))
    if _NOTHING.fullmatch(text):
        return
    if by_name.find(text, row):
        yield text
        return
    text = _REMARK.sub("", vocabulary.with_english_names(text))
    for piece in _SEPARATOR.split(_WORD_FOR_TASK.sub("", text)):
        words = piece.strip().removesuffix(".").split()
        if all(_ID.fullmatch(word) for word in words):
            yield from words
        elif not _NOTHING.fullmatch(piece):
            yield " ".join(words)


def tasks_named(piece: str, row: TaskRow, by_name: TasksByName) -> list[TaskRow] | None:
    """Return None unless the piece is exactly a task, or a range of tasks."""
    task = by_name.find(piece, row)
    if task:
        return [task]
    if len(piece) > 100:
        return None
    # Ids have hyphens too, so any of them may be the one that makes the range.
    signs = [*_RANGE.finditer(piece), *re.finditer("-", piece)]
    for sign in signs:
        first = by_name.find(piece[: sign.start()].strip(), row)
        last = first and by_name.find(piece[sign.end() :].strip(), row)
        if first and last:
            return by_name.between(first, last)
    return None


def tasks_mentioned(piece: str, row: TaskRow, by_name: TasksByName) -> list[TaskRow]:
    # Amid words, a whole number is as likely to count something else, as in `Phase 2`.
    ids = [id for id in _ID_IN_TEXT.findall(piece) if not id.isdigit()]
    return [task for id in ids if (task := by_name.find(id, row))]


def _refuse_missing(piece: str, row: TaskRow, by_name: TasksByName, name: str) -> None:
    if by_name.looks_like_an_id(piece):
        raise ConductorError(
            f"{name}, line {row.line + 1}: task `{row.label}` depends on a missing task `{piece}`",
            "If that task is in another file and is finished, remove it from this row.",
        )


def _key(text: str) -> str:
    """Make `T007`, `t7` and `#T7` the same."""
    return _LEADING_ZEROS.sub("", text.lower().removeprefix("#"))


def _shape(id: str) -> str:
    return _DIGITS.sub("0", _key(id))
