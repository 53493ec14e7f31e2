"""The tables of a Markdown text, and their cells."""

import re
from typing import NamedTuple

from conductor.plan.markdown import TABLE_RULE, Outline

_PIPE = re.compile(r"\\.|(?P<pipe>\|)")
_PIPE_OUTSIDE_CODE = re.compile(r"\\.|`[^`]*+`|(?P<pipe>\|)")
_DIGIT = re.compile(r"\d")
_LINK = re.compile(r"\[([^\[\]]*+)\]\([^()]*+\)")
_MARKUP = re.compile(r"[*`\ufe0f\u200b]|~~|\\(?=\W)")
# Short rows are filled up, so a wider table could make a small file take much memory.
_MOST_COLUMNS = 50


class Row(NamedTuple):
    line: int
    cells: list[str]
    """At least as many as the table has columns."""
    is_over_rule: bool = False
    """Whether a line such as `|---|` follows, as it does a header."""


class Table(NamedTuple):
    line: int
    """Of its header. The rule is on the next."""
    header: list[str]
    rows: list[Row]


def read_tables(outline: Outline) -> list[Table]:
    """Find the tables line by line.

    The parser would drop a row's extra cells, and end a table at a blank line or a remark.
    """
    hidden = outline.code_lines | outline.comment_lines | outline.items.keys()
    rules = {number for number, line in enumerate(outline.lines) if TABLE_RULE.fullmatch(line)}
    tables: list[Table] = []
    last_line = -1
    last_heading = -1
    for number, line in enumerate(outline.lines):
        if number in outline.headings:
            last_heading = number
        if number in hidden or number in rules or not _has_pipe_outside_code(line):
            continue
        follows_a_row = number == last_line + 1 and number not in outline.headings
        is_over_rule = number + 1 in rules
        is_header = is_over_rule
        if is_over_rule and tables and follows_a_row:
            is_header = _starts_another_table(outline.lines[number : number + 3], tables[-1])
        if is_header:
            tables.append(Table(number, _cells(line, width=None)[:_MOST_COLUMNS], []))
            last_line = number + 1
        elif tables and (follows_a_row or _is_full(line, tables[-1])):
            if last_heading > last_line and _lacks_the_id(line, tables[-1]):
                continue
            tables[-1].rows.append(Row(number, _cells(line, len(tables[-1].header)), is_over_rule))
            last_line = number + 1 if is_over_rule else number
    return tables


def plain(cell: str) -> str:
    """Return the words of a cell, without emphasis or the addresses of links."""
    return " ".join(_MARKUP.sub("", _LINK.sub(r"\1", cell)).split()).strip("_")


def says_something(cell: str) -> bool:
    return bool(cell.strip("-\u2013\u2014 "))


def cell_spans(line: str, width: int | None) -> list[slice]:
    """Say where the cells of a line are, in a table with this many columns."""
    spans = _between_pipes(line, _PIPE)
    if width is None or len(spans) <= width:
        return spans
    # A pipe in code should have a backslash too, but rarely has.
    return _between_pipes(line, _PIPE_OUTSIDE_CODE)


def _has_pipe_outside_code(line: str) -> bool:
    return any(match["pipe"] for match in _PIPE_OUTSIDE_CODE.finditer(line))


def _starts_another_table(lines: list[str], table: Table) -> bool:
    """Say whether the first line, which is over a rule, is a header. A rule may also part rows."""
    line, rule, *below = lines
    if not _is_full(line, table):
        return True
    first, *others = _cells(line, len(table.header))
    if _DIGIT.search(first) or not all(others):
        return False
    if len(cell_spans(rule, None)) > len(table.header) or _lacks_the_id(line, table):
        return True
    return any(_DIGIT.search(cell) for row in below for cell in _cells(row, None)[:1])


def _lacks_the_id(line: str, table: Table) -> bool:
    """Say whether the table's last row starts with an id, and this line with something else."""
    if not table.rows or not _DIGIT.search(table.rows[-1].cells[0][:40]):
        return False
    return not _DIGIT.search(_cells(line, len(table.header))[0])


def _is_full(line: str, table: Table) -> bool:
    """Say whether a line looks like a row of a table, wherever it stands."""
    width = len(table.header)
    return line.lstrip().startswith("|") and len(cell_spans(line, width)) >= width


def _cells(line: str, width: int | None) -> list[str]:
    cells = [line[span].strip().replace("\\|", "|") for span in cell_spans(line, width)]
    if width is None:
        return cells
    return cells + [""] * (width - len(cells))


def _between_pipes(line: str, pattern: re.Pattern[str]) -> list[slice]:
    pipes = [match.start() for match in pattern.finditer(line) if match["pipe"]]
    starts = [0, *(pipe + 1 for pipe in pipes)]
    spans = [slice(start, end) for start, end in zip(starts, [*pipes, len(line)], strict=True)]
    # The pipes at the two ends are optional.
    if not line[spans[0]].strip().strip("\ufeff\u200b"):
        spans = spans[1:]
    if spans and not line[spans[-1]].strip():
        spans = spans[:-1]
    return spans
