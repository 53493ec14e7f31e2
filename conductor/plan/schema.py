"""JSON Schemas for editors."""

from typing import Any

from conductor.config.settings import Settings
from conductor.plan import size_limits
from conductor.plan.model import PlanFile

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def of_settings() -> dict[str, Any]:
    return _DIALECT | Settings.model_json_schema()


def of_plan() -> dict[str, Any]:
    schema: dict[str, Any] = _DIALECT | PlanFile.model_json_schema()
    schema["properties"]["$schema"] = {
        "type": "string",
        "description": "Where an editor finds this schema.",
    }
    schema["properties"]["workstreams"] |= {"minItems": 1, "maxItems": size_limits.WORKSTREAMS}
    schema["$defs"]["Workstream"]["anyOf"] = [
        {"required": ["description"]},
        {"required": ["command"]},
    ]
    return schema
