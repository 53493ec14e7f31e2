"""Other tools' JSON, recognised by its shape and put into our own format."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from conductor.errors import ConductorError
from conductor.plan import limits
from conductor.plan.importers.assemble import Edge, State, Task, assemble, in_stages
from conductor.plan.model import PlanFile
from conductor.plan.validate import explain_row, refusal, tidy
from conductor.text import listing, near

_ORXA_KEYS = {"agent_type": "agent", "recommended_agent": "agent", "files_to_modify": "files"}
_ORXA_SAVED = {"session_id", "created_at"}
_ONLY_OURS = {"command", "verify", "agent", "acceptance_criteria", "timeout_minutes", "allow_empty"}
_FINISHED = {"done", "completed", "cancelled", "canceled", "closed", "tombstone"}


class _Row(BaseModel):
    model_config = ConfigDict(defer_build=True, str_strip_whitespace=True)

    id: str
    title: str = ""
    description: str = ""
    status: str = ""

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, row: Any) -> Any:
        return (
            {key: value for key, value in row.items() if value is not None}
            if isinstance(row, dict)
            else row
        )

    @property
    def state(self) -> State:
        status = self.status.lower()
        return "finished" if status in _FINISHED else "deferred" if status == "deferred" else "open"

    def keys(self, *more: str, criteria: list[str]) -> dict[str, Any]:
        description = "\n\n".join(
            dict.fromkeys(filter(None, [self.title, self.description, *more]))
        )
        keys = {
            "name": self.title,
            "description": description,
            "acceptance_criteria": list(filter(None, criteria)),
        }
        return {key: value for key, value in keys.items() if value}


class _MasterTask(_Row):
    details: str = ""
    test_strategy: str = Field("", alias="testStrategy")
    dependencies: list[str] = []
    subtasks: list["_MasterTask"] = []


class _Link(BaseModel):
    depends_on_id: str
    type: str = "blocks"


class _Bead(_Row):
    issue_type: str = ""
    design: str = ""
    notes: str = ""
    acceptance_criteria: str = ""
    dependencies: list[_Link] = []

    def linked(self, type: str) -> list[str]:
        return [
            link.depends_on_id.strip()
            for link in self.dependencies
            if link.type.strip().lower() == type
        ]


class _Story(_Row):
    criteria: list[str] = Field([], alias="acceptanceCriteria")
    depends_on: list[str] | None = Field(None, alias="dependsOn")
    priority: float = float("inf")
    passes: bool = False
    notes: str = ""


class _Spec(_Row):
    dependencies: list[str] = []


R = TypeVar("R", bound=_Row)


def convert(data: Any, name: str, tag: str | None) -> dict[str, Any]:
    """Anything that is not clearly another tool's comes back as it is, to be judged as our own format."""
    if tags := _tags(data):
        return {"workstreams": _task_master(tags, name, tag)}
    if tag is not None:
        raise no_tags(name)
    rows = data if isinstance(data, list) else [data]
    if not any(_has(row, "workstreams", "command") for row in rows) and any(map(_is_bead, rows)):
        return {"workstreams": _beads(_rows(_Bead, rows, name), name)}
    if isinstance(data, list):
        return _orxa({"workstreams": data}, name, saved=True)
    if not isinstance(data, dict):
        raise ConductorError(f"{name} holds no plan: it should be an object with `workstreams`")
    if isinstance(data.get("workstreams"), list):
        if _has(data, "parallel_groups", *_ORXA_SAVED) or any(
            _has(row, *_ORXA_KEYS) for row in data["workstreams"]
        ):
            return _orxa(data, name, saved=_has(data, *_ORXA_SAVED))
    elif "userStories" in data:
        goal = data.get("description") or data.get("name")
        return {"goal": goal, "workstreams": _ralph(_rows(_Story, data["userStories"], name), name)}
    return data


def no_tags(name: str) -> ConductorError:
    return ConductorError(
        f"{name} has no tags: only a Task Master file has them", "Leave out --tag."
    )


def _has(row: Any, *keys: str) -> bool:
    return isinstance(row, dict) and any(key in row for key in keys)


def _is_bead(row: Any) -> bool:
    return _has(row, "title") and _has(row, "issue_type", "status")


def _rows(model: type[R], rows: Any, name: str) -> list[R]:
    if not isinstance(rows, list):
        raise ConductorError(f"{name}: the tasks should be a list")
    limits.check(name, len(rows), limits.WORKSTREAMS, "workstreams")
    found, faults = [], []
    for number, row in enumerate(rows):
        try:
            found.append(model.model_validate(row))
        except ValidationError as error:
            faults += [
                explain_row("task", row, number, fault, fault["loc"]) for fault in error.errors()
            ]
    if refused := refusal(name, faults):
        raise refused
    return found


def _tags(data: Any) -> dict[str, Any]:
    """Task Master's lists by tag. Our own keys mean that `tasks` was typed for `workstreams`."""
    if not isinstance(data, dict) or "workstreams" in data:
        return {}
    if "tasks" not in data or _has(data["tasks"], "tasks"):
        return {tag: value["tasks"] for tag, value in data.items() if _has(value, "tasks")}
    rows = data["tasks"] if isinstance(data["tasks"], list) else []
    ours = _has(data, *PlanFile.model_fields) or any(_has(row, *_ONLY_OURS) for row in rows)
    return {} if ours or not all(_has(row, "title") for row in rows) else {"master": data["tasks"]}


def _task_master(tags: dict[str, Any], name: str, tag: str | None) -> list[dict[str, Any]]:
    if tag is None and len(tags) == 1:
        [tag] = tags
    if tag is None or tag not in tags:
        cause = (
            "has several tags"
            if tag is None
            else f"has no tag `{tag}`{near(tag, tags)}; its tags are"
        )
        raise ConductorError(f"{name} {cause}: {listing(tags, 50)}", "Choose one with --tag.")
    rows = _rows(_MasterTask, tags[tag], name)
    # Subtasks are done within their task, so waiting for an open one is waiting for the task.
    owners = {
        f"{row.id}.{sub.id}": [row.id] * (sub.state != "finished")
        for row in rows
        for sub in row.subtasks
    }
    owners |= {row.id: [row.id] for row in rows}
    tasks = []
    for row in rows:
        steps = [sub for sub in row.subtasks if sub.state == "open"]
        texts = [
            "\n".join(filter(None, [f"Step: {s.title}", s.description, s.details, s.test_strategy]))
            for s in steps
        ]
        needs = [owner for id in row.dependencies for owner in owners.get(id, [id])]
        # A subtask's plain number means a sibling; only `task.subtask` can point at another task.
        across = [
            owner
            for sub in steps
            for id in sub.dependencies
            if "." in id
            for owner in owners.get(id, [])
        ]
        needs += [owner for owner in across if owner != row.id]
        tasks.append(
            Task(
                row.id,
                row.keys(row.details, *texts, criteria=[row.test_strategy]),
                needs,
                row.state,
            )
        )
    return assemble(tasks, name)


def _ralph(stories: list[_Story], name: str) -> list[dict[str, Any]]:
    stories.sort(key=lambda story: story.priority)
    tasks = [
        Task(
            s.id,
            s.keys(s.notes, criteria=s.criteria),
            s.depends_on or [],
            "finished" if s.passes else s.state,
        )
        for s in stories
    ]
    chained = all(story.depends_on is None for story in stories)
    return assemble(
        tasks, name, in_stages([task.id] for task in tasks if chained and task.state == "open")
    )


def _beads(beads: list[_Bead], name: str) -> list[dict[str, Any]]:
    tasks = [
        Task(
            bead.id,
            bead.keys(bead.design, bead.notes, criteria=[bead.acceptance_criteria]),
            bead.linked("blocks"),
            "finished" if bead.issue_type.lower() == "epic" else bead.state,
        )
        for bead in beads
    ]
    return assemble(tasks, name, _through_epics([bead for bead in beads if bead.state == "open"]))


def _through_epics(beads: list[_Bead]) -> Iterator[Edge]:
    """An epic is no work itself: to block it or to wait for it is to block or wait for what is in it."""
    epics = {bead.id for bead in beads if bead.issue_type.lower() == "epic"}
    parents = {
        bead.id: next((id for id in bead.linked("parent-child") if id in epics), "")
        for bead in beads
    }

    def within(id: str, epic: str) -> bool:
        return any((id := parents.get(id, "")) == epic for _ in range(limits.DEPTH))

    def end(side: str, id: str) -> Any:
        return (side, id) if id in epics else id

    for bead in beads:
        if bead.id in epics:
            yield ("start", bead.id), ("end", bead.id)
        if parent := parents[bead.id]:
            yield ("start", parent), end("start", bead.id)
            yield end("end", bead.id), ("end", parent)
        for id in bead.linked("blocks"):
            # People also use `blocks` between an epic and its own issues, to say that they belong together.
            if (
                id in parents
                and epics & {id, bead.id}
                and not within(id, bead.id)
                and not within(bead.id, id)
            ):
                yield end("end", id), end("start", bead.id)


def _orxa(data: dict[str, Any], name: str, saved: bool) -> dict[str, Any]:
    """Only Orxa's own keys are renamed. The rest is judged as ours, so a typo is still found."""
    limits.check(name, len(data["workstreams"]), limits.WORKSTREAMS, "workstreams")
    rows = [_renamed(row, number, saved) for number, row in enumerate(data["workstreams"], 1)]
    tasks = [
        Task(
            spec.id,
            {key: row[key] for key in row if key not in ("id", "dependencies")},
            spec.dependencies,
        )
        for spec, row in zip(_rows(_Spec, rows, name), rows, strict=True)
    ]
    groups = data.get("parallel_groups") or []
    if error := refusal(name, _group_faults(groups, {task.id for task in tasks})):
        raise error
    rest = {
        key: value for key, value in data.items() if key not in {"parallel_groups", *_ORXA_SAVED}
    }
    return rest | {"workstreams": assemble(tasks, name, in_stages(groups))}


def _renamed(row: Any, number: int, saved: bool) -> Any:
    if not isinstance(row, dict):
        return row
    renamed = {"id": f"workstream-{number}"} if saved or "recommended_agent" in row else {}
    row = dict(row)
    for theirs, ours in _ORXA_KEYS.items():
        if theirs in row and row.get(ours) in (None, row[theirs]):
            row[ours] = row.pop(theirs)
    return renamed | tidy(row)


def _group_faults(groups: Any, ids: set[str]) -> Iterator[str]:
    lists = isinstance(groups, list) and all(isinstance(group, list) for group in groups)
    if not lists or not all(isinstance(id, str) for group in groups for id in group):
        yield "`parallel_groups` should be a list of lists of ids"
        return
    for id, count in Counter(id for group in groups for id in group).items():
        if id not in ids:
            yield f"`parallel_groups` names a missing workstream `{id}`{near(id[:100], ids)}"
        elif count > 1:
            yield f"`parallel_groups` names `{id}` more than once"
