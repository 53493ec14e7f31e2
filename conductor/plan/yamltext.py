"""YAML in which every scalar is text, so that the ids `1.10`, `007` and `no` stay as typed."""

from typing import Any

import yaml

from conductor.errors import ConductorError
from conductor.plan import size_limits
from conductor.text import one_line

_INVISIBLE_CHARACTERS = {"\t": "a tab", "\xa0": "a no-break space"}
_QUOTING_HINT = (
    "Check the indentation, and put quotes around text that has `: ` in it "
    "or starts with a sign such as * or !."
)


def load(text: str, name: str) -> Any:
    try:
        _check_events(text, name)
        return _value(yaml.compose(text, yaml.CSafeLoader), name, depth=1)
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        hint = _syntax_hint(text, error)
        raise _error_at(name, error.problem_mark, f"not valid YAML: {cause}", hint) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ConductorError(f"{name}, line {line}: not valid YAML: {error.reason}") from None


def _syntax_hint(text: str, error: yaml.MarkedYAMLError) -> str:
    """Name an invisible character in the lines of the error, or in the line before them."""
    numbers = [mark.line for mark in (error.context_mark, error.problem_mark) if mark]
    first = max(min(numbers) - 1, 0)
    last = max(numbers)
    excerpt = "".join(text.splitlines()[first : last + 1])
    for character, description in _INVISIBLE_CHARACTERS.items():
        if character in excerpt:
            return f"There is {description} here: use plain spaces."
    return _QUOTING_HINT


def _check_events(text: str, name: str) -> None:
    """Refuse tags, and apply the size limits as if aliases were written out.

    This reads the parser's events, before any tree is built: libyaml builds trees by recursion,
    so deep nesting would crash it.
    """
    values = 0
    characters = 0
    # For each value that has started and not ended: its anchor, and both totals at its start.
    unfinished: list[tuple[str | None, int, int]] = []
    anchor_sizes: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchor_sizes:
                cause = f"the alias `*{event.anchor}` names no earlier value"
                raise _error_at(name, event.start_mark, cause, _QUOTING_HINT)
            anchor_values, anchor_characters = anchor_sizes[event.anchor]
            values += anchor_values
            characters += anchor_characters

        if isinstance(event, yaml.ScalarEvent | yaml.CollectionStartEvent):
            # Ignoring the tag would turn the command `! grep x` into its opposite.
            if event.tag and event.tag.startswith("!"):
                cause = f"YAML takes `{event.tag}` for a tag"
                raise _error_at(name, event.start_mark, cause, _QUOTING_HINT)
            unfinished.append((event.anchor, values, characters))
            values += 1
        if isinstance(event, yaml.ScalarEvent):
            characters += len(event.value)
        if isinstance(event, yaml.ScalarEvent | yaml.CollectionEndEvent):
            anchor, values_at_start, characters_at_start = unfinished.pop()
            anchor_sizes[anchor] = (values - values_at_start, characters - characters_at_start)

        if len(unfinished) > size_limits.DEPTH:
            raise size_limits.too_deep(name)
        size_limits.check(
            name, values, size_limits.YAML_VALUES, "YAML values, with aliases expanded"
        )
        size_limits.check(name, characters, size_limits.BYTES, "characters, with aliases expanded")


def _value(node: Any, name: str, depth: int) -> Any:
    if node is None or node.tag == "tag:yaml.org,2002:null":
        return None
    if isinstance(node, yaml.ScalarNode):
        return node.value
    # Aliases can nest a value more deeply than the text does.
    if depth > size_limits.DEPTH:
        raise size_limits.too_deep(name)
    if isinstance(node, yaml.SequenceNode):
        return [_value(child, name, depth + 1) for child in node.value]
    return _mapping(node, name, depth)


def _mapping(node: yaml.MappingNode, name: str, depth: int) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, child in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _error_at(name, key.start_mark, "a key must be plain text", _QUOTING_HINT)
        if key.value in mapping:
            hint = "Keep one of them, or start the next workstream with `- `."
            raise _error_at(name, key.start_mark, f"duplicate key `{key.value}`", hint)
        mapping[key.value] = _value(child, name, depth + 1)

    # YAML's merge key takes one mapping of defaults, or a list of them.
    merged = mapping.pop("<<", [])
    if not isinstance(merged, list):
        merged = [merged]
    for defaults in merged:
        if not isinstance(defaults, dict):
            raise _error_at(name, node.start_mark, "`<<` merges only mappings")
        mapping = defaults | mapping
    return mapping


def _error_at(name: str, mark: Any, cause: str, hint: str = "") -> ConductorError:
    return ConductorError(
        f"{name}, line {mark.line + 1}, column {mark.column + 1}: {one_line(cause)}", hint
    )
