"""Headings such as `Task 1` and `US-001`, as units of work."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from conductor.plan.importers import vocabulary
from conductor.plan.importers.boxes import Boxes, indent_of
from conductor.plan.importers.sections import Section, Sections
from conductor.plan.importers.units import Unit, is_marked_parallel, without_parallel_marks
from conductor.plan.markdown import Outline

_LABEL = re.compile(
    r"""[\W_]*+
    (?: (?P<code>(?P<letters>TASK|STORY|US|T)-?\d+(?:[.-]\d+)*[a-z]?)
      | (?:(?P<word>(?i:task|(?:user\ )?story|step))\ \#?)?
        (?P<number>(?:[A-Z]{1,2}-?)?\d+(?:\.\d+)*[a-z]?)
    )
    (?![\w-]|\ ?[\u7684\u306e])  # nor a Chinese or Japanese "'s", as in "story 1's tests"
    [\s.):*`\]\uff1a\uff09\uff0e\u3001\u3011\u2013\u2014-]*+""",
    re.VERBOSE,
)
_BOX = re.compile(r"^(?:- )?\[[ xX~]?\]\s*")
_DONE = f"(?i:{vocabulary.DONE})"
_OPENING = r"[(\[\uff08\u3010]"
_CLOSING = r"[)\]\uff09\u3011]"
_DONE_MARK = re.compile(
    rf"^(?:- )?\[[xX]\]|[\u2705\u2713\u2714]\ufe0f?(?: *{_DONE}\b)?|~~|{_OPENING}{_DONE}{_CLOSING}"
    # After a dash, only capitals tell a mark from the end of the title.
    rf"|[\u2013\u2014-] (?=[^a-z\u0430-\u044f]{{1,20}}$)"
    rf"(?!{vocabulary.DONE_OR_COMPLETION}$){_DONE}$"
)
_STATUS = rf"[\W_]*+{vocabulary.STATUS}[\W_]++"
# A date may follow.
_DONE_STATUS = re.compile(rf"{_STATUS}{_DONE}[\W_]*+(?:\d{{4}}-\d\d-\d\d[\W_]*+)?", re.IGNORECASE)
_SET_ASIDE = rf"(?P<word>{vocabulary.DEFERRED}|{vocabulary.CANCELLED})"
# In brackets, or at the end after a dash or a cross.
_SET_ASIDE_MARK = re.compile(
    rf"(?:{_OPENING}|[\u274c\u2013\u2014-] ){_SET_ASIDE}(?:{_CLOSING}|$)", re.IGNORECASE
)
_SET_ASIDE_STATUS = re.compile(rf"{_STATUS}{_SET_ASIDE}\b", re.IGNORECASE)
_LIST_OF_TASKS = re.compile(rf"{vocabulary.TASKS}\W*+$", re.IGNORECASE)


class Label(NamedTuple):
    kind: str
    """`task`, `story`, `step`, or `number` for a heading that has only that."""
    id: str
    title: str


def label_of(heading: str) -> Label | None:
    text = vocabulary.with_english_start(_without_marks(heading))
    match = _LABEL.match(text)
    if match is None:
        return None
    title = without_parallel_marks(text[match.end() :]).strip("*")
    if match["code"]:
        kind = "task" if match["letters"].startswith("T") else "story"
        return Label(kind, match["code"], title)
    if match["word"]:
        kind = match["word"].lower().removeprefix("user ")
        return Label(kind, f"{kind}-{match['number']}", title)
    return Label("number", match["number"], title)


def names_a_task(heading: str) -> bool:
    label = label_of(heading)
    return label is not None and label.kind in ("task", "story")


def find_headings(outline: Outline, sections: Sections, boxes: Boxes) -> dict[Section, Label]:
    """Find the headings that are tasks. None of them is inside another."""
    labels = {section: label for section in sections.all if (label := label_of(section.title))}

    def of_kind(kind: str) -> list[Section]:
        return [section for section, label in labels.items() if label.kind == kind]

    found = of_kind("task")
    if found:
        found += without_own_tasks(of_kind("story"), found)
    else:
        found = of_kind("story")
    if not found:
        found = _that_hold_every_box(of_kind("step"), outline, sections, boxes)
    if not found:
        found = _numbered_tasks(of_kind("number"), outline, sections, boxes)
    tasks = set(found)
    outermost = [section for section in found if tasks.isdisjoint(section.trail[:-1])]
    outermost.sort(key=lambda section: section.start)
    return {section: labels[section] for section in outermost}


def without_own_tasks(headings: list[Section], places: list[Section]) -> list[Section]:
    """Pick the headings that have no finer tasks, though their siblings do. `places` hold those."""
    holders = {section for place in places for section in place.trail}
    parents = {section.parent for section in headings if section in holders}
    return [section for section in headings if section not in holders and section.parent in parents]


def spans(headings: list[Section]) -> Iterator[range]:
    """Yield the lines of each task, which include an `Acceptance criteria` at its own level."""
    taken_titles = set()
    for section, following in pairwise([*headings, None]):
        assert section and section.parent
        end = section.end
        has_next = following is not None and following.parent is section.parent
        for sibling in section.later_siblings():
            if sibling is following or label_of(sibling.title):
                break
            is_between = has_next and sibling.level >= section.level
            if not is_between and sibling.title not in taken_titles:
                break
            taken_titles.add(sibling.title)
            end = sibling.end
        yield range(section.start, end)


def as_unit(section: Section, span: range, id: str, outline: Outline, boxes: Boxes) -> Unit:
    label = label_of(section.title)
    assert label and section.parent
    body = [number for number in span[1:] if number not in boxes.optional]
    text = "\n".join(_without_box(outline, number) for number in body)
    text = text.strip().removesuffix("---").strip()
    heading = without_parallel_marks(_without_marks(section.title))
    box_lines = [number for number in body if number in outline.items]
    open_boxes = [number for number in box_lines if number in boxes.open]

    open_lines = open_boxes
    if is_marked_done(section, outline) or set_aside_as(section, outline):
        open_lines = []
    elif not box_lines or _BOX.match(section.title):
        open_lines = [section.start, *open_boxes]

    return Unit(
        id=id,
        title=label.title or heading,
        description=f"{heading}\n\n{text}".strip() + section.parent.part_of,
        section=section.parent,
        lines=list(span),
        open_lines=open_lines,
        is_parallel=is_marked_parallel(section.title),
        criteria=[outline.items[number].text for number in open_boxes if number in boxes.criteria],
        context=boxes.note_on_closed(body, outline),
    )


def is_marked_done(section: Section, outline: Outline) -> bool:
    if _DONE_MARK.search(section.title):
        return True
    return any(map(_DONE_STATUS.fullmatch, _prose(section, outline)))


def set_aside_as(section: Section, outline: Outline) -> str | None:
    """Return the word, such as `deferred`, by which its heading or status sets a task aside."""
    marks = [_SET_ASIDE_MARK.search(section.title)]
    marks += map(_SET_ASIDE_STATUS.match, _prose(section, outline))
    return next((mark["word"].lower() for mark in marks if mark), None)


def _prose(section: Section, outline: Outline) -> list[str]:
    numbers = section.own_lines
    return [outline.lines[number] for number in numbers if number not in outline.code_lines]


def _without_marks(heading: str) -> str:
    return _DONE_MARK.sub("", _BOX.sub("", heading)).strip()


def _without_box(outline: Outline, number: int) -> str:
    line = outline.lines[number]
    if number not in outline.items:
        return line.rstrip()
    return " " * indent_of(line) + f"- {outline.items[number].text}"


def _that_hold_every_box(
    steps: list[Section], outline: Outline, sections: Sections, boxes: Boxes
) -> list[Section]:
    """A checklist elsewhere shows that such headings only explain something."""
    inside = set(steps)
    without_boxes = set(steps)
    for number in outline.items.keys() - boxes.checks:
        trail = sections.at(number).trail
        if inside.isdisjoint(trail):
            return []
        without_boxes.difference_update(trail)
    # In other languages the word also means a phase, and a phase's boxes are its tasks.
    are_english = any("step" in step.title.lower() for step in steps)
    if not are_english and not without_boxes:
        return []
    return steps


def _numbered_tasks(
    numbered: list[Section], outline: Outline, sections: Sections, boxes: Boxes
) -> list[Section]:
    """Chapters have numbers too, so a heading with only a number needs another sign."""
    if outline.items.keys() - boxes.checks - boxes.steps.keys() - _sub_items(outline):
        return []
    candidates = set(numbered)
    with_boxes = set()
    for number in outline.items:
        trail = [section for section in sections.at(number).trail if section in candidates]
        if trail:
            with_boxes.add(trail[-1])
    parents = {section.parent for section in numbered if _is_in_list_of_tasks(section)}
    if len(with_boxes) > 1:
        # The chapters at the top of a document are its tasks only if they all look like it.
        chapters = {section for section in numbered if section.parent is sections.root}
        parents |= {section.parent for section in with_boxes}
        if not chapters <= with_boxes:
            parents.discard(sections.root)
    return [section for section in numbered if section.parent in parents]


def _is_in_list_of_tasks(section: Section) -> bool:
    return section.parent is not None and bool(_LIST_OF_TASKS.search(section.parent.title))


def _sub_items(outline: Outline) -> set[int]:
    return {number for number in outline.items if indent_of(outline.lines[number]) >= 2}
