"""A run as plain lines, one for each event that a person would want to know of."""

import contextlib
import sys
import time
from typing import TextIO

from conductor.state.journal import Event
from conductor.state.runs import Run
from conductor.text import listing, one_line

WORDS: dict[str, str] = {"delayed": "waiting", "unapproved": "held"}
PURPOSES = {"work": "running", "review": "reviewing", "resolve": "resolving", "plan": "planning"}


def describe(event: Event) -> tuple[str, str] | None:
    """The word for what happened, and the rest of its line."""
    id, reason = event.get("id", ""), event.get("reason", "")
    match event["event"]:
        case "started":
            who = " on ".join(filter(None, [event.get("role"), event.get("model")]))
            attempt = f"attempt {event['attempt']}" if event["attempt"] > 1 else ""
            details = ", ".join(filter(None, [who, attempt]))
            return PURPOSES[event["purpose"]], f"{id} ({details})" if details else id
        case "queued":
            return "queued", id
        case "gating":
            return "gating", listing(event["tickets"]) or "the target by itself"
        case "settled" if event["kind"] == "landed":
            return (
                "landed",
                f"{id} on {event['target']} as {event['commit'][:10]}{f'; {reason}' if reason else ''}",
            )
        case "settled":
            return WORDS.get(event["kind"]) or event["kind"], f"{id}: {reason}"
        case "resolved":
            return "resolved", "; ".join([id, *event["choices"]])
        case "setback" if event["kind"] != "gate" and event["role"]:
            return "setback", f"{id}: {reason}"
        case "verdict" if not event.get("quiet"):
            return event["state"], f"{id}: {reason}" if reason else id
        case "waiting":
            return "waiting", f"{id}: {reason}"
        case "flaky" | "warning":
            return event["event"], reason
        case "pause":
            return "pausing", "running work finishes, and nothing more starts"
    return None


def line(event: Event) -> str | None:
    if not (described := describe(event)):
        return None
    return f"{time.strftime('%H:%M:%S', time.localtime(event['time']))}  {described[0]:<10}{one_line(described[1], 600)}"


class Lines:
    def __init__(self, stream: TextIO | None = None) -> None:
        self.stream = stream or sys.stdout
        self._last: tuple[str, str] | None = None

    def new(self, event: Event) -> str | None:
        """A failure is recorded for both a workstream and its ticket, and is told once."""
        if (described := describe(event)) in (None, self._last):
            return None
        self._last = described
        return line(event)

    def __call__(self, run: Run, event: Event) -> None:
        if text := self.new(event):
            with contextlib.suppress(
                OSError
            ):  # A terminal that has gone, or `| head`, must not end the run.
                print(text, file=self.stream, flush=True)
