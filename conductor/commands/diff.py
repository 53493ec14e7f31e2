"""`conductor diff`."""

import platform

import trio

from conductor import cluster
from conductor.commands.common.queues import open_queue, remember_shown, ticket_to_approve
from conductor.config.settings import DEFAULTS
from conductor.errors import ConductorError
from conductor.git.history import history_since
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.git.span import span
from conductor.landing.queue import Queue
from conductor.landing.remote.remote import Remote
from conductor.state import paths, runs
from conductor.state.lookup import Work, base_and_head
from conductor.state.progress import Launch
from conductor.state.slots import slot_pool
from conductor.views import diffs
from conductor.views.diffs import Diff
from conductor.views.terminal import say, say_json
from conductor_queue.locks import is_held
from conductor_queue.ticket import Ticket
from conductor_workers import slots


def main(id: str | None, run_id: str | None, remote: str | None, as_json: bool) -> int:
    repo = Repo.find()
    queue = open_queue(repo, remote)
    if id is None and remote:
        raise ConductorError("name the ticket", f"`conductor queue --remote {remote}` lists them.")
    if id is None or id in runs.ids(repo):
        run = runs.find(repo, id or run_id)
        id = run.id
        diff = diffs.of_run(run, queue.spool)
    else:
        diff = _diff_of_work(queue, queue.find(id, run_id))

    if as_json:
        say_json(
            {"id": id, "base": diff.base, "head": diff.head, "log": diff.log, "diff": diff.patch}
        )
    else:
        # Control characters are shown and not dropped: what is approved must be what was seen.
        say(f"{diff.log}\n\n{diff.patch}".replace("\x1b", "^[").replace("\r", "^M"))
    return 0


def _diff_of_work(queue: Queue, work: Work) -> Diff:
    repo = queue.repo
    launches = work.progress.work_launches
    if launches and launches[-1].is_open and _is_being_worked_on(queue, work):
        diff = _diff_so_far(repo, work, launches[-1])
        if diff:
            return diff
    ticket = ticket_to_approve(queue, work)
    if ticket and not work.progress.question:
        remember_shown(repo, ticket)
        return diffs.between(repo, _start_of_what_lands(queue, ticket), ticket.head)
    # The work of a run that was killed is still in its slots.
    trio.run(slots.recover, slot_pool(repo, DEFAULTS))
    return diffs.between(repo, *base_and_head(repo, work))


def _start_of_what_lands(queue: Queue, ticket: Ticket) -> str:
    """Leave out a branch's commits that have landed, or what it now removes would not show."""
    if ticket.workstream:
        return ticket.base
    repo = queue.repo
    tip = _tip_of_target(queue, ticket)
    if tip is None:
        return ticket.base
    landed = history_since(repo.git, tip, [ticket.base]).landed_commits(repo.git, tip)
    change = span(Objects(repo.git, repo.common), ticket.base, ticket.head, tip, landed)
    return ticket.base if change.is_empty else change.base


def _tip_of_target(queue: Queue, ticket: Ticket) -> str | None:
    if queue.remote_name is None:
        return queue.repo.tip(ticket.target)
    if not Remote(queue.repo, queue.remote_name).has_branch(ticket.target):
        return None
    _, tip = open_queue(queue.repo, queue.remote_name, ticket.target).destination()
    return tip


def _is_being_worked_on(queue: Queue, work: Work) -> bool:
    """By its own run, or by a drain that repairs it."""
    if work.status.is_running:
        return True
    return work.ticket_id is not None and is_held(paths.ticket_lock(queue.spool, work.ticket_id))


def _diff_so_far(repo: Repo, work: Work, launch: Launch) -> Diff | None:
    """None once its work is committed, and in this repository."""
    pool = slot_pool(repo, DEFAULTS)
    changes = slots.changes_so_far(pool, launch.ref)
    if changes:
        return _in_progress(work, f"in {changes.worktree}", changes.base, changes.patch)
    if repo.git.commit_of(launch.ref):
        return None
    base = work.progress.saved_work[-1].base
    if launch.machine in (None, platform.node()):
        return Diff(base, None, f"{work.name} has no changes yet", "")

    assert work.run
    answer = cluster.patch_so_far(work.run, launch, base)
    if answer:
        return _in_progress(work, f"on {launch.machine}, in {launch.worktree}", *answer)
    if repo.git.commit_of(launch.ref):
        return None
    message = f"{work.name} is just starting on {launch.machine}, or its work is on its way here"
    raise ConductorError(message, "Try again in a moment.", code=1)


def _in_progress(work: Work, place: str, base: str, patch: str) -> Diff:
    so_far = "these are its changes so far" if patch else "it has no changes yet"
    return Diff(base, None, f"{work.name} is running {place}; {so_far}", patch)
