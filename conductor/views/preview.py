"""What a run is about to do, for a person to agree to."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

from conductor.config.settings import FILE, GateWithPaths
from conductor.engine.preflight import PreparedRun
from conductor.plan import graph, turns
from conductor.plan.model import Plan, Workstream
from conductor.state.run import Destination, Header
from conductor.text import listing, one_line, plural, printable
from conductor_workers import sandbox
from conductor_workers.agent import Agent

MOST_LINES_OF_DESIGN = 25
MOST_STAGES = 12
MOST_LEFT_OUT = 50
_SETTINGS_IN_THE_BANNER = {"target", "gates", "setup", "sandbox", "writable", "final_gates"}


def banner(prepared: PreparedRun) -> str:
    """What is printed as a run starts."""
    skipped = []
    for id, commit in prepared.landed.items():
        skipped.append(f"skipped: {id} has already landed, as {commit[:10]}")
    for workstream in prepared.plan.workstreams:
        if workstream.id in prepared.landed_before:
            skipped.append(f"earlier: {workstream.id} {_landed_before(workstream)}")
    return "\n".join([*_banner_lines(prepared), *skipped, *_left_out_lines(prepared.plan)])


def as_text(prepared: PreparedRun) -> str:
    """The whole plan. Every command is shown in full."""
    lines = []
    destination = prepared.header.destination
    if destination and destination.issue:
        lines += issue_lines(destination, prepared.plan.goal)
    elif prepared.plan.goal:
        lines.append(f"goal:    {one_line(prepared.plan.goal, 2000)}")
    criteria = [one_line(each, 600) for each in prepared.plan.acceptance_criteria]
    lines += [f"         done when: {criterion}" for criterion in criteria]
    lines += _design_lines(prepared.plan)
    for number, workstream in enumerate(graph.order(prepared.plan), 1):
        lines += _workstream_lines(number, workstream, prepared)
    lines += _order_lines(prepared.plan)
    lines += _banner_lines(prepared)

    settings = prepared.config.settings
    shown = {"max_parallel_workstreams": settings.max_parallel_workstreams}
    shown |= settings.model_dump(exclude_defaults=True, exclude=_SETTINGS_IN_THE_BANNER)
    lines += [f"setting: {line}" for line in _as_toml(shown)]
    uncommitted = _uncommitted_files(prepared)
    if uncommitted:
        lines.append(f"uncommitted, so workers will not see them: {listing(uncommitted, 20)}")
    # What needs a decision comes last, next to the question.
    lines += _left_out_lines(prepared.plan)
    lines += [f"open question: {one_line(each, 1000)}" for each in prepared.plan.open_questions]
    return "\n".join(lines)


def issue_lines(destination: Destination, goal: str) -> list[str]:
    """All of its text, as agents get it. The bar keeps its lines from passing for conductor's."""
    remarks = [one_line(remark, 600) for remark in destination.issue_remarks]
    return _labelled("issue:", [*remarks, *(f"| {line}" for line in printable(goal).splitlines())])


def as_json(prepared: PreparedRun) -> dict[str, Any]:
    workstreams = []
    for workstream in graph.order(prepared.plan):
        workstreams.append(
            {**workstream.model_dump(), "landed": prepared.landed.get(workstream.id)}
        )
    return {
        "goal": prepared.plan.goal,
        "acceptance_criteria": prepared.plan.acceptance_criteria,
        "design": prepared.plan.design,
        "design_files": prepared.plan.design_files,
        "open_questions": prepared.plan.open_questions,
        "left_out": prepared.plan.left_out,
        "target": prepared.header.target,
        "base": prepared.header.base,
        "pull_request_base": prepared.header.final_branch if prepared.header.destination else None,
        "workstreams": workstreams,
        "settings": prepared.config.settings.model_dump(),
        "uncommitted": _uncommitted_files(prepared),
        "warnings": prepared.warnings,
    }


def start_command(header: Header) -> str:
    """The command that runs a plan from its file, with the options that it was planned with."""
    words = ["conductor", "run", header.source or "", "--target", header.final_branch]
    if header.destination:
        words += ["--pr", "--branch", header.target]
    for gate in header.flags.get("gates", []):
        words += ["--gate", gate]
    options = header.options
    values = {
        "-j": header.flags.get("max_parallel_workstreams"),
        "--runner": header.flags.get("runner"),
        "--model": header.flags.get("model"),
        "--default-model": options.default_model,
        "--budget-usd": header.flags.get("budget_usd"),
        "--budget-tokens": header.flags.get("budget_tokens"),
        "--cluster": options.cluster,
        "--remote": header.destination.remote if header.destination else options.remote,
        "--push-remote": _push_remote(header),
    }
    for flag, value in values.items():
        if value:
            words += [flag, str(value)]
    if options.insecure:
        words.append("--insecure")
    if options.fresh:
        words.append("--fresh")
    return shlex.join(words)


def _push_remote(header: Header) -> str | None:
    destination = header.destination
    return (destination.push_remote or destination.remote) if destination else None


def _design_lines(plan: Plan) -> list[str]:
    texts = [one_line(line, 400) for line in plan.design.splitlines() if line.strip()]
    if len(texts) > MOST_LINES_OF_DESIGN:
        more = plural(len(texts) - MOST_LINES_OF_DESIGN, "more line")
        texts[MOST_LINES_OF_DESIGN:] = [f"({more}, in the plan's file)"]
    if plan.design_files:
        texts.append(f"files for every agent: {listing(plan.design_files, 20)}")
    return _labelled("design:", texts)


def _order_lines(plan: Plan) -> list[str]:
    if len(plan.workstreams) == 1:
        return []
    stages = [listing(ids) for ids in turns.stages(plan)]
    if len(stages) > MOST_STAGES:
        stages[MOST_STAGES:] = [f"{len(stages) - MOST_STAGES} more, one after another"]
    order = [stages[0], *(f"then {stage}" for stage in stages[1:])]
    groups = [f"{listing(ids)}, as their files overlap" for ids in turns.taking_turns(plan)]
    return [*_labelled("order:", order), *_labelled("in turn:", groups)]


def _left_out_lines(plan: Plan) -> list[str]:
    lines = [f"left out: {one_line(note, 400)}" for note in plan.left_out]
    if len(lines) > MOST_LEFT_OUT:
        more = len(lines) - MOST_LEFT_OUT
        lines[MOST_LEFT_OUT:] = [f"left out: {more} more, which `conductor import` lists"]
    return lines


def _labelled(label: str, texts: list[str]) -> list[str]:
    return [f"{'' if number else label:<9}{text}" for number, text in enumerate(texts)]


def _as_toml(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """One line for each value, as it would be typed in conductor.toml."""
    for key, value in table.items():
        is_bare = key.replace("_", "").replace("-", "").isalnum()
        name = prefix + (key if is_bare else json.dumps(key, ensure_ascii=False))
        if isinstance(value, dict) and value:
            yield from _as_toml(value, f"{name}.")
        elif value is not None:
            yield f"{name} = {json.dumps(value, ensure_ascii=False)}"


def _banner_lines(prepared: PreparedRun) -> list[str]:
    header = prepared.header
    settings = prepared.config.settings
    lines = [f"target:  {header.target}, at {header.base[:10]}"]
    if header.destination:
        base = header.final_branch
        if header.destination.push_remote:
            base += f" of {header.destination.remote}"
        lines.append(
            f"         it is pushed to {_push_remote(header)}, for a pull request into {base}"
        )
    if header.options.cluster:
        machines = f", with {prepared.cluster_description}" if prepared.cluster_description else ""
        lines.append(f"cluster: {header.options.cluster}{machines}")
        lines.append(
            f"remote:  {header.options.remote}; the work and the target's commits, "
            "pushed or not, go there under refs/conductor/"
        )
    lines += [f"role:    {agent.role} ({_runs_on(agent)})" for agent in prepared.agents]
    lines.append(f"sandbox: {_sandbox(prepared)}")
    if settings.setup:
        lines.append(f"setup:   {settings.setup}")
    lines += [f"gate:    {_describe_gate(gate)}" for gate in settings.gates]
    if settings.gates and prepared.config.files.guessed:
        lines.append(f"         guessed, as there is no {FILE}; `conductor init` writes one")
    lines += [f"final:   {gate}" for gate in settings.final_gates]
    if not settings.gates:
        lines.append("gates:   none, so what lands is untested")
    return lines + [f"warning: {warning}" for warning in prepared.warnings]


def _describe_gate(gate: str | GateWithPaths) -> str:
    if isinstance(gate, str):
        return gate
    return f"{gate.run}  (for changes to {listing(gate.paths)})"


def _sandbox(prepared: PreparedRun) -> str:
    settings = prepared.config.settings
    if settings.sandbox is False:
        return "off, so every job can write wherever you can"
    if not prepared.is_confined:
        return "only for agents; these commands can write wherever you can"
    places = ["its worktree", "the temporary folder", "caches", *settings.writable]
    return f"{sandbox.mechanism()}; a job can write only to {', '.join(places)}"


def _runs_on(agent: Agent) -> str:
    if agent.command:
        return f"`{agent.command}`"
    return f"{agent.runner}, {agent.model or 'its own choice of model'}"


def _workstream_lines(number: int, workstream: Workstream, prepared: PreparedRun) -> list[str]:
    about = workstream.role or "command"
    if workstream.dependencies:
        about += f", after {listing(workstream.dependencies)}"
    heading = f"{number:>3}. {workstream.id} ({about})"
    description = one_line(workstream.description or "", 2000)
    if workstream.name and not description.startswith(one_line(workstream.name)):
        heading += f": {one_line(workstream.name)}"
    if workstream.id in prepared.landed:
        heading += " - already landed, skipped"
    elif workstream.id in prepared.landed_before:
        heading += f" - {_landed_before(workstream)}"

    details = []
    if description:
        details.append(description)
    if workstream.command:
        details.append(f"command: {workstream.command}")
    if workstream.files:
        details.append(f"files: {listing(workstream.files)}")
    if workstream.verify:
        details.append(f"verify: {workstream.verify}")
    if workstream.context_files:
        details.append(f"reads first: {listing(workstream.context_files)}")
    if workstream.timeout_minutes:
        details.append(f"timeout: {workstream.timeout_minutes:g} minutes")
    details += [f"- {one_line(criterion)}" for criterion in workstream.acceptance_criteria]
    return [heading, *("     " + detail.replace("\n", "\n       ") for detail in details)]


def _landed_before(workstream: Workstream) -> str:
    if workstream.command:
        return "has landed before, and runs again if its dependencies have landed something since"
    return "has landed before, and is skipped once its dependencies are done"


def _uncommitted_files(prepared: PreparedRun) -> list[str]:
    if prepared.repo.checkout is None:
        return []
    arguments = ["--no-optional-locks", "status", "--porcelain", "-z", "--no-renames"]
    return [line[3:] for line in prepared.repo.git.fields(*arguments)]
