"""Opening the runs of format 1, whose files are never rewritten for it.

There, planning was a run of its own, a plan was a file beside the journal, and the settings were
stored without the files that they came from.
"""

from collections.abc import Mapping
from typing import Any

from conductor.state.events import Entry, PlanAdopted, PlanningStarted
from conductor.state.paths import RunPaths
from conductor_queue import files

_CHECKS = ("setup", "setup_inputs", "require_merge_approval", "review")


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
    record: dict[str, Any], plan: Mapping[str, Any], flags: Mapping[str, Any]
) -> dict[str, Any]:
    """Count the checks that neither the plan nor the flags explain as `conductor.toml`'s."""
    settings = record["settings"]
    project = {key: settings[key] for key in _CHECKS if key in settings and key not in plan}
    explained = [*plan.get("gates", []), *flags.get("gates", [])]
    gates = [gate for gate in settings.get("gates", []) if gate not in explained]
    if gates:
        project["gates"] = gates
    return {"settings": settings, "reviewer_settings": settings, "files": {"project": project}}


def _launch_lines(stamp: dict[str, Any], launch: dict[str, Any]) -> list[dict[str, Any]]:
    """A launch of the planning run, which was copied whole into the run of its plan."""
    started = {**stamp, "time": launch["started"], "event": "started", "ticket": ""}
    for name in ("key", "id", "purpose", "ref", "attempt", "role", "runner", "model"):
        started[name] = launch[name]
    ended = {**stamp, "time": launch["ended"] or launch["started"], "event": "ended"}
    for name in ("key", "reason", "tokens", "cost", "message"):
        ended[name] = launch[name]
    return [started, ended]
