"""What a row's other cells, such as `Notes`, say about its order."""

import re
from collections import defaultdict
from collections.abc import Iterator

from conductor.plan import size_limits
from conductor.plan.importers import statements, vocabulary
from conductor.plan.importers.table_dependencies import (
    Dependencies,
    Dependency,
    TasksByName,
    pieces,
    tasks_mentioned,
    tasks_named,
)
from conductor.plan.importers.table_rows import TaskRow, with_line_breaks
from conductor.plan.importers.tables import plain

# As in `T3's form` or `T3 lands`. In `T3 of the last plan`, it is another plan's task.
_NAME_BEFORE_WORDS = re.compile(r"[A-Za-z#][\w.-]*+(?<=\d)(?! (?:of|from|in) )")
_SIDE_BY_SIDE = re.compile(
    r"(?:^|[.;,] )(?:can )?(?:run |be done )?(?:in )?parallel (?:with|to) \S++", re.IGNORECASE
)
_NUMBERED_TASK = re.compile(r"(?:\btask |#)(\d++)", re.IGNORECASE)


def with_notes(
    dependencies: Dependencies, tasks: list[TaskRow], finished: set[TaskRow], name: str
) -> Dependencies:
    """Add what the notes plainly state. Any other hint of order keeps a row in its place."""
    by_name = TasksByName(tasks, name)
    rows = [(task, row) for task in tasks if task not in finished for row in [task, *task.repeats]]
    links = list(dependencies.links)
    unclear = set(dependencies.unclear)
    for task, row in rows:
        for words, is_reversed in statements_of(row):
            named, is_all = tasks_at_start(words, row, by_name)
            if not is_all:
                unclear.add(task)
            for other in named:
                waiting, needed = (other, task) if is_reversed else (task, other)
                if other is not task:
                    links.append(Dependency(waiting, needed, row.line))
            size_limits.check_dependencies(name, len(links))

    linked = defaultdict(set)
    for link in links:
        linked[link.waiting].add(link.needed)
        linked[link.needed].add(link.waiting)
    for task, row in rows:
        if _mentioned(row, by_name) - linked[task] - finished - {task}:
            unclear.add(task)
    return Dependencies(links, dependencies.stated, unclear)


def statements_of(row: TaskRow) -> Iterator[tuple[str, bool]]:
    """Yield what follows each verb such as `needs`, and whether it is that which waits."""
    for note in _texts(row, [*row.columns.texts, *row.columns.notes]):
        yield from statements.in_note(note)


def tasks_at_start(words: str, row: TaskRow, by_name: TasksByName) -> tuple[list[TaskRow], bool]:
    """Return the tasks that the words start with, and whether they are all that is named."""
    found: list[TaskRow] = []
    for piece in pieces([words], row, by_name):
        named = tasks_named(piece, row, by_name)
        if named is not None:
            found += named
            continue
        # After a comma, such a name may as well start the next clause.
        name = _NAME_BEFORE_WORDS.match(piece)
        if name and not found:
            found += tasks_named(name[0], row, by_name) or []
        return found, False
    return found, True


def _mentioned(row: TaskRow, by_name: TasksByName) -> set[TaskRow | None]:
    found: set[TaskRow | None] = set()
    for note in _texts(row, row.columns.notes):
        text = vocabulary.with_english_names(_SIDE_BY_SIDE.sub("", note))
        found.update(tasks_mentioned(text, row, by_name))
        found.update(by_name.find(number, row) for number in _NUMBERED_TASK.findall(text))
    return found - {None}


def _texts(row: TaskRow, indexes: list[int]) -> list[str]:
    cells = [with_line_breaks(row.row.cells[index][:1000]) for index in indexes]
    return [plain(line) for cell in cells for line in cell.splitlines()]
