"""JSON as people and models write it.

It may have comments and trailing commas, hold one value a line, or stand amid prose.
"""

import json
import re
from collections import Counter
from functools import partial
from itertools import islice
from typing import Any

from conductor.errors import ConductorError
from conductor.plan import size_limits
from conductor.text import one_line
from conductor_workers.jsonc import to_plain_json

_NOT_SPACE = re.compile(r"\S")
# The start of an object, or of an array of objects at the start of a line.
_OPENING = re.compile(r'(?:^[ \t]*\[\s*)?\{\s*(?:"|//|/\*)', re.MULTILINE)
# Each attempt can cost a pass over the whole text.
_MAX_OPENINGS = 50
_PLAN_KEYS = {"workstreams", "tasks", "userStories"}
_JSON_AFTER_PLAN = re.compile(r'\s*(?:[\]}]|,?\s*["{])')
_JSON_AFTER_ARRAY = re.compile(r'\s*[\]},"]')
_WRONG_QUOTE = re.compile("['\u2018-\u201e]")


def load(text: str, name: str) -> Any:
    """Return the value that the text holds, or a list of the values for JSON Lines.

    Numbers stay text, or the id 1.10 would become 1.1.
    """
    decoder = json.JSONDecoder(
        object_pairs_hook=partial(_make_object, name), parse_int=str, parse_float=str
    )
    try:
        values = _decode(decoder, text, name)
    except RecursionError:
        raise size_limits.too_deep(name) from None
    if len(values) > 1 and any(_has_workstreams(value) for value in values):
        raise ConductorError(
            f"{name} holds more than one plan, or a plan and other JSON", "Keep only the plan."
        )
    _check_depth(values, name)
    if len(values) == 1:
        return values[0]
    return values


def _has_workstreams(value: Any) -> bool:
    return isinstance(value, dict) and "workstreams" in value


def _decode(decoder: json.JSONDecoder, text: str, name: str) -> list[Any]:
    """Read the text as plain JSON, else as JSON with comments, else as JSON amid prose."""
    try:
        return _decode_all(decoder, text, name)
    except json.JSONDecodeError:
        pass
    try:
        return _decode_all(decoder, to_plain_json(text), name)
    except json.JSONDecodeError as error:
        return _decode_amid_prose(decoder, text, name, error)


def _decode_all(decoder: json.JSONDecoder, text: str, name: str) -> list[Any]:
    """Read a text that holds nothing but values, one after another."""
    values = []
    start = _skip_space(text, 0)
    while start < len(text):
        value, end = decoder.raw_decode(text, start)
        values.append(value)
        size_limits.check_workstreams(name, len(values))
        start = _skip_space(text, end)
    return values


def _decode_amid_prose(
    decoder: json.JSONDecoder, text: str, name: str, whole_text_error: json.JSONDecodeError
) -> list[Any]:
    """Find the objects that look like plans or, if there are none, the only array of objects."""
    plans: list[Any] = []
    arrays: list[Any] = []
    first_error = None
    end = 0
    for _ in range(_MAX_OPENINGS):
        opening = _OPENING.search(text, end)
        if opening is None:
            break
        start = _skip_space(text, opening.start())
        try:
            value, end = _decode_at(decoder, text, start)
        except json.JSONDecodeError as error:
            first_error = first_error or error
            end = max(error.pos, opening.end())
            # Prose may hold stray braces, but these two can only be the plan itself.
            starts_the_text = not text[:start].strip()
            if starts_the_text or '"workstreams"' in text[start:end]:
                raise _invalid(name, error) from None
            continue
        if isinstance(value, list):
            arrays.append(value)
        elif value.keys() & _PLAN_KEYS and value not in plans:
            if _JSON_AFTER_PLAN.match(text, end):
                # A bracket closed too early. Taking the rest for prose would lose part of the plan.
                extra = json.JSONDecodeError("More JSON after the end of the plan", text, end)
                raise _invalid(name, first_error or extra)
            plans.append(value)

    if plans:
        return plans
    if first_error:
        raise _invalid(name, first_error)
    if len(arrays) != 1 or _JSON_AFTER_ARRAY.match(text, end):
        raise _invalid(name, whole_text_error)
    return arrays


def _decode_at(decoder: json.JSONDecoder, text: str, start: int) -> tuple[Any, int]:
    """Return the value at `start`, which may have comments, and where it ends."""
    try:
        return decoder.raw_decode(text, start)
    except json.JSONDecodeError:
        # The prose before is left alone: a stray quote in it would be read as opening a string.
        return decoder.raw_decode(text[:start] + to_plain_json(text[start:]), start)


def _skip_space(text: str, start: int) -> int:
    character = _NOT_SPACE.search(text, start)
    if character is None:
        return len(text)
    return character.start()


def _make_object(name: str, pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build an object, refusing a duplicate key, of which `json` would silently keep the last."""
    mapping = dict(pairs)
    if len(mapping) == len(pairs):
        return mapping

    [(duplicate, _)] = Counter(key for key, _ in pairs).most_common(1)
    id = next((value for key, value in pairs if key == "id"), None)
    if isinstance(id, str):
        which = f"with id `{id}`"
    else:
        first_keys = ", ".join(islice(mapping, 4))
        which = f"with the keys {first_keys}"
    problem = one_line(f"duplicate key `{duplicate}` in the object {which}")
    raise ConductorError(f"{name}: {problem}", "Keep one of them.")


def _check_depth(values: list[Any], name: str) -> None:
    level = values
    for _ in range(size_limits.DEPTH + 1):
        containers = [value for value in level if isinstance(value, dict | list)]
        if not containers:
            return
        level = []
        for container in containers:
            if isinstance(container, dict):
                level.extend(container.values())
            else:
                level.extend(container)
    raise size_limits.too_deep(name)


def _invalid(name: str, error: json.JSONDecodeError) -> ConductorError:
    excerpt = error.doc[error.pos : error.pos + 40].partition("\n")[0]
    where = "at the end of the line"
    if excerpt.strip():
        where = f"at `{one_line(excerpt)}`"

    hint = ""
    if "escape" in error.msg:
        hint = "Write a backslash twice, or use / in paths."
    elif _WRONG_QUOTE.match(excerpt):
        hint = "JSON needs straight double quotes around keys and text."

    cause = error.msg.removesuffix(" at")
    return ConductorError(
        f"{name}, line {error.lineno}, column {error.colno}: not valid JSON: {cause} {where}", hint
    )
