"""Choosing a new pull request's remote, base and branch, before anything is paid for."""

import os
from dataclasses import replace
from pathlib import Path

from conductor.config.resolver import resolve_here
from conductor.engine.pull_request.link import Link, open_link
from conductor.engine.pull_request.remotes import choose_remotes
from conductor.errors import ConductorError
from conductor.git import branches
from conductor.git.repository import Repo
from conductor.plan.importers.ids import slug
from conductor.state import runs
from conductor.state.run import Destination, Header
from conductor_workers.git import GitError

BRANCH_FOLDER = "conductor"


def open_destination(
    repo: Repo, remote_name: str | None, push_remote_name: str | None, named_base: str | None
) -> tuple[Destination, Link]:
    """Fetch the base, and check the token and that this account may push."""
    settings = resolve_here(repo).settings
    named_base = named_base or settings.target
    remote_name, push_remote_name = choose_remotes(repo, remote_name, push_remote_name, named_base)
    link = open_link(repo, remote_name, push_remote_name, settings.forge)
    try:
        if link.host:
            # The host says more clearly than git what is wrong with a token.
            link.host.check_access()
        base = _choose_base(repo, link, named_base)
        tip = link.remote.fetch_branch(base)
        if tip is None:
            hint = "With --pr, --target names the branch to merge into, and --branch the new one."
            raise ConductorError(f"{link.remote.name} has no branch {base}", hint)
        link.push_remote.check_push_access(tip)
    except GitError as error:
        hint = "Nothing was started."
        if link.address and not link.host:
            hint += (
                f' If {link.address.host} is GitHub, Gitea or Forgejo, set `forge = "github"` or '
                '`forge = "gitea"` in conductor.toml, and conductor uses your token for it.'
            )
        raise ConductorError(link.without_token(str(error)), hint) from None
    return Destination(remote_name, base, push_remote=push_remote_name), link


def with_new_branch(
    header: Header, destination: Destination, link: Link, branch: str | None
) -> Header:
    """Make the header that of a run which lands on a new branch, and proposes that."""
    repo = link.remote.repo
    if branch is None:
        branch = _branch_name(repo, header, destination)
    branches.refuse_invalid_name(repo, branch)
    if repo.tip(branch) or link.push_remote.has_branch(branch):
        hint = "Choose another name. To go on with an earlier run, use `conductor resume`."
        raise ConductorError(f"the branch {branch} exists, and --pr needs a new one", hint)
    flags = {name: value for name, value in header.flags.items() if name != "target"}
    flags["hidden_variables"] = link.variables_with_a_token()
    options = header.options
    if options.cluster and destination.push_remote:
        # The jobs' commits are pushed too, and the user may only be able to read the upstream.
        options = replace(options, remote=destination.push_remote)
    return replace(header, target=branch, flags=flags, options=options, destination=destination)


def _choose_base(repo: Repo, link: Link, named: str | None) -> str:
    if named:
        branches.refuse_invalid_remote_name(repo, named, link.remote.has_branch)
        return named
    current = repo.current_branch()
    for run in runs.with_pull_request(repo):
        if run.header.destination and run.header.target == current:
            # The user is only trying that run's work out.
            return run.header.destination.base
    if current and link.remote.has_branch(current):
        return current
    return link.remote.default_branch()


def _branch_name(repo: Repo, header: Header, destination: Destination) -> str:
    about = header.goal.partition("\n")[0] or Path(header.source or "plan").stem
    if destination.issue:
        about = f"issue {destination.issue} {about}"
    # git cannot have both a branch and a folder of branches of one name.
    separator = "-" if repo.tip(BRANCH_FOLDER) else "/"
    # The ending keeps it apart from other clones' branches, and from those merged and deleted.
    return f"{BRANCH_FOLDER}{separator}{slug(about.lower())}-{os.urandom(2).hex()}"
