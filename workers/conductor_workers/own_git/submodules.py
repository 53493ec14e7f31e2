"""A slot's submodules. They borrow their objects from the user's checkout, where it has them."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from conductor_workers import folders
from conductor_workers.cone import Cone
from conductor_workers.git import NO_HOOKS, Git
from conductor_workers.own_git import config, snapshot
from conductor_workers.own_git.config import Entry
from conductor_workers.own_git.directory import OwnGit

# `submodule.active` makes `--init` unnecessary, whatever the user has initialised.
# With `core.ignoreStat`, git would not see a job's edits.
_UPDATE = (
    "-c", "submodule.active=.", "-c", "core.ignoreStat=false",
    "submodule", "update", "-q", "--checkout", "--force",
)  # fmt: skip
_CHANGED_BY_A_CHECKOUT = {"objects", "lfs", "logs", "index", "HEAD", "ORIG_HEAD", "FETCH_HEAD"}


@dataclass(frozen=True)
class UsersCopy:
    """Where the user has a repository's submodules, if at all."""

    git: Git
    checkout: Path | None
    common: Path


def check_out(
    git: Git, directory: Path, own: OwnGit, users: UsersCopy, cone: Cone | None = None
) -> None:
    """Check out the submodules of the worktree whose git directory is `directory`, and theirs."""
    paths = _paths_by_name(git)
    only_these = []
    if cone:
        # `.gitmodules` may name one that is gone, and git refuses such a path.
        paths = {
            name: path
            for name, path in paths.items()
            if cone.holds_folder(path) and (git.cwd / path).is_dir()
        }
        only_these = ["--", *(f":(literal){path}" for path in paths.values())]
    if not paths:
        return
    copies = {name: _users_submodule(users, name, path) for name, path in paths.items()}
    for name, copy in copies.items():
        if copy.common.is_dir() and not (directory / "modules" / name).exists():
            _borrow(copy, directory / "modules" / name)
    if git.maybe(*NO_HOOKS, *_UPDATE, "--no-fetch", *only_these) is None:
        git(*NO_HOOKS, *_UPDATE, *only_these)
    for name, path in paths.items():
        if (git.cwd / path / ".git").exists():
            inner = git.at(git.cwd / path)
            inner("clean", "-qffd")
            inner("config", "include.path", str(own.push_ban))
            check_out(inner, directory / "modules" / name, own, copies[name])


def digest(own: OwnGit) -> str:
    """A digest of the submodules' refs, config, hooks and stash, to tell if a job changed any."""
    found = hashlib.sha256()
    for folder, subfolders, names in os.walk(own.directory / "modules"):
        skipped = _CHANGED_BY_A_CHECKOUT if "config" in names else set()
        subfolders[:] = sorted(set(subfolders) - skipped)
        links = [name for name in subfolders if Path(folder, name).is_symlink()]
        for name in sorted({*names, *links} - skipped):
            found.update(ascii((folder, name, folders.read(Path(folder, name)))).encode())
    return found.hexdigest()


def _paths_by_name(git: Git) -> dict[str, str]:
    if not (git.cwd / ".gitmodules").is_file():
        return {}
    paths = {}
    for entry in config.read(git, "--file=.gitmodules"):
        if entry.key.startswith("submodule.") and entry.key.endswith(".path"):
            name = entry.key.removeprefix("submodule.").removesuffix(".path")
            if _stays_inside(name) and _stays_inside(entry.value):
                paths[name] = entry.value
    return paths


def _stays_inside(path: str) -> bool:
    parts = Path(path).parts
    return bool(parts) and not os.path.isabs(path) and ".." not in parts


def _users_submodule(users: UsersCopy, name: str, path: str) -> UsersCopy:
    if users.checkout and (users.checkout / path / ".git").exists():
        git = users.git.at(users.checkout / path)
        common = git.maybe("rev-parse", "--path-format=absolute", "--git-common-dir")
        if common:
            return UsersCopy(git, git.cwd, Path(common))
    # After `git submodule deinit`, only its git directory is left.
    common_folder = users.common / "modules" / name
    git = users.git.at_git_directory(common_folder).using(GIT_WORK_TREE=str(common_folder))
    return UsersCopy(git, None, common_folder)


def _borrow(users: UsersCopy, directory: Path) -> None:
    """Make the git directory that `git submodule update` would otherwise clone."""
    taken = snapshot.take(users.git, users.common)
    entries = [*config.copied(taken.config, with_push_urls=False), Entry("core.bare", "false")]
    contents = snapshot.contents_of_copy(taken, entries)
    head = users.git.commit_of("HEAD")
    if head is None:
        return
    contents["HEAD"] = folders.File(f"{head}\n".encode())
    directory.parent.mkdir(parents=True, exist_ok=True)
    folders.mirror(directory, contents)
