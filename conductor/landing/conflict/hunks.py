"""Comparing one resolved file with its conflict, line by line. It is pure."""

import re
from collections import Counter
from dataclasses import dataclass, field

from conductor.git.trees import MARKER_SIZE
from conductor.text import listing, one_line

_HUNK = re.compile(
    rb"^<{%(size)d}[^\n]*\n(.*?)^\|{%(size)d}[^\n]*\n(.*?)^={%(size)d}\r?\n(.*?)^>{%(size)d}[^\n]*\n"
    % {b"size": MARKER_SIZE},
    re.MULTILINE | re.DOTALL,
)
_WORD = re.compile(rb"[\w\x80-\xff]+")

Lines = Counter[bytes]
"""How often each line occurs. Their order is not judged."""


@dataclass
class Findings:
    refusals: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    """Where one side was preferred, which is allowed but must be said."""

    def add(self, other: "Findings") -> None:
        self.refusals += other.refusals
        self.choices += other.choices


@dataclass(frozen=True)
class _Hunk:
    target: Lines
    base: Lines
    ticket: Lines


def has_hunks(content: bytes) -> bool:
    return _HUNK.search(content) is not None


def check_hunks(path: str, with_markers: bytes, original: bytes, resolved: bytes) -> Findings:
    """`original` is the file as the common ancestor has it."""
    merged_cleanly = _lines(_HUNK.sub(b"", with_markers))
    result = _lines(resolved)
    lost = merged_cleanly - result
    if lost:
        return Findings([f"{path} loses lines that had merged cleanly: {_quote(lost)}"])

    hunks = [_Hunk(*map(_lines, sides)) for sides in _HUNK.findall(with_markers)]
    in_hunks = Lines()
    for hunk in hunks:
        in_hunks.update(hunk.target + hunk.base + hunk.ticket)
    written = result - merged_cleanly
    findings = Findings()
    revived = _revived_lines(written, _lines(original), merged_cleanly + in_hunks)
    if revived:
        findings.refusals.append(
            f"{path} brings back lines that one side had cleanly removed: {_quote(revived)}"
        )

    # A line may also live on inside a new one, as when two imports are joined.
    words_of_new_lines = set(_WORD.findall(b" ".join(written - in_hunks)))
    for hunk in hunks:
        findings.add(_check_hunk(path, hunk, written, words_of_new_lines))
        # A line that one hunk accounts for cannot stand for another's too.
        written -= hunk.target | hunk.ticket
    return findings


def _revived_lines(written: Lines, original: Lines, in_conflict: Lines) -> Lines:
    removed = [line for line in written if line in original and line not in in_conflict]
    return Lines(line for line in removed if _WORD.search(line))


def _check_hunk(path: str, hunk: _Hunk, written: Lines, words_of_new_lines: set[bytes]) -> Findings:
    def dropped_from(lines: Lines) -> Lines:
        absent = lines - written
        return Lines(line for line in absent if not set(_WORD.findall(line)) <= words_of_new_lines)

    findings = Findings()
    both_only_added = hunk.base <= hunk.target and hunk.base <= hunk.ticket
    sides = [("the target's", hunk.target, hunk.ticket), ("the ticket's", hunk.ticket, hunk.target)]
    for side, own, other in sides:
        dropped_additions = dropped_from(own - hunk.base)
        dropped_own_lines = dropped_from(own - hunk.base - other)
        if both_only_added and dropped_additions:
            findings.refusals.append(
                f"{path} drops {side} added lines, though both sides only added: "
                f"{_quote(dropped_additions)}"
            )
        elif dropped_own_lines:
            findings.choices.append(
                f"chose against {side} side in {path}, dropping {_quote(dropped_own_lines)}"
            )
        elif not own and other <= written:
            findings.choices.append(
                f"chose against {side} side in {path}, keeping lines that it removed"
            )
    return findings


def _lines(content: bytes) -> Lines:
    """Indentation and a final comma are ignored: they may change when two sides are joined."""
    stripped = [line.strip().rstrip(b",") for line in content.splitlines()]
    return Counter(line for line in stripped if line)


def _quote(lines: Lines) -> str:
    quoted = [f"`{one_line(line.decode(errors='replace'), 60)}`" for line in lines]
    return listing(quoted, 3)
