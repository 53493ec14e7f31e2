"""What the tasks in other tools' JSON have in common."""

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from conductor.errors import ConductorError
from conductor.plan import problems, size_limits
from conductor.plan.importers.assemble import State
from conductor.text import unique

_FINISHED_STATUSES = {"done", "completed", "cancelled", "canceled", "closed", "tombstone"}


class Row(BaseModel):
    """One task. Keys that conductor has no use for are ignored."""

    model_config = ConfigDict(defer_build=True, str_strip_whitespace=True)

    id: str
    title: str = ""
    description: str = ""
    status: str = ""

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, row: Any) -> Any:
        if not isinstance(row, dict):
            return row
        return {key: value for key, value in row.items() if value is not None}

    @property
    def state(self) -> State:
        status = self.status.lower()
        if status in _FINISHED_STATUSES:
            return "finished"
        if status == "deferred":
            return "deferred"
        return "open"

    def workstream_keys(self, details: list[str], criteria: list[str]) -> dict[str, Any]:
        """Return its workstream's name, description and acceptance criteria, where not empty."""
        paragraphs = unique(text for text in [self.title, self.description, *details] if text)
        keys = {
            "name": self.title,
            "description": "\n\n".join(paragraphs),
            "acceptance_criteria": [criterion for criterion in criteria if criterion],
        }
        return {key: value for key, value in keys.items() if value}


RowType = TypeVar("RowType", bound=Row)


def parse_rows(model: type[RowType], rows: Any, name: str) -> list[RowType]:
    """Validate a list of tasks, and report the problems of all of them at once."""
    if not isinstance(rows, list):
        raise ConductorError(f"{name}: the tasks should be a list")
    size_limits.check_workstreams(name, len(rows))
    parsed = []
    row_problems = []
    for index, row in enumerate(rows):
        try:
            parsed.append(model.model_validate(row))
        except ValidationError as invalid:
            for error in invalid.errors():
                problem = problems.describe_in_row(error, error["loc"], "task", row, index)
                row_problems.append(problem)
    problems.raise_if_any(name, row_problems)
    return parsed
