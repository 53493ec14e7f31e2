"""The order of a Markdown plan's units: the file's own, unless it marks them as parallel."""

from collections.abc import Iterator

from conductor.plan.importers.assemble import Edge, Junction
from conductor.plan.importers.stories import Phase
from conductor.plan.importers.units import Unit


def edges(phases: list[Phase], dependencies: list[tuple[str, str]]) -> Iterator[Edge]:
    """Yield the order. Each of `dependencies` is an id and a later id that must wait for it."""
    stages = {phase: _stages(phase.units) for phase in phases}
    phase_of = {unit.id: phase for phase in phases for unit in phase.units}
    stage_of = {id: stage for its in stages.values() for stage in its for id in stage}
    needed_phases: dict[Phase, set[Phase]] = {phase: set(phase.waits_for) for phase in phases}
    for needed, waiting in dependencies:
        needed_phases[phase_of[waiting]].add(phase_of[needed])
        if stage_of[needed] is stage_of[waiting]:
            yield needed, waiting
    yield from _edges_between_stages(stages, needed_phases)


def _edges_between_stages(
    stages: dict[Phase, list[list[str]]], needed_phases: dict[Phase, set[Phase]]
) -> Iterator[Edge]:
    ends: dict[Phase, Junction] = {}
    waits_for: dict[Phase, list[Phase]] = {}
    # The last phase that is no story, and the stories since.
    groundwork: list[Phase] = []
    stories: list[Phase] = []
    for index, phase in enumerate(stages):
        before = stories
        if phase.is_free and not phase.is_bound:
            before = [story for story in stories if story in needed_phases[phase]]
        point = Junction("phase", str(index))
        for earlier in _last_of(before, waits_for) or groundwork:
            yield ends[earlier], point
        waits_for[phase] = before

        for stage in stages[phase]:
            end = Junction("after", stage[0])
            for id in stage:
                yield point, id
                yield id, end
            point = end
        ends[phase] = point

        if phase.is_story:
            stories = [*stories, phase]
        else:
            groundwork = [phase]
            stories = []


def _last_of(stories: list[Phase], waits_for: dict[Phase, list[Phase]]) -> list[Phase]:
    """Drop the stories that another of them already waits for."""
    covered = {earlier for story in stories for earlier in waits_for[story]}
    return [story for story in stories if story not in covered]


def _stages(units: list[Unit]) -> list[list[str]]:
    """Group the ids of the open units that can run together.

    Those are neighbours under one heading, each marked as parallel, of which none mentions an
    earlier one's number.
    """
    stages: list[list[str]] = []
    ids_in_stage: set[str] = set()  # Of its finished units too.
    previous = None
    for unit in units:
        mentions_earlier = not ids_in_stage.isdisjoint(unit.mentioned_ids)
        if previous is None or not _are_parallel(previous, unit) or mentions_earlier:
            stages.append([])
            ids_in_stage = set()
        ids_in_stage.add(unit.id)
        if unit.is_open:
            stages[-1].append(unit.id)
        previous = unit
    return [stage for stage in stages if stage]


def _are_parallel(first: Unit, second: Unit) -> bool:
    if first.section is not second.section or first.parent_line != second.parent_line:
        return False
    return first.is_parallel and second.is_parallel
