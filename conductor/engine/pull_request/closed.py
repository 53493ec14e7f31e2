"""Noticing that a closed pull request has been reopened."""

from conductor import forge
from conductor.engine.pull_request.link import destination_of, link_of
from conductor.git.repository import Repo
from conductor.state import runs
from conductor.state.run import Run

MOST_ASKED_ONE_BY_ONE = 3
"""For more, the host's list of open pull requests is read. That is long in a large project."""


def closed_runs_by_remote(repo: Repo) -> dict[str, list[Run]]:
    """Newest first. A run is left out if the user has removed its remote, or that of its fork."""
    remotes = set(repo.git("remote").splitlines())
    closed: dict[str, list[Run]] = {}
    for run in runs.with_pull_request(repo):
        destination = destination_of(run)
        needed = {destination.remote, destination.push_remote or destination.remote}
        if run.progress.pull_request.state == "closed" and needed <= remotes:
            closed.setdefault(destination.remote, []).append(run)
    return closed


def reopened_among(closed: list[Run]) -> list[Run]:
    """They all have the same remote."""
    host = link_of(closed[0]).host
    if host is None:
        return []
    numbers = {run.progress.pull_request.number for run in closed}
    if len(numbers) > MOST_ASKED_ONE_BY_ONE:
        open_numbers = host.open_numbers()
    else:
        open_numbers = {number for number in numbers if number and forge.is_open(host, number)}
    return [run for run in closed if run.progress.pull_request.number in open_numbers]
