"""The `- [ ]` items of a Markdown plan, as units of work."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from textwrap import dedent

from conductor.plan import size_limits
from conductor.plan.importers import vocabulary
from conductor.plan.importers.boxes import Boxes, indent_of
from conductor.plan.importers.ids import slug, valid_ids
from conductor.plan.importers.sections import Sections
from conductor.plan.importers.units import (
    NUMBER,
    PARALLEL_MARK,
    REQUIREMENTS_LINE,
    Unit,
    is_marked_parallel,
    without_parallel_marks,
)
from conductor.plan.markdown import Outline

# The number that starts an item, with the markup around it. Here `3.` and `3)` count too.
_LABEL = re.compile(rf"[*`\[]*({NUMBER}|\d+(?=[.):]))[.):*`\]]*\s+(?:[-\u2013\u2014] )?")
# No space follows a full-width sign.
_LABEL_WITH_FULL_WIDTH_SIGN = re.compile(rf"[*`\[]*({NUMBER})[*`\]]*[\uff1a\u3001][*`]*\s*")
_TESTS = re.compile(vocabulary.TESTS, re.IGNORECASE)


@dataclass(frozen=True)
class Item:
    unit: Unit
    number: str
    """`T001`, `1.1` or `3`. Empty if it has none."""
    is_group: bool = False
    """Whether it is only a title for the items that are numbered after it."""

    @property
    def line(self) -> int:
        return self.unit.lines[0]


@dataclass(frozen=True)
class _Block:
    """An item's line, with the lines that belong to it."""

    text: str
    indent: int
    lines: list[int] = field(default_factory=list)
    open_lines: list[int] = field(default_factory=list)
    details: list[str] = field(default_factory=list)


def read_items(outline: Outline, sections: Sections, boxes: Boxes, name: str) -> list[Item]:
    """Read the items, finished ones too, so that ticking one changes no other's id or text."""
    split_lines = _parents_of_parallel_items(outline)
    blocks = _blocks(outline, boxes, split_lines, name)
    ids = valid_ids([_number(block.text) or slug(_words(block).lower()) for block in blocks])
    descriptions = [_text(block) + sections.at(block.lines[0]).part_of for block in blocks]
    copies = Counter(descriptions)
    items = []
    for block, id, description in zip(blocks, ids, descriptions, strict=True):
        if copies[description] > 1:
            # Equal items differ only by a number in the id. If the first were deleted after it
            # landed, the second would get its id and count as landed too. The count prevents that.
            description += f"\n\nThis task is listed {copies[description]} times."
        unit = Unit(
            id=id,
            title=without_parallel_marks(_words(block)),
            description=description,
            section=sections.at(block.lines[0]),
            lines=block.lines,
            open_lines=block.open_lines,
            is_parallel=is_marked_parallel(block.text),
            criteria=[outline.items[number].text for number in block.open_lines[1:]],
            context=boxes.note_on_closed(block.lines[1:], outline),
        )
        items.append(Item(unit, _number(block.text)))
    return _with_parents(items, blocks, split_lines)


def _parents_of_parallel_items(outline: Outline) -> set[int]:
    """Find the items whose sub-items must stand by themselves, so that they can run together."""
    counts: Counter[int] = Counter()
    parent_line = 0
    parent_number = ""
    for line, item in outline.items.items():
        number = _number(item.text)
        if parent_number and number.startswith(f"{parent_number}."):
            is_indented = (
                indent_of(outline.lines[line]) >= indent_of(outline.lines[parent_line]) + 2
            )
            if is_indented and not item.is_optional and is_marked_parallel(item.text):
                counts[parent_line] += 1
        elif number:
            parent_line = line
            parent_number = number.removesuffix(".0")
    return {line for line, count in counts.items() if count > 1}


def _blocks(outline: Outline, boxes: Boxes, split_lines: set[int], name: str) -> list[_Block]:
    blocks: list[_Block] = []
    current: _Block | None = None
    for number, raw_line in enumerate(outline.lines):
        line = raw_line.expandtabs(4).rstrip()
        indent = indent_of(line)

        if number in boxes.optional:
            continue
        if number in outline.headings:
            current = None

        elif number in outline.items:
            text = outline.items[number].text
            is_open = number in boxes.open
            stands_alone = bool(current and current.lines[0] in split_lines and _number(text))
            if current and _is_sub_item(current, indent, is_open) and not stands_alone:
                current.details.append(" " * indent + f"- {text}")
            elif text:
                current = _Block(text, indent)
                blocks.append(current)
                size_limits.check_workstreams(name, len(blocks))
            else:
                continue  # An empty box is not a task.
            if is_open:
                current.open_lines.append(number)

        elif current and (not line or indent > current.indent):
            current.details.append(line)
        elif current and outline.lines[number - 1].strip() and line[0].isalpha():
            # The item's text was wrapped, and the next line was not indented.
            current.details.append(" " * (current.indent + 2) + line)
        else:
            current = None

        if current:
            current.lines.append(number)
    return blocks


def _with_parents(items: list[Item], blocks: list[_Block], split_lines: set[int]) -> list[Item]:
    """Tell each item `1.1` of the item `1.` before it, which may be no more than their title."""
    result = list(items)
    index_by_number: dict[str, int] = {}
    children: dict[int, list[Item]] = defaultdict(list)
    contexts: dict[int, str] = {}
    for index, item in enumerate(items):
        parent_index = index_by_number.get(item.number.rpartition(".")[0])
        if item.line in split_lines:
            index_by_number[item.number.removesuffix(".0")] = index
        elif item.number:
            index_by_number[item.number] = index
        if parent_index is None or items[parent_index].unit.section is not item.unit.section:
            continue
        if parent_index not in children:
            contexts[parent_index] = f"It is part of this task:\n\n{_text(blocks[parent_index])}"
        children[parent_index].append(item)
        unit = replace(
            item.unit,
            context=[*item.unit.context, contexts[parent_index]],
            parent_line=items[parent_index].line,
        )
        result[index] = replace(item, unit=unit)

    for index, its_children in children.items():
        own_work = REQUIREMENTS_LINE.sub("", "\n".join(blocks[index].details))
        # A single `1.1` that is about tests adds to `1.`, and is not all of it.
        only_tests = len(its_children) == 1 and _TESTS.search(its_children[0].unit.title)
        is_title = not own_work.strip() and not only_tests
        if is_title or items[index].line in split_lines:
            result[index] = replace(result[index], is_group=True)
    return result


def _is_sub_item(parent: _Block, indent: int, is_open: bool) -> bool:
    if is_open and not parent.open_lines:
        # An open item under a finished one is still to be done, so it stands by itself.
        return False
    return indent >= parent.indent + 2


def _label(text: str) -> re.Match[str] | None:
    return _LABEL.match(text) or _LABEL_WITH_FULL_WIDTH_SIGN.match(text)


def _number(text: str) -> str:
    label = _label(text)
    if label is None:
        return ""
    return label[1]


def _words(block: _Block) -> str:
    text = block.text
    label = _label(text)
    if label:
        text = text[label.end() :]
    return PARALLEL_MARK.sub("", text).strip()


def _text(block: _Block) -> str:
    first_line = PARALLEL_MARK.sub("", block.text).strip()
    details = dedent("\n".join(block.details))
    return f"{first_line}\n{details}".strip()
