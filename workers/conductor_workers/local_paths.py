"""Shortening this machine's paths in text that is read elsewhere."""

import re


def shorten(text: str, folder_pattern: str, short_name: str) -> str:
    """Replace each path or `file:` URL of the folder, but not one that only starts like it."""
    return re.sub(rf"(?:file://|(?<![\w./~-])){folder_pattern}(?![\w-]|\.\w)", short_name, text)
