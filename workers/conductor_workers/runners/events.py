"""The JSON that agent CLIs print."""

import json
from typing import Any

Event = dict[str, Any]

MALFORMED = (LookupError, TypeError, ValueError, AttributeError, OverflowError)
"""What reading JSON of an unexpected shape raises."""

MAIN_ARGUMENTS = ("command", "filePath", "file_path", "path", "pattern", "url", "query")


def as_json(text: str) -> Any:
    """Parse JSON, or return None."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def as_event(line: str) -> Event | None:
    if not line.startswith("{"):
        return None
    value = as_json(line)
    if isinstance(value, dict) and isinstance(value.get("type"), str):
        return value
    return None


def describe_tool_call(name: str, arguments: dict[str, Any]) -> str:
    for key in MAIN_ARGUMENTS:
        if key in arguments:
            return f"{name}: {arguments[key]}".removesuffix(": ")
    return name
