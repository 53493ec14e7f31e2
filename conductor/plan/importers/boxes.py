"""What the boxes of a Markdown plan mean."""

import re
import string
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path

from conductor.errors import ConductorError
from conductor.plan.importers import vocabulary
from conductor.plan.importers.units import REQUIREMENTS_LINE
from conductor.plan.markdown import ItemLine, Outline
from conductor.text import one_line

_OPEN = {"", "~"}
_DONE = {"x", "X", "\uff58", "\u0445", "\u0425", "\u2713", "\u2714", "\u2705", "\u221a"}
_BEFORE_A_TITLE = rf"[\W\d_]*+(?:{vocabulary.CHINESE_NUMBER}\W++)?"
_AFTER_A_TITLE = r"(?: ?\([^)]*\))?[\W_]*"
_CHECKS_TITLE = re.compile(
    rf"{_BEFORE_A_TITLE}(?:\w+ )?(?:{vocabulary.CRITERIA}|{vocabulary.OPEN_QUESTIONS})"
    + _AFTER_A_TITLE,
    re.IGNORECASE,
)
_QUESTIONS = re.compile(rf"questions|{vocabulary.OPEN_QUESTIONS}", re.IGNORECASE)
_NOT_TO_DO_TITLE = re.compile(
    _BEFORE_A_TITLE + vocabulary.OUT_OF_SCOPE + _AFTER_A_TITLE, re.IGNORECASE
)
_NOT_THIS_PLAN_TITLE = re.compile(
    rf"{_BEFORE_A_TITLE}(?:Phase \d++\W++)?(?:{vocabulary.FUTURE_WORK}|{vocabulary.RISKS})"
    + _AFTER_A_TITLE,
    re.IGNORECASE,
)
_STRUCK_OUT = re.compile(r"(?:T?[\d.]++ )?~~[^~]++~~")
_LEADING_NUMBER = re.compile(r"\d++(?:\.\d++)*+")
_WORD_FOR_A_BOX = re.compile(r"\s*+[-*+] (?P<box>\[[\w ]{1,20}\]) \**+(?P<id>T\d+|\d+\.\d+)\b")
_STEP = re.compile(r"[*_]*Step (\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Boxes:
    """Sets of line numbers."""

    open: set[int]
    optional: set[int]
    """The optional items, with all that is indented under them."""
    checks: set[int]
    """The boxes that a heading or a label calls criteria or questions."""
    criteria: set[int]
    """Those of `checks` that are not questions."""
    steps: dict[int, int]
    """The number of each box that starts with `Step N`."""
    left_out: list[str]

    def note_on_closed(self, lines: list[int], outline: Outline) -> list[str]:
        """Name the boxes that are not open, since a task's description shows no ticks."""
        closed = [line for line in lines if line in outline.items and line not in self.open]
        if not closed:
            return []
        texts = [outline.items[line].text for line in closed]
        return ["\n- ".join(["These parts need no more work:", *texts])]


def read_boxes(outline: Outline, name: str, path: Path | None) -> Boxes:
    is_kiro = _is_kiro(outline, path)
    check_titles = under_titles_of_checks(outline, outline.items)
    boxes = Boxes(
        open=set(),
        optional=_lines_under(outline, lambda item: item.is_optional),
        checks=set(check_titles),
        criteria={line for line, title in check_titles.items() if not _QUESTIONS.search(title)},
        steps={},
        left_out=[],
    )
    not_to_do = under_titles_of_what_not_to_do(outline, outline.items)
    dropped = _lines_under(outline, lambda item: bool(_why_dropped(item, is_kiro)))
    for number, item in outline.items.items():
        step = _STEP.match(vocabulary.with_english_start(item.text))
        if step:
            boxes.steps[number] = int(step[1][:9])
        if item.box in _DONE:
            continue
        if item.box not in _OPEN and item.box != "-":
            raise ConductorError(
                f"{name}, line {number + 1}: the box `[{item.box}]` has no known meaning",
                "Use [ ] for open, [~] for in progress, [x] for done or [-] for skipped.",
            )
        reason = _why_dropped(item, is_kiro)
        if item.is_optional:
            reason = "it is optional"
        elif number in not_to_do:
            reason = f'it is under "{not_to_do[number]}"'
        if reason:
            boxes.left_out.append(f"{one_line(item.text, 70)}: {reason}")
        elif number not in boxes.optional and number not in dropped:
            boxes.open.add(number)
    for number, line in enumerate(outline.lines):
        word = _WORD_FOR_A_BOX.match(line)
        if word and number not in outline.items and number not in outline.code_lines:
            boxes.left_out.append(f"{word['id']}: it has `{word['box']}` in place of a box")
    return boxes


def under_titles_of_checks(outline: Outline, lines: Container[int]) -> dict[int, str]:
    return _titles_over(lines, outline, _CHECKS_TITLE)


def under_titles_of_what_not_to_do(outline: Outline, lines: Container[int]) -> dict[int, str]:
    return _titles_over(lines, outline, _NOT_TO_DO_TITLE)


def under_titles_of_future_work_or_risks(outline: Outline, lines: Container[int]) -> dict[int, str]:
    titles = _titles_over(lines, outline, _NOT_THIS_PLAN_TITLE)
    # Whoever runs a file that is called so means its tasks.
    return {line: title for line, title in titles.items() if title != outline.title}


def indent_of(line: str) -> int:
    line = line.expandtabs(4)
    return len(line) - len(line.lstrip())


def _is_kiro(outline: Outline, path: Path | None) -> bool:
    if path and ".kiro" in path.parts:
        return True
    return any(REQUIREMENTS_LINE.match(line) for line in outline.lines)


def _why_dropped(item: ItemLine, is_kiro: bool) -> str | None:
    if item.box == "-" and not is_kiro:
        return "it is marked as skipped"
    if item.box in _OPEN and _STRUCK_OUT.fullmatch(item.text):
        return "it is struck out"
    return None


def _lines_under(outline: Outline, is_marked: Callable[[ItemLine], bool]) -> set[int]:
    """Find the marked items, with what is indented under them and the `2.1` after a `2.`."""
    numbers = set()
    marked_indent = None
    child_prefixes: tuple[str, ...] = ()
    for number, line in enumerate(outline.lines):
        if not line.strip():
            continue
        item = outline.items.get(number)
        is_indented = marked_indent is not None and indent_of(line) >= marked_indent + 2
        is_child = item is not None and item.text.startswith(child_prefixes)
        if is_indented or is_child:
            numbers.add(number)
        elif item and is_marked(item):
            numbers.add(number)
            marked_indent = indent_of(line)
            child_prefixes = _child_prefixes(item)
        else:
            marked_indent = None
            child_prefixes = ()
    return numbers


def _child_prefixes(item: ItemLine) -> tuple[str, ...]:
    number = _LEADING_NUMBER.match(item.text)
    if number is None:
        return ()
    return tuple(f"{number[0]}.{digit}" for digit in string.digits)


def _titles_over(
    lines: Container[int], outline: Outline, pattern: re.Pattern[str]
) -> dict[int, str]:
    """Map each of these lines that is under a matching heading or label to that title."""
    titles = {}
    heading = None
    deepest_ending_level = 0
    label = None
    for number, line in enumerate(outline.lines):
        if number in outline.headings:
            level, text = outline.headings[number]
            if heading is None or level <= deepest_ending_level:
                heading = _title_if_matching(text, pattern)
                # The file's title says nothing about the sections under it.
                deepest_ending_level = 6 if text == outline.title else level
            label = None
        elif number in lines:
            title = label or heading
            if title:
                titles[number] = title
        elif line.strip() and indent_of(line) == 0:
            label = _title_if_matching(line, pattern)
    return titles


def _title_if_matching(text: str, pattern: re.Pattern[str]) -> str | None:
    title = text[:200]
    if pattern.fullmatch(vocabulary.with_ascii_signs(title)):
        return title.strip("*_:\uff1a ")
    return None
