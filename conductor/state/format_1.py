"""Opening the runs of format 1, whose files are never rewritten for it.

There, planning was a run of its own, a plan was a file beside the journal, and the settings were
stored without the files that they came from.
"""

from collections.abc import Mapping
from typing import Any

from conductor.state.events import Entry, PlanAdopted, PlanningStarted
from conductor.state.paths import RunPaths
from conductor_queue import files


def first_entries(paths: RunPaths, header: Mapping[str, Any]) -> list[Entry]:
    """Say as events what such a run has outside its journal."""
    if paths.format_1_plan.exists():
        return [Entry(0, 0, PlanAdopted(files.read(paths.format_1_plan)["plan"]))]
    if header.get("kind") == "goal":
        return [Entry(0, 0, PlanningStarted())]
    return []


def upgrade_event(record: dict[str, Any]) -> list[dict[str, Any]]:
    """Turn a line of any journal into the lines that would be written today."""
    stamp = {"time": record["time"], "by": record["by"]}
    if record["event"] == "verdict" and record.get("quiet"):
        # It marked the end of a planning role, which now follows from its launch.
        return []
    if record["event"] == "planned":
        return [line for launch in record["launches"] for line in _launch_lines(stamp, launch)]
    if record["event"] == "closed" and "shown" in record:
        lines = [{**stamp, "event": "proposed", "file": record["file"], "preview": record["shown"]}]
        if record["started"]:
            lines.append({**stamp, "event": "handed-over", "run": record["started"]})
        return [*lines, {**stamp, "event": "closed", "code": record["code"]}]
    return [record]


def upgrade_settings(
    record: dict[str, Any], committed: Mapping[str, Any] | None, *overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """Work out as far as can be which file each stored setting came from.

    `committed` is `conductor.toml` as the run's base has it. `overrides` are its plan and flags.
    """
    settings = record["settings"]
    unplaced = {key: value for key, value in settings.items() if key != "target"}
    for layer in overrides:
        unplaced = _without_keys_of(unplaced, layer)
    if committed:
        unplaced = _without_values_of(unplaced, committed)
    files = {"project": committed, "unplaced": unplaced}
    return {"settings": settings, "reviewer_settings": settings, "files": files}


def _without_keys_of(settings: dict[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    """Take out what a layer above the files has set."""
    rest = {}
    for key, value in settings.items():
        if key not in layer:
            rest[key] = value
        elif key == "gates":
            rest[key] = [gate for gate in value if gate not in layer[key]]
        elif key in ("agents", "regenerate"):
            rest[key] = {name: entry for name, entry in value.items() if name not in layer[key]}
    return rest


def _without_values_of(settings: dict[str, Any], file: Mapping[str, Any]) -> dict[str, Any]:
    """Take out what a file explains. A switch that differs came from an edit that is not in it."""
    differing = [
        key for key in file if isinstance(file[key], bool) and file[key] != settings.get(key)
    ]
    return _without_keys_of(settings, {key: file[key] for key in file if key not in differing})


def _launch_lines(stamp: dict[str, Any], launch: dict[str, Any]) -> list[dict[str, Any]]:
    """A launch of the planning run, which was copied whole into the run of its plan."""
    started = {**stamp, "time": launch["started"], "event": "started", "ticket": ""}
    for name in ("key", "id", "purpose", "ref", "attempt", "role", "runner", "model"):
        started[name] = launch[name]
    ended = {**stamp, "time": launch["ended"] or launch["started"], "event": "ended"}
    for name in ("key", "reason", "tokens", "cost", "message"):
        ended[name] = launch[name]
    return [started, ended]
