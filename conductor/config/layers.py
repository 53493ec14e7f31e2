"""Combining layers of settings, and the rules that keep a check from being lost. It is pure.

The *checks* are the gates, the sandbox, and the switches in `ONLY_STRICTER`.
"""

from typing import Any

from conductor.config.role_names import canonical
from conductor.config.settings import FILE, Layer
from conductor.text import unique
from conductor_workers.runners import DEFAULT_CLI

ONLY_STRICTER = ("require_merge_approval", "review", "final_check")
"""Switches that a plan, or a run's stored copy, can turn on but not off."""
ONLY_IN_FILES = ("writable", "sparse_checkout", "forge", "trusted_reviewers")
MODEL_CHOICE = ("runner", "model", "fallback_models")


def merge(*layers: Layer) -> Layer:
    """Each layer wins over those before it. Lists of gates and paths add up, and tables merge."""
    merged: dict[str, Any] = {}
    gates: list[object] = []
    added_up: dict[str, list[str]] = {"final_gates": [], "writable": [], "hidden_variables": []}
    regenerate: dict[str, str] = {}
    roles: dict[str, dict[str, Any]] = {}
    for layer in layers:
        merged.update(layer)
    for layer in layers:
        gates += layer.get("gates", [])
        for key, values in added_up.items():
            values += layer.get(key, [])
        regenerate.update(layer.get("regenerate", {}))
        for name, role in layer.get("agents", {}).items():
            table = roles.setdefault(name, {})
            if changes_program(role, table, merged.get("runner", DEFAULT_CLI)):
                table.pop("args", None)
            table.update(role)
    merged |= {key: unique(values) for key, values in added_up.items() if values}
    return {**merged, "gates": _distinct(gates), "regenerate": regenerate, "agents": roles}


def _distinct(gates: list[object]) -> list[object]:
    """A gate with `paths` is a table, which cannot be a key."""
    return list({repr(gate): gate for gate in gates}.values())


def changes_program(role: Layer, earlier: Layer, default_runner: str) -> bool:
    """Whether a role's keys give it another program, for which its earlier `args` are not meant."""
    runner = earlier.get("runner") or default_runner
    return bool(role.get("command")) or (role.get("runner") or runner) != runner


def with_checks_of(layer: Layer, other: Layer) -> Layer:
    """Add to a layer the checks that only the other has."""
    stricter = dict(layer)
    has_more_gates = False
    for key in ("gates", "final_gates"):
        gates = layer.get(key, [])
        more_gates = [gate for gate in other.get(key, []) if gate not in gates]
        if more_gates:
            stricter[key] = [*gates, *more_gates]
            has_more_gates = True
    if has_more_gates and other.get("setup") and not layer.get("setup"):
        # Those gates may not run without it.
        stricter["setup"] = other["setup"]
        stricter["setup_inputs"] = other.get("setup_inputs", [])
    if layer.get("sparse_checkout") and (other.get("gates") or other.get("final_gates")):
        # The other's gates need its folders. With none named, that is the whole tree.
        folders = other.get("sparse_checkout", [])
        stricter["sparse_checkout"] = (
            unique([*layer["sparse_checkout"], *folders]) if folders else []
        )
    for key in (*ONLY_STRICTER, "sandbox"):
        if other.get(key):
            stricter[key] = True
    return stricter


def guess_under(guessed: Layer, chosen: Layer) -> Layer:
    """The guessed inputs of `setup` are no good for another command."""
    if chosen.get("setup", guessed.get("setup")) == guessed.get("setup"):
        return guessed
    return {key: value for key, value in guessed.items() if key != "setup_inputs"}


def with_sandbox_of(stored: Layer, from_files: Layer, has_agents: bool) -> Layer:
    """Only the files, as they are now, can loosen the sandbox of a run that was stored earlier."""
    sandbox = stored.get("sandbox") or from_files.get("sandbox")
    if sandbox is None and has_agents:
        sandbox = True
    return {**stored, "sandbox": sandbox, "writable": from_files.get("writable", [])}


def with_args_of(stored: Layer, from_files: Layer) -> Layer:
    """A stored run's roles get their `args` from the files as they are now."""
    roles = _without_args(stored.get("agents", {}))
    default_runner = stored.get("runner", DEFAULT_CLI)
    for name, role in roles.items():
        in_files = from_files.get("agents", {}).get(name, {})
        as_stored = {"runner": default_runner, **role}
        if "args" in in_files and not changes_program(as_stored, in_files, default_runner):
            role["args"] = in_files["args"]
    return {**stored, "agents": roles}


def _without_args(roles: Layer) -> dict[str, dict[str, Any]]:
    return {
        name: {key: value for key, value in role.items() if key != "args"}
        for name, role in roles.items()
    }


def limit_plan(plan: Layer, from_files: Layer) -> tuple[Layer, list[str]]:
    """Take out of a plan's settings what would loosen the files'. Also returns what that was."""
    allowed = dict(plan)
    refusals = []
    for key in ONLY_STRICTER:
        if from_files.get(key) and plan.get(key) is False:
            del allowed[key]
            refusals.append(f"the plan cannot turn off `{key}`, which your settings turn on")
    if "sandbox" in plan and not plan["sandbox"]:
        del allowed["sandbox"]
        if plan["sandbox"] is False and from_files.get("sandbox") is not False:
            refusals.append(f"the plan cannot turn off `sandbox`; only {FILE} can")
    for key in ONLY_IN_FILES:
        if allowed.pop(key, None):
            refusals.append(f"the plan cannot set `{key}`; only {FILE} can")
    if any("args" in role for role in plan.get("agents", {}).values()):
        allowed["agents"] = _without_args(plan["agents"])
        refusals.append(f"the plan cannot set a role's `args`; only {FILE} or a role file can")
    if from_files.get("review"):
        roles = allowed.get("agents", {})
        others = {name: role for name, role in roles.items() if canonical(name) != "reviewer"}
        allowed["agents"] = others
        if len(others) < len(roles):
            refusals.append("the plan cannot change the reviewer, as your settings ask for review")
    return allowed, refusals


def without_model_choice(plan: Layer) -> Layer:
    return {key: value for key, value in plan.items() if key not in MODEL_CHOICE}
