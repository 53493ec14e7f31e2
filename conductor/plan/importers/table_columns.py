"""What the columns of a table in a Markdown plan hold."""

import re
from collections import defaultdict
from dataclasses import dataclass

from conductor.plan.importers import statuses, vocabulary
from conductor.plan.importers.tables import Table, plain

# `7`, `1.2a`, `T001`, `P0-01` or `API-T3`.
ID = r"#?(?=[A-Za-z.-]{0,20}\d)[A-Za-z\d]++(?:[.-][A-Za-z\d]++){0,5}+"
_ID = re.compile(ID)
_TASK_CODE = re.compile(r"(?:T|TASK-)\d++")
_MARK = re.compile(r"^\[[ xX~-]?\] ?|\u2705|\[P\]")
_DATE = re.compile(r"\d{4}([.-])\d\d\1\d\d|\d\d([.-])\d\d\2\d{4}")
_SIGNS_AT_START = re.compile(r"^\W++")
_UNIT_IN_BRACKETS = re.compile(r" ?\([^()]*+\)$")
_HEADERS = {
    "id": rf"(?:(?:task|story|{vocabulary.TASK}) ?)?{vocabulary.ID}|step|{vocabulary.STEP}",
    "task": rf"(?:sub-?)?task|work(?: item)?|to-?do|{vocabulary.TASK}",
    "story": rf"(?:user )?story|{vocabulary.STORY}",
    "text": rf"(?:(?:task|{vocabulary.TASK}) ?)?{vocabulary.DESCRIPTION}",
    "status": rf"(?:(?:task|current|{vocabulary.TASK}) ?)?{vocabulary.STATUS}|state",
    "done": rf"{vocabulary.DONE}|progress|[\u2705\u2713\u2714\u2611]|\[[ x]\]",
    "needs": rf"{vocabulary.DEPENDS_ON}|depends|deps?|needs|requires|after|predecessors?",
    "blocks": "blocks",
    "criteria": rf"(?:\w++ )?{vocabulary.CRITERIA}",
    "phase": rf"phase|stage|wave|sprint|milestone|{vocabulary.PHASE}",
    "date": vocabulary.DATE,
    "parallel": r"\[p\]|parallel(?:izable)?",
}
_ROLES = {role: re.compile(pattern, re.IGNORECASE) for role, pattern in _HEADERS.items()}


@dataclass(frozen=True, eq=False)
class Columns:
    """A table, with the indexes of its columns by what they hold."""

    table: Table
    id: int | None
    texts: list[int]
    """The first is the title."""
    status: int | None
    is_yes_or_no: bool
    """Whether the status column is one such as `Completed`."""
    further_statuses: list[int]
    """The columns such as `Done` beside the status column."""
    needs: list[int]
    blocks: list[int]
    criteria: list[int]
    parallel: list[int]
    phases: list[int]
    names_tasks: bool
    """Whether a header has a word such as `Task`."""
    names_stories: bool
    """Whether its rows are stories, and no header has a word such as `Task`."""
    is_dated: bool
    """Whether a column of dates comes before its tasks, as in a log."""
    has_task_codes: bool
    """Whether several rows have an id such as `T001`."""

    @property
    def others(self) -> list[int]:
        known = {self.id, self.status, *self.texts, *self.criteria, *self.parallel}
        return [index for index in range(len(self.table.header)) if index not in known]

    @property
    def notes(self) -> list[int]:
        """The columns that may hold anything."""
        about_order = {*self.needs, *self.blocks, *self.phases}
        return [index for index in self.others if index not in about_order]

    @property
    def id_and_title(self) -> list[int]:
        """The columns in which a task may have a mark, such as a box."""
        return [index for index in [self.id, *self.texts[:1]] if index is not None]

    @property
    def tracks_work(self) -> bool:
        return self.status is not None or bool(self.needs)

    @property
    def is_about_tasks_elsewhere(self) -> bool:
        """Whether it only names tasks, as `Task | Depends on` and `ID | Status` do."""
        if self.texts or self.id is None:
            return False
        if self.names_tasks or self.needs:
            return True
        # Whole numbers might count anything.
        ids = [id_in(row.cells[self.id]) for row in self.table.rows]
        return self.status == 1 and not any(id.isdigit() for id in ids)


def read_columns(table: Table) -> Columns:
    headers = [_words_of(header) for header in table.header]
    by_role: dict[str | None, list[int]] = defaultdict(list)
    for index, header in enumerate(headers):
        role = next((role for role, words in _ROLES.items() if words.fullmatch(header)), None)
        by_role[role].append(index)
    # Beside a task, a story is only what the task is for.
    tasks = by_role["task"] or by_role["story"]
    of_ids = [index for index in tasks if _holds_ids(table, index)]
    id = next(iter([*of_ids, *by_role["id"]]), None)
    # `#` may count the rows beside the real ids, but a column called `ID` has them.
    if by_role["id"] and headers[by_role["id"][0]].lower().endswith("id"):
        id = by_role["id"][0]
    if id is None and 0 in by_role[None] + by_role["phase"] and _holds_ids(table, 0):
        id = 0
    texts = [index for index in tasks if index not in of_ids] + by_role["text"]
    unnamed = [index for index, header in enumerate(headers) if not header]
    of_statuses = [index for index in unnamed if _holds_statuses(table, index)]
    status_columns = by_role["status"] + by_role["done"] + of_statuses
    first_about_task = min(tasks or by_role["id"] or texts, default=0)
    return Columns(
        table=table,
        id=id,
        texts=texts,
        status=next(iter(status_columns), None),
        is_yes_or_no=not by_role["status"],
        further_statuses=status_columns[1:],
        needs=by_role["needs"],
        blocks=by_role["blocks"],
        criteria=by_role["criteria"],
        parallel=by_role["parallel"],
        phases=by_role["phase"],
        names_tasks=bool(tasks) or any(_names_a_task(header) for header in headers),
        names_stories=bool(by_role["story"]) and not by_role["task"],
        is_dated=any(index < first_about_task for index in by_role["date"]),
        has_task_codes=_has_task_codes(table, id),
    )


def id_in(cell: str) -> str:
    """Return the id that is all of a cell, or ""."""
    text = _SIGNS_AT_START.sub("", without_marks(cell[:300])).removesuffix(".")
    if _ID.fullmatch(text) and not _DATE.fullmatch(text):
        return text
    return ""


def without_marks(cell: str) -> str:
    return _MARK.sub("", plain(statuses.without_mark(cell))).strip()


def _words_of(header: str) -> str:
    text = vocabulary.with_ascii_signs(plain(header[:200]))
    return _UNIT_IN_BRACKETS.sub("", text).rstrip("?: ")


def _names_a_task(header: str) -> bool:
    """Say whether it is one such as `Task ID`."""
    return bool(_ROLES["task"].match(header)) and any(
        _ROLES[role].fullmatch(header) for role in ("id", "text")
    )


def _holds_ids(table: Table, index: int) -> bool:
    cells = [row.cells[index] for row in table.rows if row.cells[index]]
    return 2 * sum(bool(id_in(cell)) for cell in cells) > len(cells)


def _holds_statuses(table: Table, index: int) -> bool:
    cells = [row.cells[index] for row in table.rows]
    return any(cells) and all(map(statuses.of_cell, cells))


def _has_task_codes(table: Table, id: int | None) -> bool:
    if id is None:
        return False
    return sum(bool(_TASK_CODE.fullmatch(id_in(row.cells[id]))) for row in table.rows) > 1
