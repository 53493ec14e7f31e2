"""What the status of a task in a table means."""

import re
from typing import Literal

from conductor.errors import ConductorError
from conductor.plan.importers import vocabulary
from conductor.plan.importers.sections import Section
from conductor.plan.importers.tables import plain

Status = Literal["open", "finished", "cancelled", "deferred", "blocked"]


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_SIGNS: dict[Status, re.Pattern[str]] = {
    # Ticks.
    "finished": _pattern(r"[\u2705\u2713\u2714\u2611\u221a]|\[x\]|:white_check_mark:|\b100 ?%"),
    # Empty squares and circles, an hourglass, circling arrows, a barrier and a clipboard.
    "open": _pattern(
        r"[\u2b1c\u2610\u25a1\u25fb\u25cb\u26aa\u2b55\u23f3\U0001f532\U0001f504\U0001f6a7\U0001f4cb]"
        r"|\[[ ~]?\]|\b\d\d? ?%"
    ),
    "cancelled": _pattern(r"\[-\]"),
}
_WORDS: dict[Status, re.Pattern[str]] = {
    "finished": _pattern(rf"{vocabulary.DONE}|{vocabulary.CLOSED}"),
    "open": _pattern(vocabulary.OPEN),
    "cancelled": _pattern(rf"{vocabulary.CANCELLED}|{vocabulary.OUT_OF_SCOPE}|n/a|superseded"),
    "deferred": _pattern(rf"{vocabulary.DEFERRED}|on hold"),
    "blocked": _pattern(rf"{vocabulary.BLOCKED}(?: (?:by|on) .*)?"),
}
_REMARK = re.compile(r"[(,;:\u2013\u2014]| - |<br|\d{4}-\d\d")
_AROUND_WORDS = re.compile(r"^\W++|(?<=\w)\W++$")
_RESERVATION = _pattern(
    r"\?|\b(?:partial|partly|mostly|only\b|except\b|but\b|pending)|(?<![\d.])\d\d? ?%(?! ?\w)"
)
# A date has a third part, or a leading zero.
_FRACTION = re.compile(r"(?<![\w/#])(?P<part>0|[1-9]\d*+)(?: ?/ ?| of )(?P<whole>[1-9]\d*+)(?!/)")
# A word that agrees with a tick, or a date, a version or a commit.
_AFTER_A_TICK = _pattern(
    rf"(?:{vocabulary.DONE}|{vocabulary.CLOSED}|{vocabulary.YES}|pass(?:ed)?|ok|pr|commit)(?![a-z])"
    r"|\S*?\d"
)
_NOTHING = re.compile(r"[\s\u2013\u2014-]*+")
_WORDS_FOR_WAITING = _pattern(
    rf"\b(?:{vocabulary.BLOCKED}|{vocabulary.DEPENDS_ON}|{vocabulary.AND}"
    r"|by|on|for|until|after|needs|waits|waiting|deps?|tasks?|is|are|done)\b"
)
_WORD_OR_ID = re.compile(r"\w++(?:[.-]\w++)*+")
_YES = _pattern(rf"{vocabulary.YES}|x|\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}")
_NO = _pattern(rf"{vocabulary.NO}|[\u274c\u2717\u2718]")
_TICK = r"[\u2705\u2713\u2714\u2611]\ufe0f?"
_BOX = r"(?:- )?(?P<markup>\*\*|`|)\[[ xX~-]?\](?!\()(?P=markup)"
_NOT_OPEN = rf"(?P<word>{vocabulary.DONE}|{vocabulary.DEFERRED}|{vocabulary.CANCELLED})"
_MARK = _pattern(
    rf"^(?:{_BOX}|{_TICK}|[\u2b1c\u2610]\ufe0f?)"
    rf"|{_TICK}(?: ?{vocabulary.DONE})?$|[(\[\uff08]{_NOT_OPEN}[)\]\uff09]$"
)
_STRUCK_OUT = re.compile(r"~~[^~]++~~(?: ?\([^()]*+\))?")
_TITLE = _pattern(rf"\W*+(?P<word>.+?) ?{vocabulary.TASKS}?\W*+")
_IN_BRACKETS_AT_END = re.compile(r"[(\[]([^()\[\]]++)[)\]]\W*+$")
_AFTER_TICK_AT_END = re.compile(rf"{_TICK} ?([\w ]++)$")
# After a dash, only capitals tell a mark from the end of the title.
_AFTER_DASH_AT_END = re.compile(
    rf"[\u2013\u2014-] (?!{vocabulary.DONE_OR_COMPLETION}$)([^\Wa-z\u0430-\u044f]++)$"
)
_UNCLEAR_ENDING = re.compile(rf"[\u2013\u2014-] (?P<word>{vocabulary.DONE_OR_COMPLETION})$")


def of_cell(cell: str, is_yes_or_no: bool = False) -> Status | None:
    """Return None if it is unclear. A column such as `Completed` asks for yes or no."""
    text = vocabulary.with_ascii_signs(plain(cell[:300]))
    if _NOTHING.fullmatch(text):
        return "open"
    has_reservation = _has_reservation(text)
    by_sign = None
    for status, sign in _SIGNS.items():
        if sign.search(_before_remark(text) or text):
            by_sign = by_sign or status
            text = sign.sub("", text)
    words = _AROUND_WORDS.sub("", _before_remark(text).replace("_", " "))
    by_words = _of_words(words)
    if is_yes_or_no and not by_words and not by_sign:
        return _of_answer(words or text)
    # A tick may as well confirm something else, as in `✅ Approved`.
    if by_sign == "finished" and words and not _AFTER_A_TICK.match(words):
        return None
    if by_sign and by_words and (by_sign == "finished") != (by_words == "finished"):
        return None
    if has_reservation and "finished" in (by_words, by_sign):
        return None
    return by_words or by_sign


def of_mark(cell: str) -> Status | None:
    """Read the mark, such as a box, on a cell that holds a task's id or text."""
    marks = [of_cell(mark["word"] or mark[0]) for mark in _MARK.finditer(cell)]
    if "finished" in marks:
        return "finished"
    if _STRUCK_OUT.fullmatch(cell):
        return "cancelled"
    # A word at the end, such as `(deferred)`, says more than an open box at the start.
    return marks[-1] if marks else None


def blockers_in(cell: str) -> list[str]:
    """Return the words that say what blocks a task, as `legal` does in `Blocked by legal`."""
    text = vocabulary.with_english_names(plain(cell[:300]))
    return _WORD_OR_ID.findall(_WORDS_FOR_WAITING.sub(" ", text))


def without_mark(cell: str) -> str:
    return _MARK.sub("", cell).strip()


def of_heading(title: str) -> Status | None:
    """Read a title such as `Completed tasks`, `Phase 2 (deferred)` or one with a tick."""
    text = vocabulary.with_ascii_signs(plain(title[:200]))
    for pattern in (_IN_BRACKETS_AT_END, _AFTER_TICK_AT_END, _AFTER_DASH_AT_END):
        mark = pattern.search(text)
        by_mark = mark and _of_words(mark[1])
        if by_mark:
            return by_mark
    whole = _TITLE.fullmatch(text)
    by_words = whole and _of_words(whole["word"])
    if by_words:
        return by_words
    # At the start, a tick is as often an ornament.
    if text.endswith("\u2705"):
        return "finished"
    return None


def refuse_unclear_ending(section: Section, name: str) -> None:
    """Refuse a heading whose last word may be a mark, or the end of its title."""
    ending = _UNCLEAR_ENDING.search(vocabulary.with_ascii_signs(plain(section.title)))
    if ending:
        raise ConductorError(
            f"{name}, line {section.start + 1}: `{ending['word']}` may be a part of the title, "
            "or say that the work is finished",
            "If it is finished, end the heading with \u2705. If not, remove the dash.",
        )


def _has_reservation(text: str) -> bool:
    if _RESERVATION.search(text):
        return True
    return any(int(each["part"]) < int(each["whole"]) for each in _FRACTION.finditer(text))


def _before_remark(text: str) -> str:
    return _REMARK.split(text, maxsplit=1)[0].strip()


def _of_words(words: str) -> Status | None:
    return next((status for status, pattern in _WORDS.items() if pattern.fullmatch(words)), None)


def _of_answer(text: str) -> Status | None:
    if _YES.fullmatch(text):
        return "finished"
    if _NO.fullmatch(text):
        return "open"
    return None
