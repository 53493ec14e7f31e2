"""Doing a job in one of this machine's slots: the task, the commit, and `verify`."""

import platform
import shutil
import tempfile
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import trio

from conductor_workers import process, sandbox, worktree
from conductor_workers.agent import Agent, Watcher
from conductor_workers.ask import check, reports_cost
from conductor_workers.checks import CheckResults, Checks, run_checks
from conductor_workers.commit import MessageRefused, Uncommittable
from conductor_workers.commit_message import from_report
from conductor_workers.git import GitError
from conductor_workers.job import Began, Fault, Job, Placed, Result
from conductor_workers.report import read_report
from conductor_workers.runners import COMMAND
from conductor_workers.shell_commands import simple_commands, words_of
from conductor_workers.slots import SlotPool, gate_slots, saving
from conductor_workers.steering import Inbox
from conductor_workers.workspace import SaveAs, Workspace, WorkspaceSpec, open_workspace

NEARLY_FULL_BYTES = 100 * 2**20


@dataclass(frozen=True)
class LocalWorkers:
    pool: SlotPool

    @property
    def name(self) -> str:
        return "this machine"

    @property
    def capacity(self) -> int:
        return self.pool.count

    def check(self, agent: Agent) -> Agent:
        return check(agent, self.pool.git.cwd, process.job_environment())

    def reports_cost(self, agent: Agent) -> bool:
        return reports_cost(agent, self.pool.git.cwd)

    def check_sandbox(self) -> None:
        sandbox.check()

    def reserve_slot(
        self, run_id: str, workstream: str, agent: Agent | None
    ) -> AbstractContextManager[None]:
        """Any slot will do for any job, so `capacity` says it all."""
        return nullcontext()

    async def work(
        self,
        job: Job,
        log: Path,
        placed: Placed,
        watcher: Watcher,
        inbox: Inbox | None = None,
        began: Began | None = None,
    ) -> Result:
        placed_at = 0.0

        def on_slot(number: int, path: str) -> None:
            nonlocal placed_at
            placed_at = trio.current_time()
            placed(platform.node(), number, path)

        try:
            async with open_workspace(self.pool, _spec_of(job, log), on_slot) as workspace:
                if isinstance(job.task, Checks):
                    setup_seconds = trio.current_time() - placed_at if job.setup.command else 0
                    failures = await run_checks(workspace, job.task)
                    return Result(checked=CheckResults(failures, setup_seconds))
                result = await _work_in(workspace, job, watcher, inbox, began)
        except (GitError, sandbox.SandboxUnavailable) as error:
            process.log_line(log, str(error))
            return Result(fault="environment", reason=str(error))
        if result.fault and _ran_out_of_disk(result, self.pool):
            return replace(result, fault="environment")
        return result


def _spec_of(job: Job, log: Path) -> WorkspaceSpec:
    spec = WorkspaceSpec(
        job.start, job.setup, job.confinement, job.workstream, job.attempt, log, None, base=job.base
    )
    if isinstance(job.task, Checks):
        return replace(spec, slots=gate_slots(job.task.slots))
    return replace(spec, save_as=SaveAs(job.ref, job.base, job.run))


async def _work_in(
    workspace: Workspace, job: Job, watcher: Watcher, inbox: Inbox | None, began: Began | None
) -> Result:
    failure = workspace.setup_failure
    if job.start != job.base:
        if job.setup.sparse_checkout:
            await trio.to_thread.run_sync(_check_out_earlier_work, workspace, job)
        # If setup failed, the earlier work may be the cause, and the worker can fix that.
        worktree.reopen_snapshot(workspace.git)
    elif failure:
        return Result(fault="environment", reason=f"setup {failure}", output=failure.output)

    if job.verify and isinstance(job.task, Agent):
        obstacle = await trio.to_thread.run_sync(workspace.why_cannot_start, job.verify)
        if obstacle:
            reason = f"its verify command `{job.verify}` cannot start: {obstacle}"
            return Result(fault="environment", reason=reason)

    is_read_only = isinstance(job.task, Agent) and job.task.read_only
    times_before = workspace.times_of_kept_files()
    if began:
        began()
    result = await _run_task(workspace, job, watcher, inbox)
    if result.reply:
        result = replace(result, words_heard=result.reply.words_heard)
    status = result.report.status if result.report else "done"
    if is_read_only:
        result = replace(result, head=await workspace.save(), has_files_that_do_not_land=True)
    elif result.fault or status not in ("done", "blocked"):
        result = await _save_unfinished(workspace, result)
    else:
        result = await _commit(workspace, job, result)
    if result.fault:
        return result

    result = replace(result, made_refs=await trio.to_thread.run_sync(workspace.made_refs))
    workspace.keep_setup()
    if times_before and not is_read_only:
        times_after = workspace.times_of_kept_files()
        written = [path for path, time in times_before.items() if times_after.get(path) != time]
        result = replace(result, left_out=sorted(written))
    if job.verify and (status == "done" or (is_read_only and status is None)):
        return await _verify(workspace, job, job.verify, result)
    return result


def _check_out_earlier_work(workspace: Workspace, job: Job) -> None:
    """A worker cannot go on with its own files, or remove them, while they are outside the cone."""
    options = ["-r", "-z", "--name-only", "--no-renames", "--diff-filter=d"]
    workspace.widen_to(workspace.git.fields("diff-tree", *options, job.base, job.start))


async def _run_task(
    workspace: Workspace, job: Job, watcher: Watcher, inbox: Inbox | None
) -> Result:
    if isinstance(job.task, str):
        exit = await workspace.run(job.task, job.timeout)
        if exit.ok:
            return Result()
        fault: Fault = "environment" if exit.refused else "work"
        return Result(fault=fault, reason=f"its command {exit}", output=exit.output)
    timeout = job.agent_timeout or job.timeout
    assert isinstance(job.task, Agent)
    reply = await workspace.ask(job.task, job.brief, timeout, job.silence, watcher, inbox)
    if reply.finished and not reply.trouble:
        # A command has ended by its own choice. A CLI also ends so when it has cut its agent off.
        is_command = job.task.runner == COMMAND
        return Result(
            reply=reply, report=read_report(reply.message, "done" if is_command else None)
        )
    reason = reply.detail or "the agent ended without finishing"
    return Result(fault="environment" if reply.refused else "work", reason=reason, reply=reply)


async def _save_unfinished(workspace: Workspace, result: Result) -> Result:
    try:
        ignored = await workspace.keep_ignored_files()
    except GitError as error:
        return await _leave_ignored_files(workspace, result, error)
    return replace(result, head=await workspace.save(), ignored=ignored)


async def _leave_ignored_files(workspace: Workspace, result: Result, error: GitError) -> Result:
    """Save the rest of the work, and keep the worktree, which has the only copy of those files."""
    ref = workspace.slot.record.ref
    with trio.CancelScope(shield=True):
        head = await workspace.save()
        folder = saving.set_files_aside(workspace.slot, ref)
    reason = f"its files that git ignores could not be saved, so they are in {folder}: {error}"
    if result.reason and result.reason != str(error):
        reason = f"{result.reason}; {reason}"
    report = result.report
    if report and report.status == "blocked":
        # Its question would be shown in place of this reason.
        reason += f"; the agent is blocked: {report.words}"
        report = replace(report, status="partial")
    return replace(result, head=head, fault="environment", reason=reason, report=report)


async def _commit(workspace: Workspace, job: Job, result: Result) -> Result:
    timeout = min(job.commit_timeout, job.timeout)
    message = job.message
    if result.report:
        message = from_report(result.report, read_report(job.earlier_report), message, job.trailer)
    try:
        committed = await workspace.commit(
            message, timeout, isinstance(job.task, Agent), job.is_squashed
        )
        ignored = await workspace.keep_ignored_files(committed.ignored)
        await workspace.pin(committed.head)
    except GitError as error:
        failed = replace(result, fault="environment", reason=str(error))
        return await _save_unfinished(workspace, failed)
    except Uncommittable as error:
        fault: Fault = "work" if error.worker_can_fix else "environment"
        if isinstance(error, MessageRefused):
            fault = "message"
        failed = replace(result, fault=fault, reason=str(error), output=error.output)
        return await _save_unfinished(workspace, failed)
    kept = workspace.slot.kept
    has_ignored_files = not all(worktree.covered(path, kept) for path in committed.ignored)
    return replace(
        result,
        head=None if committed.head == job.base else committed.head,
        is_committed=True,
        changed=committed.changed,
        litter=committed.litter,
        ignored=ignored,
        has_files_that_do_not_land=has_ignored_files or bool(committed.litter),
        may_hold_other_commits=committed.may_hold_other_commits,
        borrowed_start=committed.borrowed_start,
    )


async def _verify(workspace: Workspace, job: Job, command: str, result: Result) -> Result:
    """Run the command on what will land, and on nothing that only this slot has."""
    fault: Fault = "verify"
    setup_is_out_of_date = job.setup.command and result.changed
    # It may have got itself more folders than the gates and the final check will have.
    is_sparse = bool(job.setup.sparse_checkout)
    if setup_is_out_of_date or result.has_files_that_do_not_land or is_sparse:
        what_lands = result.head if result.is_committed else None
        failure = await workspace.move_to(what_lands or job.base)
        if failure:
            reason = f"after its change, setup {failure}"
            if failure.refused:
                fault = "environment"
            return replace(result, fault=fault, reason=reason, output=failure.output)
    exit = await workspace.run(command, job.timeout)
    try:
        workspace.check_folder()
    except GitError as error:
        return replace(result, fault="environment", reason=str(error))
    if exit.ok:
        return result
    own_files = [*result.changed, *result.ignored.paths]
    words = [word for each in simple_commands(command) for word in words_of(each)]
    runs_own_script = any(word.removeprefix("./") in own_files for word in words)
    if exit.refused or (exit.cannot_start and not runs_own_script):
        fault = "environment"
    reason = f"its verify command `{command}` {exit}"
    return replace(result, fault=fault, reason=reason, output=exit.output)


def _ran_out_of_disk(result: Result, pool: SlotPool) -> bool:
    """The words alone prove nothing, because a test of error handling prints them too."""
    if "No space left on device" not in result.output:
        return False
    folders = [pool.folder, pool.common, Path(tempfile.gettempdir()), Path.home()]
    present = [folder for folder in folders if folder.is_dir()]
    return any(shutil.disk_usage(folder).free < NEARLY_FULL_BYTES for folder in present)
