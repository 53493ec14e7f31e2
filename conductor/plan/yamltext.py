"""YAML in which every scalar is text, so that the ids `1.10`, `007` and `no` stay as they were typed."""

from typing import Any

import yaml

from conductor.errors import ConductorError
from conductor.plan import limits
from conductor.text import one_line

_UNSEEN = [("\t", "a tab"), ("\xa0", "a no-break space")]
_QUOTE = "Check the indentation, and put quotes around text that has `: ` in it or starts with a sign such as * or !."


def load(text: str, name: str) -> Any:
    try:
        _measure(text, name)
        return _value(yaml.compose(text, yaml.CSafeLoader), name, 1)
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        marks = [mark.line for mark in (error.context_mark, error.problem_mark) if mark]
        lines = "".join(text.splitlines()[max(min(marks) - 1, 0) : max(marks) + 1])
        hint = next(
            (f"There is {word} here: use plain spaces." for sign, word in _UNSEEN if sign in lines),
            _QUOTE,
        )
        raise _fault(name, error.problem_mark, f"not valid YAML: {cause}", hint) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ConductorError(f"{name}, line {line}: not valid YAML: {error.reason}") from None


def _measure(text: str, name: str) -> None:
    """Apply the limits as if aliases were written out. Events come first because libyaml composes by recursion."""
    values = letters = 0
    opened: list[tuple[str | None, int, int]] = []
    sizes: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in sizes:
                raise _fault(
                    name,
                    event.start_mark,
                    f"the alias `*{event.anchor}` names no earlier value",
                    _QUOTE,
                )
            values, letters = values + sizes[event.anchor][0], letters + sizes[event.anchor][1]
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent):
            # Ignoring the tag would turn the command `! grep x` into its opposite.
            if (event.tag or "").startswith("!"):
                raise _fault(name, event.start_mark, f"YAML takes `{event.tag}` for a tag", _QUOTE)
            opened.append((event.anchor, values, letters))
            values, letters = values + 1, letters + len(getattr(event, "value", ""))
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
            anchor, values_before, letters_before = opened.pop()
            sizes[anchor] = values - values_before, letters - letters_before
        if len(opened) > limits.DEPTH:
            raise limits.too_deep(name)
        limits.check(name, values, limits.YAML_VALUES, "YAML values, with aliases expanded")
        limits.check(name, letters, limits.BYTES, "characters, with aliases expanded")


def _value(node: Any, name: str, depth: int) -> Any:
    if node is None or node.tag == "tag:yaml.org,2002:null":
        return None
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if depth > limits.DEPTH:
        raise limits.too_deep(name)
    if isinstance(node, yaml.SequenceNode):
        return [_value(inner, name, depth + 1) for inner in node.value]
    found: dict[str, Any] = {}
    for key, inner in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _fault(name, key.start_mark, "a key must be plain text", _QUOTE)
        if key.value in found:
            hint = "Keep one of them, or start the next workstream with `- `."
            raise _fault(name, key.start_mark, f"duplicate key `{key.value}`", hint)
        found[key.value] = _value(inner, name, depth + 1)
    shared = found.pop("<<", [])
    for defaults in shared if isinstance(shared, list) else [shared]:
        if not isinstance(defaults, dict):
            raise _fault(name, node.start_mark, "`<<` merges only mappings", "")
        found = defaults | found
    return found


def _fault(name: str, mark: Any, cause: str, hint: str) -> ConductorError:
    return ConductorError(
        f"{name}, line {mark.line + 1}, column {mark.column + 1}: {one_line(cause)}", hint
    )
