"""Running the gates on one commit, in the merger's own slot."""

import hashlib
import json
from dataclasses import dataclass, replace

from conductor.config.settings import Settings
from conductor.state.events import GateRetried, GatesEnded, GatesStarted
from conductor.state.run import Run
from conductor.state.slots import confinement_of, setup_of, slot_pool
from conductor.text import clip
from conductor_workers.git import GitError
from conductor_workers.process import Exit
from conductor_workers.sandbox import SandboxUnavailable, refusals
from conductor_workers.slots import GATES
from conductor_workers.workspace import Workspace, WorkspaceSpec, open_workspace

LONGEST_OUTPUT = 8000


@dataclass(frozen=True)
class Red:
    reason: str
    output: str = ""
    cannot_start: bool = False
    """Its program is missing."""
    is_machines_fault: bool = False
    """Then no repair is spent on it."""


@dataclass(frozen=True)
class Check:
    """A gate, or a command of the final check."""

    command: str
    subject: str
    """What a message calls it."""
    seconds: float
    workstream: str


def gates_digest(settings: Settings) -> str:
    """Tickets whose settings have the same digest can be gated together."""
    timeout = float(settings.gate_timeout_minutes)
    values = [settings.gates, settings.setup, timeout, settings.gate_retries, settings.gate_batch]
    if settings.sandbox:
        values.append(settings.writable)
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


async def run_gates(run: Run, settings: Settings, commit: str, names: list[str]) -> Red | None:
    """Test a commit, and log that in `run`. With no tickets' names, it is the target by itself."""
    checks = []
    for gate in settings.gates:
        seconds = settings.gate_timeout_minutes * 60
        checks.append(Check(gate, f"the gate `{gate}`", seconds, names[-1] if names else ""))
    started = GatesStarted(run.new_log_key("gates"), names, commit)
    reds = await _run_checks(run, settings, started, checks)
    return next(iter(reds.values()), None)


async def run_final_checks(
    run: Run, settings: Settings, commit: str, checks: list[Check]
) -> dict[Check, Red]:
    """Unlike gates, all of them run, so that one follow-up can put all right."""
    started = GatesStarted(run.new_log_key("final-check"), [], commit, is_final=True)
    return await _run_checks(run, settings, started, checks)


async def _run_checks(
    run: Run, settings: Settings, started: GatesStarted, checks: list[Check]
) -> dict[Check, Red]:
    """If setup or the worktree fails, that is the first check's red."""
    first = checks[0]
    spec = WorkspaceSpec(
        commit=started.commit,
        setup=setup_of(settings),
        confinement=confinement_of(settings, is_agent=False),
        workstream=first.workstream,
        attempt=run.progress.of(first.workstream).latest_attempt,
        log=run.paths.log(started.key),
        save_as=None,
        slot=GATES,
    )
    run.record(started)
    try:
        async with open_workspace(slot_pool(run.repo, settings), spec) as workspace:
            reds = await _run_each(workspace, run, settings, started, checks)
    except GitError as error:
        reds = {first: Red(f"the gates' worktree failed: {error}", is_machines_fault=True)}
    except SandboxUnavailable as error:
        reds = {first: Red(str(error), is_machines_fault=True)}
    run.record(GatesEnded(started.key, "; ".join(red.reason for red in reds.values())))
    return reds


async def _run_each(
    workspace: Workspace, run: Run, settings: Settings, started: GatesStarted, checks: list[Check]
) -> dict[Check, Red]:
    if workspace.setup_failure:
        return {checks[0]: _red("setup", _less_harmless_refusal(run, workspace.setup_failure))}
    reds = {}
    was_cut_off = False
    for number, check in enumerate(checks):
        if number > 0:
            # Each tests the commit, and not what the one before it has rewritten.
            await workspace.discard_changes()
        exit = await _run_with_retries(workspace, run, settings, started.key, check)
        # With its files gone, a command's answer says nothing of the commit.
        workspace.check_folder()
        was_cut_off |= exit.stopped
        if not exit.ok:
            reds[check] = _red(check.subject, exit)
            if not started.is_final:
                break
    if not was_cut_off:
        workspace.keep_setup()
    return reds


async def _run_with_retries(
    workspace: Workspace, run: Run, settings: Settings, key: str, check: Check
) -> Exit:
    workspace = replace(workspace, spec=replace(workspace.spec, workstream=check.workstream))
    exit = _less_harmless_refusal(run, await workspace.run(check.command, check.seconds))
    for _ in range(settings.gate_retries):
        if exit.ok or exit.is_machines_fault:
            break
        run.record(GateRetried(key, f"{check.subject} {exit}, and was run again"))
        await workspace.discard_changes()
        exit = _less_harmless_refusal(run, await workspace.run(check.command, check.seconds))
    return exit


def _less_harmless_refusal(run: Run, exit: Exit) -> Exit:
    """A refusal that the last green run printed too is not why this one is red."""
    if not exit.refused:
        return exit
    green = [gate_run for gate_run in run.progress.gate_runs.values() if gate_run.is_green]
    if not green or not run.paths.log(green[-1].key).is_file():
        return exit
    lines = run.paths.log(green[-1].key).read_text(errors="replace").splitlines()
    printed_it = any(exit.refused in line and refusals.is_refusal(line) for line in lines)
    return replace(exit, refused="") if printed_it else exit


def _red(subject: str, exit: Exit) -> Red:
    output = clip(exit.output, LONGEST_OUTPUT)
    return Red(f"{subject} {exit}", output, exit.cannot_start, exit.is_machines_fault)
