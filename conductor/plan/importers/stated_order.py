"""Finding where a Markdown plan says that a task or a story depends on a later one.

Tasks run in the file's order, so such a file contradicts itself. Only a plain statement counts,
since any other mention of a later task is mostly a look ahead.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from conductor.errors import ConductorError
from conductor.plan.importers import vocabulary
from conductor.plan.importers.stories import Phase
from conductor.plan.importers.units import Unit
from conductor.plan.markdown import Outline
from conductor.text import one_line

_KIND = r"(?:US-?|(?:User )?Stor(?:y|ies)[ -]|Phases? |Tasks?[ -]|Steps?[ -]|T)"
_NUMBER = r"\d{1,6}(?:\.\d{1,4})*[a-z]?\b"
_LINK = r"(?:,? and |, ?| ?[&+/] ?|[\u2013-]| through | to )"
# A whole number by itself is a name only if no noun follows, as one does in "3 services".
_BARE = rf"(?=\d++\.\d|\d++(?! (?!and\b)\w)){_NUMBER}"
_ONE = rf"(?:{_KIND}#?{_NUMBER}|{_BARE})"
_NAMES = rf"\b(?>{_ONE})(?:(?: \([^()]{{0,60}}\))?{_LINK}{_ONE}){{0,30}}+"
_OF_ANOTHER_PLAN = rf" (?:of|from|in) (?!{_KIND}\d)"
_WAITS = (
    r"depends?(?: only)?(?: on| upon|(?=:))|(?:is )?(?:blocked by|dependent on)"
    r"|(?:requires|needs)(?! \d)"
    r"|(?:dependenc(?:y|ies)|prerequisites?)(?=:)|must follow|(?:can|must) start after|(?<=\()after"
)
_CLAUSE_START = r"(?:^|[(\[|\u2013\u2014]|[.,;:)] | - ) ?"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_NAME = _pattern(rf"(?P<kind>{_KIND})?#?(?P<number>{_NUMBER})")
_FIRST_NAMES = _pattern(_NAMES)
_VERB = _pattern(rf"{_WAITS}|blocks")
_STATEMENT = _pattern(
    rf"{_CLAUSE_START}(?:(?P<subject>{_NAMES}) |(?:this(?: task| story)?|it) )?"
    rf"(?:{_WAITS}|(?P<blocks>blocks)):? (?:both |completion of )?"
    rf"(?P<object>{_NAMES})(?!{_OF_ANOTHER_PLAN})"
)
_LIST_MARK = re.compile(r"^[-+*>#\s]*+(?:\d++[.)] )?")
_DEPENDS_ON = _pattern(rf"\b{vocabulary.DEPENDS_ON}\b")
_ENGLISH_NOUN = _pattern(r"dependenc(?:y|ies)|prerequisites?")
_AND = _pattern(rf"(?<=\d) {vocabulary.AND} ")
_SIGN_WITH_NO_SPACE_AFTER = re.compile(r"[,:;.](?=[A-Za-z])")
_LABEL_OF_A_LIST = _pattern(r"(?:depends on|blocked by):?")

Name = tuple[str, str]
"""`task`, `story`, `phase` or `step`, and a number."""


class _Span(NamedTuple):
    """The places, in the order of the run, of the first and the last open unit with some name."""

    first: int
    last: int


def refuse_dependency_on_later(phases: list[Phase], outline: Outline, name: str) -> None:
    units = [unit for phase in phases for unit in phase.units]
    spans = _spans(phases)
    owners = _owners(phases)
    for number, line in _prose(outline):
        if not _VERB.search(line):
            continue
        for statement in _STATEMENT.finditer(line):
            if statement["subject"]:
                waiting = _spans_in(statement["subject"], spans)
            elif number in owners:
                waiting = [owners[number]]
            else:
                first_names = _FIRST_NAMES.match(line)
                waiting = _spans_in(first_names[0], spans) if first_names else []
            needed = _spans_in(statement["object"], spans)
            if statement["blocks"]:
                waiting, needed = needed, waiting
            if not waiting or not needed:
                continue
            early = min(span.last for span in waiting)
            late = max(span.first for span in needed)
            if early < late:
                raise _out_of_order(name, number, line, units[early], units[late])


def _out_of_order(name: str, number: int, line: str, early: Unit, late: Unit) -> ConductorError:
    return ConductorError(
        f"{name}, line {number + 1}: {early.id} would run before {late.id}, "
        f"but the file says: {one_line(line)}",
        "Tasks run in the file's order. Move what is needed further up, or reword that line.",
    )


def _prose(outline: Outline) -> Iterator[tuple[int, str]]:
    """Yield each line without its markup. An item under `Depends on:` gets that label."""
    label = ""
    for number, raw_line in enumerate(outline.lines):
        if number in outline.code_lines or not raw_line.strip():
            continue
        is_item = number in outline.items
        text = outline.items[number].text if is_item else _LIST_MARK.sub("", raw_line[:1000])
        line = _in_english(re.sub(r"[*_`]", "", text[:1000]))
        if label and not is_item and number not in outline.headings and _FIRST_NAMES.match(line):
            yield number, label + line
            continue
        label = "Depends on: " if _LABEL_OF_A_LIST.fullmatch(line) else ""
        yield number, line


def _in_english(text: str) -> str:
    """Rewrite the names of tasks and the words for `depends on`, and space the text evenly."""
    text = vocabulary.with_english_names(text)
    text = _DEPENDS_ON.sub(_english_verb, text)
    text = _AND.sub(" and ", text)
    text = _SIGN_WITH_NO_SPACE_AFTER.sub(r"\g<0> ", text)
    return " ".join(text.split()).replace(" :", ":")


def _english_verb(words: re.Match[str]) -> str:
    # In English, a noun such as `dependency` states one only as a label, with a colon.
    if _ENGLISH_NOUN.fullmatch(words[0]):
        return words[0]
    return "depends on"


def _spans(phases: list[Phase]) -> dict[Name, _Span]:
    places: dict[Name, list[int]] = defaultdict(list)
    titles = {phase: [name for name in phase.names if " " in name] for phase in phases}
    for place, phase, unit in _open_units(phases):
        for name in _names_for([*unit.ids, *titles[phase]]):
            places[name].append(place)
    return {name: _Span(its[0], its[-1]) for name, its in places.items()}


def _owners(phases: list[Phase]) -> dict[int, _Span]:
    """Map each line to the unit that it is part of, or else to the story that it introduces."""
    owners = {}
    places: dict[Phase, list[int]] = defaultdict(list)
    for place, phase, unit in _open_units(phases):
        places[phase].append(place)
        owners.update(dict.fromkeys(unit.lines, _Span(place, place)))
    for phase, its in places.items():
        if phase.section:
            introduction = range(phase.section.start, phase.units[0].lines[0])
            for number in introduction:
                owners.setdefault(number, _Span(its[0], its[-1]))
    return owners


def _open_units(phases: list[Phase]) -> Iterator[tuple[int, Phase, Unit]]:
    pairs = ((phase, unit) for phase in phases for unit in phase.units)
    for place, (phase, unit) in enumerate(pairs):
        if unit.is_open:
            yield place, phase, unit


def _names_for(ids: list[str]) -> Iterator[Name]:
    """`3.1` is also a part of what is called `3`."""
    for text in ids:
        if _NAME.fullmatch(text):
            [(kind, number)] = _names_in(text)
            yield kind, number
            if "." in number:
                yield kind, number.rpartition(".")[0]


def _spans_in(text: str, spans: dict[Name, _Span]) -> list[_Span]:
    return [spans[name] for name in _names_in(text) if name in spans]


def _names_in(text: str) -> Iterator[Name]:
    kind = "task"
    for match in _NAME.finditer(re.sub(r"\([^()]*\)", "", text)):
        if match["kind"]:
            kind = _kind_of(match["kind"].lower())
        yield kind, match["number"].lstrip("0") or "0"


def _kind_of(word: str) -> str:
    if word.startswith(("us", "stor")):
        return "story"
    if word.startswith("t"):
        return "task"
    return word.rstrip("s -")
