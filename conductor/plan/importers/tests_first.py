"""Tests that must fail first. Alone they could never pass a gate, so they join their code."""

import re
from collections import defaultdict
from itertools import islice

from conductor.plan.importers import vocabulary
from conductor.plan.importers.sections import Section
from conductor.plan.importers.units import Unit, paragraphs
from conductor.plan.markdown import Outline
from conductor.text import one_line, unique

_NO_TEST_SUPPORT = (
    r"(?! (?:helper|fixture|util|director|config|data|setup|infra|framework|support|depend))"
)
_TESTS = re.compile(vocabulary.TESTS + _NO_TEST_SUPPORT, re.IGNORECASE)
_ABOUT_TESTS = re.compile(f"test|spec|{vocabulary.TESTS}", re.IGNORECASE)
_TAGS = r"(?:\W*+\[[^\]]*+\])*+\W*+"
_WRITES_TEST = re.compile(
    rf"{_TAGS}(?:(?:write|add|create|implement|author|draft|extend|red)\W++"
    r"(?:(?!(?:and|with|to|for|in)\b)\S++ ){0,4}"
    rf"|(?:failing |contract |integration |unit |e2e )++)tests?(?![\w/-]){_NO_TEST_SUPPORT}",
    re.IGNORECASE,
)
_ONLY_CHECKS = re.compile(
    rf"{_TAGS}(?:run|verify|confirm|perform|document|(?:final )?checkpoint"
    r"|update (?:the )?(?:doc\w*+|readme))\b",
    re.IGNORECASE,
)
_MUST_FAIL = re.compile(
    r"\b(?:must|should|will|to|they|it)(?: \w++){0,3} (?:fail|be red)\b"
    r"(?= (?:first|before|until|initially|for now)|\s*+(?:[).,;*]|$))"
    r"|\bfailing(?: \w++){0,2} tests?\b|\btests?[ -]first\b|\bwrite first\b|\bTDD\b|(?-i:\bRED\b)",
    re.IGNORECASE | re.MULTILINE,
)
# In an item's details, "an empty name should fail" is about the code, so this asks for more.
_MUST_FAIL_IN_DETAILS = re.compile(
    r"\btests? (?:must|should|will|(?:is|are) expected to) fail\b(?! (?:if|when|unless)\b)"
    r"|\b(?:verify|confirm|ensure|watch|see) (?:that )?(?:it|they|them|the tests?) fails?\b"
    r"(?! (?:if|when|unless|with|on|for)\b)",
    re.IGNORECASE,
)
_RULE_FOR_ALL = re.compile(
    r"\btests?\b.{0,80}\b(?:fail\w*+ before|before (?:the |any )?implementation)\b", re.IGNORECASE
)
_IMPLEMENTATION = re.compile(vocabulary.IMPLEMENTATION, re.IGNORECASE)
_AFTER_THE_TESTS = re.compile(r"\bafter\b.{0,20}\btests\b", re.IGNORECASE)
_PHASE = re.compile(r"\W*+(?:phase|(?:user )?story|US-?\d)", re.IGNORECASE)
_STORY = re.compile(r"\W*+(Story \d++)")
_INTEGRATION = re.compile(r"\bintegration\b", re.IGNORECASE)
_POLISH = re.compile(r"\bpolish\b", re.IGNORECASE)
_MOST_PHASES_OF_GROUNDWORK = 10
_NOTE = (
    "Do these tasks in order. Their tests fail until their code exists, so they land together: "
    "see the tests fail, and finish with all of them passing."
)


def join_with_their_code(units: list[Unit], outline: Outline) -> list[Unit]:
    """Finished units take part too, so that ticking one changes no other's id or text."""
    plan = _Plan(units, outline)
    joined = []
    start = 0
    while start < len(units):
        end = plan.end_of_test_section(start) or plan.end_of_test_items(start) or start + 1
        joined.append(_join(units[start:end]))
        start = end
    return joined


class _Plan:
    """Each `end_of` returns the index after the last unit to join, or None to join nothing."""

    def __init__(self, units: list[Unit], outline: Outline) -> None:
        self._units = units
        self._indexes: dict[Section, list[int]] = defaultdict(list)
        for index, unit in enumerate(units):
            for section in unit.section.trail:
                self._indexes[section].append(index)
        taken = {line for unit in units for line in unit.lines} | outline.code_lines
        prose = {n: line for n, line in enumerate(outline.lines) if n not in taken}
        self._all_tests_come_first = any(map(_RULE_FOR_ALL.search, prose.values()))
        self._saying_so = set()
        for section in self._indexes:
            lines = [section.title, *(prose.get(number, "") for number in section.own_lines)]
            if any(map(_MUST_FAIL.search, lines)):
                self._saying_so.add(section)
        self._of_tests = {section for section in self._indexes if self._holds_tests(section)}
        self._code_after = self._find_code_after()
        self._is_test = [_writes_test(unit) for unit in units]
        # For each unit, the first one from there on that can make a test pass.
        self._next_code = list(range(len(units) + 1))
        for index in reversed(range(len(units))):
            if self._is_test[index] or _only_checks(units[index]):
                self._next_code[index] = self._next_code[index + 1]

    def end_of_test_section(self, start: int) -> int | None:
        for section in self._units[start].section.trail:
            if self._indexes[section][0] != start or section not in self._of_tests:
                continue
            code = self._code_after.get(section)
            if code is None or _POLISH.search(code.title):
                continue
            if section not in self._saying_so and not _IMPLEMENTATION.search(code.title):
                continue
            # The file does not say which task makes a test pass, so all that might are taken.
            assert section.parent
            if _is_phase(section.parent) and not _is_phase(section):
                while code in self._code_after:
                    code = self._code_after[code]
            else:
                code = self._last_phase_needed(code)
            return self._indexes[code][-1] + 1
        return None

    def end_of_test_items(self, start: int) -> int | None:
        units = self._units
        first = units[start]
        code = self._next_code[start]
        if not self._is_test[start] or code == len(units):
            return None
        if not _says_it_must_fail(first) and not self._is_told_to_fail(first, units[code]):
            return None

        section = units[code].section
        end = code
        while end < len(units) and units[end].section is section and not self._is_test[end]:
            end += 1
        while _only_checks(units[end - 1]):
            end -= 1
        return end

    def _is_told_to_fail(self, test: Unit, code: Unit) -> bool:
        """Say whether a rule of the file, or of a heading, puts this test before this code."""
        trail = test.section.trail
        if not self._all_tests_come_first and self._saying_so.isdisjoint(trail):
            return False
        if code.section is not test.section:
            return bool(_IMPLEMENTATION.search(code.section.title))
        if any(_POLISH.search(section.title) for section in trail):
            # Most tests at the end are for code that is there by then.
            return bool(_IMPLEMENTATION.search(code.title[:40]))
        return True

    def _last_phase_needed(self, first: Section) -> Section:
        """Models and the like may come before the phase that implements what was tested."""
        last = first
        for phase in [first, *islice(first.later_siblings(), _MOST_PHASES_OF_GROUNDWORK)]:
            if phase in self._of_tests or _POLISH.search(phase.title):
                break
            if phase in self._indexes and _IMPLEMENTATION.search(phase.title):
                last = phase
                break
        following = self._code_after.get(last)
        if following and _INTEGRATION.search(following.title):
            return following
        return last

    def _find_code_after(self) -> dict[Section, Section]:
        """Map each section to the next of its siblings that holds tasks other than tests."""
        code_after = {}
        latest_by_parent: dict[Section | None, Section] = {}
        for section in reversed(self._indexes):
            if section.parent in latest_by_parent:
                code_after[section] = latest_by_parent[section.parent]
            if section not in self._of_tests:
                latest_by_parent[section.parent] = section
        return code_after

    def _holds_tests(self, section: Section) -> bool:
        if not _TESTS.search(section.title) or _AFTER_THE_TESTS.search(section.title):
            return False
        titles = [self._units[index].title for index in self._indexes[section]]
        about_tests = [title for title in titles if _ABOUT_TESTS.search(title)]
        return 2 * len(about_tests) > len(titles)


def _is_phase(section: Section) -> bool:
    if section.parent and _is_named_after_its_story(section, section.parent):
        return False
    return bool(_PHASE.match(section.english_title))


def _is_named_after_its_story(section: Section, parent: Section) -> bool:
    """Chinese, Japanese and Korean put the story first in "Tests for User Story 1"."""
    story = _STORY.match(section.english_title)
    if story is None or _STORY.match(section.title):
        return False
    return story[1] in parent.english_title


def _writes_test(unit: Unit) -> bool:
    return bool(_WRITES_TEST.match(unit.title))


def _says_it_must_fail(test: Unit) -> bool:
    return bool(_MUST_FAIL.search(test.title) or _MUST_FAIL_IN_DETAILS.search(test.description))


def _only_checks(unit: Unit) -> bool:
    """Say whether it is a task that makes no test pass, such as running the tests."""
    return bool(_ONLY_CHECKS.match(unit.title))


def _join(members: list[Unit]) -> Unit:
    if len(members) == 1:
        return members[0]
    first = members[0]
    last = members[-1]
    finished = [member.id for member in members if not member.is_open]
    contexts = unique(text for member in members for text in member.context)
    if finished:
        contexts.insert(0, f"These need no more work: {', '.join(finished)}.")

    # A heading is named once, after the last of the tasks under it.
    texts = []
    for member, following in zip(members, [*members[1:], None], strict=True):
        if following and following.section is member.section:
            texts.append(member.description.removesuffix(member.section.part_of))
        else:
            texts.append(member.description)

    title = one_line(first.title, 80)
    shared = [section for section in first.section.trail if section.holds(last.lines[0])]
    if shared:
        title = shared[-1].title
    return Unit(
        id=f"{first.id}-{last.id}",
        title=f"{title} (tests and code)",
        description=paragraphs(_NOTE, *texts),
        section=first.section,
        lines=[line for member in members for line in member.lines],
        open_lines=[line for member in members for line in member.open_lines],
        criteria=[criterion for member in members for criterion in member.criteria],
        context=contexts,
        parent_line=first.parent_line,
        needed_lines=dict(pair for member in members for pair in member.needed_lines.items()),
        member_ids=[member.id for member in members],
    )
