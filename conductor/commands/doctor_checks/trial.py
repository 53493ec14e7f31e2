"""`doctor --run`: setup and the gates in a fresh slot, as a run with agents would run them."""

import signal
from collections.abc import Callable
from functools import partial
from pathlib import Path

import trio

from conductor.commands.doctor_checks.finding import Finding, failure_from
from conductor.config.resolver import resolve, resolve_here
from conductor.config.settings import FILE, Settings
from conductor.config.sources import local_files
from conductor.config.sparse_checkout import refuse_missing_folders
from conductor.engine.guessing import proposal_for
from conductor.engine.session import until
from conductor.errors import ConductorError, first_error
from conductor.git.repository import Repo
from conductor.state import paths
from conductor.state.slots import confinement_of, setup_of, slot_pool
from conductor.text import duration, last_lines
from conductor_queue.locks import try_lock
from conductor_workers.git import GitError
from conductor_workers.process import Exit
from conductor_workers.sandbox import SandboxUnavailable
from conductor_workers.slots import TRIAL
from conductor_workers.workspace import (
    Workspace,
    WorkspaceSpec,
    open_workspace,
    remove_workspace,
)

LINES_OF_OUTPUT = 15

Report = Callable[[Finding], None]


def try_gates(report: Report) -> None:
    """Report each command as it ends."""
    try:
        repo = Repo.find()
        lock = try_lock(paths.trial_lock(repo))
        if lock is None:
            hint = "Try again when that has ended."
            raise ConductorError("another `doctor --run` is in progress", hint)
        with lock:
            _try_on_target(repo, report)
    except (ConductorError, GitError, SandboxUnavailable, OSError) as error:
        report(failure_from("run", error, "Fix it and run doctor again."))


def _try_on_target(repo: Repo, report: Report) -> None:
    target = resolve_here(repo).settings.target
    commit = repo.tip(target) if target else repo.git.commit_of("HEAD")
    if commit is None:
        raise ConductorError("there is no commit to run the gates on")
    config = resolve(local_files(repo, target), guess=partial(proposal_for, repo, commit))
    settings = config.settings
    refuse_missing_folders(repo, settings, commit)
    if not (settings.setup or settings.gates or settings.final_gates):
        report(Finding("run", "warn", "there is no setup and no gate to run", "Set `gates`."))
        return
    where = "with no sandbox" if settings.sandbox is False else "in the sandbox"
    message = f"a fresh worktree of {target or 'HEAD'} ({commit[:7]}), {where}"
    if config.files.guessed:
        message += f"; there is no {FILE}, so the commands are those that `init` proposes"
    report(Finding("run", "ok", message))
    if not trio.run(_run_until_signal, repo, settings, commit, report):
        raise KeyboardInterrupt


async def _run_until_signal(repo: Repo, settings: Settings, commit: str, report: Report) -> bool:
    """Return whether it came to its end."""

    async def run_all() -> bool:
        await _run_in_fresh_slot(repo, settings, commit, report)
        return True

    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        try:
            return bool(await until(run_all, lambda: anext(signals)))
        except ExceptionGroup as group:
            raise first_error(group) from None


async def _run_in_fresh_slot(repo: Repo, settings: Settings, commit: str, report: Report) -> None:
    pool = slot_pool(repo, settings)
    log = paths.trial_log(repo)
    log.unlink(missing_ok=True)
    confined = settings.model_copy(update={"sandbox": settings.sandbox is not False})
    spec = WorkspaceSpec(
        commit=commit,
        setup=setup_of(settings),
        confinement=confinement_of(confined, is_agent=False),
        workstream="",
        attempt=1,
        log=log,
        save_as=None,
        slots=(TRIAL,),
    )
    # One that was killed has left its worktree, in which setup might be skipped.
    await remove_workspace(pool, TRIAL, save=False)
    try:
        started = trio.current_time()
        async with open_workspace(pool, spec) as workspace:
            if settings.setup:
                exit = workspace.setup_failure or Exit(0, "")
                report(_finding("setup", settings.setup, exit, started, log))
            if not workspace.setup_failure:
                await _run_gates(workspace, settings, report)
    finally:
        with trio.CancelScope(shield=True):
            await remove_workspace(pool, TRIAL, save=False)


async def _run_gates(workspace: Workspace, settings: Settings, report: Report) -> None:
    """Unlike in a run, a red gate does not stop those after it."""
    for check, gates in (("gate", settings.gate_commands), ("final gate", settings.final_gates)):
        for gate in gates:
            await workspace.discard_changes()
            started = trio.current_time()
            exit = await workspace.run(gate, settings.gate_timeout_minutes * 60)
            report(_finding(check, gate, exit, started, workspace.spec.log))


def _finding(check: str, command: str, exit: Exit, started: float, log: Path) -> Finding:
    seconds = round(trio.current_time() - started, 1)
    took = f"{seconds} s" if seconds < 60 else duration(seconds)
    if exit.ok:
        return Finding(check, "ok", f"`{command}` took {took}", seconds=seconds)
    message = f"`{command}` {exit} after {took}\n{last_lines(exit.output, LINES_OF_OUTPUT)}"
    remedy = f"{_advice(exit)} The whole output is in {log}"
    return Finding(check, "fail", message.strip(), remedy, seconds)


def _advice(exit: Exit) -> str:
    if exit.stopped:
        return "Raise `gate_timeout_minutes`, if it was not waiting for input."
    if exit.refused:
        return "Allow that write, or have the command write inside the worktree."
    return "A worktree has only committed files, and what `setup` and .worktreeinclude add."
