"""Ticking what has landed in a Markdown plan."""

import codecs
import json
import re
from collections.abc import Collection
from pathlib import Path

from conductor.plan import markdown
from conductor.plan.importers import markdown_plan, row_statuses, statuses, tables
from conductor.plan.importers.markdown_tasks import Tasks
from conductor.plan.importers.table_columns import Columns
from conductor.plan.importers.table_rows import TaskRow
from conductor.plan.model import source_of
from conductor.text import decode

_OPEN_BOX = re.compile(r"[\[\uff3b][\s~-]*[\]\uff3d]")
_OPEN_MARK = re.compile(r"\[[ ~]?\]|[\u2b1c\u2610]\ufe0f?")
_ONE_WORD = re.compile(r"[^\w|]{0,5}[^\W\d]{0,15}[^\w|]{0,5}")
_HEADING_START = re.compile(r"\A([\s\ufeff]*#*\s*)(?:(- )?\[[ ~]?\]\s*)?")


def tick_landed(path: Path, landed: Collection[str]) -> int:
    """Tick the tasks whose `Workstream.source` is in `landed`, and return their number."""
    data = path.read_bytes()
    reading = markdown_plan.read(decode(data, str(path)), str(path), path.resolve())
    landed_sources = set(landed)
    count = 0
    line_numbers: set[int] = set()
    for unit in reading.units:
        if unit.is_open and source_of(unit.id, unit.description) in landed_sources:
            count += 1
            line_numbers.update(unit.open_lines)
    if not line_numbers:
        return 0

    line_numbers |= _finished_groups(reading.tasks, line_numbers)
    ticked = _tick(data, line_numbers, reading)
    with path.open("r+b") as file:
        file.write(ticked)
        file.truncate()
    return count


def _finished_groups(tasks: Tasks, ticked: set[int]) -> set[int]:
    """Return the open lines of each item `1.` that these ticks leave with no open `1.1`."""
    lines = set(ticked)
    still_open = {unit.parent_line for unit in tasks.units if not lines >= set(unit.open_lines)}
    touched = {unit.parent_line for unit in tasks.units if not lines.isdisjoint(unit.open_lines)}
    # From the end, so that `1.1` is settled before `1.`.
    for group in reversed(tasks.groups):
        if group.lines[0] in still_open:
            still_open.add(group.parent_line)
        elif group.lines[0] in touched:
            lines.update(group.open_lines)
            touched.add(group.parent_line)
    return lines


def _tick(data: bytes, line_numbers: set[int], reading: markdown_plan.Reading) -> bytes:
    """Tick the tasks on these lines, keeping the file's encoding and line ends."""
    codec = _codec(data)
    # Lines are at the even indexes, each followed by its line end.
    pieces = markdown.LINE_END.split(data.decode(codec))
    rows = reading.tasks.rows
    word_for_finished = _word_for_finished(list(rows.values()))
    for number in line_numbers:
        line = pieces[2 * number]
        if number in rows:
            pieces[2 * number] = _ticked_row(line, rows[number], word_for_finished)
        elif number in reading.outline.headings:
            pieces[2 * number] = _HEADING_START.sub(r"\1\2[x] ", line)
        else:
            pieces[2 * number] = _OPEN_BOX.sub("[x]", line, count=1)
    return "".join(pieces).encode(codec)


def _word_for_finished(rows: list[TaskRow]) -> str:
    """Prefer the file's own word, which its other readers know."""
    for row in rows:
        cell = row.status_cell
        if _ONE_WORD.fullmatch(cell) and statuses.of_cell(cell) == "finished":
            return cell
    return "\u2705"


def _ticked_row(line: str, row: TaskRow, word_for_finished: str) -> str:
    # Left open, a column such as `Done` would contradict the new status.
    for index in [_column_to_tick(row), *row_statuses.further_statuses(row.row, row.columns)]:
        line = _with_ticked_cell(line, index, row.columns, word_for_finished)
    return line


def _with_ticked_cell(line: str, index: int, columns: Columns, word_for_finished: str) -> str:
    width = len(columns.table.header)
    spans = tables.cell_spans(line, width)
    if index >= len(spans):
        # A row may stop before its last cells.
        line = line[: spans[-1].stop] + "| " * (width - len(spans)) + " |"
        spans = tables.cell_spans(line, width)

    span = spans[index]
    cell = line[span]
    if _OPEN_BOX.fullmatch(tables.plain(cell)) and columns.status is not None:
        ticked = _OPEN_BOX.sub("[x]", cell, count=1)
    elif columns.status is not None:
        ticked = f" {word_for_finished} ".ljust(len(cell))
    elif statuses.of_mark(cell.strip()) == "open":
        ticked = _OPEN_MARK.sub("[x]", cell, count=1)
    else:
        ticked = " [x] " + cell.lstrip()
    return line[: span.start] + ticked + line[span.stop :]


def _column_to_tick(row: TaskRow) -> int:
    if row.columns.status is not None:
        return row.columns.status
    for index in row.columns.id_and_title:
        if statuses.of_mark(row.row.cells[index]) == "open":
            return index
    return row.columns.texts[0]


def _codec(data: bytes) -> str:
    """Name the codec that both reads a file and writes it back with the same byte order."""
    codec: str = json.detect_encoding(data)
    if codec not in ("utf-16", "utf-32"):
        return codec
    # UTF-32's little-endian mark starts with UTF-16's.
    if data.startswith(codecs.BOM_UTF16_LE):
        return f"{codec}-le"
    return f"{codec}-be"
