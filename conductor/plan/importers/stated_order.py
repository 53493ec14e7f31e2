"""Finding where a Markdown plan says that a task, a story or a phase depends on another.

Only a plain statement counts, since any other mention of a later task is mostly a look ahead.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from conductor.errors import ConductorError
from conductor.plan import size_limits
from conductor.plan.importers import vocabulary
from conductor.plan.importers.reordering import Need
from conductor.plan.importers.stories import Phase
from conductor.plan.importers.units import Unit
from conductor.plan.markdown import Outline
from conductor.text import one_line

_KIND = r"(?:US-?|(?:User )?Stor(?:y|ies)[ -]|Phases? |Tasks?[ -]|Steps?[ -]|T)"
_NUMBER = r"\d{1,6}(?:\.\d{1,4})*[a-z]?\b"
_RANGE = r"[\u2013~-]| through | to "
_LINK = rf"(?:,? and |, ?| ?[&+/] ?|{_RANGE})"
# A whole number by itself is a name only if no noun follows, as one does in "3 services".
_BARE = rf"(?=\d++\.\d|\d++(?:[\u2013~-]\d++)?+(?! (?!and\b)\w)){_NUMBER}"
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


_NAME = _pattern(rf"(?P<range>{_RANGE})?(?P<kind>{_KIND})?#?(?P<number>{_NUMBER})")
_FIRST_NAMES = _pattern(_NAMES)
_VERB = _pattern(rf"{_WAITS}|blocks")
_VERB_AFTER_NAMES = _pattern(rf":? (?:{_WAITS}|blocks):? {_ONE}")
_STATEMENT = _pattern(
    rf"{_CLAUSE_START}(?:(?P<subject>{_NAMES}) |(?:this(?: task| story)?|it) )?"
    rf"(?:{_WAITS}|(?P<blocks>blocks)):? (?:both |completion of )?"
    rf"(?P<object>{_NAMES})(?!{_OF_ANOTHER_PLAN})"
)
_LIST_BEFORE_A_VERB = _pattern(
    rf"(?P<start>(?:{_WAITS}|blocks):? (?:both |completion of )?)(?P<names>{_NAMES})"
    r"(?= (?:(?P<plural>depend|need|require|block|use|follow|are (?:blocked|independent))"
    rf"|{_WAITS}|blocks|uses|follows|can|may|is independent)\b)"
)
_COMMA_OR_AND = _pattern(r"(?:,? and |, ?)(?![^()]*+\))")
_ALTERNATIVE = _pattern(rf",? {vocabulary.OR} ")
_LIST_MARK = re.compile(r"^[-+*>#\s]*+(?:\d++[.)] )?")
_DEPENDS_ON = _pattern(rf"\b{vocabulary.DEPENDS_ON}\b")
_ENGLISH_NOUN = _pattern(r"dependenc(?:y|ies)|prerequisites?")
_AND = _pattern(rf"(?<=\d) {vocabulary.AND} ")
_SIGN_WITH_NO_SPACE_AFTER = re.compile(r"[,:;.](?=[A-Za-z])")
_LABEL_OF_A_LIST = _pattern(r"(?:depends on|blocked by):?")

Name = tuple[str, str]
"""`task`, `story`, `phase` or `step`, and a number."""
_Indexes = Sequence[int]
"""Units, by their places in the file's order."""


def find_needs(phases: list[Phase], outline: Outline, name: str) -> list[Need]:
    units = [unit for phase in phases for unit in phase.units]
    named = _indexes_by_name(phases)
    owners = _owners(phases)
    repeated = _with_repeated_ids(units)
    needs = list(_needs_of_rows(units))
    for number, line in _prose(outline):
        if not _VERB.search(line):
            continue
        line = _LIST_BEFORE_A_VERB.sub(_with_end_of_clause, line)
        for statement in _STATEMENT.finditer(line):
            for need in _needs_in(statement, number, named, owners):
                if _is_finished_task(need.waiting, units) or _is_finished_task(need.needed, units):
                    continue
                needs.append(need)
                if not need.is_on_later:
                    continue
                # Guessing would move a task that the file may mean to stay where it is.
                if _ALTERNATIVE.match(line, statement.end()):
                    raise _unclear(name, number, outline, "it offers a choice")
                if need.needed[0] in repeated:
                    raise _unclear(name, number, outline, "several tasks have that number")
        size_limits.check_dependencies(name, len(needs))
    return needs


def _with_end_of_clause(match: re.Match[str]) -> str:
    """Put a `;` before the next subject, as `T3` is in `T2 needs T1, T3 needs T2`."""
    names = match["names"]
    links = list(_COMMA_OR_AND.finditer(names))
    if not links:
        return match[0]
    end = links[-1]
    if match["plural"] and len(links) > 1:
        # The subject has at least two names.
        end = links[-2]
    return f"{match['start']}{names[: end.start()]}; {names[end.end() :]}"


def _needs_of_rows(units: list[Unit]) -> Iterator[Need]:
    index_by_line = {line: index for index, unit in enumerate(units) for line in unit.lines}
    for index, unit in enumerate(units):
        for needed_line, line in unit.needed_lines.items():
            needed = index_by_line[needed_line]
            if needed != index:
                yield Need([index], [needed], line)


def _needs_in(
    statement: re.Match[str],
    number: int,
    named: dict[Name, list[int]],
    owners: dict[int, _Indexes],
) -> Iterator[Need]:
    if statement["subject"]:
        subjects = _groups_in(statement["subject"], named)
    elif number in owners:
        subjects = [owners[number]]
    else:
        first_names = _FIRST_NAMES.match(statement.string)
        subjects = _groups_in(first_names[0], named) if first_names else []
    objects = _groups_in(statement["object"], named)
    if statement["blocks"]:
        subjects, objects = objects, subjects
    for waiting, needed in product(subjects, objects):
        # A task that names its own story, or the reverse, orders nothing.
        if waiting[-1] < needed[0] or needed[-1] < waiting[0]:
            yield Need(waiting, needed, number)
        elif isinstance(needed, range) and waiting[-1] < needed[-1]:
            yield Need(waiting, range(waiting[-1] + 1, needed.stop), number)


def _is_finished_task(indexes: _Indexes, units: list[Unit]) -> bool:
    return len(indexes) == 1 and not units[indexes[0]].is_open


def _with_repeated_ids(units: list[Unit]) -> set[int]:
    """Find the units whose id comes again, which gave the later one a `-2`."""
    ids = {id for unit in units for id in unit.ids}
    return {index for index, unit in enumerate(units) if f"{unit.id}-2" in ids}


def _unclear(name: str, number: int, outline: Outline, reason: str) -> ConductorError:
    return ConductorError(
        f"{name}, line {number + 1}: a dependency on a later task is unclear, since {reason}: "
        + one_line(outline.lines[number]),
        "Move what is needed further up, or reword that line.",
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
        is_entry = label and not is_item and number not in outline.headings
        names = _FIRST_NAMES.match(line) if is_entry else None
        if names:
            # `T1 depends on T2` is a statement of its own, whatever stands over it.
            has_own_verb = _VERB_AFTER_NAMES.match(line, names.end())
            yield number, line if has_own_verb else label + line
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


def _indexes_by_name(phases: list[Phase]) -> dict[Name, list[int]]:
    named: dict[Name, list[int]] = defaultdict(list)
    titles = {phase: _titles(phase) for phase in phases}
    for index, phase, unit in _numbered_units(phases):
        for name in set(_names_for([*unit.ids, *titles[phase]])):
            named[name].append(index)
    return dict(named)


def _titles(phase: Phase) -> list[str]:
    titles = [name for name in phase.names if " " in name]
    if phase.is_story:
        return titles
    # One task with a story's tag does not make its whole phase a part of that story.
    return [title for title in titles if not title.startswith("story")]


def _owners(phases: list[Phase]) -> dict[int, _Indexes]:
    """Map each line to the unit that it is part of, or else to the story that it introduces."""
    owners: dict[int, _Indexes] = {}
    indexes: dict[Phase, list[int]] = defaultdict(list)
    for index, phase, unit in _numbered_units(phases):
        indexes[phase].append(index)
        owners.update(dict.fromkeys(unit.lines, (index,)))
    for phase, its in indexes.items():
        if phase.section:
            introduction = range(phase.section.start, phase.units[0].lines[0])
            for number in introduction:
                owners.setdefault(number, its)
    return owners


def _numbered_units(phases: list[Phase]) -> Iterator[tuple[int, Phase, Unit]]:
    pairs = ((phase, unit) for phase in phases for unit in phase.units)
    for index, (phase, unit) in enumerate(pairs):
        yield index, phase, unit


def _names_for(ids: list[str]) -> Iterator[Name]:
    """`3.1` is also a part of what is called `3`."""
    for text in ids:
        if _NAME.fullmatch(text):
            [((kind, number), _)] = _names_in(text)
            yield kind, number
            if "." in number:
                yield kind, number.rpartition(".")[0]


def _groups_in(text: str, named: dict[Name, list[int]]) -> list[_Indexes]:
    """Return the units of each name in a list, and of each range such as `T003-T006`."""
    groups: list[_Indexes] = []
    previous = None
    for name, ends_range in _names_in(text):
        indexes = named.get(name)
        if indexes and previous and ends_range and previous[0] < indexes[-1]:
            groups[-1] = range(previous[0], indexes[-1] + 1)
        elif indexes:
            groups.append(indexes)
        previous = indexes
    return groups


def _names_in(text: str) -> Iterator[tuple[Name, bool]]:
    """Yield each name, and whether it is the end of a range."""
    kind = "task"
    for match in _NAME.finditer(re.sub(r"\([^()]*\)", "", text)):
        if match["kind"]:
            kind = _kind_of(match["kind"].lower())
        yield (kind, match["number"].lstrip("0") or "0"), bool(match["range"])


def _kind_of(word: str) -> str:
    if word.startswith(("us", "stor")):
        return "story"
    if word.startswith("t"):
        return "task"
    return word.rstrip("s -")
