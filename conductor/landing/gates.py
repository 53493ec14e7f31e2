"""Running the gates on one commit, in the merger's own slot."""

import hashlib
import json
from dataclasses import dataclass

from conductor.config.settings import Settings
from conductor.state.events import GateRetried, GatesEnded, GatesStarted
from conductor.state.run import Run
from conductor.state.slots import confinement_of, setup_of, slot_pool
from conductor.text import clip
from conductor_workers.git import GitError
from conductor_workers.process import Exit
from conductor_workers.sandbox import SandboxUnavailable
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


def gates_digest(settings: Settings) -> str:
    """Tickets whose settings have the same digest can be gated together."""
    timeout = float(settings.gate_timeout_minutes)
    values = [settings.gates, settings.setup, timeout, settings.gate_retries, settings.gate_batch]
    if settings.sandbox:
        values.append(settings.writable)
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


async def run_gates(run: Run, settings: Settings, commit: str, names: list[str]) -> Red | None:
    """None is green. `names` are the tickets in the commit; with none, it is the target's tip."""
    key = run.new_log_key("gate")
    run.record(GatesStarted(key, names, commit))
    last_name = names[-1] if names else ""
    spec = WorkspaceSpec(
        commit=commit,
        setup=setup_of(settings),
        confinement=confinement_of(settings, is_agent=False),
        workstream=last_name,
        attempt=run.progress.of(last_name).latest_attempt,
        log=run.paths.log(key),
        save_as=None,
        slot=GATES,
    )
    try:
        async with open_workspace(slot_pool(run.repo, settings), spec) as workspace:
            red = await _run_each_gate(workspace, settings, run, key)
    except GitError as error:
        red = Red(f"the gates' worktree failed: {error}", is_machines_fault=True)
    except SandboxUnavailable as error:
        red = Red(str(error), is_machines_fault=True)
    run.record(GatesEnded(key, red.reason if red else ""))
    return red


async def _run_each_gate(
    workspace: Workspace, settings: Settings, run: Run, key: str
) -> Red | None:
    if workspace.setup_failure:
        return _red("setup", workspace.setup_failure)
    timeout = settings.gate_timeout_minutes * 60
    for number, gate in enumerate(settings.gates):
        if number > 0:
            # A gate that rewrites files, as a formatter does, must not change what the next tests.
            await workspace.discard_changes()
        exit = await workspace.run(gate, timeout)
        for _ in range(settings.gate_retries):
            if exit.ok or exit.is_machines_fault:
                break
            run.record(GateRetried(key, f"the gate `{gate}` {exit}, and was run again"))
            await workspace.discard_changes()
            exit = await workspace.run(gate, timeout)
        # With its files gone, a gate's answer says nothing of the commit.
        workspace.check_folder()
        if not exit.ok:
            if not exit.stopped:
                workspace.keep_setup()
            return _red(f"the gate `{gate}`", exit)
    workspace.keep_setup()
    return None


def _red(subject: str, exit: Exit) -> Red:
    output = clip(exit.output, LONGEST_OUTPUT)
    return Red(f"{subject} {exit}", output, exit.cannot_start, exit.is_machines_fault)
