"""The sentences of a Markdown plan that say that a task, a story or a phase depends on another.

Only a plain statement counts, since any other mention of a later task is mostly a look ahead.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from conductor.plan.importers import vocabulary
from conductor.plan.markdown import Outline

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
# A note in a table is terser than a sentence, and its ids may have any form.
_ORDER_IN_A_NOTE = _pattern(
    rf"{_CLAUSE_START}(?:(?:must|should|can|only|be|do|done|run|start) ){{0,3}}"
    rf"(?:{_WAITS}|needs|after|wait(?:s|ing)? (?:for|on)|(?P<blocks>blocks|before)):? (?:both )?"
    r"(?=(?P<object>(?:[^.;()]|\.(?=\d)){1,200}))"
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


class Statement(NamedTuple):
    """Its texts are lists of names, for `names_in`."""

    line: int
    subject: str
    """Empty if it has none, as in `Depends on T1`."""
    start_of_line: str
    """The names with which its line starts, if any."""
    object: str
    is_reversed: bool
    """Whether it is the object that waits, as in `T1 blocks T2`."""
    offers_choice: bool


def find(outline: Outline) -> Iterator[Statement]:
    for number, text in _prose(outline):
        if not _VERB.search(text):
            continue
        line = _LIST_BEFORE_A_VERB.sub(_with_end_of_clause, text)
        start_of_line = names_at_start(line)
        for match in _STATEMENT.finditer(line):
            yield Statement(
                line=number,
                subject=match["subject"] or "",
                start_of_line=start_of_line,
                object=match["object"],
                is_reversed=bool(match["blocks"]),
                offers_choice=bool(_ALTERNATIVE.match(line, match.end())),
            )


def in_note(note: str) -> Iterator[tuple[str, bool]]:
    """Yield the words after each verb such as `needs`, and whether it is they that wait."""
    for match in _ORDER_IN_A_NOTE.finditer(_in_english(note[:1000])):
        yield match["object"], bool(match["blocks"])


def names_at_start(text: str) -> str:
    """Return the list of names with which a text starts, or ""."""
    names = _FIRST_NAMES.match(text)
    if names is None:
        return ""
    return names[0]


def is_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def names_in(text: str) -> Iterator[tuple[Name, bool]]:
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


def _prose(outline: Outline) -> Iterator[tuple[int, str]]:
    """Yield each line without its markup. An item under `Depends on:` gets that label."""
    label = ""
    for number, raw_line in enumerate(outline.lines):
        if number in outline.code_lines or number in outline.comment_lines or not raw_line.strip():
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
