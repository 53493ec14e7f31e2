"""A Markdown file as a plan."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from conductor.errors import NothingLeft
from conductor.plan import design_files, markdown, size_limits
from conductor.plan.importers import markdown_order, stories, surroundings, tests_first
from conductor.plan.importers.assemble import Task, assemble
from conductor.plan.importers.boxes import read_boxes
from conductor.plan.importers.ids import valid_ids
from conductor.plan.importers.markdown_tasks import Tasks, find_tasks
from conductor.plan.importers.reordering import put_needed_first
from conductor.plan.importers.sections import Sections
from conductor.plan.importers.stated_order import find_needs, find_needs_in_tables
from conductor.plan.importers.units import Unit, paragraphs


class Reading(NamedTuple):
    outline: markdown.Outline
    sections: Sections
    tasks: Tasks
    """As the file lists them."""
    units: list[Unit]
    """As they are run."""
    shared_text: str


def convert(text: str, name: str, path: Path | None) -> dict[str, Any]:
    reading = read(text, name, path)
    _refuse_if_only_boxes_are_open(reading.tasks, name)
    contexts = (text for unit in reading.units if unit.is_open for text in unit.context)
    size_limits.check_context(name, sum(map(len, contexts)))
    phases = stories.read_phases(reading.units, reading.outline, reading.sections, name)
    needs = find_needs(phases, reading.outline, name)
    needs += find_needs_in_tables(phases, reading.tasks.tables_beside, reading.sections, name)
    order = put_needed_first(reading.units, needs, name)
    if order.units != reading.units:
        phases = stories.read_phases(order.units, reading.outline, reading.sections, name)
    tasks = [_task(unit) for unit in order.units]
    edges = markdown_order.edges(phases, order.dependencies)
    plan = assemble(tasks, name, edges, reading.tasks.left_out)
    plan["goal"] = reading.outline.title
    plan["design"] = reading.shared_text
    if path:
        origin = (
            f"The tasks come from `{design_files.name_of(path)}`. "
            "Do not tick them there: others are working from the same file."
        )
        plan["design"] = paragraphs(origin, reading.shared_text)
        plan["design_files"] = list(design_files.find(path))
    return plan


def read(text: str, name: str, path: Path | None) -> Reading:
    outline = markdown.outline(text, name)
    sections = Sections(outline)
    boxes = read_boxes(outline, name, path)
    tasks = find_tasks(outline, sections, boxes, name)
    shared_text, units = surroundings.share_out(tasks, outline, sections, boxes)
    units = tests_first.join_with_their_code(units, outline)
    ids = valid_ids([unit.id for unit in units])
    units = [replace(unit, id=id) for unit, id in zip(units, ids, strict=True)]
    return Reading(outline, sections, tasks, units, shared_text)


def _refuse_if_only_boxes_are_open(tasks: Tasks, name: str) -> None:
    """They may be the next tasks, or the closing checklist of rows that have just been ticked."""
    if not tasks.boxes_beside_rows or any(unit.is_open for unit in tasks.units):
        return
    # A run that has ticked its last row must still be able to resume, which this type allows.
    raise NothingLeft(
        f"{name}: no row of the table at line {min(tasks.header_lines) + 1} is open, "
        f"and the open boxes at line {tasks.boxes_beside_rows[0] + 1} may or may not be tasks",
        "To run them, give them ids, as in `- [ ] T10 ...`. "
        "If they are only checks, head them `Definition of done`.",
    )


def _task(unit: Unit) -> Task:
    if not unit.is_open:
        return Task(unit.id, {}, state="finished")
    keys: dict[str, Any] = {"name": unit.title, "description": unit.description}
    if unit.context:
        keys["context"] = paragraphs(*unit.context)
    if unit.criteria:
        keys["acceptance_criteria"] = unit.criteria
    # Lists are full of items such as "run the tests", which are done when they change nothing.
    keys["allow_empty"] = True
    return Task(unit.id, keys)
