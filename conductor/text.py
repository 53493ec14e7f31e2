"""Text on its way in from people's files, and on its way out to terminals and briefs."""

import json
import re
from collections.abc import Iterable

from conductor.errors import ConductorError

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def decode(data: bytes, name: str) -> str:
    """A file's text, whether it was saved as UTF-8 or UTF-16, with or without a byte-order mark or CRLF."""
    try:
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConductorError(
            f"{name}, line {line}: the text is not UTF-8", "Save the file as UTF-8."
        ) from None


def printable(text: str) -> str:
    """The text without anything that a terminal would obey."""
    return _CONTROLS.sub("\ufffd", _ESCAPES.sub("", text).replace("\r\n", "\n").replace("\r", "\n"))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(printable(text[: limit * 20]).split())
    return line if len(line) <= limit else line[: limit - 3] + "..."


def clip(text: str, limit: int) -> str:
    """At most about `limit` characters: the start, and more of the end, where programs put their verdict."""
    if len(text) <= limit:
        return text
    head = limit // 4
    return (
        f"{text[:head]}\n[... {len(text) - limit} characters left out ...]\n{text[head - limit :]}"
    )


def listing(names: Iterable[str], most: int = 8) -> str:
    found = list(names)
    return ", ".join(found[:most]) + (f" and {len(found) - most} more" if len(found) > most else "")


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, rest = divmod(max(int(seconds), 0), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def near(word: str, choices: Iterable[str]) -> str:
    """A suggestion to append to a message, or nothing."""
    from difflib import get_close_matches

    matches = get_close_matches(word, list(choices), n=1)
    return f" (did you mean `{matches[0]}`?)" if matches else ""
