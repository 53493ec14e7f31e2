"""A person's resolution of a conflict, in a workspace that stays until they are done with it."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from conductor.config.settings import DEFAULTS
from conductor.errors import ConductorError
from conductor.git import refs
from conductor.git.repository import Repo
from conductor.git.span import Span
from conductor.landing.conflict import files
from conductor.landing.conflict.files import Conflicted
from conductor.landing.conflict.refusals import refusals
from conductor.state import paths
from conductor.state.slots import confinement_of, setup_of, slot_pool
from conductor.state.status import for_a_person
from conductor.steps.context import StepContext
from conductor.text import listing
from conductor_queue import files as stored
from conductor_queue.ticket import Outcome, Ticket
from conductor_workers.process import Exit
from conductor_workers.workspace import (
    SaveAs,
    Workspace,
    WorkspaceSpec,
    adopt_worktree,
    open_workspace,
    remove_workspace,
    reopen_workspace,
)


@dataclass(frozen=True)
class ManualResolution:
    path: Path
    conflicted: Conflicted
    setup_failure: Exit | None = None


def open_ticket_ids(repo: Repo) -> set[str]:
    return {record.stem for record in paths.manual_resolutions(repo).glob("*.json")}


async def open_conflict(context: StepContext, conflict: Outcome) -> ManualResolution:
    """Check the conflict out, or find the workspace in which it already is."""
    repo = context.repo
    ticket = conflict.ticket
    context.spool.settle([for_a_person(conflict)])
    pool = context.local_workers.pool
    conflicted = await _stored_conflict(repo, ticket)
    if conflicted:
        async with reopen_workspace(pool, _spec(context, ticket, conflicted.tip)) as earlier:
            if earlier:
                return ManualResolution(earlier.path, conflicted)

    await close(repo, ticket.id, save_edits=True)
    tip = context.tip()
    objects = context.open_objects()
    change = files.unlanded_span(objects, ticket, context.target, tip)
    async with open_workspace(pool, _spec(context, ticket, tip)) as workspace:
        conflicted = files.check_out_conflict(workspace, objects, context.settings, change)
        stored.write(_record_file(repo, ticket.id), {**asdict(conflicted), "head": ticket.head})
        return ManualResolution(workspace.path, conflicted, workspace.setup_failure)


async def queue_resolution(context: StepContext, conflict: Outcome) -> None:
    repo = context.repo
    ticket = conflict.ticket
    hint = f"Start with `conductor resolve {ticket.name}`."
    not_open = ConductorError(
        f"{ticket.name} is not open in a worktree, or has changed since it was opened", hint
    )
    conflicted = await _stored_conflict(repo, ticket)
    if conflicted is None:
        raise not_open
    spec = _spec(context, ticket, conflicted.tip)
    async with reopen_workspace(context.local_workers.pool, spec) as workspace:
        if workspace is None:
            raise not_open
        head = _check_and_commit(context, workspace, conflict, conflicted)
    refs.pin(repo.git, {refs.new_ref(ticket.id, "resolve"): head})
    context.spool.add(replace(ticket, base=conflicted.tip, head=head))
    await close(repo, ticket.id, save_edits=False)


async def close(repo: Repo, ticket_id: str, save_edits: bool) -> None:
    """Remove the ticket's workspace, if it has one."""
    await _read_record(repo, ticket_id)
    await remove_workspace(slot_pool(repo, DEFAULTS), _slot_name(ticket_id), save_edits)
    _record_file(repo, ticket_id).unlink(missing_ok=True)


def _check_and_commit(
    context: StepContext, workspace: Workspace, conflict: Outcome, conflicted: Conflicted
) -> str:
    objects = context.open_objects()
    tree, _ = files.resolved_tree(workspace, objects, conflicted)
    problems = refusals(objects, conflicted, tree, files.unmerged_files(workspace.git))
    if problems:
        hint = f"Finish in {workspace.path}, and run this again."
        raise ConductorError(listing(problems), hint, code=1)
    if tree == objects.commit(conflicted.tip).tree and not conflicted.change.merged:
        hint = f"If that is what you mean, `conductor discard {conflict.ticket.name}`."
        raise ConductorError("the resolution drops the ticket's whole change", hint, code=1)
    remark = f"Conflicts resolved by hand in {listing(conflict.paths, 20)}."
    return files.commit_resolution(objects, conflicted, tree, remark)


def _spec(context: StepContext, ticket: Ticket, tip: str) -> WorkspaceSpec:
    return WorkspaceSpec(
        commit=tip,
        setup=setup_of(context.settings),
        confinement=confinement_of(context.settings, is_agent=False),
        workstream=ticket.name,
        attempt=1,
        log=context.run.paths.log(_slot_name(ticket.id)),
        save_as=_save_as(ticket.id, tip),
        slots=(_slot_name(ticket.id),),
    )


def owner_of_edits(ticket_id: str) -> str:
    """A person's edits are kept under a name of their own, to outlast the ticket's landing."""
    return f"{ticket_id}-by-hand"


def _save_as(ticket_id: str, tip: str) -> SaveAs:
    return SaveAs(refs.new_ref(owner_of_edits(ticket_id), "resolve"), tip, run="")


def _slot_name(ticket_id: str) -> str:
    return f"resolve-{ticket_id}"


def _record_file(repo: Repo, ticket_id: str) -> Path:
    return paths.manual_resolutions(repo) / f"{ticket_id}.json"


async def _read_record(repo: Repo, ticket_id: str) -> dict[str, Any]:
    record = stored.read_optional(_record_file(repo, ticket_id))
    if "path" in record:
        # In format 1 the worktree was no slot, and its path was kept here.
        pool = slot_pool(repo, DEFAULTS)
        save_as = _save_as(ticket_id, record["tip"])
        await adopt_worktree(pool, _slot_name(ticket_id), Path(record["path"]), save_as)
    return record


async def _stored_conflict(repo: Repo, ticket: Ticket) -> Conflicted | None:
    """None also if the workspace holds an earlier form of the change."""
    record = await _read_record(repo, ticket.id)
    if record.get("head") != ticket.head:
        return None
    sides = {}
    for path, blobs in record["sides"].items():
        sides[path] = {int(stage): blob for stage, blob in blobs.items()}
    change = Span(**record["change"])
    # A person's resolution is not judged hunk by hunk, so any markers will do.
    tree = record["tree"]
    return Conflicted(record["tip"], change, sides, record["rebuilt"], tree, marked_tree=tree)
