"""Shortening this machine's paths in text that is read elsewhere."""

import re

_STARTS_OF_A_PATH = (
    r"file://",
    r"(?<![\w./~-])",
    r"(?<=(?<![\w-])-[A-Za-z])",  # An option with its value attached, such as `-I/usr/include`.
    r"(?<=\\[nt])",  # JSON spells a newline `\n`.
)


def shorten(text: str, folder_pattern: str, short_name: str) -> str:
    """Replace each path or `file:` URL of the folder, but not one that only starts like it."""
    start = "|".join(_STARTS_OF_A_PATH)
    return re.sub(rf"(?:{start}){folder_pattern}(?![\w-]|\.\w)", short_name, text)
