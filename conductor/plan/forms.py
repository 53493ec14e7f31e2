"""Which syntax a text is in, and where in it the plan is."""

import re
from pathlib import PurePath
from typing import Literal

from conductor.errors import ConductorError
from conductor.plan.markdown import outline
from conductor.plan.model import PlanFile
from conductor.text import listing

_JSON = re.compile(r"\s*+(?:\{|\[\s*+(?:[{\[\"/]|\]\s*\Z)|//|/\*)")
_KEY = re.compile(r"""^(?:- +)?["']?([\w$-]++)["']? *:(?:\s|\Z)""", re.MULTILINE)
_YAML = re.compile(r"(?:\s|#.*+|---|%YAML.*+)*+" + _KEY.pattern, re.MULTILINE)
_OURS = re.compile(r"""\bworkstreams["']?\s*:""")
_THEIRS = re.compile(r'"(?:tasks|userStories|issue_type)"\s*:|\A\s*+\[\s*+\{')
_PARAGRAPH = re.compile(r"\n\n(?=[^\s#-])")


def find(text: str, name: str) -> tuple[Literal["json", "yaml", "checklist"], str]:
    """The syntax and the text to parse, in which lines keep their numbers."""
    if not text.strip():
        raise ConductorError(f"{name} is empty")
    path = PurePath(name.lower())
    if path.suffix in (".yaml", ".yml") and not re.search(r"^```", text, re.MULTILINE):
        return "yaml", text
    if _JSON.match(text):
        return "json", text
    if (
        (first := _YAML.match(text))
        and first[1] in (*PlanFile.model_fields, "$schema", "id")
        and path.suffix != ".md"
    ):
        return "yaml", _without_prose(text)
    page = outline(text, name)
    if page.items and (path.name == "tasks.md" or not _OURS.search(text)):
        return "checklist", text
    for sign in [_OURS] if page.items else [_OURS, _THEIRS]:
        plans = {inside: line for line, inside in page.fences.items() if sign.search(inside)}
        if len(plans) > 1:
            lines = listing(map(str, plans.values()))
            raise ConductorError(
                f"{name} holds more than one plan, in the code fences at lines {lines}", "Keep one."
            )
        for inside, line in plans.items():
            return "json" if _JSON.match(inside) else "yaml", "\n" * line + inside
    if re.search(r"^workstreams *:", text, re.MULTILINE):
        return "yaml", _without_prose(text)
    if page.items and '"workstreams"' not in text:
        return "checklist", text
    if re.search(r'\{\s*+"', text):
        return "json", text
    if first:
        return "yaml", text
    raise ConductorError(
        f"{name} holds no plan",
        'A plan is JSON or YAML, such as {"workstreams": [{"id": "a", "description": "..."}]}, or a `- [ ]` task list.',
    )


def _without_prose(text: str) -> str:
    """YAML less the paragraphs before its first key and after its last line that could be YAML."""
    start = first.start() if (first := _KEY.search(text)) else 0
    last = max(
        (found.end() for found in re.finditer(r"^(?:[ \t]++\S|- |[\w$-]++:)", text, re.MULTILINE)),
        default=0,
    )
    end = after.start() + 1 if (after := _PARAGRAPH.search(text, last)) else len(text)
    return "\n" * text.count("\n", 0, start) + text[start:end]
