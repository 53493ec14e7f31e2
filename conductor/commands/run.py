"""`conductor run`: a plan's file, a goal, an issue, or one task."""

from dataclasses import replace
from pathlib import Path

from conductor.cluster import with_cluster_flags
from conductor.commands.common import planning, proposing
from conductor.commands.common.agreeing import agreed_plan
from conductor.commands.common.flags import ClusterFlags, PullRequestFlags, SettingFlags, TaskFlags
from conductor.commands.common.following import code_of_ended_run, follow
from conductor.commands.common.repository import own_repo
from conductor.commands.common.running import carry_on, hand_over, say_edits, say_id, say_summary
from conductor.engine import opening
from conductor.engine.handing_over import find_live_run, hand_over_edits
from conductor.engine.planning import start_planning
from conductor.engine.preflight import PreparedRun, prepare_run, with_checked_agents
from conductor.engine.retry import retry_workstreams
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.plan.edits import Edits
from conductor.plan.importers.checklist import is_checklist
from conductor.plan.model import Plan
from conductor.plan.one_task import plan_for
from conductor.plan.read import read
from conductor.state.facts import run_statuses
from conductor.state.queue_folder import open_spool
from conductor.state.run import Header, Options, Run
from conductor.views import preview
from conductor.views.rows import overview_of
from conductor.views.terminal import say, say_json


def main(
    *,
    plan_file: str | None,
    goal: str | None,
    goal_file: Path | None,
    task: TaskFlags,
    pull_request: PullRequestFlags,
    settings: SettingFlags,
    cluster: ClusterFlags,
    default_model: str | None,
    tag: str | None,
    yes: bool,
    review: bool,
    fresh: bool,
    mark_done: bool,
    dry_run: bool,
    detach: bool,
    as_json: bool,
) -> int:
    if [plan_file, goal, goal_file, task.text, pull_request.issue].count(None) != 4:
        hint = "For example: conductor run plan.json"
        message = "give one of a plan's file, --goal, --goal-file, --task and --issue"
        raise ConductorError(message, hint)
    if pull_request.branch is not None and not pull_request.is_wanted:
        raise ConductorError("--branch works only with --pr", "Name the target with --target.")
    if pull_request.push_remote is not None and not pull_request.is_wanted:
        raise ConductorError("--push-remote works only with --pr")
    if task.text is None and (task.files or task.agent):
        raise ConductorError("--files and --agent work only with --task")
    if task.text is not None and review:
        hint = "To have the work reviewed, set `review = true` in conductor.toml."
        raise ConductorError("--review is for a goal's plan, and --task has none", hint)
    if mark_done and not (plan_file and is_checklist(Path(plan_file))):
        raise ConductorError("--mark-done works only on a Markdown plan")
    options = Options(default_model=default_model, fresh=fresh, mark_done=mark_done)
    is_only_for_the_pull_request = pull_request.is_wanted and not cluster.address
    clusters_remote = None if is_only_for_the_pull_request else cluster.remote
    options = with_cluster_flags(options, cluster.address, clusters_remote, cluster.insecure)
    header = Header(flags=settings.given(), options=options)
    repo = own_repo()

    if task.text is not None:
        plan = _plan_for(task, repo)
        # "Fix the lint errors" is a new task each time that it is given.
        header = replace(header, goal=plan.goal, options=replace(options, fresh=True))
        header = proposing.for_goal(repo, header, pull_request)
        return _start(prepare_run(repo, plan, header), dry_run, detach, as_json)
    if plan_file is None:
        options = replace(options, review=review, will_run=not dry_run, yes=yes and not dry_run)
        header = replace(header, options=options)
        if pull_request.issue:
            header = proposing.for_issue(repo, header, pull_request)
        else:
            header = replace(header, goal=planning.read_goal(goal, goal_file))
            header = proposing.for_goal(repo, header, pull_request)
        return _run_goal(repo, header, dry_run, detach, as_json)

    source = None if plan_file == "-" else str(Path(plan_file).resolve())
    plan = read(plan_file, tag)
    header = replace(header, goal=plan.goal, source=source, tag=tag)
    if pull_request.is_wanted:
        header, earlier_run = proposing.for_plan(repo, header, plan, pull_request)
    else:
        earlier_run = find_live_run(repo, plan, header)
    if earlier_run and not dry_run:
        edits = hand_over_edits(earlier_run, plan, header) if earlier_run.is_alive() else None
        if edits:
            return _go_on_with(earlier_run, edits, detach, as_json)
        if pull_request.is_wanted:
            return _run_again(earlier_run, plan, header, detach, as_json)
    return _start(_prepare(repo, plan, header), dry_run, detach, as_json)


def _plan_for(task: TaskFlags, repo: Repo) -> Plan:
    stdin = Path("-") if task.text == "-" else None
    text = planning.read_goal(task.text, stdin, "task")
    return plan_for(text, task.files, task.agent, repo.checkout)


def _start(prepared: PreparedRun, dry_run: bool, detach: bool, as_json: bool) -> int:
    if dry_run:
        return _show(prepared, as_json)
    opening.refuse_if_all_landed(prepared)
    prepared = with_checked_agents(prepared)
    say(preview.banner(prepared), stderr=as_json or detach)
    run, claim = opening.start_run(prepared)
    return carry_on(run, claim, detach, as_json)


def _go_on_with(run: Run, edits: Edits, detach: bool, as_json: bool) -> int:
    """As for any plan, exit code 0 in the foreground means that all of it has landed."""
    say_edits(edits)
    if detach:
        say_id(run, as_json)
        return 0
    spool = open_spool(run.repo)
    follow(run, spool, as_json)
    overview = overview_of(run, spool)
    say_summary(run, overview, as_json)
    return edits.exit_code(code_of_ended_run(run, overview))


def _run_again(run: Run, plan: Plan, header: Header, detach: bool, as_json: bool) -> int:
    """A plan whose pull request is still open goes on in its run, with what failed tried again."""
    say(f"going on with run {run.id}, which has this plan's pull request", stderr=True)
    spool = open_spool(run.repo)
    statuses = run_statuses(run, spool)
    failed = []
    for workstream in plan.workstreams:
        if workstream.id in statuses and statuses[workstream.id].state == "failed":
            failed.append(workstream.id)
    claim, edits = retry_workstreams(run, spool, failed, afresh=False)
    if claim is None:
        return _go_on_with(run, edits, detach, as_json)
    say_edits(edits)
    prepared = opening.reopen_run(run, header)
    say(preview.banner(prepared), stderr=as_json or detach)
    code = carry_on(run, claim, detach, as_json)
    return code if detach else edits.exit_code(code)


def _prepare(repo: Repo, plan: Plan, header: Header) -> PreparedRun:
    prepared = prepare_run(repo, plan, header)
    planned = opening.find_run_that_planned(repo, plan, header.source)
    if planned and planned.header.final_branch == prepared.header.final_branch:
        # The user has agreed to the plan with the checks that were shown with it.
        return prepare_run(repo, plan, header, earlier=planned.config.files)
    return prepared


def _run_goal(repo: Repo, header: Header, dry_run: bool, detach: bool, as_json: bool) -> int:
    run, claim = start_planning(repo, header)
    if header.options.yes and detach:
        return hand_over(run, claim, as_json)
    if header.options.yes:
        return planning.plan_and_run(run, claim, as_json)

    prepared = planning.propose_and_close(run, claim)
    if dry_run:
        return _show(prepared, as_json)
    prepared = agreed_plan(run, prepared, stderr=as_json or detach)
    run, claim = opening.start_run(prepared)
    return carry_on(run, claim, detach, as_json)


def _show(prepared: PreparedRun, as_json: bool) -> int:
    if as_json:
        say_json(preview.as_json(prepared))
    else:
        say(preview.as_text(prepared))
    return 0
