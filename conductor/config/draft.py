"""The text of a first `conductor.toml`."""

from collections.abc import Mapping
from typing import Any

import tomlkit

_COMMENTS = {
    "gates": "Work lands only when all of these pass on it.",
    "setup": "Makes a fresh worktree ready for agents and gates.",
    "setup_inputs": "Setup runs again only when one of these has changed.",
    "regenerate": "Files that are rebuilt, not merged, when they conflict.",
}
_NO_GATES = """\
# No tests were found, so work lands untested until you name a gate.
# gates = ["make test"]
"""


def render(settings: Mapping[str, Any]) -> str:
    # In TOML, the plain keys have to come before the first table.
    plain_keys = ""
    tables = []
    for key, value in settings.items():
        if isinstance(value, dict):
            tables.append(_with_comment(key, value))
        else:
            plain_keys += _with_comment(key, value)
    text = "\n".join(section for section in [plain_keys, *tables] if section)
    if not settings.get("gates"):
        return _NO_GATES + text
    return text


def _with_comment(key: str, value: Any) -> str:
    setting = tomlkit.dumps({key: value})
    if key in _COMMENTS:
        return f"# {_COMMENTS[key]}\n{setting}"
    return setting
