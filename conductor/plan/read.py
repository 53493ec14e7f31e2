"""From a file or a message to a validated plan."""

import json
import sys
from pathlib import Path

from conductor.errors import ConductorError
from conductor.plan.model import Plan
from conductor.plan.validate import validate
from conductor.text import decode


def read(source: str, tag: str | None = None) -> Plan:
    try:
        data = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
    except OSError as error:
        raise ConductorError(f"cannot read {source}: {error.strerror}") from None
    return parse(decode(data, source), source, tag)


def parse(text: str, name: str, tag: str | None = None) -> Plan:
    try:
        return validate(json.loads(text, parse_int=str, parse_float=str), name)
    except json.JSONDecodeError as error:
        raise ConductorError(f"{name} is not valid JSON: {error}") from None
