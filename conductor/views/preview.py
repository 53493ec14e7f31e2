"""What a run is about to do, for a person to agree to."""

from collections.abc import Iterator
from typing import Any

from conductor.engine.opening import Proposal
from conductor.plan import graph
from conductor.text import listing, one_line


def uncommitted(proposal: Proposal) -> list[str]:
    repo = proposal.repo
    found = (
        repo.git.fields("--no-optional-locks", "status", "--porcelain", "-z", "--no-renames")
        if repo.checkout
        else []
    )
    return [line[3:] for line in found]


def heading(proposal: Proposal) -> Iterator[str]:
    settings = proposal.settings
    yield f"target:  {proposal.header.target}, at {proposal.header.base[:10]}"
    if address := proposal.header.options.get("cluster"):
        remote = proposal.header.options["remote"]
        yield f"cluster: {address}{proposal.cluster and f', with {proposal.cluster}'}"
        yield f"remote:  {remote}; the work and the target's commits, pushed or not, go there under refs/conductor/"
    for agent in proposal.agents:
        runs_on = (
            f"`{agent.command}`"
            if agent.command
            else f"{agent.runner}, {agent.model or 'its own choice of model'}"
        )
        yield f"role:    {agent.role} ({runs_on})"
    if settings.setup:
        yield f"setup:   {settings.setup}"
    yield from (f"gate:    {gate}" for gate in settings.gates)
    if not settings.gates:
        yield "gates:   none, so what lands is untested"
    yield from (f"warning: {warning}" for warning in proposal.warnings)


def text(proposal: Proposal) -> str:
    """Every command is shown whole."""
    lines = [f"goal:    {one_line(proposal.plan.goal, 2000)}"] if proposal.plan.goal else []
    for number, each in enumerate(graph.order(proposal.plan), 1):
        after = f", after {listing(each.dependencies)}" if each.dependencies else ""
        skipped = " - already landed, skipped" if each.id in proposal.landed else ""
        lines.append(f"{number:>3}. {each.id} ({each.role or 'command'}{after}){skipped}")
        details = [
            one_line(each.description or "", 2000),
            each.command and f"command: {each.command}",
        ]
        details += [
            (each.files and f"files: {listing(each.files)}") or "",
            each.verify and f"verify: {each.verify}",
        ]
        rest = each.model_dump(
            exclude_defaults=True, include={"context_files", "timeout_minutes", "allow_empty"}
        )
        details += [one_line(f"{key}: {value}") for key, value in rest.items()]
        details += [f"- {one_line(criterion)}" for criterion in each.acceptance_criteria]
        lines += ["     " + detail.replace("\n", "\n       ") for detail in details if detail]
    lines += heading(proposal)
    chosen = proposal.settings.model_dump(
        exclude_defaults=True, exclude={"target", "gates", "setup"}
    )
    chosen = {"max_parallel_workstreams": proposal.settings.max_parallel_workstreams, **chosen}
    lines += [f"setting: {name} = {value}" for name, value in chosen.items()]
    if files := uncommitted(proposal):
        lines.append(f"uncommitted, so workers will not see them: {listing(files, 20)}")
    return "\n".join(lines)


def as_json(proposal: Proposal) -> dict[str, Any]:
    return {
        "goal": proposal.plan.goal,
        "target": proposal.header.target,
        "base": proposal.header.base,
        "workstreams": [
            {**each.model_dump(), "landed": proposal.landed.get(each.id)}
            for each in graph.order(proposal.plan)
        ],
        "settings": proposal.settings.model_dump(),
        "uncommitted": uncommitted(proposal),
        "warnings": proposal.warnings,
    }
