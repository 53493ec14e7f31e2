"""Stored JSON files: versioned, and visible either whole or not at all."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

FORMAT = 1


class NewerFormat(Exception):
    def __init__(self, where: object, found: int) -> None:
        super().__init__(
            f"{where} has format {found}, and this conductor reads up to {FORMAT}; it was left untouched"
        )


class Damaged(Exception):
    pass


def dumps(record: Mapping[str, Any]) -> bytes:
    return json.dumps({"format": FORMAT, **record}).encode() + b"\n"


def loads(data: bytes, where: object) -> dict[str, Any]:
    try:
        record = json.loads(data)
    except (ValueError, RecursionError):
        raise Damaged(f"{where} is not valid JSON") from None
    if not isinstance(record, dict) or not isinstance(record.get("format"), int):
        raise Damaged(f"{where} has no format version")
    if (found := record.pop("format")) > FORMAT:
        raise NewerFormat(where, found)
    return record


def read(path: Path) -> dict[str, Any]:
    return loads(path.read_bytes(), path)


def read_note(path: Path) -> dict[str, Any]:
    """A file that conductor can do without: empty if it is missing or damaged."""
    try:
        return read(path)
    except (FileNotFoundError, Damaged):
        return {}


def write(path: Path, record: Mapping[str, Any], durable: bool = False) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".draft-{os.urandom(6).hex()}")
    try:
        with draft.open("wb") as file:
            file.write(dumps(record))
            if durable:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    if durable:
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
