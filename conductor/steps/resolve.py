"""One try at a conflict: by the architect, by the commands that rebuild generated files, or by both."""

import platform
from dataclasses import replace
from functools import partial

import trio

from conductor.agents import background, briefs
from conductor.git import trailers
from conductor.git.pick import Span, pick, span
from conductor.landing.conflict import checks as resolution
from conductor.landing.conflict import files as conflict
from conductor.landing.conflict.files import Conflicted
from conductor.landing.gates import setup_of
from conductor.state.runs import MissingRun
from conductor.steps.context import Context
from conductor.steps.launch import Launching, available
from conductor.text import clip, listing, one_line
from conductor_queue.ticket import Kind, Outcome, Ticket
from conductor_workers import worktree
from conductor_workers.agent import Agent, Unusable
from conductor_workers.workspace import SaveAs, Workspace, WorkspaceSpec, open_workspace

MOST_REFUSALS = 2


class Refused(Exception):
    pass


def lacking(context: Context, ticket: Ticket, tip: str) -> Span:
    past = trailers.history_since(context.repo.git, tip, [ticket.base])
    return span(
        context.objects(), ticket.base, ticket.head, tip, past.landed_commits(context.repo.git, tip)
    )


async def resolve(context: Context, aside: Outcome) -> None:
    """Ends with a new ticket at the back of the queue, one more refusal, or the ticket held."""
    session, ticket, tip = context.session, aside.ticket, context.tip()
    objects, change = context.objects(), lacking(context, ticket, tip)
    rebuilt = conflict.to_rebuild(objects, context.settings, change, tip)
    picked = await trio.to_thread.run_sync(lambda: pick(objects, change, tip, sign=False))
    if (
        isinstance(picked, str) and not rebuilt
    ):  # The target has moved on, and the conflict has gone.
        session.spool.add(ticket)
        return
    paths = [*(() if isinstance(picked, str) else picked.paths), *rebuilt]
    aside = replace(aside, paths=list(dict.fromkeys(paths)))
    clash = f"it conflicts with {ticket.target} in {listing(aside.paths)}"
    try:
        head = await _try(context, aside, change, tip)
    except Unusable as error:
        reason = f"{clash}, and {context.settings.conflict_resolution_agent} cannot run: {one_line(str(error), 400)}"
        session.settle(replace(aside, kind="held", reason=reason))
    except Refused as refusal:
        refusals = aside.refusals + 1
        reason = f"{clash}, and {'a resolution was' if refusals == 1 else 'both resolutions were'} refused: {refusal}"
        kind: Kind = "held" if refusals >= MOST_REFUSALS else "conflict"
        session.settle(
            replace(aside, kind=kind, reason=reason, output=str(refusal), refusals=refusals)
        )
    else:
        session.spool.add(replace(ticket, base=tip, head=head))


async def _try(context: Context, aside: Outcome, change: Span, tip: str) -> str:
    ticket, settings, objects = aside.ticket, context.settings, context.objects()
    by_hand = set(aside.paths) - set(conflict.to_rebuild(objects, settings, change, tip))
    agent = await available(context, settings.conflict_resolution_agent) if by_hand else None
    who = ticket.name, aside.refusals + 1
    launch = Launching(
        context, ticket.name, ticket.id, "resolve", agent, attempt=who[1], title=ticket.title
    )
    save_as = SaveAs(launch.ref, tip, context.run.id)
    spec = WorkspaceSpec(tip, setup_of(settings), *who, launch.log, save_as)
    on_slot = partial(launch.placed, platform.node())
    # The target alone may well fail its setup; the gates will say whether the resolution does.
    async with open_workspace(context.site, spec, on_slot) as workspace:
        return await _resolve_in(workspace, context, aside, change, launch, agent)


async def _resolve_in(
    workspace: Workspace,
    context: Context,
    aside: Outcome,
    change: Span,
    launch: Launching,
    agent: Agent | None,
) -> str:
    ticket, settings, objects = aside.ticket, context.settings, context.objects()
    slot, tip, reply = workspace.slot, workspace.spec.commit, None
    kept = slot.kept
    conflicted = await trio.to_thread.run_sync(
        conflict.check_out, slot.git, objects, settings, change, tip, kept
    )
    timeout, silence = settings.workstream_timeout_minutes * 60, settings.idle_timeout_minutes * 60

    tree = None
    try:
        if agent:
            brief = _brief(context, aside, conflicted)
            reply = await workspace.ask(agent, brief, timeout, silence, launch.watch)
            if reply.trouble or not reply.finished:
                raise Refused(reply.detail or f"{agent.role} ended without finishing")
        tree = await trio.to_thread.run_sync(worktree.write_tree, slot.git, kept)
        verdict = await trio.to_thread.run_sync(
            resolution.check, objects, conflicted, tree, conflict.unmerged(slot.git)
        )
        if verdict.refusals:
            raise Refused(listing(verdict.refusals, 4))
        for command in dict.fromkeys(
            c for path in conflicted.rebuilt for c in conflict.commands_for(settings, path)
        ):
            if not (done := await workspace.run(command, timeout)).ok:
                raise (Unusable if done.cannot_start else Refused)(
                    f"`{command}` {done}: {one_line(done.output[-300:])}"
                )
        tree = conflict.with_files(slot.git, tree, conflicted.rebuilt)
        if tree == objects.commit(tip).tree:
            raise Refused("it drops the ticket's whole change")
    except (Refused, Unusable) as error:
        if tree:
            context.run.record(
                "refused", id=ticket.name, key=launch.key, files=_sides(context, conflicted, tree)
            )
        launch.end(str(error), reply)
        raise

    remarks = (
        [f"Conflicts resolved by {agent.role} in {listing(conflicted.sides, 20)}."] if agent else []
    )
    remarks += [f"Rebuilt {listing(conflicted.rebuilt, 20)}."] if conflicted.rebuilt else []
    choices = [f"the resolution {choice}" for choice in verdict.choices[:20]]
    head = conflict.commit(
        objects, conflicted, tree, [*remarks, *(f"T{choice[1:]}." for choice in choices)]
    )
    slot.pin(head)
    launch.end("", reply)
    sides = _sides(context, conflicted, tree)
    context.run.record(
        "resolved",
        id=ticket.name,
        key=launch.key,
        files=sides,
        rebuilt=conflicted.rebuilt,
        choices=choices,
    )
    return head


def _sides(context: Context, conflicted: Conflicted, tree: str) -> list[dict[str, str]]:
    """For a person to review later, when the objects may be gone: the conflict and its resolution, against the tip."""

    def diff(new: str, path: str) -> str:
        patch = context.repo.git.raw(
            "--literal-pathspecs", "diff-tree", "-r", "-p", conflicted.tip, new, "--", path
        )
        return clip(patch.decode(errors="replace"), 20_000)

    paths = list(conflicted.sides)[:20]
    return [
        {"path": path, "conflict": diff(conflicted.tree, path), "resolution": diff(tree, path)}
        for path in paths
    ]


def _brief(context: Context, aside: Outcome, conflicted: Conflicted) -> str:
    ticket, git, change, paths = (
        aside.ticket,
        context.repo.git,
        conflicted.change,
        list(conflicted.sides),
    )

    def messages(*selection: str) -> list[str]:
        options = ["-z", "--no-show-signature", "--format=%B", "-n", "20"]
        return (
            git.raw("--literal-pathspecs", "log", *options, *selection)
            .decode(errors="replace")
            .split("\0")[:-1]
        )

    try:
        plan = context.run.workstreams
    except MissingRun:
        plan = {}
    own = plan.get(ticket.workstream or "")
    intent = (
        own.description
        if own and own.description
        else "\n".join(messages(f"{change.base}..{change.head}", "--"))
    )
    tasks = {
        f"Conductor-Source: {each.source}": each.description
        for each in plan.values()
        if each.description
    }
    landed = [
        next((tasks[line] for line in message.splitlines() if line in tasks), message)
        for message in messages(f"{change.base}..{conflicted.tip}", "--", *paths[:100])
    ]
    theirs = "\n\n---\n\n".join(clip(text, 3000) for text in dict.fromkeys(landed))
    rules = background.rules(context.repo, context.config)
    return briefs.resolve(
        ticket.target, paths, intent, theirs, aside.output if aside.refusals else "", rules
    )
