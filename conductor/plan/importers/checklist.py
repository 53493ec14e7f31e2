"""A `tasks.md` as a plan, and ticking what has landed in it."""

import codecs
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from conductor.plan import forms, markdown
from conductor.plan.importers.assemble import Task, assemble, in_stages
from conductor.plan.importers.checklist_items import Item, read_items
from conductor.plan.model import source_of
from conductor.text import decode

_OPEN_BOX = re.compile(r"\[[\s~]*\]")


def is_checklist(path: Path) -> bool:
    if not path.is_file():
        return False
    text = decode(path.read_bytes(), str(path))
    return forms.find(text, str(path)).syntax == "checklist"


def convert(text: str, name: str) -> dict[str, Any]:
    outline = markdown.outline(text, name)
    items = read_items(outline, name)
    tasks = [_task(item, outline) for item in items]
    workstreams = assemble(tasks, name, in_stages(_stages(items)))
    return {"goal": outline.title, "workstreams": workstreams}


def mark_done(path: Path, landed: Collection[str]) -> int:
    """Tick the items whose `Workstream.source` is in `landed`, with their sub-items.

    Returns the number of items.
    """
    name = str(path)
    data = path.read_bytes()
    outline = markdown.outline(decode(data, name), name)
    landed_sources = set(landed)
    count = 0
    line_numbers = []
    for item in read_items(outline, name):
        if item.is_open and source_of(item.id, item.description) in landed_sources:
            count += 1
            line_numbers += item.open_lines
    if line_numbers:
        ticked = _tick(data, line_numbers)
        with path.open("r+b") as file:
            file.write(ticked)
            file.truncate()
    return count


def _task(item: Item, outline: markdown.Outline) -> Task:
    keys: dict[str, Any] = {
        "name": item.title,
        "description": item.description,
        # Lists are full of items such as "run the tests", which are done when they change nothing.
        "allow_empty": True,
    }
    if not item.is_open:
        return Task(item.id, keys, state="finished")
    open_sub_items = [outline.items[number].text for number in item.open_lines[1:]]
    if open_sub_items:
        keys["acceptance_criteria"] = open_sub_items
    return Task(item.id, keys)


def _stages(items: list[Item]) -> list[list[str]]:
    """Group the ids of the open items that can run together.

    Those are neighbours under one heading, each marked [P], of which none mentions an earlier
    one's number.
    """
    stages: list[list[str]] = []
    ids_in_stage: set[str] = set()  # Of its finished items too.
    previous = None
    for item in items:
        mentions_earlier = not ids_in_stage.isdisjoint(item.mentioned_numbers)
        if previous is None or not _are_parallel(previous, item) or mentions_earlier:
            stages.append([])
            ids_in_stage = set()
        ids_in_stage.add(item.id)
        if item.is_open:
            stages[-1].append(item.id)
        previous = item
    return stages


def _are_parallel(first: Item, second: Item) -> bool:
    return first.parallel and second.parallel and first.section == second.section


def _tick(data: bytes, line_numbers: list[int]) -> bytes:
    """Tick the boxes on these lines, keeping the file's encoding and line ends."""
    codec = _codec(data)
    # Lines are at the even indexes, each followed by its line end.
    pieces = markdown.LINE_END.split(data.decode(codec))
    for number in line_numbers:
        pieces[2 * number] = _OPEN_BOX.sub("[x]", pieces[2 * number], count=1)
    return "".join(pieces).encode(codec)


def _codec(data: bytes) -> str:
    """Name the codec that both reads a file and writes it back with the same byte order."""
    codec: str = json.detect_encoding(data)
    if codec not in ("utf-16", "utf-32"):
        return codec
    # UTF-32's little-endian mark starts with UTF-16's.
    if data.startswith(codecs.BOM_UTF16_LE):
        return f"{codec}-le"
    return f"{codec}-be"
