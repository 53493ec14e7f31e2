"""The text of a first `conductor.toml`."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

NOTES = {
    "gates": "Work lands only when all of these pass on it.",
    "setup": "Makes a fresh worktree ready for agents and gates.",
    "setup_inputs": "Setup runs again only when one of these has changed.",
    "regenerate": "Files that are rebuilt, not merged, when they conflict.",
}
UNTESTED = '# No tests were found, so work lands untested until you name a gate.\n# gates = ["make test"]\n'


def render(settings: Mapping[str, Any]) -> str:
    return ("" if settings.get("gates") else UNTESTED) + "".join(_lines(settings, ())).lstrip("\n")


def _lines(table: Mapping[str, Any], place: tuple[str, ...]) -> Iterator[str]:
    for key, value in sorted(table.items(), key=lambda item: isinstance(item[1], dict)):
        note = f"# {NOTES[key]}\n" if key in NOTES and not place else ""
        name = key if re.fullmatch(r"[\w-]+", key, re.ASCII) else _value(key)
        if not isinstance(value, dict):
            yield f"{note}{name} = {_value(value)}\n"
            continue
        if key != "agents":
            yield f"\n{note}[{'.'.join([*place, name])}]\n"
        yield from _lines(value, (*place, name))


def _value(value: object) -> str:
    """JSON's strings, numbers and lists are TOML's too, but for one control character."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")
