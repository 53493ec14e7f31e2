"""Whose landed work a resolution undoes, so that each is told under its own name."""

from conductor.git.contents import source_code
from conductor.git.objects import Change, Objects
from conductor.landing.conflict.concern import Concern, quote
from conductor.landing.conflict.lines import count_lines
from conductor.steps.conflict.sides import Landed
from conductor.text import listing, unique


def losses(objects: Objects, concerns: list[Concern], landed: list[Landed]) -> dict[str, str]:
    """By a workstream's or a ticket's name, words that follow "the resolution"."""
    concerns_by_path: dict[str, list[Concern]] = {}
    for concern in concerns:
        if concern.lost_lines or concern.returned_lines or concern.overrides_file:
            concerns_by_path.setdefault(concern.path, []).append(concern)
    by_name = {}
    for each in landed if concerns_by_path else []:
        found = []
        for file in _changes_of(objects, each):
            for concern in concerns_by_path.get(file.path, []):
                found.append(_loss(objects, concern, file, each.is_new))
        if each.name and any(found):
            by_name[each.name] = listing(unique(filter(None, found)), 4)
    return by_name


def _changes_of(objects: Objects, landed: Landed) -> list[Change]:
    changes = []
    for commit in landed.commits if landed.name else []:
        for parent in objects.commit(commit).parents[:1]:
            changes += objects.changes_between(parent, commit)
    return changes


def _loss(objects: Objects, concern: Concern, file: Change, is_new: bool) -> str:
    path = file.path
    if concern.overrides_file:
        return f"overrides its change to {path}" if is_new else ""
    before = count_lines(source_code(objects, file, file.old))
    after = count_lines(source_code(objects, file, file.new))
    lost = [line for line in after - before if line in concern.lost_lines]
    if lost:
        return f"drops its lines in {path}: {quote(lost)}"
    returned = [line for line in before - after if line in concern.returned_lines]
    if returned:
        return f"brings back lines that it removed from {path}: {quote(returned)}"
    return ""
