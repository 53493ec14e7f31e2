"""The outline of a Markdown text: its headings, its code fences, and the lines that are task items."""

import re
from dataclasses import dataclass, field

from conductor.errors import ConductorError
from conductor.plan import limits
from conductor.text import printable

LINE_END = re.compile(r"((?<!\r)\r++\n|\n|\r)")
ITEM = re.compile(
    r"[\s\ufeff\u200b]*+(?:[-*+\u2022\u2013]|\d+[.)])\s*+\[(?P<box>\s*+(?:[xX]|[^\w\]])?\s*+)\](?![(\[])(?:\*(?=\s))?"
)
_FRONT_MATTER = re.compile(r"\A---\n(?:[\w-]+:.*\n(?:[ \t].*\n)*)+---\n")


@dataclass
class Outline:
    """Lines count from 0. `fences` holds each fence's text by the line on which that text starts."""

    lines: list[str]
    headings: dict[int, tuple[int, str]] = field(default_factory=dict)
    fences: dict[int, str] = field(default_factory=dict)
    items: dict[int, re.Match[str]] = field(default_factory=dict)


def outline(text: str, name: str) -> Outline:
    from markdown_it import MarkdownIt

    text = _FRONT_MATTER.sub(
        lambda found: "\n" * found[0].count("\n"), printable(LINE_END.sub("\n", text))
    )
    limits.check(name, text.count("\n"), limits.MARKDOWN_LINES, "lines of Markdown")
    page = Outline(text.split("\n"))
    # Items are found by line, since CommonMark takes `-[ ] a` for prose and a well-indented list for code.
    page.items = {
        number: found for number, line in enumerate(page.lines) if (found := ITEM.match(line))
    }
    tokens = MarkdownIt().disable(["inline", "reference"]).parse(text)
    for place, token in enumerate(tokens):
        start, end = token.map or (0, 0)
        if token.type == "heading_open" and token.level == 0:
            page.headings[start] = int(token.tag[1]), tokens[place + 1].content
        if token.type == "fence":
            page.fences[start + 1] = token.content
        comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
        # A text that is nothing but one fence was copied from a chat, fence and all.
        if (token.type == "fence" and len(tokens) > 1) or comment:
            hidden = [
                page.items.pop(number) for number in range(start, end) if number in page.items
            ]
            if hidden and (token.markup or "-->") not in "".join(
                page.lines[start + bool(token.markup) : end]
            ):
                raise ConductorError(
                    f"{name}, line {start + 1}: a code fence or comment is never closed"
                )
    if [token.type for token in tokens] == ["fence"] and page.items:
        [(start, inside)] = page.fences.items()
        if tokens[0].info.strip() in ("", "md", "markdown"):
            return outline("\n" * start + inside, name)
    return page
