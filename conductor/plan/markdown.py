"""The outline of a Markdown text: its headings, its code fences and its task items."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from conductor.errors import ConductorError
from conductor.plan import size_limits
from conductor.text import printable

if TYPE_CHECKING:
    from markdown_it.token import Token

# Converting a file to CRLF more than once leaves several CRs before each LF.
LINE_END = re.compile(r"((?<!\r)\r++\n|\n|\r)")
ITEM_START = re.compile(
    r"""
    [\s\ufeff\u200b]*+                          # indentation
    (?:[-*+\u2022\u2013]|\d+[.)])\s*+           # a bullet or a number
    [\[\uff3b]                                  # a bracket, which may be full-width
    (?P<box>\s*+(?:[xX\uff58\u0445\u0425]|[^\w\]\uff3d])?\s*+)  # an x may be Cyrillic
    [\]\uff3d]
    (?![(\[])                                   # which is not the text of a link
    (?P<star>\\?\*(?=[\s\d]))?                  # a star that marks the item as optional
    """,
    re.VERBOSE,
)
# The line under a table's header, such as `|---|:-:|`.
TABLE_RULE = re.compile(r"(?=[^|]*+\|)(?=[^-]*+-)[\s|:-]++")
# The star of an optional item may also follow its number, as in `7.9* Time it`.
_STARRED_NUMBER = re.compile(r"\d++(?:\.\d++)*+\.?\\?\*\s")
_FENCE_MARKER = re.compile(r" *+(?P<ticks>`{3,}+)(?P<language>[^`]*+)")
_PLAN_LINE = re.compile(r"[-#*+>`]|\d++[.)] ")
_HASHES_AND_NO_BREAK_SPACE = re.compile(r"^(#{1,6})\xa0", re.MULTILINE)
_CODE_SPAN = re.compile(r"`[^`]*+`")
_LONG_MARKER = "`" * 20
_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n(?:[ \t].*\n)*)+---\n")


class Heading(NamedTuple):
    level: int
    title: str


class ItemLine(NamedTuple):
    box: str
    """What stands between the brackets, without spaces."""
    text: str
    is_optional: bool


@dataclass(frozen=True)
class Outline:
    """The parts of a text, by line number. Lines count from 0."""

    lines: list[str]
    headings: dict[int, Heading]
    fences: dict[int, str]
    """The text in each code fence, by the line on which that text starts."""
    items: dict[int, ItemLine]
    comment_lines: set[int]

    @cached_property
    def code_lines(self) -> set[int]:
        """The lines of the code fences, with their markers."""
        numbers: set[int] = set()
        for start, text in self.fences.items():
            numbers.update(range(start - 1, start + text.count("\n") + 1))
        return numbers

    @cached_property
    def title(self) -> str | None:
        """The `#` heading, if there is exactly one."""
        titles = [heading.title for heading in self.headings.values() if heading.level == 1]
        if len(titles) == 1:
            return titles[0]
        return None


def outline(text: str, name: str) -> Outline:
    from markdown_it import MarkdownIt  # Slow to import, and most plans are not Markdown.

    text = printable(LINE_END.sub("\n", text))
    text = _FRONT_MATTER.sub(_blank_lines, text)
    size_limits.check(name, text.count("\n"), size_limits.MARKDOWN_LINES, "lines of Markdown")
    lines = text.split("\n")
    parsable = _HASHES_AND_NO_BREAK_SPACE.sub(r"\1 ", _with_nested_fences(lines))
    tokens = MarkdownIt().disable(["inline", "reference"]).parse(parsable)
    items = _item_lines(lines)

    # A text that is nothing but one fence was copied from a chat, fence and all.
    if len(tokens) == 1 and tokens[0].type == "fence":
        fence = tokens[0]
        has_table = any(map(TABLE_RULE.fullmatch, lines))
        if (items or has_table) and fence.info.strip() in ("", "md", "markdown"):
            first_line = _line_numbers(fence).start + 1
            return outline("\n" * first_line + fence.content, name)
    else:
        items = _outside_fences_and_comments(items, tokens, lines, name)
    comment_lines = {number for token in tokens for number in _comment_lines(token)}
    found = Outline(lines, _headings(tokens), _fences(tokens), items, comment_lines)
    return _with_plain_spaces(found)


def _with_plain_spaces(found: Outline) -> Outline:
    """Replace no-break spaces in the text that is searched for words. Items and code keep them."""
    lines = list(found.lines)
    for number, line in enumerate(lines):
        is_prose = not line[:1].isspace() and number not in found.items
        if is_prose and number not in found.code_lines:
            lines[number] = line.replace("\xa0", " ")
    return replace(found, lines=lines)


def _with_nested_fences(lines: list[str]) -> str:
    """Join the lines, giving longer markers to a fence of Markdown that has fences in it.

    Plans often quote a whole document in three backticks. To CommonMark, the end of the first
    fence in that document ends the quotation, and from there on code and text change places.
    """
    result = list(lines)
    starts: list[int] = []
    is_markdown = False
    for number, line in enumerate(lines):
        marker = _FENCE_MARKER.fullmatch(line)
        if marker is None:
            continue
        language = marker["language"].strip()
        if not starts:
            starts.append(number)
            outer_length = len(marker["ticks"])
            is_markdown = language in ("md", "markdown")
        elif len(marker["ticks"]) < outer_length:
            continue
        elif is_markdown and (language or (len(starts) == 1 and _starts_code(lines, number))):
            starts.append(number)
        elif not language:
            start = starts.pop()
            if not starts and is_markdown:
                for end in (start, number):
                    result[end] = lines[end].replace("```", _LONG_MARKER, 1)
    return "\n".join(result)


def _starts_code(lines: list[str], number: int) -> bool:
    """Say whether a marker with no language is set off from the text above, and has code below."""
    above = lines[number - 1].strip()
    below = "".join(lines[number + 1 : number + 2]).strip()
    if above and not above.rstrip("*_").endswith(":"):
        return False
    # A heading, a list or a bold label is the plan going on after the quotation.
    return bool(below) and not _PLAN_LINE.match(below)


def _blank_lines(match: re.Match[str]) -> str:
    return "\n" * match[0].count("\n")


def _item_lines(lines: list[str]) -> dict[int, ItemLine]:
    """Find the task items line by line.

    The parser would miss some: CommonMark reads `-[ ] a` as prose, and an indented list as code.
    """
    items = {}
    for number, line in enumerate(lines):
        start = ITEM_START.match(line)
        if start:
            text = line[start.end() :].strip()
            is_optional = bool(start["star"] or _STARRED_NUMBER.match(text))
            items[number] = ItemLine(start["box"].strip(), text, is_optional)
    return items


def _outside_fences_and_comments(
    items: dict[int, ItemLine], tokens: list[Token], lines: list[str], name: str
) -> dict[int, ItemLine]:
    hidden: set[int] = set()
    for token in tokens:
        if token.type != "fence" and not _is_comment(token):
            continue
        numbers = _line_numbers(token)
        inside = [number for number in numbers if number in items]
        # Left open, it would silently hide every task down to the end of the file.
        if inside and not _is_closed(token, lines):
            raise ConductorError(
                f"{name}, line {numbers.start + 1}: a code fence or comment is never closed"
            )
        hidden.update(inside)
    return {number: item for number, item in items.items() if number not in hidden}


def _is_comment(token: Token) -> bool:
    return token.type == "html_block" and token.content.lstrip().startswith("<!--")


def _comment_lines(token: Token) -> Iterator[int]:
    """Yield the lines of a comment, but for one on which the comment starts after other text."""
    numbers = _line_numbers(token)
    if _is_comment(token):
        yield from numbers
    elif token.type == "inline" and "<!--" in token.content:
        text = _CODE_SPAN.sub(_blank_lines, token.content)
        *closed, _ = text.split("-->")
        last_line = numbers.start
        for piece in closed:
            last_line += piece.count("\n")
            _, _, comment = piece.partition("<!--")
            yield from range(last_line - comment.count("\n") + 1, last_line + 1)


def _is_closed(token: Token, lines: list[str]) -> bool:
    numbers = _line_numbers(token)
    if token.type == "fence":
        marker = token.markup.replace(_LONG_MARKER, "```")
        return marker in "".join(lines[numbers.start + 1 : numbers.stop])
    return "-->" in "".join(lines[numbers.start : numbers.stop])


def _headings(tokens: list[Token]) -> dict[int, Heading]:
    """Find the headings that are not inside a list or a quotation."""
    headings = {}
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            level = int(token.tag.removeprefix("h"))
            title = tokens[index + 1].content.replace("\xa0", " ")
            headings[_line_numbers(token).start] = Heading(level, title)
    return headings


def _fences(tokens: list[Token]) -> dict[int, str]:
    return {
        _line_numbers(token).start + 1: token.content for token in tokens if token.type == "fence"
    }


def _line_numbers(token: Token) -> range:
    start, end = token.map or (0, 0)
    return range(start, end)
