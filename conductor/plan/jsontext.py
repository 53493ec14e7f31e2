"""JSON as people and models write it: with comments and trailing commas, one value a line, or amid prose."""

import json
import re
from collections import Counter
from functools import partial
from itertools import islice
from typing import Any

from conductor.errors import ConductorError
from conductor.plan import limits
from conductor.text import one_line
from conductor_workers.jsonc import to_plain_json

_SPACE = re.compile(r"\s*")
_OPENING = re.compile(r'(?:^[ \t]*\[\s*)?\{\s*(?:"|//|/\*)', re.MULTILINE)
_MOST_OPENINGS = 50


def load(text: str, name: str) -> Any:
    """The value that the text holds, or a list of them for JSON Lines. Numbers stay text, or id 1.10 would be 1.1."""
    decoder = json.JSONDecoder(
        object_pairs_hook=partial(_object, name), parse_int=str, parse_float=str
    )
    try:
        values = _values(decoder, text, name)
    except json.JSONDecodeError:
        try:
            values = _values(decoder, to_plain_json(text), name)
        except json.JSONDecodeError as error:
            values = _amid_prose(decoder, text, name, error)
    if len(values) > 1 and any(
        isinstance(value, dict) and "workstreams" in value for value in values
    ):
        raise ConductorError(
            f"{name} holds more than one plan, or a plan and other JSON", "Keep only the plan."
        )
    _check_depth(values, name)
    return values[0] if len(values) == 1 else values


def _values(decoder: json.JSONDecoder, text: str, name: str) -> list[Any]:
    values: list[Any] = []
    end = 0
    while (start := _after_space(text, end)) < len(text):
        value, end = decoder.raw_decode(text, start)
        values.append(value)
        limits.check(name, len(values), limits.WORKSTREAMS, "workstreams")
    return values


def _amid_prose(
    decoder: json.JSONDecoder, text: str, name: str, error: json.JSONDecodeError
) -> list[Any]:
    plans: list[Any] = []
    arrays: list[Any] = []
    broken, end = None, 0
    for _ in range(_MOST_OPENINGS):
        if not (opening := _OPENING.search(text, end)):
            break
        start = _after_space(text, opening.start())
        try:
            value, end = _value_at(decoder, text, start)
        except json.JSONDecodeError as fault:
            broken, end = broken or fault, max(fault.pos, opening.end())
            if '"workstreams"' in text[start:end] or not text[:start].strip():
                raise _invalid(name, fault) from None
            continue
        if isinstance(value, list):
            arrays.append(value)
        elif value.keys() & {"workstreams", "tasks", "userStories"} and value not in plans:
            # What follows is then no prose, but the rest of a plan whose bracket closed too early.
            if re.match(r'\s*(?:[\]}]|,?\s*["{])', text[end:]):
                raise _invalid(
                    name,
                    broken
                    or json.JSONDecodeError("More JSON after the end of the plan", text, end),
                )
            plans.append(value)
    if not plans and (broken or len(arrays) != 1 or re.match(r'\s*[\]},"]', text[end:])):
        raise _invalid(name, broken or error)
    return plans or arrays


def _value_at(decoder: json.JSONDecoder, text: str, start: int) -> tuple[Any, int]:
    try:
        return decoder.raw_decode(text, start)
    except json.JSONDecodeError:
        # Only from `start`: a stray quote in the prose before would turn strings inside out.
        return decoder.raw_decode(text[:start] + to_plain_json(text[start:]), start)


def _after_space(text: str, start: int) -> int:
    return found.end() if (found := _SPACE.match(text, start)) else start


def _object(name: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        id = next((value for key, value in pairs if key == "id"), None)
        place = (
            f"with id `{id}`"
            if isinstance(id, str)
            else f"with the keys {', '.join(islice(found, 4))}"
        )
        raise ConductorError(
            f"{name}: " + one_line(f"duplicate key `{key}` in the object {place}"),
            "Keep one of them.",
        )
    return found


def _check_depth(level: list[Any], name: str) -> None:
    for _ in range(limits.DEPTH + 1):
        if not (holders := [value for value in level if isinstance(value, dict | list)]):
            return
        level = [
            inner
            for value in holders
            for inner in (value.values() if isinstance(value, dict) else value)
        ]
    raise limits.too_deep(name)


def _invalid(name: str, error: json.JSONDecodeError) -> ConductorError:
    rest = error.doc[error.pos : error.pos + 40].partition("\n")[0]
    hint = (
        "JSON needs straight double quotes around keys and text."
        if re.match("['\u2018-\u201e]", rest)
        else ""
    )
    if "escape" in error.msg:
        hint = "Write a backslash twice, or use / in paths."
    found = f"at `{one_line(rest)}`" if rest.strip() else "at the end of the line"
    cause = error.msg.removesuffix(" at")
    return ConductorError(
        f"{name}, line {error.lineno}, column {error.colno}: not valid JSON: {cause} {found}", hint
    )
