"""Turning a new run's header into that of a run with a pull request, if the user asked for one."""

from dataclasses import replace

from conductor.commands.common.agreeing import is_agreed
from conductor.commands.common.flags import PullRequestFlags
from conductor.commands.common.planning import read_goal
from conductor.engine.opening import find_run_that_planned
from conductor.engine.pull_request.destination import open_destination, with_new_branch
from conductor.engine.pull_request.issue import read_issue
from conductor.engine.pull_request.reopening import unfinished_run_of_issue, unfinished_run_of_plan
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.plan.model import Plan
from conductor.state.run import Header, Run
from conductor.views import preview
from conductor.views.terminal import say


def for_goal(repo: Repo, header: Header, flags: PullRequestFlags) -> Header:
    if not flags.is_wanted:
        return header
    destination, link = open_destination(
        repo, flags.remote, flags.push_remote, header.flags.get("target")
    )
    return with_new_branch(header, destination, link, flags.branch)


def for_issue(repo: Repo, header: Header, flags: PullRequestFlags) -> Header:
    assert flags.issue
    destination, link = open_destination(
        repo, flags.remote, flags.push_remote, header.flags.get("target")
    )
    issue = read_issue(link, destination, flags.issue)
    goal = read_goal(issue.text, None, "issue")
    destination = replace(destination, issue=flags.issue, issue_remarks=issue.remarks)
    earlier = None if header.options.fresh else unfinished_run_of_issue(repo, link, destination)
    if earlier:
        message = f"run {earlier.id} is already for this issue. {earlier.progress.pull_request.url}"
        hint = f"Go on with `conductor pr {earlier.id}`. For a second pull request, add --fresh."
        raise ConductorError(message.strip(), hint)
    if header.options.yes or not issue.is_trusted:
        # Otherwise it is shown with the plan.
        say("\n".join(preview.issue_lines(destination, goal)), stderr=True)
    if not header.options.yes and not issue.is_trusted:
        _ask_before_planning()
    return with_new_branch(replace(header, goal=goal), destination, link, flags.branch)


def _ask_before_planning() -> None:
    """The planning agents write nothing, but can read the user's files and use the network."""
    if not is_agreed("Give this text to the planning agents?"):
        hint = "To use words of your own: conductor run --pr --goal TEXT"
        raise ConductorError("no agent was given the issue", hint)


def for_plan(
    repo: Repo, header: Header, plan: Plan, flags: PullRequestFlags
) -> tuple[Header, Run | None]:
    """Also return the run that has this plan's pull request already. The header is then its own."""
    base = header.flags.get("target") or plan.overrides.get("target")
    destination, link = open_destination(repo, flags.remote, flags.push_remote, base)
    earlier = None
    if not header.options.fresh:
        earlier = unfinished_run_of_plan(repo, link, destination, plan, header.source)
    if earlier and flags.branch in (None, earlier.header.target):
        return _with_new_flags(earlier.header, header), earlier

    planned = find_run_that_planned(repo, plan, header.source)
    as_planned = planned.header.destination if planned else None
    if as_planned and as_planned.remote == destination.remote:
        destination = replace(
            as_planned, base=destination.base, push_remote=destination.push_remote
        )
    return with_new_branch(header, destination, link, flags.branch), None


def _with_new_flags(earlier: Header, new: Header) -> Header:
    flags = {name: value for name, value in new.flags.items() if name != "target"}
    mark_done = earlier.options.mark_done or new.options.mark_done
    options = replace(new.options, mark_done=mark_done)
    options = replace(options, default_model=options.default_model or earlier.options.default_model)
    return replace(earlier, flags=earlier.flags | flags, options=options)
