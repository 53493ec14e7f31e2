"""One look at a claimed run's pull request: follow it, and take on what it needs."""

from dataclasses import dataclass, field, replace

from conductor import forge
from conductor.config.settings import Settings
from conductor.engine.pull_request.branch import fetch_base, follow_remote_branch
from conductor.engine.pull_request.ending import open_pull_request_of
from conductor.engine.pull_request.feedback import Reading, read_feedback
from conductor.engine.pull_request.gating import is_waiting_for_gates
from conductor.engine.pull_request.link import Link, current_settings, destination_of, link_of
from conductor.engine.pull_request.publishing import publish
from conductor.engine.pull_request.rounds import start_round
from conductor.engine.pull_request.stuck_work import (
    close_stuck_merges,
    close_work_that_was_taken_over,
)
from conductor.errors import Halt
from conductor.plan.model import Workstream
from conductor.state.facts import run_check, run_statuses
from conductor.state.queue_folder import open_spool
from conductor.state.run import Run
from conductor.state.status import INTERRUPTED, Stage
from conductor.steps import budget


@dataclass
class Look:
    reading: Reading | None = None
    """None if there was no pull request to read."""
    added: list[Workstream] = field(default_factory=list)
    has_work: bool = False
    """The run has to go on, and publishes when it ends."""
    is_out_of_rounds: bool = False
    over_budget: Halt | None = None
    """Why work or feedback has to wait."""
    is_left_to_the_user: bool = False
    """They have paused or stopped the run, or it has never come to its end."""


def look(run: Run) -> Look:
    link = link_of(run)
    progress = run.progress.pull_request
    pull_request = open_pull_request_of(run, link)
    if progress.has_ended:
        return Look()
    if _is_left_to_the_user(run):
        return Look(is_left_to_the_user=True)
    if pull_request and pull_request.base != destination_of(run).base:
        # A person has changed it, or the host has, as it does when the old base is merged.
        destination = replace(destination_of(run), base=pull_request.base)
        run.save(replace(run.header, destination=destination))

    result = Look()
    follow_remote_branch(run, link)
    if progress.pushed:
        result.reading = _read(run, link, pull_request)
    feedback = result.reading.new if result.reading else []
    settings = current_settings(run)
    if feedback or _has_work(run):
        result.over_budget = _budget_halt(run, settings)
    result.is_out_of_rounds = bool(feedback) and progress.rounds >= settings.max_feedback_rounds
    if feedback and not result.is_out_of_rounds and not result.over_budget:
        result.added = start_round(run, feedback)
    close_work_that_was_taken_over(run, run_statuses(run, open_spool(run.repo)))
    if result.over_budget or not _has_work(run):
        publish(run, link)
    result.has_work = not progress.has_ended and not result.over_budget and _has_work(run)
    return result


def _read(run: Run, link: Link, pull_request: forge.PullRequest | None) -> Reading:
    statuses = run_statuses(run, open_spool(run.repo))
    reading = read_feedback(run, link, pull_request, fetch_base(run, link), statuses)
    if not reading.conflicts:
        close_stuck_merges(run, statuses)
    return reading


def _budget_halt(run: Run, settings: Settings) -> Halt | None:
    """Opening the run again would forget unreported usage, which is for a person to decide."""
    spent = budget.budget_halt(settings, run.progress)
    return spent or budget.unknown_budget_halt(settings, run.progress)


def _is_left_to_the_user(run: Run) -> bool:
    closed = run.progress.closed
    was_cut_off = closed is None or closed.code == INTERRUPTED
    if run.progress.request and was_cut_off:
        return True
    return was_cut_off and run.progress.pull_request.pushed is None


def _has_work(run: Run) -> bool:
    statuses = run_statuses(run, open_spool(run.repo))
    movable = {"waiting", "resolving"}
    if run.config.settings.auto_merge:
        movable.add("queued")
    for status in statuses.values():
        if status.state in movable and status.stage is not Stage.WAITING_FOR_DEPENDENCIES:
            return True
    return run_check(run, statuses).state == "due" or is_waiting_for_gates(run)
