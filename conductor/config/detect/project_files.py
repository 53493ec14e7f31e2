"""Reading a project's files.

A file that is missing or broken counts as empty. The project's own tools will say what is wrong
with it.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from conductor.errors import ConductorError
from conductor.text import decode


def existing(root: Path, *names: str) -> list[str]:
    return [name for name in names if (root / name).is_file()]


def read_text(file: Path) -> str:
    try:
        return decode(file.read_bytes(), file.name)
    except (OSError, ConductorError):
        return ""


def read_table(file: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    try:
        return table_at(parse(read_text(file)))
    except ValueError:
        return {}


def table_at(value: Any, *keys: str) -> dict[str, Any]:
    """Follow `keys` through nested tables. The result is empty if they lead to no table."""
    if not isinstance(value, dict):
        return {}
    if not keys:
        return value
    return table_at(value.get(keys[0]), *keys[1:])
