"""Which syntax a text is in, and where in it the plan is."""

import re
from pathlib import PurePath
from typing import Literal, NamedTuple

from conductor.errors import ConductorError
from conductor.plan import markdown
from conductor.plan.model import PlanFile
from conductor.text import listing

# An object, an array or a comment. A `[` that starts a Markdown link is none of them.
_JSON_START = re.compile(r"\s*+(?:\{|\[\s*+(?:[{\[\"/]|\]\s*\Z)|//|/\*)")
_JSON_OBJECT = re.compile(r'\{\s*+"')
_YAML_KEY = re.compile(r"""^(?:- +)?["']?([\w$-]++)["']? *:(?:\s|\Z)""", re.MULTILINE)
# A key with only blank lines, comments and document markers before it.
_YAML_START = re.compile(r"(?:\s|#.*+|---|%YAML.*+)*+" + _YAML_KEY.pattern, re.MULTILINE)
_YAML_LINE = re.compile(r"^(?:[ \t]++\S|- |[\w$-]++:)", re.MULTILINE)
_YAML_WORKSTREAMS = re.compile(r"^workstreams *:", re.MULTILINE)
_FIRST_KEYS = {*PlanFile.model_fields, "$schema", "id"}
_OUR_PLAN = re.compile(r"""\bworkstreams["']?\s*:""")
_OTHER_TOOLS_PLAN = re.compile(r'"(?:tasks|userStories|issue_type)"\s*:|\A\s*+\[\s*+\{')
_FENCE = re.compile(r"^```", re.MULTILINE)
_PARAGRAPH_BREAK = re.compile(r"\n\n(?=[^\s#-])")


class Form(NamedTuple):
    syntax: Literal["json", "yaml", "checklist"]
    text: str
    """What to parse. Its lines have the numbers that they have in the whole text."""


def find(text: str, name: str) -> Form:
    """Decide how to parse a text, by its content and its file name."""
    if not text.strip():
        raise ConductorError(f"{name} is empty")
    path = PurePath(name.lower())
    if path.suffix in (".yaml", ".yml") and not _FENCE.search(text):
        return Form("yaml", text)
    if _JSON_START.match(text):
        return Form("json", text)
    # In a Markdown file, keys at the start are front matter.
    if path.suffix != ".md" and _first_yaml_key(text) in _FIRST_KEYS:
        return Form("yaml", _without_prose(text))
    return _find_in_markdown(text, name)


def _find_in_markdown(text: str, name: str) -> Form:
    outline = markdown.outline(text, name)
    is_tasks_file = PurePath(name.lower()).name == "tasks.md"
    has_tasks = bool(outline.items) or _has_task_headings(outline)
    if has_tasks and (is_tasks_file or not _OUR_PLAN.search(text)):
        return Form("checklist", text)

    fenced = _find_in_fences(outline, _OUR_PLAN, name)
    if fenced is None and not has_tasks:
        fenced = _find_in_fences(outline, _OTHER_TOOLS_PLAN, name)
    if fenced is not None:
        return fenced

    if _YAML_WORKSTREAMS.search(text):
        return Form("yaml", _without_prose(text))
    if has_tasks and '"workstreams"' not in text:
        return Form("checklist", text)
    is_document = name.lower().endswith(".md") or not _first_yaml_key(text)
    has_plan_keys = '"workstreams"' in text or _OTHER_TOOLS_PLAN.search(text)
    has_table = any(map(markdown.TABLE_RULE.fullmatch, outline.lines))
    if (outline.headings or has_table) and is_document and not has_plan_keys:
        # Its reader looks further for tasks, and says what to do if there are none.
        return Form("checklist", text)
    if _JSON_OBJECT.search(text):
        return Form("json", text)
    if _first_yaml_key(text):
        return Form("yaml", text)
    raise ConductorError(
        f"{name} holds no plan",
        'A plan is JSON or YAML, such as {"workstreams": [{"id": "a", "description": "..."}]}, '
        "or a `- [ ]` task list. To have one made from this text, give it with --goal-file.",
    )


def _has_task_headings(outline: markdown.Outline) -> bool:
    # It compiles many patterns, and most plans are JSON.
    from conductor.plan.importers.task_headings import names_a_task

    return any(names_a_task(heading.title) for heading in outline.headings.values())


def _find_in_fences(outline: markdown.Outline, pattern: re.Pattern[str], name: str) -> Form | None:
    """Return the one code fence that matches `pattern`. Identical fences count as one."""
    line_of = {text: line for line, text in outline.fences.items() if pattern.search(text)}
    if not line_of:
        return None
    if len(line_of) > 1:
        lines = listing(str(line) for line in line_of.values())
        raise ConductorError(
            f"{name} holds more than one plan, in the code fences at lines {lines}", "Keep one."
        )
    [(text, line)] = line_of.items()
    padded = "\n" * line + text
    if _JSON_START.match(text):
        return Form("json", padded)
    return Form("yaml", padded)


def _first_yaml_key(text: str) -> str | None:
    start = _YAML_START.match(text)
    if start is None:
        return None
    return start[1]


def _without_prose(text: str) -> str:
    """Drop what is before the first key, and the paragraphs after the last line of YAML."""
    start = 0
    first_key = _YAML_KEY.search(text)
    if first_key:
        start = first_key.start()

    end = len(text)
    last_yaml = max((line.end() for line in _YAML_LINE.finditer(text)), default=0)
    paragraph_break = _PARAGRAPH_BREAK.search(text, last_yaml)
    if paragraph_break:
        end = paragraph_break.start() + 1

    dropped_lines = text.count("\n", 0, start)
    return "\n" * dropped_lines + text[start:end]
