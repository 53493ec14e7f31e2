"""Blanking out the private keys in a program's output, which may come a few lines at a time."""

import re

from conductor_workers.secret_text import REDACTED

MOST_OTHER_LINES = 4
"""In a row, before a header is taken for a mere mention. Some keys start with comments."""

_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY|Private-Lines: \d")
_PEM_FOOTER = re.compile(r"-----END [A-Z0-9 ]{0,20}PRIVATE KEY")
_FOOTER = re.compile(r"-----END |Private-MAC: ")
# JSON and source files spell their newlines `\n`.
_AFTER_A_LINE = re.compile(r"(?<=\n)|(?<=\\n)")
# A line of a key may follow a line number, or the `+` of a diff.
_FULL_LINE = re.compile(r"[A-Za-z0-9+/=]{40,}")
_LAST_LINE = re.compile(
    r"(?<![\\A-Za-z0-9+/=])[A-Za-z0-9+/=]++(?=(?:\s|\\+[nr])*+(?:-----END |\Z))"
)


class KeyBlanker:
    """Follows one text from its start."""

    def __init__(self) -> None:
        self._lines_left = 0
        self._was_full_line = False

    @property
    def is_in_key(self) -> bool:
        return self._lines_left > 0

    def blank(self, lines: str) -> str:
        if _starts_inside_a_key(lines):
            self._lines_left = MOST_OTHER_LINES
        if not self.is_in_key and not _HEADER.search(lines):
            return lines
        return "".join(self._blank_line(line) for line in _AFTER_A_LINE.split(lines) if line)

    def _blank_line(self, line: str) -> str:
        if _HEADER.search(line):
            self._lines_left = MOST_OTHER_LINES + 1
        if not self.is_in_key:
            return line
        blanked, full_lines = _FULL_LINE.subn(REDACTED, line)
        if full_lines or self._was_full_line:
            blanked = _LAST_LINE.sub(REDACTED, blanked)
        self._was_full_line = full_lines > 0
        if _FOOTER.search(line):
            self._lines_left = 0
            self._was_full_line = False
        elif full_lines:
            self._lines_left = MOST_OTHER_LINES
        else:
            self._lines_left -= 1
        return blanked


def _starts_inside_a_key(lines: str) -> bool:
    """A job's result has only the end of its output, which may have lost the header."""
    footer = _PEM_FOOTER.search(lines)
    return footer is not None and not _HEADER.search(lines, 0, footer.start())
