"""A row such as `1` that is only a title for the rows `1.1` and `1.2` after it."""

from collections import defaultdict
from itertools import product

from conductor.plan import size_limits
from conductor.plan.importers.statuses import Status
from conductor.plan.importers.table_dependencies import Dependency
from conductor.plan.importers.table_rows import TaskRow
from conductor.plan.importers.tables import says_something

Parts = dict[TaskRow, list[TaskRow]]
"""The tasks that each title stands for. None of them is a title itself."""


def find_parts(rows: list[TaskRow]) -> Parts:
    under: Parts = defaultdict(list)
    enclosing: list[TaskRow] = []
    for row in rows:
        while enclosing and not _is_numbered_under(row, enclosing[-1]):
            enclosing.pop()
        for outer in enclosing:
            under[outer].append(row)
        if row.number and not _has_own_work(row):
            enclosing.append(row)
    # A single `1.1` may as well add to `1`.
    titles = {row for row, inner in under.items() if len(inner) > 1}
    return {
        title: [row for row in inner if row not in titles]
        for title, inner in under.items()
        if title in titles
    }


def with_statuses_of_titles(status: dict[TaskRow, Status], parts: Parts) -> dict[TaskRow, Status]:
    """Give each open task the status of its title, and drop the titles."""
    of_tasks = {row: its for row, its in status.items() if row not in parts}
    for title, tasks in parts.items():
        for task in tasks:
            # The row itself says better whether it is finished.
            if status[title] == "finished" and says_something(task.status_cell):
                continue
            if of_tasks[task] == "open":
                of_tasks[task] = status[title]
    return of_tasks


def between_tasks(links: list[Dependency], parts: Parts, name: str) -> list[Dependency]:
    """Replace each title in a dependency by its tasks."""
    result: list[Dependency] = []
    for link in links:
        if _is_numbered_under(link.waiting, link.needed) and link.needed in parts:
            continue
        if _is_numbered_under(link.needed, link.waiting) and link.waiting in parts:
            continue
        waiting = parts.get(link.waiting, [link.waiting])
        needed = parts.get(link.needed, [link.needed])
        size_limits.check_dependencies(name, len(result) + len(waiting) * len(needed))
        result += [Dependency(*pair, link.line) for pair in product(waiting, needed)]
    return result


def _is_numbered_under(row: TaskRow, outer: TaskRow) -> bool:
    return row.columns is outer.columns and row.number.startswith(f"{outer.number}.")


def _has_own_work(row: TaskRow) -> bool:
    indexes = [*row.columns.texts[1:], *row.columns.criteria]
    return any(says_something(row.row.cells[index]) for index in indexes)
