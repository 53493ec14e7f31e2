"""Gating what the user has committed on a run's branch, since it has not gone through the queue."""

from functools import partial

from conductor.config.resolver import resolve_stored
from conductor.config.settings import Settings
from conductor.config.sources import local_files
from conductor.engine.pull_request.branch import last_pushed, local_tip, unpushed_work
from conductor.engine.session import until_stop
from conductor.landing.gates import UnderTest, commands_for, run_gates
from conductor.state.pull_request_events import NotPublished
from conductor.state.run import Run
from conductor.state.run_progress import GateRun


def is_waiting_for_gates(run: Run) -> bool:
    """A red tip is not, or cron would test it again at every look."""
    tip = local_tip(run)
    return _untested(run, tip) is not None and _last_red(run, tip) is None


async def gate_users_commits(run: Run) -> None:
    """A red tip is tested once more each time that the run is opened."""
    tip = local_tip(run)
    untested = _untested(run, tip)
    red = _last_red(run, tip)
    if untested is None or (red and red.started >= run.progress.opened_at):
        return
    # If the gates are interrupted, the run must not count as published.
    run.record(_not_gated_yet(run))
    await until_stop(run, partial(run_gates, run, _settings(run), untested))


def why_untested(run: Run, tip: str) -> NotPublished | None:
    """None if all that a push of `tip` would bring has passed the gates."""
    if _untested(run, tip) is None:
        return None
    name = run.header.target
    red = _last_red(run, tip)
    if red is None:
        return _not_gated_yet(run)
    return NotPublished(
        f"with your commits, {name} is red at {tip[:10]}: {red.reason}",
        f"Its output is in {run.paths.log(red.key)}\n"
        f"Commit a fix, or to test the same commit again: conductor resume {run.id}",
    )


def _not_gated_yet(run: Run) -> NotPublished:
    return NotPublished(f"your commits on {run.header.target} have not passed the gates yet")


def _settings(run: Run) -> Settings:
    """With the gates that were added since the run was last opened, as for a landing."""
    files = local_files(run.repo, run.header.target)
    return resolve_stored(run.config, files, run.has_agents).settings


def _untested(run: Run, tip: str) -> UnderTest | None:
    start = last_pushed(run)
    if tip == start or not unpushed_work(run, tip).users_commits:
        return None
    changed = tuple(run.repo.git.fields("diff-tree", "-r", "-z", "--name-only", start, tip))
    needed = set(commands_for(_settings(run), changed))
    # A landing on top of them has skipped the gates for paths that only they changed.
    has_passed = any(each.is_green and needed.isdisjoint(each.skipped) for each in _runs(run, tip))
    if has_passed or not needed:
        return None
    return UnderTest(tip, start, changed=changed)


def _last_red(run: Run, tip: str) -> GateRun | None:
    results = _runs(run, tip)
    if results and not results[-1].is_green:
        return results[-1]
    return None


def _runs(run: Run, commit: str) -> list[GateRun]:
    """The finished runs of the gates on a commit, oldest first."""
    gate_runs = run.progress.gate_runs.values()
    return [
        each
        for each in gate_runs
        if each.commit == commit and each.has_result and not each.is_final
    ]
