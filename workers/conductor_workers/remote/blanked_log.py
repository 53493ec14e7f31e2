"""A job's growing log, without this machine's secrets."""

import json
import re

from conductor_workers.remote.blanking import Blanker
from conductor_workers.remote.private_keys import KeyBlanker
from conductor_workers.runners.events import Event, as_event

_POSSIBLE_EVENT = re.compile(r"^(\{.*\n?)", re.MULTILINE)
_WHITESPACE = (b" ", b"\t", b"\r", b"\n")


class BlankedLog:
    """Takes a log in chunks that end anywhere, and holds back what may be half of a secret."""

    def __init__(self, blanker: Blanker) -> None:
        self._blanker = blanker
        self._keys = KeyBlanker()
        self._unfinished = b""
        self._pieces: list[tuple[str, Event]] = []
        """The lines of a message that an agent is still writing."""

    def add(self, chunk: bytes) -> bytes:
        """Return what may be sent now."""
        lines, newline, open_line = (self._unfinished + chunk).rpartition(b"\n")
        blanked = self._blank(lines + newline)
        end = self._end_of_whole_words(open_line)
        self._unfinished = open_line[end:]
        return _encode(blanked + self._blank(open_line[:end]))

    def finish(self) -> bytes:
        """Return all that was held back."""
        blanked = self._blank(self._unfinished) + self._end_message()
        self._unfinished = b""
        return _encode(blanked)

    def _end_of_whole_words(self, open_line: bytes) -> int:
        """A prompt or a progress bar has no newline, and is worth seeing while the job runs."""
        may_be_a_key = self._keys.is_in_key or b"-----BEGIN" in open_line
        if open_line.startswith(b"{") or may_be_a_key or b"Private-Lines" in open_line:
            return 0
        # No value and no token has whitespace in it.
        return max(open_line.rfind(space) for space in _WHITESPACE) + 1

    def _blank(self, data: bytes) -> str:
        blanked = []
        for text in _POSSIBLE_EVENT.split(data.decode(errors="surrogateescape")):
            event = as_event(text)
            if event is None:
                blanked.append(self._blanker.text(text, self._keys))
            elif _is_piece_of_a_message(event):
                self._pieces.append((text, event))
            else:
                blanked += [self._end_message(), self._blanker.json(text)]
        return "".join(blanked)

    def _end_message(self) -> str:
        """A secret may be spread over the pieces. Such a message is sent as one event."""
        pieces, self._pieces = self._pieces, []
        message = "".join(event["content"] for _, event in pieces)
        if self._blanker.text(message) == message:
            return "".join(self._blanker.json(line) for line, _ in pieces)
        _, first_event = pieces[0]
        return self._blanker.json(json.dumps(first_event | {"content": message})) + "\n"


def _is_piece_of_a_message(event: Event) -> bool:
    """Gemini CLI prints a message as the model writes it, and may split any word."""
    return event.get("delta") is True and isinstance(event.get("content"), str)


def _encode(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
