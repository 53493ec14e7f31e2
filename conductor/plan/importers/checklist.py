"""What the rest of conductor does with a Markdown plan.

The reader compiles many patterns, and most plans are JSON, so it is imported only when it is used.
"""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from conductor.plan import forms
from conductor.text import decode


def is_checklist(path: Path) -> bool:
    if not path.is_file():
        return False
    text = decode(path.read_bytes(), str(path))
    return forms.find(text, str(path)).syntax == "checklist"


def convert(text: str, name: str, path: Path | None) -> dict[str, Any]:
    from conductor.plan.importers import markdown_plan

    return markdown_plan.convert(text, name, path)


def mark_done(path: Path, landed: Collection[str]) -> int:
    """Tick the tasks whose `Workstream.source` is in `landed`, and return their number."""
    from conductor.plan.importers import ticking

    return ticking.tick_landed(path, landed)
