"""What `run`, `plan`, `resume` and `retry` share: carrying a claimed run on, in the foreground or detached."""

import contextlib
import shlex
import subprocess
import sys
from dataclasses import replace
from typing import Any, NoReturn

import trio
import typer

from conductor.cli.app import say, say_json
from conductor.engine import opening as start
from conductor.engine.conduct import conduct, recording_failure
from conductor.errors import ConductorError
from conductor.state import status
from conductor.state.runs import Header, Listener, Run
from conductor.views import live, preview, summary
from conductor.views.lines import Lines
from conductor_queue.locks import Lock
from conductor_workers.agent import Unusable

SAME_NAME = (
    "runner",
    "model",
    "default_model",
    "budget_usd",
    "budget_tokens",
    "cluster",
    "remote",
    "insecure",
    "fresh",
)
FLAGS = {
    "gates": "--gate",
    "max_parallel_workstreams": "-j",
    **{name: f"--{name.replace('_', '-')}" for name in SAME_NAME},
}


def announce(proposal: start.Proposal, as_json: bool) -> None:
    skipped = [
        f"skipped: {id} has already landed, as {commit[:10]}"
        for id, commit in proposal.landed.items()
    ]
    say("\n".join([*preview.heading(proposal), *skipped]), err=as_json)


def carry_on(run: Run, claim: Lock, detach: bool, as_json: bool) -> NoReturn:
    if detach:
        hand_over(run, claim, as_json)
    with claim, recording_failure(run), watching(run, as_json) as listener:
        code = trio.run(conduct, run, listener)
    rows = status.rows(run)
    say_json(summary.as_json(run, rows)) if as_json else say(summary.text(run, rows))
    raise typer.Exit(code)


def watching(run: Run, as_json: bool) -> contextlib.AbstractContextManager[Listener]:
    return live.showing(run.repo, run.repo.spool, run.id, as_json)


def hand_over(run: Run, claim: Lock, as_json: bool) -> NoReturn:
    """The child inherits the claim, so the run is never seen dead, and none of the caller's pipes."""
    with (run.folder / "output.log").open("ab") as log:
        argv = [sys.executable, "-P", "-m", "conductor", "carry-on", run.id, str(claim.fd)]
        subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[claim.fd],
            start_new_session=True,
        )
    say_json({"run": run.id}) if as_json else say(run.id)
    say(f"follow it with: conductor wait {run.id}", err=True)
    raise typer.Exit


def plan_goal(run: Run) -> start.Proposal:
    """For a claimed run of a goal, which the caller closes. The proposal is for the plan as it was written."""
    from conductor.config.detect import propose
    from conductor.steps import plan as goal

    repo, proposed = run.repo, dict[str, Any]()
    if repo.checkout and not run.settings.gates and run.config.files.project is None:
        proposed = propose(repo.checkout)
    with recording_failure(run):
        plan, own = trio.run(goal.make_plan, run, proposed, Lines(sys.stderr)), run.header
        header = Header(
            "plan",
            own.target,
            source=str(goal.plan_file(run)),
            flags=own.flags,
            options=own.options,
        )
        proposal = start.propose(repo, plan, header)
        try:
            return proposal.checked()
        except (
            ConductorError,
            Unusable,
        ) as error:  # The plan has been paid for, and can be run once this is mended.
            return replace(proposal, warnings=[*proposal.warnings, f"it cannot start yet: {error}"])


def start_command(header: Header) -> str:
    words = ["conductor", "run", header.source or "", "--target", header.target]
    given = {**header.flags, **header.options}
    for name, flag in FLAGS.items():
        for value in (
            given[name] if isinstance(given.get(name), list) else filter(None, [given.get(name)])
        ):
            words += [flag] if value is True else [flag, str(value)]
    return shlex.join(words)


def finish_planning(run: Run, proposal: start.Proposal, started: Run | None = None) -> str:
    """Closes the goal's run. Returns the plan as a person should see it, with the command that starts it."""
    shown = f"{preview.text(proposal)}\nstart it with: {start_command(proposal.header)}"
    run.record(
        "closed",
        code=0,
        reason="",
        shown=shown,
        file=proposal.header.source,
        started=started and started.id,
    )
    return shown
