"""A unit of work in a Markdown plan, and the marks that items and headings have in common."""

import re
from dataclasses import dataclass, field

from conductor.errors import ConductorError
from conductor.plan.importers import vocabulary
from conductor.plan.importers.sections import Section

# T001, TASK-7, 1.2 or 1.2a.
NUMBER = r"(?:T|TASK-)\d+(?:\.\d+)*[a-z]?|\d+(?:\.\d+)+[a-z]?"
PARALLEL_MARK = re.compile(r"(?<!\S)[*`]{0,2}\[[Pp]\][*`]{0,2}(?!\()\s*")
KIRO_PARALLEL_MARK = re.compile(r"(?<!\S)[*`]{0,2}\(P\)[*`]{0,2}(?!\S)\s*")
REQUIREMENTS_LINE = re.compile(
    rf"^[ \t*-]*+_(?i:{vocabulary.REQUIREMENTS}) ?[:\uff1a].*", re.MULTILINE
)
_MENTIONED_NUMBER = re.compile(rf"(?<![\w.])(?:{NUMBER})")
_MENTIONED_HEADING = re.compile(r"\b(?:Task|Story|Step) \d+(?:\.\d+)*[a-z]?|\bUS-?\d+")


@dataclass(frozen=True)
class Unit:
    """What becomes one workstream.

    Landed commits carry a digest of `id` and `description`. If either came out differently for the
    same file, or once a box is ticked, a later run would do the work again.
    """

    id: str
    title: str
    description: str
    section: Section
    """The section that it is in."""
    lines: list[int]
    open_lines: list[int]
    """The lines to tick once it has landed. Empty if it is finished."""
    is_parallel: bool = False
    criteria: list[str] = field(default_factory=list)
    context: list[str] = field(default_factory=list)
    """The texts around it that concern it, the nearest first."""
    parent_line: int | None = None
    """The line of the item `1.`, if this is its `1.1`. For a row, that of its table's header."""
    needed_lines: dict[int, int] = field(default_factory=dict)
    """For a row, the line of each row that it needs, and the line that says so."""
    member_ids: list[str] = field(default_factory=list)
    """The ids of the tasks that were joined to make it."""

    @property
    def is_open(self) -> bool:
        return bool(self.open_lines)

    @property
    def ids(self) -> list[str]:
        return self.member_ids or [self.id]

    @property
    def mentioned_ids(self) -> list[str]:
        # Kiro numbers its requirements as it does its tasks.
        return ids_in(REQUIREMENTS_LINE.sub("", self.description))


def ids_in(text: str) -> list[str]:
    text = vocabulary.with_english_names(text)
    headings = [name.lower().replace(" ", "-") for name in _MENTIONED_HEADING.findall(text)]
    return [*_MENTIONED_NUMBER.findall(text), *headings]


def is_marked_parallel(text: str) -> bool:
    return bool(PARALLEL_MARK.search(text) or KIRO_PARALLEL_MARK.search(text))


def without_parallel_marks(text: str) -> str:
    return KIRO_PARALLEL_MARK.sub("", PARALLEL_MARK.sub("", text)).strip()


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text for text in texts if text)


def unclear(name: str, reason: str) -> ConductorError:
    return ConductorError(
        f"{name}: its tasks are unclear: {reason}",
        "A task is a `- [ ]` item, a heading such as `## Task 1`, or a row of a table with a "
        "column `Task` and a column `ID` or `Status`. "
        f"To have a plan made from the text: conductor run --goal-file {name}",
    )
