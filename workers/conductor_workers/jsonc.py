"""JSON with comments and trailing commas.

The libraries for it lose the place of an error, miss duplicate keys, or read the `\\m` of a Windows
path as `m`. So the extras are blanked, and `json` does the rest.
"""

import re

_STRING = r'("(?:[^"\\]|\\.)*+"?)'
_COMMENT = r"(?://|#)[^\r\n]*|/\*.*?(?:\*/|\Z)"
_UNUSUAL_SPACE = r"[^\S \t\r\n]"
_STRING_OR_COMMENT = re.compile(f"{_STRING}|{_COMMENT}|{_UNUSUAL_SPACE}", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[\]}])", re.DOTALL)


def to_plain_json(text: str) -> str:
    """Replace comments and trailing commas by spaces, so that lines and columns stay true."""
    without_comments = _STRING_OR_COMMENT.sub(_blank_unless_string, text)
    return _STRING_OR_TRAILING_COMMA.sub(_blank_unless_string, without_comments)


def _blank_unless_string(found: re.Match[str]) -> str:
    return found[1] or re.sub(r"[^\n]", " ", found[0])
