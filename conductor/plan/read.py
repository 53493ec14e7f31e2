"""From a file or a message to a validated plan."""

import sys
from typing import Any

from conductor.errors import ConductorError
from conductor.plan import forms, jsontext, limits
from conductor.plan.importers import checklist, foreign
from conductor.plan.model import Plan
from conductor.plan.validate import validate
from conductor.text import decode


def read(source: str, tag: str | None = None) -> Plan:
    """`source` is a path, or `-` for stdin. `tag` chooses one of a Task Master file's lists."""
    name = "stdin" if source == "-" else source
    try:
        if source == "-":
            data = sys.stdin.buffer.read(limits.BYTES + 1) if sys.stdin else b""
        else:
            with open(source, "rb") as file:
                data = file.read(limits.BYTES + 1)
    except OSError as error:
        raise ConductorError(f"cannot read the plan {name}: {error.strerror}") from None
    limits.check(name, len(data), limits.BYTES, "bytes")
    return parse(decode(data, name), name, tag)


def parse(text: str, name: str, tag: str | None = None) -> Plan:
    """The plan in a text, which may have prose around it. `name` says in messages where the text came from."""
    # An agent's message can hold half a surrogate pair, which libyaml cannot take.
    data = text.encode(errors="replace")
    limits.check(name, len(data), limits.BYTES, "bytes")
    form, text = forms.find(data.decode(), name)
    if form != "checklist":
        return validate(foreign.convert(_load(form, text, name), name, tag), name)
    if tag is not None:
        raise foreign.no_tags(name)
    return validate(checklist.convert(text, name), name)


def _load(form: str, text: str, name: str) -> Any:
    if form == "yaml":
        from conductor.plan import yamltext

        return yamltext.load(text, name)
    try:
        return jsontext.load(text, name)
    except RecursionError:
        raise limits.too_deep(name) from None
