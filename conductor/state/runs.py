"""All of a repository's runs: adding one, and finding the one that the user means."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator

from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.state import paths
from conductor.state.run import DRAIN_SUFFIX, Header, MissingRun, Run
from conductor.state.status import INTERRUPTED
from conductor.text import near
from conductor_queue import files, sharing
from conductor_queue.locks import lock


def create(repo: Repo) -> Run:
    """Make the folder of a new run, named by the time. The caller holds `start_lock`."""
    files.make_folder(paths.runs(repo))
    now = time.time()
    while True:
        second = time.strftime("%Y%m%d-%H%M%S", time.gmtime(now))
        millisecond = int(now % 1 * 1000)
        run = Run(repo, f"{second}-{millisecond:03}")
        try:
            sharing.mkdir(run.paths.folder)
        except FileExistsError:
            now += 0.001
        else:
            return run


def make_latest(run: Run) -> None:
    """Record that a run starts now. The caller holds `start_lock`.

    Ids cannot give the order: the clock may go back, and a plan may start long after it was made.
    """
    others = [id for id in reversed(ids(run.repo)) if id != run.id]
    files.write(paths.run_order(run.repo), {"runs": [*others, run.id]}, durable=True)


def id_of_todays_drain() -> str:
    return time.strftime("%Y%m%d", time.gmtime()) + DRAIN_SUFFIX


def todays_drain(repo: Repo) -> Run:
    """One run a day, so that cron neither litters the disk nor gets a new budget every minute."""
    run = Run(repo, id_of_todays_drain())
    if not run.exists():
        run.save(Header())
    return run


def ids(repo: Repo) -> list[str]:
    """Every run's id, the last one started first."""
    if not paths.runs(repo).is_dir():
        return []
    present = set(os.listdir(paths.runs(repo)))
    order = files.read_optional(paths.run_order(repo)).get("runs", [])
    ordered = [id for id in order if id in present]
    # What is not listed is newer: a drain's run, or one of format 1 before any later run began.
    unlisted = sorted(present.difference(ordered))
    return [*reversed(unlisted), *reversed(ordered)]


def every(repo: Repo) -> Iterator[Run]:
    for id in ids(repo):
        run = Run(repo, id)
        if run.exists():
            yield run


def with_pull_request(repo: Repo) -> Iterator[Run]:
    """The runs with `--pr` whose plan has been started."""
    for run in every(repo):
        try:
            if run.header.destination and run.has_plan:
                yield run
        except MissingRun:
            continue


def find(repo: Repo, id: str | None = None) -> Run:
    """Find the run with that id, or else the latest that has a plan or is making one."""
    run = _with_id(repo, id) if id else _latest_with_plan(repo)
    withhold_token(run)
    return run


def withhold_token(run: Run) -> None:
    """For a process that acts on the run: keep its host's token from the user's hooks."""
    with contextlib.suppress(MissingRun):
        # Only a run with a pull request has this flag.
        run.repo.withhold(run.header.flags.get("hidden_variables", []))


def _latest_with_plan(repo: Repo) -> Run:
    candidates = [run for run in every(repo) if not run.is_drain]
    if candidates and _was_cut_off_while_planning(candidates[0]):
        return candidates[0]
    for run in candidates:
        if run.has_plan or run.is_alive():
            return run
    return _latest_of_any_kind(repo)


def find_current(repo: Repo, id: str | None = None) -> Run:
    """Find the run with that id, or else the latest that is going, or else the latest."""
    if id:
        return _with_id(repo, id)
    candidates = [run for run in every(repo) if not run.is_drain]
    for run in candidates:
        if run.is_alive():
            return run
    if candidates:
        return _with_id(repo, candidates[0].id)
    return _latest_of_any_kind(repo)


def remove(run: Run) -> None:
    # Without its header the run no longer exists, however much of the rest is removed.
    with lock(paths.start_lock(run.repo)):
        run.paths.header.unlink()
        shutil.rmtree(run.paths.folder)


def _was_cut_off_while_planning(run: Run) -> bool:
    closed = run.progress.closed
    return run.progress.phase == "planning" and (closed is None or closed.code == INTERRUPTED)


def _with_id(repo: Repo, id: str) -> Run:
    known = ids(repo)
    if id not in known:
        hint = "`conductor runs` lists them."
        raise ConductorError(f"there is no run {id}{near(id, known)}", hint)
    run = Run(repo, id)
    if run.progress.handed_over_to:
        return Run(repo, run.progress.handed_over_to)
    return run


def _latest_of_any_kind(repo: Repo) -> Run:
    for run in every(repo):
        return run
    hint = "Start with `conductor run PLAN`."
    raise ConductorError("nothing has run in this repository yet", hint)
