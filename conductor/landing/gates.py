"""One run of the gates on one commit, here or on a cluster, and its record in the journal."""

import hashlib
import json
from dataclasses import dataclass, replace

from conductor.config.settings import Settings, command_of
from conductor.errors import Halt
from conductor.git import refs
from conductor.plan.patterns import outside
from conductor.state.events import GateRetried, GatesEnded, GatesStarted, GatesStopped
from conductor.state.run import Run
from conductor.state.slots import confinement_of, local_workers, setup_of
from conductor.text import clip
from conductor_workers.checks import Check, CheckResults, Checks, Failure, less_harmless_refusal
from conductor_workers.git import GitError
from conductor_workers.job import Job, Result, Workers
from conductor_workers.process import log_line
from conductor_workers.sandbox import refusals

LONGEST_OUTPUT = 8000
MOST_HARMLESS_REFUSALS = 200


@dataclass(frozen=True)
class Red:
    reason: str
    output: str = ""
    cannot_start: bool = False
    """Its program is missing."""
    is_machines_fault: bool = False
    """Then no repair is spent on it."""
    command: str | None = None
    """None if it is setup or the worktree that failed."""


@dataclass(frozen=True)
class UnderTest:
    commit: str
    base: str
    """The tip that it was picked onto. For the target by itself, the commit itself."""
    names: tuple[str, ...] = ()
    """Of the tickets between the two."""
    changed: tuple[str, ...] | None = None
    """The paths by which gates are chosen. None chooses them all."""


def gates_digest(settings: Settings) -> str:
    """Tickets whose settings have the same digest can be gated together."""
    gates = settings.model_dump(include={"gates"})["gates"]
    timeout = float(settings.gate_timeout_minutes)
    values = [gates, settings.setup, timeout, settings.gate_retries, settings.gate_batch]
    if settings.sandbox:
        values.append(settings.writable)
    if settings.sparse_checkout:
        values.append({"sparse_checkout": settings.sparse_checkout})
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:16]


def commands_for(settings: Settings, changed: tuple[str, ...] | None) -> list[str]:
    """The gates that a change to these paths has to pass."""
    commands = []
    for gate in settings.gates:
        if isinstance(gate, str) or changed is None:
            commands.append(command_of(gate))
        elif len(outside(gate.paths, list(changed))) < len(changed):
            commands.append(gate.run)
    return list(dict.fromkeys(commands))


async def run_gates(
    run: Run, settings: Settings, tested: UnderTest, cluster: Workers | None = None
) -> Red | None:
    """Test a commit, and log that in `run`."""
    commands = commands_for(settings, tested.changed)
    seconds = settings.gate_timeout_minutes * 60
    workstream = tested.names[-1] if tested.names else ""
    checks = [Check(each, f"the gate `{each}`", seconds, workstream) for each in commands]
    skipped = [command for command in settings.gate_commands if command not in commands]
    key = run.new_log_key("gates")
    started = GatesStarted(key, list(tested.names), tested.commit, skipped=skipped)
    reds = await _run_checks(run, settings, started, tested.base, checks, cluster)
    return next(iter(reds.values()), None)


async def run_final_checks(
    run: Run, settings: Settings, commit: str, checks: list[Check]
) -> dict[Check, Red]:
    """Unlike gates, all of them run, so that one follow-up can put all right."""
    started = GatesStarted(run.new_log_key("final-check"), [], commit, is_final=True)
    return await _run_checks(run, settings, started, run.header.base, checks, cluster=None)


async def _run_checks(
    run: Run,
    settings: Settings,
    started: GatesStarted,
    base: str,
    checks: list[Check],
    cluster: Workers | None,
) -> dict[Check, Red]:
    """If setup or the worktree fails, that is the first check's red."""
    run.record(started)
    for command in started.skipped:
        log_line(run.paths.log(started.key), f"skipped, as none of its paths changed: {command}")
    if not checks:
        run.record(GatesEnded(started.key))
        return {}

    job = _job(run, settings, started, base, checks)
    try:
        result = await _work(run, settings, started.key, job, cluster)
    except BaseException:
        run.record(GatesStopped(started.key))
        raise
    checked = result.checked or CheckResults()
    reds = {}
    if result.checked is None:
        reason = f"the gates' worktree failed: {result.reason}"
        reds[checks[0]] = Red(reason, is_machines_fault=True)
    for failure in checked.failures:
        red = _red(run, checks, failure)
        if failure.was_retried:
            run.record(GateRetried(started.key, f"{red.reason}, and was run again"))
        else:
            reds[checks[failure.index or 0]] = red
    reason = "; ".join(red.reason for red in reds.values())
    run.record(GatesEnded(started.key, reason, checked.setup_seconds))
    return reds


def _job(
    run: Run, settings: Settings, started: GatesStarted, base: str, checks: list[Check]
) -> Job:
    task = Checks(
        each=tuple(checks),
        slots=settings.gate_slots,
        retries=settings.gate_retries,
        stop_at_first_failure=not started.is_final,
        harmless_refusals=_refusals_of_last_green(run) if settings.sandbox else (),
    )
    workstream = checks[0].workstream
    return Job(
        run=run.id,
        workstream=workstream,
        attempt=run.progress.of(workstream).latest_attempt,
        base=base,
        start=started.commit,
        # Nothing is pinned there. On a cluster it names the claim.
        ref=refs.new_ref("gates", "gates"),
        task=task,
        confinement=confinement_of(settings, is_agent=False),
        setup=setup_of(settings),
    )


async def _work(
    run: Run, settings: Settings, key: str, job: Job, cluster: Workers | None
) -> Result:
    async def work_on(workers: Workers) -> Result:
        return await workers.work(job, run.paths.log(key), lambda *_: None, lambda _: False)

    while cluster:
        try:
            result = await work_on(cluster)
        except (Halt, GitError) as error:
            return Result(fault="environment", reason=str(error))
        if result.fault != "lost":
            return result
    return await work_on(local_workers(run.repo, settings))


def _refusals_of_last_green(run: Run) -> tuple[str, ...]:
    """For each choice of gates, since a run that skipped one has none of its lines."""
    greens = (each for each in run.progress.gate_runs.values() if each.is_green)
    last_logs = {tuple(green.skipped): run.paths.log(green.key) for green in greens}
    lines: list[str] = []
    for path in last_logs.values():
        if path.is_file():
            with path.open(errors="replace") as log:
                lines += filter(refusals.is_refusal, log)
    return tuple(dict.fromkeys(lines))[:MOST_HARMLESS_REFUSALS]


def _red(run: Run, checks: list[Check], failure: Failure) -> Red:
    exit = failure.exit
    if exit.refused:
        # The first green run may have ended only while this one waited for its slot.
        exit = less_harmless_refusal(exit, _refusals_of_last_green(run))
    output = clip(exit.output, LONGEST_OUTPUT)
    red = Red(f"setup {exit}", output, exit.cannot_start, exit.is_machines_fault)
    if failure.index is None:
        return red
    check = checks[failure.index]
    return replace(red, reason=f"{check.subject} {exit}", command=check.command)
