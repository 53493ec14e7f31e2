"""A `tasks.md` as a plan, and ticking what has landed in it."""

import json
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import dedent
from typing import Any

from conductor.errors import ConductorError
from conductor.plan import forms, limits
from conductor.plan.importers.assemble import Task, assemble, in_stages, slug, valid_ids
from conductor.plan.markdown import ITEM, LINE_END, Outline, outline
from conductor.plan.model import source_of
from conductor.text import decode

_NUMBER = r"(?:T|TASK-)\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)+[a-z]?"
_LABEL = re.compile(rf"[*`\[]*({_NUMBER}|\d+(?=[.):]))[.):*`\]]*\s+(?:[-\u2013\u2014] )?")
_PARALLEL = re.compile(r"(?<!\S)[*`]{0,2}\[[Pp]\][*`]{0,2}(?!\()\s*")
_IS_OPEN = {
    "": True,
    "~": True,
    "x": False,
    "X": False,
    "-": False,
    "\u2713": False,
    "\u2714": False,
}


@dataclass
class _Item:
    """A task with all that is indented under it. `open_lines` are its own line and those of its open sub-items."""

    text: str
    indent: int
    section: int
    heading: str
    open_lines: list[int]
    details: list[str] = field(default_factory=list)
    id: str = ""
    description: str = ""


def is_checklist(path: Path) -> bool:
    return (
        path.is_file()
        and forms.find(decode(path.read_bytes(), str(path)), str(path))[0] == "checklist"
    )


def convert(text: str, name: str) -> dict[str, Any]:
    page = outline(text, name)
    items = _items(page, name)
    tasks = [
        Task(item.id, _keys(item, page), state="open" if item.open_lines else "finished")
        for item in items
    ]
    titles = [title for level, title in page.headings.values() if level == 1]
    goal = {"goal": titles[0]} if len(titles) == 1 else {}
    return goal | {"workstreams": assemble(tasks, name, in_stages(_stages(items)))}


def mark_done(path: Path, landed: Collection[str]) -> int:
    """Tick the items whose `Workstream.source` is in `landed`, with their sub-items, and return how many items."""
    data = path.read_bytes()
    page = outline(decode(data, str(path)), str(path))
    landed = set(landed)
    done = [
        item
        for item in _items(page, str(path))
        if item.open_lines and source_of(item.id, item.description) in landed
    ]
    # Edited apart from `page`, which has lost the byte order and the line ends that must be written back.
    codec: str = json.detect_encoding(data)
    if codec in ("utf-16", "utf-32"):
        codec += "-le" if data[0] == 0xFF else "-be"
    pieces = LINE_END.split(data.decode(codec))
    for number in (number for item in done for number in item.open_lines):
        pieces[2 * number] = re.sub(r"\[[\s~]*\]", "[x]", pieces[2 * number], count=1)
    if done:
        with path.open("r+b") as file:
            file.write("".join(pieces).encode(codec))
            file.truncate()
    return len(done)


def _items(page: Outline, name: str) -> list[_Item]:
    """Finished items too, so that ticking one changes the id and description of no other."""
    items: list[_Item] = []
    trail: dict[int, str] = {}
    section, current = -1, None
    one_title = sum(level == 1 for level, _ in page.headings.values()) == 1
    for number, line in enumerate(page.lines):
        line = line.expandtabs(4).rstrip()
        indent = len(line) - len(line.lstrip())
        if number in page.headings:
            level, title = page.headings[number]
            trail = {above: words for above, words in trail.items() if above < level}
            trail |= {} if level == 1 and one_title else {level: title[:200]}
            section, current = number, None
        elif found := page.items.get(number):
            if (is_open := _IS_OPEN.get(box := found["box"].strip())) is None:
                raise ConductorError(
                    f"{name}, line {number + 1}: the box `[{box}]` has no known meaning",
                    "Use [ ] for open, [~] for under way, [x] for done or [-] for skipped.",
                )
            text = found.string[found.end() :].strip()
            # An open item under a finished one is still to be done, so it stands by itself.
            if current and indent > current.indent + 1 and (current.open_lines or not is_open):
                current.details.append(f"{' ' * indent}- {text}")
                current.open_lines += [number] * is_open
            elif text:
                items.append(
                    current := _Item(
                        text, indent, section, " / ".join(trail.values()), [number] * is_open
                    )
                )
                limits.check(name, len(items), limits.WORKSTREAMS, "workstreams")
        elif current and (not line or indent > current.indent):
            current.details.append(line)
        elif current and page.lines[number - 1].strip() and line[0].isalpha():
            current.details.append(" " * (current.indent + 2) + line)
        else:
            current = None
    _identify(items)
    return items


def _identify(items: list[_Item]) -> None:
    labels = [
        found[1] if (found := _LABEL.match(item.text)) else slug(_title(item).lower())
        for item in items
    ]
    for item, id in zip(items, valid_ids(labels), strict=True):
        task = _PARALLEL.sub("", item.text).strip() + "\n" + dedent("\n".join(item.details))
        item.id, item.description = (
            id,
            task.strip() + (f"\n\nPart of: {item.heading}" if item.heading else ""),
        )
    # Without the count, the second of two equal items would pass for the first once that is deleted.
    equal = Counter(item.description for item in items)
    for item in items:
        if (count := equal[item.description]) > 1:
            item.description += f"\n\nThis task is listed {count} times."


def _title(item: _Item) -> str:
    label = _LABEL.match(item.text)
    return _PARALLEL.sub("", item.text[label.end() if label else 0 :]).strip()


def _keys(item: _Item, page: Outline) -> dict[str, Any]:
    # Lists are full of items such as "run the tests", which are done when they change nothing.
    keys: dict[str, Any] = {
        "name": _title(item),
        "description": item.description,
        "allow_empty": True,
    }
    if steps := [
        ITEM.sub("", page.lines[number], count=1).strip() for number in item.open_lines[1:]
    ]:
        keys["acceptance_criteria"] = steps
    return keys


def _stages(items: list[_Item]) -> list[list[str]]:
    """Neighbours under one heading run together if each is marked [P] and none mentions another's number."""
    stages: list[list[str]] = []
    together: set[str] = set()
    section = None
    for item in items:
        parallel = bool(_PARALLEL.search(item.text))
        mentions = re.findall(rf"(?<![\w.])(?:{_NUMBER})", item.description)
        if not (parallel and item.section == section and together.isdisjoint(mentions)):
            stages.append([])
            together = set()
        section = item.section if parallel else None
        together.add(item.id)
        stages[-1] += [item.id] * bool(item.open_lines)
    return stages
