"""Which stories of a Spec Kit list wait for which, as the file says in its own words.

A story leaves the file's order only if the file says so. Any other mention of two stories
together keeps them in order, so a sentence that is not understood costs time and nothing else.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby

from conductor.plan import size_limits
from conductor.plan.importers import vocabulary
from conductor.plan.importers.sections import Section, Sections
from conductor.plan.importers.units import Unit, ids_in
from conductor.plan.markdown import Outline

_STORY = r"(?:US-?|(?:User )?Stor(?:y|ies) )"
_KIND = rf"(?:{_STORY}|Phases? )"
_DIGITS = r"\d{1,4}(?:\.\d{1,4})?\b"
_LINK = r"(?:,? and |,? or |, ?| ?[&+/] ?|[\u2013-]| through | to )"
_NAMES = rf"\b{_KIND}{_DIGITS}(?:(?: \([^()]{{0,40}}\))?{_LINK}{_KIND}?{_DIGITS})*+"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_LIST_OF_NAMES = _pattern(_NAMES)
_NAME = _pattern(rf"(?P<range>[\u2013-]| through | to )?(?P<kind>{_KIND})?(?P<number>{_DIGITS})")
_STORY_HEADING = _pattern(rf"\W*+(?:Phase (?:[^\s:]++:|\S++)\W*+)?{_STORY}\d")
_PHASE_HEADING = _pattern(rf"\W*+Phase {_DIGITS}")
_TAG = re.compile(r"\[US-?(\d{1,4})\]")
_ABOUT_ORDER = _pattern(r"dependenc|\border\b|parallel")
_OWN_DEPENDENCIES = _pattern(r"(?:depends on|dependenc(?:y|ies)|prerequisites?|requires)\b")
_NOT_A_DEPENDENCY = _pattern(
    r"(?:(?:parallel|concurrently) (?:with|to)|independent(?:ly)? (?:of|from)"
    rf"|(?:no dependenc(?:y|ies)|not depend) on|may integrate with) {_NAMES}"
)
_KNOWN_START = rf"(?:(?:only|on|the|both|completion of) )*+(?:{_KIND}\d|T\d|foundation|setup|none)"
_WAITS = r"\b(?:depends?(?: only)? on:?|dependenc(?:y|ies):|start after|must follow) "
_STATES_DEPENDENCIES = _pattern(
    rf"{_WAITS}{_KNOWN_START}|\bafter (?:{_KIND}\d|foundation)|\bno (?:\S+ )?dependenc"
    rf"|^\W*+(?:is |are |fully )*+independent\b|\bindependent (?:of|from)|parallel with {_KIND}"
)
_UNKNOWN_DEPENDENCY = _pattern(rf"(?<!not ){_WAITS}(?!{_KNOWN_START}|it\b|this\b)")
_TOGETHER = _pattern(r"\bparallel\b|\bindependent\b|\bconcurrent")
# German, French and Spanish share words of `_TOGETHER` with English, so their denials count too.
_DENIAL = _pattern(
    r"(?:\bnot|cannot|n't|\bnever)(?: \w++){0,4} (?:parallel|independent)"
    r"|\b(?:nicht|nie|kein\w*+|pas|no (?:son|se|pueden|deben))"
    r"(?: \w++){0,4} (?:parallel|concurrent)"
)
_ALL_TOGETHER = _pattern(
    r"\bstories (?:can|may|are)(?: \w++){0,4} (?:in parallel|independent\b(?! test))"
)


@dataclass(eq=False)
class Phase:
    """Neighbouring units: one story, or what stands between stories."""

    units: list[Unit]
    is_story: bool
    names: set[str]
    """What the file may call it, such as `story 1`, `phase 3` and the ids of its tasks."""
    section: Section | None
    is_free: bool = False
    """Whether it waits for no stories but those in `waits_for`."""
    is_bound: bool = False
    """Whether the file says something that keeps it in its place, whatever else it says."""
    waits_for: set["Phase"] = field(default_factory=set)


def read_phases(units: list[Unit], outline: Outline, sections: Sections, name: str) -> list[Phase]:
    phases = [_phase(section, list(its)) for section, its in groupby(units, _phase_section)]
    stories = [phase for phase in phases if phase.is_story]
    if len(stories) < 2:
        return phases
    # Every statement is held against every story.
    size_limits.check(name, len(stories), size_limits.STORIES, "stories that hold tasks")

    stories_by_section = defaultdict(list)
    for story in stories:
        stories_by_section[story.section].append(story)
    taken = {line for unit in units for line in unit.lines}
    taken |= outline.code_lines | outline.comment_lines
    for number, raw_line in enumerate(outline.lines):
        if number in taken or not raw_line:
            continue
        line = vocabulary.with_english_names(re.sub(r"[*_`]", "", raw_line[:1000]))
        line = line.lstrip("-+>#. \t0123456789")
        trail = sections.at(number).trail
        around = [story for section in trail for story in stories_by_section[section]]
        if around and _OWN_DEPENDENCIES.match(line):
            _apply(around, line, stories)
        elif not around and any(_ABOUT_ORDER.search(section.title) for section in trail):
            _read_statement(line, stories)

    for index, story in enumerate(stories):
        mentioned = {id for unit in story.units for id in unit.mentioned_ids if id[0] == "T"}
        for other in stories[:index]:
            # A story is in two parts if a task from elsewhere was moved into it, or one out of it.
            if other.names & mentioned or other.section is story.section:
                story.waits_for.add(other)
    return phases


def _phase_section(unit: Unit) -> Section | None:
    for pattern in (_STORY_HEADING, _PHASE_HEADING):
        for section in unit.section.trail:
            if pattern.match(section.english_title):
                return section
    return None


def _phase(section: Section | None, units: list[Unit]) -> Phase:
    if section is None:
        return Phase(units, is_story=False, names=set(), section=None)
    tags = [_TAG.findall(unit.description.partition("\n\nPart of: ")[0]) for unit in units]
    is_story = bool(_STORY_HEADING.match(section.english_title)) or all(tags)
    names = {f"story {int(number)}" for numbers in tags for number in numbers}
    for pattern in (_PHASE_HEADING, _STORY_HEADING):
        start = pattern.match(section.english_title)
        if start:
            lists = _LIST_OF_NAMES.finditer(section.english_title)
            names.update(*(_names_in(each[0]) for each in lists if each.start() < start.end()))
    names.update(*(unit.ids for unit in units))
    return Phase(units, is_story, names, section)


def _read_statement(line: str, stories: list[Phase]) -> None:
    subject = _LIST_OF_NAMES.match(line)
    if subject:
        names = _names_in(subject[0])
        subjects = [story for story in stories if story.names & names]
        if subjects:
            _apply(subjects, line[subject.end() :], stories)
            return
    if _ALL_TOGETHER.search(line) and not _DENIAL.search(line):
        for story in stories:
            story.is_free = True


def _apply(subjects: list[Phase], statement: str, stories: list[Phase]) -> None:
    is_bound = bool(_DENIAL.search(statement) or _UNKNOWN_DEPENDENCY.search(statement))
    are_together = len(subjects) > 1 and _TOGETHER.search(statement)
    is_free = bool(are_together or _STATES_DEPENDENCIES.search(statement))
    rest = statement
    if not is_bound:
        rest = _NOT_A_DEPENDENCY.sub("", statement)
    names = _names_in(rest) | set(ids_in(rest))
    for subject in subjects:
        subject.is_bound |= is_bound
        subject.is_free |= is_free

    # Whichever of two is said to need the other, the later one waits.
    subject_set = set(subjects)
    earlier_subjects: list[Phase] = []
    earlier_others: list[Phase] = []
    for story in stories:
        if story in subject_set:
            story.waits_for.update(earlier_others)
            earlier_subjects.append(story)
        elif story.names & names:
            story.waits_for.update(earlier_subjects)
            earlier_others.append(story)


def _names_in(text: str) -> set[str]:
    """Spell out lists such as `US1-US3` and `Phases 2 and 4`."""
    names = set()
    for listed in _LIST_OF_NAMES.findall(text):
        kind = "story"
        previous = ""
        for match in _NAME.finditer(re.sub(r"\(P\d\)", "", listed)):
            if match["kind"]:
                kind = "phase" if match["kind"].lower().startswith("phase") else "story"
            number = match["number"].lstrip("0") or "0"
            names.add(f"{kind} {number}")
            if match["range"] and previous.isdigit() and number.isdigit():
                between = range(int(previous), int(number))[: size_limits.STORIES]
                names.update(f"{kind} {each}" for each in between)
            previous = number
    return names
