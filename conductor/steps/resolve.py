"""One try at a conflict: by the architect, by the commands that rebuild files, or by both."""

import platform
from dataclasses import dataclass, replace
from functools import partial

import trio

from conductor.git.objects import Objects
from conductor.git.pick import Conflict, Span, pick
from conductor.landing.conflict import files
from conductor.landing.conflict.checks import check_resolution
from conductor.landing.conflict.files import Conflicted
from conductor.landing.conflict.generated import files_to_rebuild, rebuild_commands
from conductor.state.events import ResolutionDiff, ResolutionRefused, Resolved
from conductor.state.slots import confinement_of, setup_of
from conductor.state.status import MOST_REFUSALS, for_a_person
from conductor.steps.context import StepContext
from conductor.steps.launch import ActiveLaunch, choose_agent, start_launch
from conductor.steps.resolve_brief import brief_for_conflict
from conductor.text import clip, listing, one_line
from conductor_queue.ticket import Outcome
from conductor_workers.agent import Agent, Reply, Unusable
from conductor_workers.report import read_report
from conductor_workers.workspace import SaveAs, Workspace, WorkspaceSpec, open_workspace

MOST_LISTED_FILES = 20


class _Refused(Exception):
    pass


@dataclass(frozen=True)
class _OpenConflict:
    """A conflict that is checked out, and the launch that resolves it."""

    context: StepContext
    launch: ActiveLaunch
    workspace: Workspace
    objects: Objects
    conflicted: Conflicted

    @property
    def timeout(self) -> float:
        return self.context.settings.workstream_timeout_minutes * 60


async def resolve(context: StepContext, conflict: Outcome) -> None:
    """End with the ticket at the back of the queue, with one more refusal, or with it held."""
    ticket = conflict.ticket
    tip = context.tip()
    objects = context.open_objects()
    change = files.unlanded_span(objects, ticket, tip)
    generated = files_to_rebuild(objects, context.settings, change, tip)
    picked = await trio.to_thread.run_sync(partial(pick, objects, change, tip, sign=False))
    if not isinstance(picked, Conflict) and not generated:
        # The target has moved on, and the conflict has gone.
        context.spool.add(ticket)
        return

    unmerged = picked.paths if isinstance(picked, Conflict) else []
    for_architect = [path for path in unmerged if path not in generated]
    conflict = replace(conflict, paths=for_architect + generated)
    try:
        agent = await _choose_architect(context) if for_architect else None
        head = await _resolve_in_workspace(context, conflict, agent, change, tip)
    except Unusable as error:
        role = context.settings.conflict_resolution_agent
        reason = f"{_describe(conflict)}, and {role} cannot run: {one_line(str(error), 400)}"
        context.outcomes.settle(replace(conflict, kind="held", reason=reason))
    except _Refused as refusal:
        context.outcomes.settle(_after_refusal(conflict, str(refusal)))
    else:
        context.spool.add(replace(ticket, base=tip, head=head))


def _describe(conflict: Outcome) -> str:
    return f"it conflicts with {conflict.ticket.target} in {listing(conflict.paths)}"


def _after_refusal(conflict: Outcome, refusal: str) -> Outcome:
    refused = replace(conflict, kind="conflict", output=refusal, refusals=conflict.refusals + 1)
    if refused.refusals < MOST_REFUSALS:
        reason = f"{_describe(conflict)}, and a resolution was refused: {refusal}"
        return replace(refused, reason=reason)
    reason = f"{_describe(conflict)}, and both resolutions were refused: {refusal}"
    return for_a_person(replace(refused, reason=reason))


async def _choose_architect(context: StepContext) -> Agent:
    role = context.settings.conflict_resolution_agent
    agent = await choose_agent(context, role, context.local_workers)
    if agent.read_only:
        raise Unusable("its role is read-only, and resolving a conflict changes files")
    return agent


async def _resolve_in_workspace(
    context: StepContext, conflict: Outcome, agent: Agent | None, change: Span, tip: str
) -> str:
    """Return the commit of an accepted resolution. Raises _Refused or Unusable."""
    ticket = conflict.ticket
    attempt = conflict.refusals + 1
    launch = start_launch(
        context,
        "resolve",
        agent,
        name=ticket.name,
        ticket_id=ticket.id,
        attempt=attempt,
        base=tip,
        title=ticket.title,
    )
    spec = WorkspaceSpec(
        commit=tip,
        setup=setup_of(context.settings),
        confinement=confinement_of(context.settings, is_agent=agent is not None),
        workstream=ticket.name,
        attempt=attempt,
        log=launch.log,
        save_as=SaveAs(launch.started.ref, tip, context.run.id),
    )
    on_slot = partial(launch.record_slot, platform.node())
    # Setup may fail on the target alone. The gates will say whether it does on the resolution.
    async with open_workspace(context.local_workers.pool, spec, on_slot) as workspace:
        objects = context.open_objects()
        conflicted = await trio.to_thread.run_sync(
            files.check_out_conflict, workspace, objects, context.settings, change
        )
        opened = _OpenConflict(context, launch, workspace, objects, conflicted)
        reply = None
        if agent:
            brief = brief_for_conflict(context, conflict, conflicted)
            silence = context.settings.idle_timeout_minutes * 60
            reply = await workspace.ask(agent, brief, opened.timeout, silence, launch.record_usage)
            if reply.trouble or not reply.finished:
                reason = reply.detail or f"{agent.role} ended without finishing"
                launch.end(reason, reply)
                if reply.refused:
                    raise Unusable(reason)
                raise _Refused(reason)
            report = read_report(reply.message)
            if report.status in ("partial", "blocked"):
                reason = f"{agent.role} said that it is not done: {one_line(report.words, 400)}"
                launch.end(reason, reply)
                raise _Refused(reason)
        return await _check_and_commit(opened, reply)


async def _check_and_commit(opened: _OpenConflict, reply: Reply | None) -> str:
    run = opened.context.run
    launch = opened.launch
    conflicted = opened.conflicted
    tree = await trio.to_thread.run_sync(opened.workspace.write_tree)
    try:
        choices = await _check(opened, tree)
        tree = await _rebuild_generated_files(opened, tree)
        if tree == opened.objects.commit(conflicted.tip).tree:
            raise _Refused("it drops the ticket's whole change")
    except (_Refused, Unusable) as error:
        run.record(ResolutionRefused(launch.started.id, launch.key, _diffs(opened, tree)))
        launch.end(str(error), reply)
        raise

    head = files.commit_resolution(opened.objects, conflicted, tree, _remarks(opened, choices))
    await opened.workspace.pin(head)
    launch.end("", reply)
    resolved = Resolved(
        id=launch.started.id,
        key=launch.key,
        files=_diffs(opened, tree),
        rebuilt=conflicted.rebuilt,
        choices=[f"the resolution {choice}" for choice in choices],
    )
    run.record(resolved)
    return head


async def _check(opened: _OpenConflict, tree: str) -> list[str]:
    """Refuse a bad resolution, and return the choices that a good one made."""
    unstaged = files.unmerged_files(opened.workspace.git)
    findings = await trio.to_thread.run_sync(
        check_resolution, opened.objects, opened.conflicted, tree, unstaged
    )
    if findings.refusals:
        raise _Refused(listing(findings.refusals, 4))
    return findings.choices[:MOST_LISTED_FILES]


async def _rebuild_generated_files(opened: _OpenConflict, tree: str) -> str:
    paths = opened.conflicted.rebuilt
    for command in rebuild_commands(opened.context.settings, paths):
        exit = await opened.workspace.run(command, opened.timeout)
        failure = f"`{command}` {exit}: {one_line(exit.output[-300:])}"
        if exit.is_machines_fault:
            raise Unusable(failure)
        if not exit.ok:
            raise _Refused(failure)
    return opened.workspace.write_tree_with(tree, paths)


def _remarks(opened: _OpenConflict, choices: list[str]) -> list[str]:
    """The lines that the resolution adds to the commit's message."""
    conflicted = opened.conflicted
    remarks = []
    if opened.launch.agent:
        paths = listing(conflicted.sides, MOST_LISTED_FILES)
        remarks.append(f"Conflicts resolved by {opened.launch.agent.role} in {paths}.")
    if conflicted.rebuilt:
        remarks.append(f"Rebuilt {listing(conflicted.rebuilt, MOST_LISTED_FILES)}.")
    return remarks + [f"The resolution {choice}." for choice in choices]


def _diffs(opened: _OpenConflict, tree: str) -> list[ResolutionDiff]:
    """Keep the conflict and its resolution for a person to read when the objects may be gone."""
    conflicted = opened.conflicted

    def diff_against_tip(other_tree: str, path: str) -> str:
        arguments = ["diff-tree", "-r", "-p", conflicted.tip, other_tree, "--", path]
        patch = opened.context.repo.git.raw("--literal-pathspecs", *arguments)
        return clip(patch.decode(errors="replace"), 20_000)

    diffs = []
    for path in list(conflicted.sides)[:MOST_LISTED_FILES]:
        conflict = diff_against_tip(conflicted.tree, path)
        resolution = diff_against_tip(tree, path)
        diffs.append(ResolutionDiff(path=path, conflict=conflict, resolution=resolution))
    return diffs
