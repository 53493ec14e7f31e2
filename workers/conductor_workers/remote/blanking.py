"""Blanking this machine's secrets out of the text that it sends to the coordinator."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

from conductor_workers import secret_text
from conductor_workers.agent import Unusable
from conductor_workers.git import GitError
from conductor_workers.remote.private_keys import KeyBlanker

SHORTEST_PART = 16
"""Output is wrapped and cut short, so this much of a value is blanked out even without the rest."""

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


class Blanker:
    """Blanks out some values, and any API token or private key."""

    def __init__(self, values: Iterable[str]) -> None:
        self._spellings = {spelling for value in values for spelling in _spellings_of(value)}

    def text(self, text: str, keys: KeyBlanker | None = None) -> str:
        """`keys` has seen what came before this text, if anything did."""
        text = (keys or KeyBlanker()).blank(text)
        text = secret_text.redact(text, self._spellings)
        parts = {part for value in self._spellings for part in _parts_in(text, value)}
        if parts:
            return secret_text.redact(text, parts)
        return text

    def json(self, document: str) -> str:
        """Blank each string of valid JSON, however it is escaped. The result is valid too."""

        def blank_string(literal: re.Match[str]) -> str:
            string = json.loads(literal[0])
            blanked = self.text(string)
            if blanked == string:
                return literal[0]
            return json.dumps(blanked)

        return _JSON_STRING.sub(blank_string, document)


def machines_blanker() -> Blanker:
    return Blanker(secret_text.in_environment(os.environ))


def with_blanked_errors(function: Callable[..., Any], *args: Any) -> Any:
    """Call a function. Dask would send its error back whole, with all its causes and attributes."""
    try:
        return function(*args)
    except Exception as error:
        blanked = _blanked_error(error)
    # Outside the handler, so that it does not carry the original as its context.
    raise blanked


def _blanked_error(error: Exception) -> Exception:
    """Keep only the error's words, and as much of its type as the coordinator tells apart."""
    words = str(error) or type(error).__name__
    if error.__cause__:
        words += f": {error.__cause__}"
    words = machines_blanker().text(words)
    for kind in (Unusable, GitError, ImportError):
        if isinstance(error, kind):
            return kind(words)
    if isinstance(error, OSError) and not error.filename:
        return OSError(words)
    return RuntimeError(words)


def _spellings_of(value: str) -> set[str]:
    """As it is, in a URL, and in JSON."""
    return {
        value,
        quote(value, safe=""),
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
    }


def _parts_in(text: str, value: str) -> Iterator[str]:
    """Yield each long part of a value that the text has."""
    # Any part that is long enough holds one of these pieces whole.
    size = SHORTEST_PART // 2
    for offset in range(0, len(value) - size + 1, size):
        piece = value[offset : offset + size]
        place = text.find(piece)
        while place >= 0:
            before = _common_start(value[:offset][::-1], text[max(place - offset, 0) : place][::-1])
            from_piece = _common_start(value[offset:], text[place : place + len(value)])
            if len(before) + len(from_piece) >= SHORTEST_PART:
                yield before[::-1] + from_piece
            place = text.find(piece, place + 1)


def _common_start(one: str, other: str) -> str:
    return os.path.commonprefix([one, other])  # noqa: RUF071 - these are no paths.
