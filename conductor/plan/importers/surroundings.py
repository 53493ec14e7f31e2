"""The text around the tasks of a Markdown plan, and whom it concerns."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from conductor.plan.importers.boxes import Boxes
from conductor.plan.importers.markdown_tasks import Tasks
from conductor.plan.importers.sections import Section, Sections
from conductor.plan.importers.units import Unit
from conductor.plan.markdown import Outline

_RULE = re.compile(r"\s*+[-*_]{3,}+\s*+")
# A line such as `**Backend**` or `Then:`, which introduces the items after it.
_LEAD_IN = re.compile(r"\*\*[^*]++\*\*:?|[^`]{1,80}:")


def share_out(
    tasks: Tasks, outline: Outline, sections: Sections, boxes: Boxes
) -> tuple[str, list[Unit]]:
    """Return the text that concerns every task, and the units with their own in `context`."""
    holders = {section for unit in tasks.units for section in unit.section.trail}
    taken = {line for unit in [*tasks.units, *tasks.groups] for line in unit.lines}
    taken |= boxes.optional | tasks.header_lines
    taken |= {section.start for section in holders}
    taken |= {line for line in outline.headings if sections.at(line) is sections.root}

    following = {unit.id: _lines_after(unit, taken, outline) for unit in tasks.units}
    if tasks.rows:
        # What follows a table is about all of its rows.
        following = {unit.id: [] for unit in tasks.units}
    taken.update(*following.values())

    lines_by_section: dict[Section, list[int]] = defaultdict(list)
    for number in range(len(outline.lines)):
        if number in taken:
            continue
        section = sections.at(number)
        while section.parent and section not in holders:
            section = section.parent
        lines_by_section[section].append(number)
    texts = {section: _text(numbers, outline) for section, numbers in lines_by_section.items()}
    titled = {section: f"{section.title}\n\n{text}" for section, text in texts.items() if text}

    units = []
    for unit in tasks.units:
        around = [titled[section] for section in unit.section.trail if section in titled]
        own = _text(following[unit.id], outline)
        context = [text for text in [own, *unit.context, *around] if text]
        units.append(replace(unit, context=context))
    return texts.get(sections.root, ""), units


def _lines_after(unit: Unit, taken: set[int], outline: Outline) -> list[int]:
    """Find what follows an item without being indented, and is about that item alone."""
    numbers = []
    end = unit.lines[-1] + 1
    while end < len(outline.lines) and end not in taken and end not in outline.headings:
        numbers.append(end)
        end += 1
    while numbers and not outline.lines[numbers[-1]].strip():
        numbers.pop()

    is_last_in_list = end not in outline.items
    if is_last_in_list and outline.code_lines.isdisjoint(numbers):
        return []
    if numbers and _LEAD_IN.fullmatch(outline.lines[numbers[-1]].strip()):
        numbers.pop()
    return numbers


def _text(numbers: Iterable[int], outline: Outline) -> str:
    lines: list[str] = []
    for number in numbers:
        line = outline.lines[number].rstrip()
        is_filler = not line or _RULE.fullmatch(line)
        if number in outline.code_lines or not is_filler:
            lines.append(line)
        elif lines and lines[-1]:
            lines.append("")
    return "\n".join(lines).strip()
