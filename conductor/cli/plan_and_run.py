"""The options of the commands that plan and run."""

from pathlib import Path
from typing import Annotated

import typer

from conductor import commands
from conductor.cli.help import Section
from conductor.cli.options import Detach, GoalFile, Insecure, Json, RunId, Runner, Target
from conductor.commands.common.flags import ClusterFlags, PullRequestFlags, SettingFlags, TaskFlags

section = Section("Plan and run")

Model = Annotated[str | None, typer.Option(help="The model for roles that have none of their own.")]
DefaultModel = Annotated[
    str | None, typer.Option(help="OpenCode's model, if no setting names one.")
]
Parallel = Annotated[
    int | None, typer.Option("--max-parallel", "-j", help="How many workstreams run at once.")
]
Dollars = Annotated[
    float | None, typer.Option(help="Stop when the run has cost this many dollars.")
]
Tokens = Annotated[int | None, typer.Option(help="Stop when the run has used this many tokens.")]
Review = Annotated[bool, typer.Option("--review", help="Have the reviewer check the plan.")]
Cluster = Annotated[
    str | None,
    typer.Option(help="Run the work on this Dask scheduler's workers.", metavar="ADDRESS"),
]
ClusterRemote = Annotated[
    str | None,
    typer.Option(help="The git remote for --pr or --cluster.", metavar="NAME"),
]
Tag = Annotated[str | None, typer.Option(help="Which tag of a Task Master file to read.")]


@section.command("run plan.json")
def run(
    plan: Annotated[str | None, typer.Argument(help="The plan's file, or - for stdin.")] = None,
    more_files: Annotated[list[str] | None, typer.Argument(hidden=True)] = None,
    goal: Annotated[
        str | None, typer.Option(help="Have agents plan this goal; run the plan if you agree.")
    ] = None,
    goal_file: GoalFile = None,
    task: Annotated[
        str | None,
        typer.Option(help="Run one task, with no planning; - reads stdin.", metavar="TEXT"),
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option(help="With --task: the files it should change.", metavar="PATTERN..."),
    ] = None,
    agent: Annotated[
        str | None, typer.Option(help="With --task: the role that does it.", metavar="ROLE")
    ] = None,
    issue: Annotated[
        int | None,
        typer.Option(
            help="Take this issue as the goal, and open a pull request.", metavar="N", min=1
        ),
    ] = None,
    pr: Annotated[
        bool,
        typer.Option("--pr", help="Land on a new branch, and open a pull request into the target."),
    ] = False,
    branch: Annotated[
        str | None, typer.Option(help="With --pr: the new branch's name.", metavar="NAME")
    ] = None,
    push_remote: Annotated[
        str | None,
        typer.Option(help="With --pr: the remote of your fork, for the branch.", metavar="NAME"),
    ] = None,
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
    remote: ClusterRemote = None,
    insecure: Insecure = False,
    tag: Tag = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Also redo the workstreams that have landed.")
    ] = False,
    mark_done: Annotated[
        bool, typer.Option("--mark-done", help="Tick landed tasks in a Markdown plan.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the order and the settings; run nothing.")
    ] = False,
    detach: Detach = False,
    as_json: Json = False,
) -> int:
    """Run a plan's workstreams in parallel, and land them."""
    settings = SettingFlags(
        target=target,
        gates=gate,
        max_parallel_workstreams=max_parallel,
        runner=runner,
        model=model,
        budget_usd=budget_usd,
        budget_tokens=budget_tokens,
    )
    if task is not None and files:
        # An option takes one word, so the rest of `--files a b c` arrive as arguments.
        files = [*files, *filter(None, [plan]), *(more_files or [])]
        plan = None
    elif more_files:
        raise typer.BadParameter(f"give one plan, and not also {more_files[0]}")
    return commands.run.main(
        task=TaskFlags(task, files or [], agent),
        plan_file=plan,
        goal=goal,
        goal_file=goal_file,
        pull_request=PullRequestFlags(pr or issue is not None, remote, push_remote, branch, issue),
        settings=settings,
        cluster=ClusterFlags(cluster, remote, insecure),
        default_model=default_model,
        tag=tag,
        yes=yes,
        review=review,
        fresh=fresh,
        mark_done=mark_done,
        dry_run=dry_run,
        detach=detach,
        as_json=as_json,
    )


@section.command('plan "add login and signup" --output plan.json')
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
) -> int:
    """Have agents turn a goal into a plan."""
    return commands.plan.main(
        goal=goal,
        goal_file=goal_file,
        output=output,
        settings=SettingFlags(target=target, runner=runner, model=model),
        default_model=default_model,
        review=review,
        detach=detach,
        as_json=as_json,
    )


@section.command("resume")
def resume(
    run_id: RunId = None,
    max_parallel: Parallel = None,
    budget_usd: Dollars = None,
    budget_tokens: Tokens = None,
    cluster: Cluster = None,
    remote: ClusterRemote = None,
    insecure: Insecure = False,
    detach: Detach = False,
    as_json: Json = False,
) -> int:
    """Continue a run that was interrupted, paused or waiting for you."""
    settings = SettingFlags(
        max_parallel_workstreams=max_parallel, budget_usd=budget_usd, budget_tokens=budget_tokens
    )
    cluster_flags = ClusterFlags(cluster, remote, insecure)
    return commands.resume.main(run_id, settings, cluster_flags, detach=detach, as_json=as_json)


@section.command("pr --watch")
def pr(
    run_id: Annotated[
        str | None,
        typer.Argument(
            help="A run's id; by default each whose pull request is open.", metavar="RUN"
        ),
    ] = None,
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep checking until it is merged or closed.")
    ] = False,
    interval: Annotated[
        float,
        typer.Option(help="With --watch: seconds between checks.", metavar="N", min=1, max=86400),
    ] = 60,
    max_rounds: Annotated[
        int | None,
        typer.Option(help="The most rounds of fixes for one pull request.", metavar="N", min=0),
    ] = None,
    budget_usd: Dollars = None,
    budget_tokens: Tokens = None,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print only what needs a person.")
    ] = False,
    detach: Detach = False,
    as_json: Json = False,
) -> int:
    """Update a pull request: fix failed checks, answer comments, resolve conflicts."""
    settings = SettingFlags(
        budget_usd=budget_usd, budget_tokens=budget_tokens, max_feedback_rounds=max_rounds
    )
    return commands.pr.main(
        run_id=run_id,
        settings=settings,
        watch=watch,
        interval=interval,
        quiet=quiet,
        detach=detach,
        as_json=as_json,
    )


@section.command("pause")
def pause(run_id: RunId = None) -> int:
    """Let running work finish and land, and start no more."""
    return commands.pause.main(run_id)


@section.command("stop")
def stop(run_id: RunId = None) -> int:
    """End a run now. Unfinished work is kept."""
    return commands.stop.main(run_id)


@section.command("import tasks.md --output plan.json", name="import")
def import_plan(
    file: Annotated[
        str,
        typer.Argument(help="An Orxa, Task Master, tasks.md, Beads or ralph file, or - for stdin."),
    ],
    tag: Tag = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Write to this file, not to stdout.")
    ] = None,
) -> int:
    """Turn another tool's plan into conductor's own JSON."""
    return commands.import_plan.main(file, tag, output)


@section.command("graph plan.json --mermaid")
def graph(
    plan: Annotated[
        str, typer.Argument(help="A plan in any format that `run` takes, or - for stdin.")
    ],
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Print a Mermaid flowchart.")] = False,
    tag: Tag = None,
    as_json: Json = False,
) -> int:
    """Draw a plan's dependencies, with the longest path marked."""
    return commands.graph.main(plan, tag, mermaid=mermaid, as_json=as_json)


@section.command("detached RUN FD", hidden=True)
def detached(run_id: str, claim_fd: int) -> int:
    """The process that `--detach` starts."""
    return commands.detached.main(run_id, claim_fd)
