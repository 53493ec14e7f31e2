"""Choosing the remote that gets a pull request, and the one that gets its branch."""

from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.text import listing

UPSTREAM = "upstream"
"""By custom, the remote of the repository that was forked."""


def choose_remotes(
    repo: Repo, named: str | None, named_for_push: str | None, base: str | None
) -> tuple[str, str | None]:
    """The second is None if the branch goes to the first too."""
    branch = base or repo.current_branch()
    remotes = repo.git("remote").splitlines()
    remote = named or _default_remote(repo, remotes, branch)
    if named is None and remote == named_for_push and UPSTREAM in remotes:
        # In a clone of a fork, the base tracks the fork.
        remote = UPSTREAM
    push_remote = named_for_push or _gits_push_remote(repo, branch)
    return remote, None if push_remote == remote else push_remote


def _default_remote(repo: Repo, remotes: list[str], branch: str | None) -> str:
    for local in (branch, repo.default_branch()):
        tracked = repo.git.optional("config", f"branch.{local}.remote") if local else None
        if tracked and tracked in remotes:
            return tracked
    if "origin" in remotes:
        return "origin"
    if len(remotes) == 1:
        return remotes[0]
    if remotes:
        hint = f"Name one with --remote: {listing(remotes)}."
        raise ConductorError("it is not clear which remote the pull request is for", hint)
    raise ConductorError("a pull request needs a remote", "Add one with `git remote add`.")


def _gits_push_remote(repo: Repo, branch: str | None) -> str | None:
    of_branch = repo.git.optional("config", f"branch.{branch}.pushRemote") if branch else None
    return of_branch or repo.git.optional("config", "remote.pushDefault")
