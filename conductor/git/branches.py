"""Choosing where a target starts, and making it."""

from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.text import near


def refuse_invalid_name(repo: Repo, branch: str) -> None:
    is_valid_ref = repo.git.maybe("check-ref-format", f"refs/heads/{branch}") is not None
    if not is_valid_ref or branch.startswith("-") or branch == "HEAD":
        raise ConductorError(f"`{branch}` cannot be the name of a branch")


def tip_or_start(repo: Repo, target: str, may_create: bool) -> str:
    """The target's tip, or the commit that a new target would start from."""
    tip = repo.tip(target)
    if tip:
        return tip
    head = repo.git.commit_at("HEAD")
    if head and may_create:
        return head
    if not head and target == repo.current_branch():
        hint = "Make one first; it may be empty."
        raise ConductorError(f"the branch {target} has no commits yet", hint)
    suggestion = near(target, repo.branches())
    raise ConductorError(
        f"there is no branch {target}{suggestion}", f"`--target {target}` makes it."
    )


def create_if_missing(repo: Repo, target: str, start: str) -> None:
    if not repo.tip(target):
        repo.committing("update-ref", f"refs/heads/{target}", start, "")
