"""Whether a Markdown plan's tasks are its tables or its plain boxes, since it may have both."""

from conductor.plan.importers.checklist_items import Item
from conductor.plan.importers.sections import Sections
from conductor.plan.importers.table_columns import Columns
from conductor.plan.importers.table_search import PlanTables, is_about_other_things
from conductor.plan.importers.units import unclear


def tables_are_the_tasks(
    found: PlanTables, items: list[Item], sections: Sections, name: str
) -> bool:
    if not found.of_tasks:
        _refuse_tasks_without_text(found, items, sections, name)
        return False
    if not items:
        return True
    # Next to tasks with such ids, plain boxes are a closing checklist.
    if any(columns.has_task_codes for columns in found.of_tasks):
        return True
    tracking = [columns.table for columns in found.of_tasks if columns.tracks_work]
    # A summary is no longer than what it sums up.
    if sum(len(table.rows) for table in tracking) > len(items):
        raise unclear(
            name,
            f"they may be the rows at line {tracking[0].line + 1} or the boxes at line "
            f"{items[0].line + 1}. If the boxes are only checks, head them `Definition of done`",
        )
    return False


def that_may_list_tasks(found: PlanTables, sections: Sections) -> list[Columns]:
    """Pick the tables with ids such as `T1`, of which no column is known to hold a task."""
    with_codes = [columns for columns in found.others if columns.has_task_codes]
    return [
        columns
        for columns in with_codes
        if not is_about_other_things(sections.at(columns.table.line))
    ]


def _refuse_tasks_without_text(
    found: PlanTables, items: list[Item], sections: Sections, name: str
) -> None:
    if items:
        tables = that_may_list_tasks(found, sections)
    else:
        tables = [columns for columns in found.others if columns.has_task_codes]
    if sum(len(columns.table.rows) for columns in tables) > len(items):
        line = tables[0].table.line + 1
        reason = f"the table at line {line} has ids such as T1, but no column `Task` with text"
        raise unclear(name, reason)
