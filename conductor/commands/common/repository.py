"""The repository for commands that change things."""

import os
from pathlib import Path

from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.state import paths


def own_repo() -> Repo:
    """Find the repository, unless this is a job, which may not change its own run."""
    repo = Repo.find()
    if is_in_a_slot(repo) or is_a_job_of(repo):
        raise refusal_of_a_job()
    return repo


def is_in_a_slot(repo: Repo) -> bool:
    return Path.cwd().is_relative_to(paths.worktrees(repo))


def is_a_job_of(repo: Repo) -> bool:
    return os.environ.get("CONDUCTOR_REPOSITORY") == repo.key


def refusal_of_a_job() -> ConductorError:
    hint = "Run it from your own checkout."
    return ConductorError("this is one of conductor's own jobs or worktrees", hint)
