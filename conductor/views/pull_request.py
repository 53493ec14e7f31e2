"""Where a run's pull request stands, as text and as JSON."""

from typing import Any

from conductor.state.run import Run
from conductor.text import listing, one_line

INDENT = " " * 10


def as_json(run: Run) -> dict[str, Any] | None:
    destination = run.header.destination
    if destination is None:
        return None
    progress = run.progress.pull_request
    return {
        "state": progress.state,
        "number": progress.number,
        "url": progress.url or None,
        "draft": progress.is_draft,
        "remote": destination.remote,
        "push_remote": destination.push_remote or destination.remote,
        "base": destination.base,
        "branch": run.header.target,
        "issue": destination.issue,
        "up_to_date": progress.allows_success,
        "problem": progress.problem.reason if progress.problem else None,
        "description_file": str(run.paths.description) if progress.state == "pushed" else None,
        "rounds": progress.rounds,
        "merged_without": progress.missing,
    }


def lines(run: Run) -> list[str]:
    if run.header.destination is None or not run.has_plan:
        return []
    progress = run.progress.pull_request
    found = _lines_of_state(run)
    problem = progress.problem
    if problem and problem.is_empty and progress.is_current:
        return [f"no pull request: {problem.reason}"]
    closed = run.progress.closed
    has_ended_by_itself = closed is not None and not closed.reason
    if problem and not problem.is_empty:
        found.append(f"not published: {one_line(problem.reason, 1500)}")
        found += [INDENT + line for line in problem.next.splitlines()]
        found.append(f"{INDENT}the work is on {run.header.target}; then: conductor pr {run.id}")
    elif has_ended_by_itself and not progress.has_ended and not progress.is_current:
        found.append(f"not published yet: conductor pr {run.id}")
    return found


def _lines_of_state(run: Run) -> list[str]:
    progress = run.progress.pull_request
    branch = run.header.target
    match progress.state:
        case "none":
            return []
        case "pushed":
            where = f", at {progress.url}" if progress.url else ""
            as_draft = " as a draft" if progress.is_draft else ""
            return [
                f"pushed {branch}; open its pull request{as_draft} yourself{where}",
                f"{INDENT}its description is in {run.paths.description}",
                f"{INDENT}if the host is GitHub, Gitea or Forgejo, set `forge` in conductor.toml, "
                "and `conductor pr` opens it",
            ]
        case "open":
            kind = "draft pull request" if progress.is_draft else "pull request"
            return [f"{kind}: {progress.url}"]
        case "closed" if progress.is_branch_deleted:
            return _lines_of_deleted_branch(run)
        case "closed":
            return [
                f"pull request closed without a merge: {progress.url}",
                f"{INDENT}the work is on {branch}; if it is reopened: conductor pr",
            ]
        case "merged":
            heading = f"pull request merged: {progress.url}".removesuffix(": ")
            return [heading, *_lines_of_missing_work(run)]


def _lines_of_deleted_branch(run: Run) -> list[str]:
    destination = run.header.destination
    assert destination
    remote = destination.push_remote or destination.remote
    branch = run.header.target
    return [
        f"{branch} was deleted on {remote}, and its work was not found on {destination.base}",
        f"{INDENT}that counts as closed; to reopen it: git push {remote} {branch}",
        f"{INDENT}then: conductor pr {run.id}",
    ]


def _lines_of_missing_work(run: Run) -> list[str]:
    missing = run.progress.pull_request.missing
    added = [id for id in missing if id in run.progress.added_ids]
    planned = [id for id in missing if id not in added]
    found = []
    if planned:
        found.append(
            f"{INDENT}it lacks {listing(planned)}; to propose what the plan still needs, "
            "run it again with --pr"
        )
    if added:
        found.append(
            f"{INDENT}it lacks {listing(added)}, which the plan does not have; "
            f"to find the commits: conductor status {run.id}"
        )
    return found
