"""The items of a `tasks.md`, each with its id and description.

Landed commits carry a digest of both. If either came out differently for the same file, a later
run would do the item again.
"""

import re
from collections import Counter
from dataclasses import dataclass
from textwrap import dedent

from conductor.errors import ConductorError
from conductor.plan import size_limits
from conductor.plan.importers.ids import slug, valid_ids
from conductor.plan.markdown import Heading, Outline

# T001, TASK-7, 1.2 or 1.2a.
_NUMBER = r"(?:T|TASK-)\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)+[a-z]?"
_MENTIONED_NUMBER = re.compile(rf"(?<![\w.])(?:{_NUMBER})")
# The number that starts an item, with the markup around it. Here `3.` and `3)` count too.
_LABEL = re.compile(rf"[*`\[]*({_NUMBER}|\d+(?=[.):]))[.):*`\]]*\s+(?:[-\u2013\u2014] )?")
_PARALLEL_MARK = re.compile(r"(?<!\S)[*`]{0,2}\[[Pp]\][*`]{0,2}(?!\()\s*")
_OPEN_BOXES = {"", "~"}
_FINISHED_BOXES = {"x", "X", "-", "\u2713", "\u2714"}


@dataclass(frozen=True)
class Item:
    id: str
    title: str
    description: str
    parallel: bool
    """Whether it is marked [P]."""
    section: int
    """The line of the nearest heading above it, or -1."""
    open_lines: list[int]
    """Its own line and those of its open sub-items. Empty if it is finished."""

    @property
    def is_open(self) -> bool:
        return bool(self.open_lines)

    @property
    def mentioned_numbers(self) -> list[str]:
        return _MENTIONED_NUMBER.findall(self.description)


@dataclass(frozen=True)
class _Block:
    """An item's line, with the lines that belong to it."""

    text: str
    indent: int
    section: int
    headings: list[Heading]
    open_lines: list[int]
    details: list[str]


def read_items(outline: Outline, name: str) -> list[Item]:
    """Read the items, finished ones too, so that ticking one changes no other's id or text."""
    blocks = _blocks(outline, name)
    ids = valid_ids([_label(block) for block in blocks])
    descriptions = [_description(block) for block in blocks]
    copies = Counter(descriptions)
    items = []
    for block, id, description in zip(blocks, ids, descriptions, strict=True):
        if copies[description] > 1:
            # Equal items differ only by a number in the id. If the first were deleted after it
            # landed, the second would get its id and count as landed too. The count prevents that.
            description += f"\n\nThis task is listed {copies[description]} times."
        item = Item(
            id=id,
            title=_title(block),
            description=description,
            parallel=bool(_PARALLEL_MARK.search(block.text)),
            section=block.section,
            open_lines=block.open_lines,
        )
        items.append(item)
    return items


def _blocks(outline: Outline, name: str) -> list[_Block]:
    blocks: list[_Block] = []
    current: _Block | None = None
    section = -1
    headings: list[Heading] = []
    has_title = outline.title is not None
    for number, raw_line in enumerate(outline.lines):
        line = raw_line.expandtabs(4).rstrip()
        indent = len(line) - len(line.lstrip())

        if number in outline.headings:
            heading = outline.headings[number]
            headings = [above for above in headings if above.level < heading.level]
            # The title is the plan's goal, so descriptions do not repeat it.
            is_title = has_title and heading.level == 1
            if not is_title:
                headings.append(heading)
            section = number
            current = None

        elif number in outline.items:
            box, text = outline.items[number]
            is_open = _is_open(box, name, number)
            if current and _is_sub_item(current, indent, is_open):
                current.details.append(" " * indent + f"- {text}")
            elif text:
                current = _Block(text, indent, section, headings, open_lines=[], details=[])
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
    return blocks


def _is_open(box: str, name: str, line_number: int) -> bool:
    if box in _OPEN_BOXES:
        return True
    if box in _FINISHED_BOXES:
        return False
    raise ConductorError(
        f"{name}, line {line_number + 1}: the box `[{box}]` has no known meaning",
        "Use [ ] for open, [~] for in progress, [x] for done or [-] for skipped.",
    )


def _is_sub_item(parent: _Block, indent: int, is_open: bool) -> bool:
    if is_open and not parent.open_lines:
        # An open item under a finished one is still to be done, so it stands by itself.
        return False
    return indent >= parent.indent + 2


def _label(block: _Block) -> str:
    """Return the item's number or, if it has none, its first words."""
    label = _LABEL.match(block.text)
    if label:
        return label[1]
    return slug(_title(block).lower())


def _title(block: _Block) -> str:
    text = block.text
    label = _LABEL.match(text)
    if label:
        text = text[label.end() :]
    return _PARALLEL_MARK.sub("", text).strip()


def _description(block: _Block) -> str:
    first_line = _PARALLEL_MARK.sub("", block.text).strip()
    details = dedent("\n".join(block.details))
    description = f"{first_line}\n{details}".strip()
    headings = " / ".join(heading.title[:200] for heading in block.headings)
    if headings:
        description += f"\n\nPart of: {headings}"
    return description
