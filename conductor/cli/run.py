"""`run` and `plan`, and taking a run up again."""

import os
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from conductor.cli.app import Json, app, command, own_repo, say, say_json
from conductor.cli.plans import Tag
from conductor.errors import ConductorError
from conductor.text import decode
from conductor_workers.agent import Unusable

if TYPE_CHECKING:
    from conductor.state.runs import Run
    from conductor_queue.locks import Lock

Target = Annotated[
    str | None,
    typer.Option(help="The branch to land on; it is made if it is new.", metavar="BRANCH"),
]
Model = Annotated[str | None, typer.Option(help="The model for roles that name none.")]
Runner = Annotated[str | None, typer.Option(help="opencode, claude, codex or gemini.")]
DefaultModel = Annotated[
    str | None, typer.Option(help="OpenCode's model, if no setting names one.")
]
Parallel = Annotated[
    int | None, typer.Option("--max-parallel", "-j", help="How many workstreams run at once.")
]
Dollars = Annotated[
    float | None, typer.Option(help="Stop, ready to resume, once the run has cost this much.")
]
Tokens = Annotated[
    int | None, typer.Option(help="Stop, ready to resume, once the run has used this many tokens.")
]
Detach = Annotated[
    bool, typer.Option("--detach", help="Print an id at once, and go on in the background.")
]
GoalFile = Annotated[Path | None, typer.Option(help="Read the goal from a file.")]
Review = Annotated[bool, typer.Option("--review", help="Have the reviewer go over the plan.")]
Cluster = Annotated[
    str | None,
    typer.Option(help="Run the work on this Dask scheduler's workers.", metavar="ADDRESS"),
]
Via = Annotated[
    str | None,
    typer.Option(help="With --cluster: the git remote that carries commits.", metavar="NAME"),
]
Insecure = Annotated[
    bool, typer.Option("--insecure", help="Allow a cluster that is neither TLS nor loopback.")
]
RunId = Annotated[
    str | None, typer.Argument(help="A run's id; by default the latest.", metavar="RUN")
]
GOAL_LIMIT = 40_000


def given(**values: Any) -> dict[str, Any]:
    return {
        name: value for name, value in values.items() if value is not None and value is not False
    }


@command("Plan and run", "run plan.json")
def run(
    plan: Annotated[str | None, typer.Argument(help="The plan's file, or - for stdin.")] = None,
    goal: Annotated[
        str | None, typer.Option(help="Plan this goal, show the plan, ask, and run it.")
    ] = None,
    goal_file: GoalFile = None,
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Run a goal's plan without asking.")
    ] = False,
    review: Review = False,
    target: Target = None,
    gate: Annotated[list[str] | None, typer.Option(help="Add a gate.", metavar="COMMAND")] = None,
    max_parallel: Parallel = None,
    runner: Runner = None,
    model: Model = None,
    default_model: DefaultModel = None,
    budget_usd: Dollars = None,
    budget_tokens: Tokens = None,
    cluster: Cluster = None,
    remote: Via = None,
    insecure: Insecure = False,
    tag: Tag = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Also redo the workstreams that have landed.")
    ] = False,
    mark_done: Annotated[
        bool, typer.Option("--mark-done", help="Tick what is done in the tasks.md.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the order and the settings, and stop.")
    ] = False,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Run a plan's workstreams in parallel, and land them."""
    from conductor.cli import conducting
    from conductor.cluster.options import chosen
    from conductor.engine import opening as start
    from conductor.plan.read import read
    from conductor.state.runs import Header
    from conductor.views import preview

    if sum(value is not None for value in (plan, goal, goal_file)) != 1:
        raise ConductorError(
            "give one of a plan's file, --goal and --goal-file",
            "For example: conductor run plan.json",
        )
    flags = given(
        target=target, gates=gate, max_parallel_workstreams=max_parallel, runner=runner, model=model
    )
    flags |= given(budget_usd=budget_usd, budget_tokens=budget_tokens)
    options = chosen(
        given(default_model=default_model, fresh=fresh, mark_done=mark_done),
        cluster,
        remote,
        insecure,
    )
    if mark_done:
        from conductor.plan.importers.checklist import is_checklist

        if not (plan and Path(plan).is_file() and is_checklist(Path(plan))):
            raise ConductorError("--mark-done works only on a tasks.md")

    planning = None
    if plan is None:
        unattended = detach and yes and not dry_run
        planning, claim = _begin_planning(
            goal, goal_file, flags, options | given(review=review, yes=unattended)
        )
        if unattended:
            conducting.hand_over(planning, claim, as_json)
        with claim:
            proposal = conducting.plan_goal(planning)
            conducting.finish_planning(planning, proposal)
    else:
        source = str(Path(plan).resolve()) if plan != "-" else None
        header = Header("plan", source=source, tag=tag, flags=flags, options=options)
        proposal = start.propose(own_repo(), read(plan, tag), header)
    if dry_run:
        return say_json(preview.as_json(proposal)) if as_json else say(preview.text(proposal))

    start.refuse_if_landed(proposal)
    if plan is None:
        say(preview.text(proposal), err=as_json or detach)
        later = f"To run it later: {conducting.start_command(proposal.header)}"
        try:
            proposal = proposal.checked()
        except Unusable as error:
            raise ConductorError(str(error), later) from None
        if not (yes or _agrees()):
            raise ConductorError("the plan was not started", later)
    else:
        proposal = proposal.checked()
        conducting.announce(proposal, as_json or detach)
    conducting.carry_on(*start.begin(proposal, planning), detach, as_json)


def _agrees() -> bool:
    print("Run this plan? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin is not None and sys.stdin.readline().strip().lower() in ("y", "yes")


def _begin_planning(
    text: str | None, file: Path | None, flags: dict[str, Any], options: dict[str, Any]
) -> tuple["Run", "Lock"]:
    from conductor.state.runs import Header
    from conductor.steps import plan as goal

    if file and not file.exists():
        raise ConductorError(f"there is no file {file}")
    text = (
        (decode(file.read_bytes(), str(file)) if file else text or "")
        .strip()
        .encode(errors="replace")
        .decode()
    )
    if not 0 < len(text) <= GOAL_LIMIT:
        raise ConductorError(
            f"the goal is {'empty' if not text else f'longer than {GOAL_LIMIT:,} characters'}"
        )
    for folder in {Path(path).resolve().parent for path in (file, options.get("output")) if path}:
        folder.mkdir(parents=True, exist_ok=True)
        if folder.parts[-2:] == (".conductor", "plans") and not (folder / ".gitignore").exists():
            (folder / ".gitignore").write_text("*\n")
    return goal.begin(own_repo(), Header("goal", goal=text, flags=flags, options=options))


@command("Plan and run", 'plan "add login and signup" --output plan.json')
def plan(
    goal: Annotated[str | None, typer.Argument(help="What you want done.")] = None,
    goal_file: GoalFile = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write the plan here, not to stdout.")
    ] = None,
    review: Review = False,
    target: Target = None,
    runner: Runner = None,
    model: Model = None,
    default_model: DefaultModel = None,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Have agents turn a goal into a plan."""
    from conductor.cli import conducting

    if (goal is None) == (goal_file is None):
        raise ConductorError("give either a goal or --goal-file")
    output = None if str(output) == "-" else output
    if output and output.is_dir():
        raise ConductorError(f"{output} is a folder")
    options = given(
        output=output and str(output.resolve()), review=review, default_model=default_model
    )
    planning, claim = _begin_planning(
        goal, goal_file, given(target=target, runner=runner, model=model), options
    )
    if detach:
        conducting.hand_over(planning, claim, as_json)
    with claim:
        proposal = conducting.plan_goal(planning)
        say(conducting.finish_planning(planning, proposal), err=as_json or not output)
    if as_json or not output:
        say_json(proposal.plan.as_data())


@app.command("carry-on", hidden=True)
def carry_on(id: str, claim_fd: int) -> None:
    """The detached process."""
    from conductor.cli import conducting
    from conductor.engine import opening as start
    from conductor.engine.conduct import recording_failure
    from conductor.state import runs
    from conductor_queue.locks import Lock

    current, claim = runs.find(own_repo(), id), Lock(claim_fd)
    os.set_inheritable(claim_fd, False)
    if current.header.kind == "goal":
        with claim:
            planning, proposal = current, conducting.plan_goal(current)
            if not planning.header.options.get("yes"):
                conducting.finish_planning(planning, proposal)
                return
            with recording_failure(planning):
                start.refuse_if_landed(proposal)
                current, claim = start.begin(proposal.checked(), planning)
            conducting.finish_planning(planning, proposal, current)
    conducting.carry_on(current, claim, detach=False, as_json=False)


@command("Plan and run", "resume")
def resume(
    run_id: RunId = None,
    max_parallel: Parallel = None,
    budget_usd: Dollars = None,
    budget_tokens: Tokens = None,
    cluster: Cluster = None,
    remote: Via = None,
    insecure: Insecure = False,
    detach: Detach = False,
    as_json: Json = False,
) -> None:
    """Go on with a run that was interrupted, paused or left waiting."""
    from conductor.cli import conducting
    from conductor.cluster.options import chosen
    from conductor.engine import opening as start
    from conductor.state import runs

    current = runs.find(own_repo(), run_id)
    if current.header.kind != "plan":
        hint = (
            "Use `conductor drain`."
            if current.header.kind == "drain"
            else "Plan again with `conductor plan`."
        )
        raise ConductorError(f"{current.id} ran no plan, so there is nothing to resume", hint)
    options = chosen(current.header.options, cluster, remote, insecure)
    claim = current.claim()
    flags = given(
        max_parallel_workstreams=max_parallel, budget_usd=budget_usd, budget_tokens=budget_tokens
    )
    conducting.announce(start.reopen(current, flags, options=options), as_json or detach)
    conducting.carry_on(current, claim, detach, as_json)


@command("Plan and run", "pause")
def pause(run_id: RunId = None) -> None:
    """Let running work finish and land, and start no more."""
    if current := _ask_to("pause", run_id):
        say(f"run {current.id} ends once its running work has landed; `conductor resume` continues")


@command("Plan and run", "stop")
def stop(run_id: RunId = None) -> None:
    """End a run now. Unfinished work is kept."""
    if current := _ask_to("stop", run_id):
        deadline = time.monotonic() + 60
        while current.is_alive():
            if time.monotonic() > deadline:
                raise ConductorError(
                    f"run {current.id} has been told to stop, and is still clearing up", code=1
                )
            time.sleep(0.05)
        say(
            f"run {current.id} has stopped{'; `conductor resume` continues' if current.header.kind == 'plan' else ''}"
        )


def _ask_to(request: str, run_id: str | None) -> "Run | None":
    from conductor.state import runs

    current = runs.current(own_repo(), run_id)
    if current.header.kind == "drain" or not current.is_alive():
        say(
            f"no run is going; the latest was {current.id}"
            if not run_id
            else f"run {current.id} is not going"
        )
        return None
    current.record(request)
    return current
