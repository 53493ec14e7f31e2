"""Notes on the parts of a Markdown plan that look like work, and that will not run."""

import re
from collections import Counter
from collections.abc import Iterator

from conductor.plan.importers import task_headings
from conductor.plan.importers.boxes import Boxes, indent_of
from conductor.plan.importers.checklist_items import Item
from conductor.plan.importers.sections import Section, Sections
from conductor.plan.importers.table_columns import Columns
from conductor.plan.importers.task_headings import Label
from conductor.plan.importers.units import Unit
from conductor.plan.markdown import Outline
from conductor.text import one_line, plural

# Such as `Final task: ...` or `Task B: ...`.
_UNNUMBERED_TASK = re.compile(r"\W*+(?:\w++ (?:task|story)|(?:task|story) \w):", re.IGNORECASE)
_BULLET = re.compile(r"\s*+[-*+] (?!\[)(?P<text>[^\s*-].*)")


def headings(
    labels: dict[Section, Label], units: list[Unit], outline: Outline, boxes: Boxes
) -> Iterator[str]:
    holders = _holders(units)
    by_line = {unit.lines[0]: unit for unit in units}
    for section in labels:
        title = one_line(section.title, 70)
        unit = by_line.get(section.start)
        word = task_headings.set_aside_as(section, outline)
        if unit is None and section not in holders:
            yield f"{title}: the numbered items are the tasks, so this is only read as text"
        elif unit and word:
            yield f"{title}: it is marked as {word}"
        elif unit and not unit.is_open and not boxes.open.isdisjoint(unit.lines):
            yield f"{title}: it is marked as done, though it has open boxes"


def sections(
    tree: Sections, labels: dict[Section, Label], units: list[Unit], other_items: list[Item]
) -> Iterator[str]:
    """Name the sections with no task that stand between tasks, or that call themselves one."""
    holders = _holders(units)
    taken = {line for unit in units for line in unit.lines}
    # These are named by `headings` and `items`.
    named = {section for item in other_items for section in item.unit.section.trail}
    named.update(labels)
    for parent in [tree.root, *tree.all]:
        starts = [section.start for section in parent.children if section in holders]
        for section in parent.children:
            if section in holders or section in named or section.start in taken:
                continue
            is_between = bool(starts) and starts[0] < section.start < starts[-1]
            if is_between or _UNNUMBERED_TASK.match(section.english_title):
                yield f"{one_line(section.title, 70)}: it has no task, so it is only read as text"


def items(other_items: list[Item]) -> Iterator[str]:
    counts = Counter(item.unit.section for item in other_items if item.unit.is_open)
    for section, count in counts.items():
        place = f'under "{one_line(section.title, 70)}"' if section.title else "at the top"
        yield f"{plural(count, 'item')} {place}: not tasks, so only read as text"


def tables(of_tasks: list[Columns]) -> Iterator[str]:
    for columns in of_tasks:
        line = columns.table.line + 1
        yield f"the table at line {line}: the boxes are the tasks, so this is only read as text"


def bullets(units: list[Unit], outline: Outline) -> Iterator[str]:
    """Name each entry of a list of tasks that has no box and follows a task directly."""
    for unit in units:
        first = unit.lines[0]
        after = unit.lines[-1] + 1
        if first not in outline.items or after >= len(outline.lines) or after in outline.items:
            continue
        bullet = _BULLET.match(outline.lines[after])
        if bullet and indent_of(outline.lines[after]) == indent_of(outline.lines[first]):
            yield f"{one_line(bullet['text'], 70)}: it has no box, so it is only read as text"


def _holders(units: list[Unit]) -> set[Section]:
    return {section for unit in units for section in unit.section.trail}
