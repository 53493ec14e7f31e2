"""What must be true of the sandbox before a run starts, and what it will not protect."""

from collections.abc import Iterable
from pathlib import Path

from conductor.config.settings import Settings
from conductor.git.repository import Repo
from conductor.plan.model import Workstream
from conductor.state import paths
from conductor_workers.sandbox import Sandbox
from conductor_workers.sandbox.writable import expanded_paths, shared_paths


def confines_whole_run(settings: Settings, workstreams: Iterable[Workstream]) -> bool:
    if settings.sandbox is None:
        return any(workstream.role for workstream in workstreams)
    return settings.sandbox


def unprotected_folders(repo: Repo, settings: Settings) -> list[str]:
    """Warn of each folder that should be protected, but is inside one that jobs may write to."""
    env = repo.git.env
    sandbox = Sandbox((*shared_paths(env), *expanded_paths(env, settings.writable)))
    folders = {
        "your repository": repo.checkout or repo.common,
        "your home": Path.home(),
        "the other worktrees": paths.worktrees(repo),
    }
    names_by_grant: dict[Path, list[str]] = {}
    for name, folder in folders.items():
        grant = sandbox.grant_for(folder)
        if grant:
            names_by_grant.setdefault(grant, []).append(name)
    return [
        f"jobs may write anywhere in {grant}, so the sandbox does not protect {', '.join(names)}"
        for grant, names in names_by_grant.items()
    ]
