"""Which tables of a Markdown plan list tasks."""

import re
from typing import NamedTuple

from conductor.plan.importers import boxes, vocabulary
from conductor.plan.importers.sections import Section, Sections
from conductor.plan.importers.table_columns import Columns, id_in, read_columns, without_marks
from conductor.plan.importers.tables import read_tables
from conductor.plan.importers.units import unclear
from conductor.plan.markdown import Outline

_ROW_WITH_TASK_CODE = re.compile(r" *+\|[ *`]*+(?:T|TASK-)\d++[ *`]*+\|")
_TITLE_OVER_TASKS = re.compile(rf"{vocabulary.TASKS}|\b(?:task|backlog|to-?do)\b", re.IGNORECASE)
# In `Task model` or `Tasks API`, the word only says what the work is about.
_TITLE_OF_A_LIST = re.compile(
    rf"(?:{_TITLE_OVER_TASKS.pattern})(?! ?\w)"
    rf"|(?:{_TITLE_OVER_TASKS.pattern}) "
    r"(?:list|breakdown|table|overview|summary|index|details|plan|track(?:er|ing)|for|by|to|in)\b",
    re.IGNORECASE,
)
_TITLE_OVER_OTHER_THINGS = re.compile(
    rf"{vocabulary.TESTS}|\b(?:testing|risks?|threats?|security|requirements?)\b", re.IGNORECASE
)
_NUMBER_OF_A_TITLE = re.compile(r"^(?:\w++ )?\d[\d.]*+\W++")
_PHASE = re.compile(r"\bPhase \d", re.IGNORECASE)


class PlanTables(NamedTuple):
    of_tasks: list[Columns]
    others: list[Columns]
    """The other tables with ids or a column `Task`.

    They may say more about the tasks, such as what each needs.
    """
    overviews: list[Columns]
    """The tables of the stories or phases that `of_tasks` break down."""
    logs: list[Columns]
    """The tables such as `Date | Task | Status`. A task may have several rows in them."""
    left_out: list[str]
    """Notes on the tables that look like tasks, and are set aside."""


def find_tables(outline: Outline, sections: Sections, lines_of_items: set[int]) -> PlanTables:
    tables = read_tables(outline)
    tables = [table for table in tables if table.line not in lines_of_items]
    of_criteria = boxes.under_titles_of_checks(outline, {table.line for table in tables})
    tables = [table for table in tables if table.rows and table.line not in of_criteria]
    candidates = [read_columns(table) for table in tables]
    listing = {each for each in candidates if _lists_tasks(each, sections.at(each.table.line))}
    header_lines = {table.line for table in tables}
    set_aside = boxes.under_titles_of_future_work_or_risks(outline, header_lines)
    certain = {each for each in listing if each.table.line not in set_aside}
    # A list may go on under a heading that does not say so, such as `Week 2`.
    kinds = {_kind_of(columns) for columns in certain if columns.id is not None}
    overviews = _overviews(certain, sections)
    has_undated_tasks = any(not columns.is_dated for columns in certain)
    found = PlanTables([], [], [], [], [])
    for columns in candidates:
        line = columns.table.line
        note = f"the table at line {line + 1}"
        has_tasks = columns in listing or (columns.texts and _kind_of(columns) in kinds)
        if line in set_aside:
            if has_tasks:
                found.left_out.append(f'{note}: it is under "{set_aside[line]}"')
        elif columns in overviews:
            found.overviews.append(columns)
        elif _is_log(columns, has_undated_tasks):
            found.logs.append(columns)
        elif has_tasks:
            found.of_tasks.append(columns)
        elif columns.id == 0 or columns.names_tasks:
            found.others.append(columns)
    return found


def refuse_rows_without_header(outline: Outline, name: str) -> None:
    """Their columns are unknown, and the file's boxes would run in their place."""
    known = {row.line for table in read_tables(outline) for row in table.rows}
    known |= outline.code_lines | outline.comment_lines
    rows = [number for number, line in enumerate(outline.lines) if _ROW_WITH_TASK_CODE.match(line)]
    strays = [number for number in rows if number not in known]
    if len(strays) > 1:
        raise unclear(name, f"the rows at line {strays[0] + 1} have no header and `|---|` above")


def is_about_other_things(section: Section) -> bool:
    """Say whether its heading names something else that is numbered, such as tests or risks."""
    return bool(_TITLE_OVER_OTHER_THINGS.search(section.english_title[:200]))


def mentions_tasks(section: Section) -> bool:
    return bool(_TITLE_OVER_TASKS.search(section.english_title[:200]))


def _lists_tasks(columns: Columns, section: Section) -> bool:
    """Risks, requirements and test cases come in tables too, so one sign is not enough."""
    if not columns.texts:
        return False
    title = section.english_title[:200]
    is_under_tasks = mentions_tasks(section)
    is_under_phase = bool(_PHASE.search(title))
    if columns.names_tasks:
        return columns.id is not None or columns.tracks_work or is_under_tasks or is_under_phase
    if columns.id is None and not columns.is_dated:
        return False
    if _TITLE_OF_A_LIST.search(title):
        return True
    if (is_under_tasks or is_under_phase) and (columns.tracks_work or columns.has_task_codes):
        return True
    if is_about_other_things(section):
        return False
    # Before the text, a column `Dependency` is what the table lists.
    has_dependencies = any(index > columns.texts[0] for index in columns.needs)
    return has_dependencies or (columns.has_task_codes and columns.tracks_work)


def _is_log(columns: Columns, has_undated_tasks: bool) -> bool:
    if not columns.is_dated or columns.status is None:
        return False
    if not columns.texts:
        return columns.id is not None
    # With no other table of tasks, it may be their schedule.
    return has_undated_tasks and columns.id is None


def _overviews(tables: set[Columns], sections: Sections) -> set[Columns]:
    """Find the tables whose rows are stories beside tasks, or mostly headings over other tables."""
    has_tasks = any(columns.names_tasks and not columns.names_stories for columns in tables)
    holders = {section for columns in tables for section in sections.at(columns.table.line).trail}
    titles = {_title_without_number(section.english_title) for section in holders}
    found = set()
    for columns in tables:
        own = {
            _title_without_number(each.english_title)
            for each in sections.at(columns.table.line).trail
        }
        rows = [_title_without_number(row.cells[columns.texts[0]]) for row in columns.table.rows]
        headings = [title for title in rows if title and title in titles and title not in own]
        if 2 * len(headings) > len(rows) or (has_tasks and columns.names_stories):
            found.add(columns)
    if found == tables:
        return set()
    return found


def _title_without_number(text: str) -> str:
    return _NUMBER_OF_A_TITLE.sub("", without_marks(text[:200])).lower()


def _kind_of(columns: Columns) -> tuple[str, ...]:
    """Return what the tables of one list have in common: their headers, and their ids' letters."""
    first_id = ""
    if columns.id is not None:
        first_id = id_in(columns.table.rows[0].cells[columns.id])
    return (*columns.table.header, re.sub(r"\d", "", first_id))
