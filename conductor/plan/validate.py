"""From data in our own format to a plan that can run, or to a list of what is wrong with it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any
from unicodedata import normalize

from pydantic import ValidationError

from conductor.config.settings import RoleSettings, explain
from conductor.errors import ConductorError
from conductor.plan import graph, limits
from conductor.plan.model import Plan, PlanFile, Workstream
from conductor.text import near, one_line

ProcessContext = tuple[int | str, ...]
MOST_FAULTS = 20
_KEYS = {*Workstream.model_fields, *PlanFile.model_fields}
# Words that mean one of our keys and are too unlike it for a near match.
MEANT = {
    **dict.fromkeys(
        ["depends_on", "dependsOn", "depends", "deps", "needs", "after", "requires"], "dependencies"
    ),
    **dict.fromkeys(["prompt", "task"], "description"),
    **dict.fromkeys(["run", "cmd", "script"], "command"),
    **dict.fromkeys(["tasks", "jobs", "steps"], "workstreams"),
    "title": "name",
    "role": "agent",
}


def validate(data: dict[str, Any], name: str) -> Plan:
    data = tidy({key: value for key, value in data.items() if key != "$schema"})
    rows = data.get("workstreams")
    if isinstance(rows, list):
        limits.check(name, len(rows), limits.WORKSTREAMS, "workstreams")
        data["workstreams"] = rows = [tidy(row) if isinstance(row, dict) else row for row in rows]
    links = list(_links(rows)) if isinstance(rows, list) else []
    limits.check(name, sum(len(needs) for _, needs in links), limits.DEPENDENCIES, "dependencies")
    faults: list[Any] = []
    try:
        plan = Plan.from_data(data)
    except ValidationError as invalid:
        faults = invalid.errors()
    if error := refusal(
        name, chain((_explain(fault, rows) for fault in faults), _link_faults(links))
    ):
        raise error
    if not plan.workstreams:
        raise ConductorError(f"{name} has no workstreams, so there is nothing to do")
    return plan


def refusal(name: str, faults: Iterable[str]) -> ConductorError | None:
    """One error for all the faults, if any. They are read lazily, since a near match costs a pass over every id."""
    lines = [f"{name}: {one_line(fault, 600)}" for fault in islice(faults, MOST_FAULTS + 1)]
    if len(lines) > MOST_FAULTS:
        lines[-1] = "... and more"
    return ConductorError("\n".join(lines)) if lines else None


def tidy(row: dict[str, Any]) -> dict[str, Any]:
    """Settle the ways of typing a value that can mean only one thing."""
    row = {key: value for key, value in row.items() if value is not None or key not in _KEYS}
    for key in ("dependencies", "acceptance_criteria", "gates"):
        if isinstance(value := row.get(key), str):
            row[key] = [value] if value.strip() else []
    for key in ("id", "agent", "estimated_complexity", "runner"):
        if isinstance(value := row.get(key), str):
            row[key] = _word(value if key in ("id", "agent") else value.lower())
    if isinstance(needs := row.get("dependencies"), list) and all(
        isinstance(id, str) for id in needs
    ):
        row["dependencies"] = list(dict.fromkeys(map(_word, needs)))
    return row


def _word(text: str) -> str:
    return normalize("NFC", text.strip())


def _links(rows: list[Any]) -> Iterator[tuple[str, list[str]]]:
    """Each id with its dependencies, even from rows with other faults, so that all are reported at once."""
    for row in rows:
        if isinstance(row, dict) and isinstance(row.get("id"), str):
            needs = row.get("dependencies")
            yield (
                row["id"],
                [id for id in needs if isinstance(id, str)] if isinstance(needs, list) else [],
            )


def _link_faults(links: list[tuple[str, list[str]]]) -> Iterator[str]:
    ids = Counter(id for id, _ in links)
    yield from (
        f"duplicate id `{id}`: {count} workstreams have it"
        for id, count in ids.items()
        if count > 1
    )
    for id, needs in links:
        for needed in needs:
            if needed not in ids:
                hint = near(needed[:100], (other for other in ids if other != id))
                yield f"workstream `{id}` depends on `{needed}`, which is missing from the plan{hint}"
    for cycle in graph.cycles(graph.link(links)):
        shown = cycle if len(cycle) <= 12 else [*cycle[:6], f"({len(cycle) - 9} more)", *cycle[-3:]]
        yield f"dependency cycle: {' -> '.join(shown)} (each depends on the next)"


def _explain(fault: Mapping[str, Any], rows: Any) -> str:
    place = fault["loc"]
    if place[:1] == ("workstreams",) and len(place) > 1:
        return explain_row("workstream", rows[place[1]], place[1], fault, place[2:])
    return _in_words(
        fault, place, list((RoleSettings if len(place) > 1 else PlanFile).model_fields)
    )


def explain_row(
    noun: str, row: Any, number: int, fault: Mapping[str, Any], place: ProcessContext
) -> str:
    id = row.get("id") if isinstance(row, dict) else None
    subject = f"`{one_line(id, 100)}`" if isinstance(id, str) and id else f"number {number + 1}"
    return f"{noun} {subject}: {_in_words(fault, place, list(Workstream.model_fields))}"


def _in_words(fault: Mapping[str, Any], place: ProcessContext, keys: list[str]) -> str:
    if fault["type"] == "model_type":
        fault = {**fault, "msg": "it should be an object with keys"}
    if fault["type"] == "extra_forbidden" and len(place) == 1:
        if MEANT.get(key := str(place[0])) in keys:
            return f"unknown key `{key}` (did you mean `{MEANT[key]}`?)"
        if key in PlanFile.model_fields and not near(key, keys):
            return f"unknown key `{key}` (it belongs at the top level of the plan)"
    if fault["type"] == "literal_error" and isinstance(word := fault["input"], str):
        return explain(fault, place, keys) + near(
            word[:100], fault["ctx"]["expected"].split("'")[1::2]
        )
    return explain(fault, place, keys)
