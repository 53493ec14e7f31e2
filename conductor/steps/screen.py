"""Screening an agent's work before it has a ticket, while it can still go back to that agent."""

from dataclasses import replace

from conductor.git import refs
from conductor.git.objects import Change, Objects
from conductor.git.span import Span, span
from conductor.landing.own_change import OwnChanges
from conductor.landing.rules import plan_path_of
from conductor.landing.screening.concerns import concerns
from conductor.landing.screening.findings import (
    changed_plan,
    changed_settings,
    findings,
    removed_sparse_folders,
)
from conductor.plan.model import Workstream
from conductor.steps.context import StepContext
from conductor.text import unique
from conductor_workers.worktree import UNFINISHED


def findings_in(context: StepContext, base: str, head: str) -> list[str]:
    objects = context.open_objects()
    change, net_changes = _own_work(context, objects, base, head)
    return findings(objects, change, net_changes, context.local_workers.pool.secret_values())


def _own_work(
    context: StepContext, objects: Objects, base: str, head: str
) -> tuple[Span, list[Change]]:
    """Leave out what it has merged from the target's base, as the merger does."""
    change = span(objects, base, head, base)
    own_changes = OwnChanges(objects, context.target, base)
    # Looking at the base takes several git commands, which the usual single commit is spared.
    if len(change.commits) > 1:
        change = own_changes.between(base, head, landed=())
    net_changes = objects.changes_between(change.base, change.head)
    return change, own_changes.less_those_of_the_base(change, net_changes)


def reasons_for_approval(context: StepContext, base: str, head: str) -> list[str]:
    """All that the merger would find in a change."""
    objects = context.open_objects()
    change, changes = _own_work(context, objects, base, head)
    reasons = findings_in(context, base, head)
    reasons += changed_plan(changes, plan_path_of(context.run))
    reasons += removed_sparse_folders(objects, change, context.settings.sparse_checkout)
    return reasons + changed_settings(changes)


def concerns_in(context: StepContext, workstream: Workstream, base: str, head: str) -> list[str]:
    settings = context.settings
    # The final check runs every workstream's `verify` on this work too.
    verifies = [each.verify for each in [workstream, *context.run.workstreams.values()]]
    commands = unique([*settings.gate_commands, *settings.final_gates, *filter(None, verifies)])
    return concerns(context.open_objects(), base, head, commands)


def as_uncommitted(context: StepContext, ticket_id: str, base: str, head: str) -> str:
    """Pin the work as a snapshot, so that what its agent now takes out is in no commit."""
    objects = context.open_objects()
    message = f"{UNFINISHED}\n".encode()
    snapshot = replace(objects.commit(head), parents=(base,), message=message)
    commit = objects.write_commit(snapshot, sign=False)
    refs.pin(context.repo.git, {refs.new_ref(ticket_id, "screened"): commit})
    return commit
