"""A Markdown text as a tree of headings."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from conductor.plan.importers import vocabulary
from conductor.plan.markdown import Outline


@dataclass(eq=False)
class Section:
    """A heading with all that is under it. The root is the whole file, title included."""

    title: str
    level: int
    start: int
    end: int
    parent: Section | None = None
    children: list[Section] = field(default_factory=list)
    next_sibling: Section | None = field(default=None, repr=False)

    @cached_property
    def english_title(self) -> str:
        """The title, with `Phase 1` for `Fase 1`. It is for searching, and is never shown."""
        return vocabulary.with_english_names(self.title)

    @property
    def trail(self) -> list[Section]:
        """The sections from the outermost down to this one, without the root."""
        if self.parent is None:
            return []
        return [*self.parent.trail, self]

    @property
    def own_lines(self) -> range:
        """The lines between its heading and the next heading."""
        if self.children:
            return range(self.start + 1, self.children[0].start)
        return range(self.start + 1, self.end)

    @property
    def part_of(self) -> str:
        """What ends the description of a task in it."""
        titles = " / ".join(section.title[:200] for section in self.trail)
        if not titles:
            return ""
        return f"\n\nPart of: {titles}"

    def later_siblings(self) -> Iterator[Section]:
        sibling = self.next_sibling
        while sibling:
            yield sibling
            sibling = sibling.next_sibling

    def holds(self, line: int) -> bool:
        return self.start <= line < self.end


class Sections:
    def __init__(self, outline: Outline) -> None:
        end = len(outline.lines)
        self.root = Section("", 0, -1, end)
        self.all: list[Section] = []
        self._starts = [-1]
        self._owners = [self.root]
        current = self.root
        for line, heading in outline.headings.items():
            while current.parent and current.level >= heading.level:
                current.end = line
                current = current.parent
            # The title is the plan's goal, and no part of the plan.
            is_title = outline.title is not None and heading.level == 1
            if not is_title:
                siblings = current.children
                current = Section(heading.title, heading.level, line, end, parent=current)
                if siblings:
                    siblings[-1].next_sibling = current
                siblings.append(current)
                self.all.append(current)
            self._starts.append(line)
            self._owners.append(current)

    def at(self, line: int) -> Section:
        """Return the innermost section that holds a line."""
        return self._owners[bisect_right(self._starts, line) - 1]
