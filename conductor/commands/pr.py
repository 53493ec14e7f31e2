"""`conductor pr`: looking after runs' pull requests."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from conductor import forge
from conductor.commands.common.flags import SettingFlags
from conductor.commands.common.repository import own_repo
from conductor.commands.common.running import run_in_foreground, start_in_background
from conductor.config.settings import validate
from conductor.engine.opening import reopen_run
from conductor.engine.pull_request.closed import closed_runs_by_remote, reopened_among
from conductor.engine.pull_request.looking import Look, look
from conductor.errors import ConductorError, first_error
from conductor.git.repository import Repo
from conductor.state import runs
from conductor.state.facts import run_statuses
from conductor.state.final_check import has_unfinished_work
from conductor.state.queue_folder import open_spool
from conductor.state.run import Run
from conductor.state.status import INTERRUPTED
from conductor.views import looks, pull_request, summary
from conductor.views.rows import overview_of
from conductor.views.terminal import say, say_json
from conductor_queue.locks import Lock, try_lock
from conductor_workers.agent import Unusable
from conductor_workers.git import GitError


@dataclass
class Visit:
    """What came of one look at one run."""

    run: Run
    code: int = 0
    lines: list[str] = field(default_factory=list)
    retry_at: float = 0
    """When the host's rate limit ends."""


def main(
    *,
    run_id: str | None,
    settings: SettingFlags,
    watch: bool,
    interval: float,
    quiet: bool,
    detach: bool,
    as_json: bool,
) -> int:
    if watch and (detach or as_json):
        raise ConductorError("--watch goes with neither --detach nor --json")
    repo = own_repo()
    latest_id = _latest_run(repo, run_id).id
    visit_run = partial(_visit, settings=settings, quiet=quiet, detach=detach, as_json=as_json)
    last_lines: dict[str, list[str]] = {}
    while True:
        visits = []
        for visit in _visits(repo, run_id, latest_id, visit_run):
            visits.append(visit)
            is_news = visit.lines != last_lines.get(visit.run.id)
            if is_news and not as_json and (visit.code or not quiet):
                say("\n".join(visit.lines))
            last_lines[visit.run.id] = visit.lines
            if visit.code == INTERRUPTED:
                break
        code = max(visit.code for visit in visits)
        if as_json:
            say_json({"runs": [_as_json(visit) for visit in visits]})
        if not watch or code == INTERRUPTED or not _unfinished_runs(repo, run_id):
            return code
        time.sleep(max(interval, *(visit.retry_at - time.time() for visit in visits)))


def _latest_run(repo: Repo, run_id: str | None) -> Run:
    """The one that the user has named, or else the latest with a pull request."""
    hint = "Start one with `conductor run PLAN --pr`."
    if run_id:
        run = runs.find(repo, run_id)
        if run.header.destination is None or not run.has_plan:
            raise ConductorError(f"run {run.id} has no pull request", hint)
        return run
    for run in runs.with_pull_request(repo):
        return run
    raise ConductorError("no run of this repository has a pull request", hint)


def _visits(
    repo: Repo, run_id: str | None, latest_id: str, visit: Callable[[Run], Visit]
) -> Iterator[Visit]:
    """With no pull request open, say what became of the latest."""
    if run_id:
        yield visit(Run(repo, latest_id))
        return
    chosen = _unfinished_runs(repo, None)
    failures = []
    for closed in closed_runs_by_remote(repo).values():
        try:
            chosen += reopened_among(closed)
        except (ConductorError, GitError) as error:
            failures.append(_failed_visit(closed[0], error))
    if not chosen and not failures:
        chosen = [Run(repo, latest_id)]
    yield from map(visit, chosen)
    yield from failures


def _unfinished_runs(repo: Repo, run_id: str | None) -> list[Run]:
    """Oldest first."""
    unfinished = []
    for run in runs.with_pull_request(repo):
        progress = run.progress.pull_request
        has_work = progress.pushed or run.repo.tip(run.header.target) not in (None, run.header.base)
        if run_id in (None, run.id) and not progress.has_ended and (has_work or run.is_alive()):
            unfinished.append(run)
    return unfinished[::-1]


def _visit(run: Run, settings: SettingFlags, quiet: bool, detach: bool, as_json: bool) -> Visit:
    claim = try_lock(run.paths.claim, patience=0.5)
    if claim is None:
        return Visit(run, lines=[f"run {run.id} is going, and publishes its work when it ends"])
    try:
        state_before = run.progress.pull_request.state
        found = _look(run, claim, settings)
        progress = run.progress.pull_request
        if quiet and progress.has_ended and progress.state == state_before:
            # It has been reported, and cron would mail it again at every look.
            return Visit(run)
        if not found.has_work:
            return _report(run, found)
        for workstream in [] if quiet else found.added:
            say(f"added {workstream.id}: {workstream.title}", stderr=as_json)
        if detach:
            start_in_background(run, claim)
            return Visit(run, lines=[f"follow it with: conductor wait {run.id}"])
        code = run_in_foreground(run, claim, as_json, quiet)
        visit = _report(run, found)
        return replace(visit, code=code) if code == INTERRUPTED else visit
    except Exception as group:
        error = first_error(group)
        if not isinstance(error, ConductorError | GitError | Unusable):
            raise
        # One pull request's trouble must not keep the others waiting, or end `--watch`.
        return _failed_visit(run, error)


def _look(run: Run, claim: Lock, settings: SettingFlags) -> Look:
    """If the run has work, it is opened, and stays claimed."""
    with contextlib.ExitStack() as held:
        held.enter_context(claim)
        run.refresh()
        header = replace(run.header, flags=run.header.flags | settings.given())
        if header != run.header:
            validate(header.flags, "the options")
            run.save(header)
        found = look(run)
        if found.has_work:
            reopen_run(run, run.header)
            held.pop_all()
    return found


def _failed_visit(run: Run, error: Exception) -> Visit:
    visit = Visit(run, code=1, lines=[f"run {run.id}: {error}"])
    if isinstance(error, ConductorError) and error.hint:
        visit.lines.append(error.hint)
    if isinstance(error, forge.HostUnavailable):
        visit.retry_at = error.retry_at or 0
    return visit


def _report(run: Run, found: Look) -> Visit:
    progress = run.progress.pull_request
    if progress.has_ended:
        return Visit(run, int(not progress.allows_success), pull_request.lines(run))
    spool = open_spool(run.repo)
    overview = overview_of(run, spool)
    is_done = overview.allows_success and not has_unfinished_work(run_statuses(run, spool))
    lines = pull_request.lines(run)
    if found.has_work or not is_done:
        lines = summary.as_text(run, overview).splitlines()
    problems = looks.problems_of(run, found)
    code = 0 if is_done and not problems else 1
    return Visit(run, code, [*lines, *looks.remarks_on(found), *problems])


def _as_json(visit: Visit) -> dict[str, Any]:
    record = summary.as_json(visit.run, overview_of(visit.run, open_spool(visit.run.repo)))
    return record | {"code": visit.code, "note": "\n".join(visit.lines)}
