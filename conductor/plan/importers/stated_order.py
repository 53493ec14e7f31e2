"""Which units of a Markdown plan need which, by its statements and its tables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

from conductor.errors import ConductorError
from conductor.plan import size_limits
from conductor.plan.importers import statements, summary_order
from conductor.plan.importers.reordering import Need
from conductor.plan.importers.sections import Sections
from conductor.plan.importers.statements import Name, Statement
from conductor.plan.importers.stories import Phase
from conductor.plan.importers.table_columns import Columns
from conductor.plan.importers.units import Unit
from conductor.plan.markdown import Outline
from conductor.text import one_line

_Indexes = Sequence[int]
"""Units, by their places in the file's order."""


def find_needs(phases: list[Phase], outline: Outline, name: str) -> list[Need]:
    units = [unit for phase in phases for unit in phase.units]
    named = _indexes_by_name(phases)
    owners = _owners(phases)
    repeated = _with_repeated_ids(units)
    needs = list(_needs_of_rows(units))
    for statement in statements.find(outline):
        for need in _needs_in(statement, named, owners):
            if _is_finished_task(need.waiting, units) or _is_finished_task(need.needed, units):
                continue
            needs.append(need)
            if not need.is_on_later:
                continue
            # Guessing would move a task that the file may mean to stay where it is.
            if statement.offers_choice:
                raise _unclear(name, statement.line, outline, "it offers a choice")
            if need.needed[0] in repeated:
                raise _unclear(name, statement.line, outline, "several tasks have that number")
        size_limits.check_dependencies(name, len(needs))
    return needs


def find_needs_in_tables(
    phases: list[Phase], tables: list[Columns], sections: Sections, name: str
) -> list[Need]:
    """Read the tables that stand beside tasks that are headings or boxes."""
    if not tables:
        return []
    units = [unit for phase in phases for unit in phase.units]
    named = _indexes_by_name(phases)
    repeated = _with_repeated_ids(units)

    def by_names(text: str) -> list[int]:
        groups = _groups_in(statements.names_at_start(text), named)
        return [index for group in groups if group[0] not in repeated for index in group]

    finder = summary_order.UnitFinder(units, by_names)
    return summary_order.find_needs(tables, finder, sections, name)


def _needs_of_rows(units: list[Unit]) -> Iterator[Need]:
    index_by_line = {line: index for index, unit in enumerate(units) for line in unit.lines}
    for index, unit in enumerate(units):
        for needed_line, line in unit.needed_lines.items():
            needed = index_by_line[needed_line]
            if needed != index:
                yield Need([index], [needed], line)


def _needs_in(
    statement: Statement, named: dict[Name, list[int]], owners: dict[int, _Indexes]
) -> Iterator[Need]:
    if statement.subject:
        subjects = _groups_in(statement.subject, named)
    elif statement.line in owners:
        subjects = [owners[statement.line]]
    else:
        subjects = _groups_in(statement.start_of_line, named)
    objects = _groups_in(statement.object, named)
    if statement.is_reversed:
        subjects, objects = objects, subjects
    for waiting, needed in product(subjects, objects):
        # A task that names its own story, or the reverse, orders nothing.
        if waiting[-1] < needed[0] or needed[-1] < waiting[0]:
            yield Need(waiting, needed, statement.line)
        elif isinstance(needed, range) and waiting[-1] < needed[-1]:
            yield Need(waiting, range(waiting[-1] + 1, needed.stop), statement.line)


def _is_finished_task(indexes: _Indexes, units: list[Unit]) -> bool:
    return len(indexes) == 1 and not units[indexes[0]].is_open


def _with_repeated_ids(units: list[Unit]) -> set[int]:
    """Find the units whose id comes again, which gave the later one a `-2`."""
    ids = {id for unit in units for id in unit.ids}
    return {index for index, unit in enumerate(units) if f"{unit.id}-2" in ids}


def _unclear(name: str, number: int, outline: Outline, reason: str) -> ConductorError:
    return ConductorError(
        f"{name}, line {number + 1}: a dependency on a later task is unclear, since {reason}: "
        + one_line(outline.lines[number]),
        "Move what is needed further up, or reword that line.",
    )


def _indexes_by_name(phases: list[Phase]) -> dict[Name, list[int]]:
    named: dict[Name, list[int]] = defaultdict(list)
    titles = {phase: _titles(phase) for phase in phases}
    for index, phase, unit in _numbered_units(phases):
        for name in set(_names_for([*unit.ids, *titles[phase]])):
            named[name].append(index)
    return dict(named)


def _titles(phase: Phase) -> list[str]:
    titles = [name for name in phase.names if " " in name]
    if phase.is_story:
        return titles
    # One task with a story's tag does not make its whole phase a part of that story.
    return [title for title in titles if not title.startswith("story")]


def _owners(phases: list[Phase]) -> dict[int, _Indexes]:
    """Map each line to the unit that it is part of, or else to the story that it introduces."""
    owners: dict[int, _Indexes] = {}
    indexes: dict[Phase, list[int]] = defaultdict(list)
    for index, phase, unit in _numbered_units(phases):
        indexes[phase].append(index)
        owners.update(dict.fromkeys(unit.lines, (index,)))
    for phase, its in indexes.items():
        if phase.section:
            introduction = range(phase.section.start, phase.units[0].lines[0])
            for number in introduction:
                owners.setdefault(number, its)
    return owners


def _numbered_units(phases: list[Phase]) -> Iterator[tuple[int, Phase, Unit]]:
    pairs = ((phase, unit) for phase in phases for unit in phase.units)
    for index, (phase, unit) in enumerate(pairs):
        yield index, phase, unit


def _names_for(ids: list[str]) -> Iterator[Name]:
    """`3.1` is also a part of what is called `3`."""
    for text in ids:
        if statements.is_name(text):
            [((kind, number), _)] = statements.names_in(text)
            yield kind, number
            if "." in number:
                yield kind, number.rpartition(".")[0]


def _groups_in(text: str, named: dict[Name, list[int]]) -> list[_Indexes]:
    """Return the units of each name in a list, and of each range such as `T003-T006`."""
    groups: list[_Indexes] = []
    previous = None
    for name, ends_range in statements.names_in(text):
        indexes = named.get(name)
        if indexes and previous and ends_range and previous[0] < indexes[-1]:
            groups[-1] = range(previous[0], indexes[-1] + 1)
        elif indexes:
            groups.append(indexes)
        previous = indexes
    return groups
