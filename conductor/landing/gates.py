"""Running the gates on one commit, in the merger's own worktree."""

from dataclasses import dataclass
from pathlib import Path

from conductor.config.settings import Settings
from conductor.state.runs import Run
from conductor.text import clip
from conductor_workers.git import GitError
from conductor_workers.slots import GATES, SlotPool
from conductor_workers.workspace import Setup, WorkspaceSpec, open_workspace


@dataclass(frozen=True)
class Red:
    reason: str
    output: str = ""
    cannot_start: bool = False


def setup_of(settings: Settings) -> Setup:
    return Setup(settings.setup, tuple(settings.setup_inputs), settings.gate_timeout_minutes * 60)


async def run_gates(
    site: SlotPool, settings: Settings, commit: str, run: Run, names: list[str], attempt: int
) -> Red | None:
    """None is green. `names` are the tickets in the commit, and are none for a check of the target itself."""
    key, log = run.new_log("gate")
    run.record("gating", key=key, tickets=names, commit=commit)
    try:
        red = await _run(
            site, settings, commit, (names[-1] if names else "", attempt), log, run, key
        )
    except GitError as error:
        red = Red(f"the gates' worktree could not be made: {error}", cannot_start=True)
    run.record("gated", key=key, reason=red.reason if red else "")
    return red


async def _run(
    site: SlotPool,
    settings: Settings,
    commit: str,
    who: tuple[str, int],
    log: Path,
    run: Run,
    key: str,
) -> Red | None:
    spec = WorkspaceSpec(commit, setup_of(settings), *who, log, save_as=None, slot=GATES)
    async with open_workspace(site, spec) as workspace:
        if failed := workspace.setup_failure:
            return Red(f"setup {failed}", clip(failed.output, 8000), failed.cannot_start)
        used = False
        for gate in settings.gates:
            for retries in range(settings.gate_retries, -1, -1):
                if used:  # A gate that rewrites files must not change what the next one tests.
                    await workspace.discard_changes()
                done = await workspace.run(gate, settings.gate_timeout_minutes * 60)
                used = True
                if done.ok:
                    break
                if done.cannot_start or not retries:
                    if not done.stopped:
                        workspace.keep_setup()
                    reason = f"the gate `{gate}` {done}"
                    return Red(reason, clip(done.output, 8000), done.cannot_start)
                run.record("flaky", key=key, reason=f"the gate `{gate}` {done}, and was run again")
        workspace.keep_setup()
    return None
