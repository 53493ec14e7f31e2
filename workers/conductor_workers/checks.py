"""Running gates, or the commands of a final check, in a workspace. Nothing made there is kept."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from conductor_workers.process import Exit

if TYPE_CHECKING:
    from conductor_workers.workspace import Workspace


@dataclass(frozen=True)
class Check:
    command: str
    subject: str
    """What a message calls it."""
    seconds: float
    workstream: str


@dataclass(frozen=True)
class Checks:
    """A job's task, if that is to test a commit."""

    each: tuple[Check, ...]
    slots: int
    """How many such jobs may run at once on one machine."""
    retries: int = 0
    stop_at_first_failure: bool = True
    harmless_refusals: tuple[str, ...] = ()
    """Lines about refused writes that a green run has printed too."""


@dataclass(frozen=True)
class Failure:
    index: int | None
    """Of the check. None for setup."""
    exit: Exit
    was_retried: bool = False


@dataclass(frozen=True)
class CheckResults:
    failures: list[Failure] = field(default_factory=list)
    setup_seconds: float = 0


async def run_checks(workspace: "Workspace", checks: Checks) -> list[Failure]:
    if workspace.setup_failure:
        exit = less_harmless_refusal(workspace.setup_failure, checks.harmless_refusals)
        return [Failure(None, exit)]
    failures: list[Failure] = []
    for index in range(len(checks.each)):
        if index > 0:
            # Each tests the commit, and not what the one before it has rewritten.
            await workspace.discard_changes()
        its_failures = await _run_with_retries(workspace, checks, index)
        # With its files gone, a command's answer says nothing of the commit.
        workspace.check_folder()
        failures += its_failures
        is_red = any(not failure.was_retried for failure in its_failures)
        if is_red and checks.stop_at_first_failure:
            break
    if not any(failure.exit.stopped for failure in failures):
        workspace.keep_setup()
    return failures


async def _run_with_retries(workspace: "Workspace", checks: Checks, index: int) -> list[Failure]:
    check = checks.each[index]
    workspace = replace(workspace, spec=replace(workspace.spec, workstream=check.workstream))
    failures: list[Failure] = []
    while True:
        exit = await workspace.run(check.command, check.seconds)
        exit = less_harmless_refusal(exit, checks.harmless_refusals)
        if exit.ok:
            return failures
        if exit.is_machines_fault or len(failures) == checks.retries:
            return [*failures, Failure(index, exit)]
        failures.append(Failure(index, exit, was_retried=True))
        await workspace.discard_changes()


def less_harmless_refusal(exit: Exit, harmless_refusals: Iterable[str]) -> Exit:
    """A refusal that the last green run printed too is not why this one is red."""
    if exit.refused and any(exit.refused in line for line in harmless_refusals):
        return replace(exit, refused="")
    return exit
