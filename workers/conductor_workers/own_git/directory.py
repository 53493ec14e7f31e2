"""Making a slot's own git directory, and resetting it for each job.

It is kept inside the user's, so that a job's commits outlast the loss of its worktree, and so that
the user's `includeIf "gitdir:..."` applies to it.
"""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conductor_queue import files
from conductor_workers import folders, letter_case
from conductor_workers.cone import Cone
from conductor_workers.folders import Contents, File, Untouched
from conductor_workers.git import Git
from conductor_workers.own_git import NAME, config, encoding, hooks
from conductor_workers.own_git.config import Entry
from conductor_workers.own_git.snapshot import (
    FILTER_FOLDERS,
    Snapshot,
    alternates,
    contents_of_copy,
)

HOOKS_PATH = "hooks-path"
"""Takes the place of the user's `core.hooksPath`, where that is outside the worktree."""
INSTALLED_FOLDERS = ("hooks", HOOKS_PATH, "info")
"""Where `setup` may install something that later jobs need."""
_SPARSE_CHECKOUT = (
    Entry("core.sparsecheckout", "true"),
    Entry("core.sparsecheckoutcone", "true"),
    # Most of conductor's git commands would expand a sparse index each time.
    Entry("index.sparse", "false"),
    # With it, git would not see a job's edits outside the cone.
    Entry("sparse.expectfilesoutsideofpatterns", "false"),
)


@dataclass(frozen=True)
class OwnGit:
    home: Path
    """Holds the git directory, which a job can write, and conductor's notes, which it cannot."""

    @cached_property
    def common(self) -> Path:
        return self.home / NAME

    @cached_property
    def directory(self) -> Path:
        """The part that belongs to the worktree: its HEAD, its index and its submodules."""
        return self.common / "worktrees/slot"

    @cached_property
    def push_ban(self) -> Path:
        """A config file, which the submodules include too. It is empty if the job may push."""
        return self.home / "push-ban"

    @cached_property
    def refs_at_start(self) -> Path:
        return self.home / "refs-at-start"

    @cached_property
    def installed(self) -> Path:
        return self.home / "installed"


@dataclass(frozen=True)
class Installable:
    """The parts of a git directory that `setup` may change."""

    config: list[Entry]
    folders: dict[str, Contents]


def reset(
    own: OwnGit,
    snapshot: Snapshot,
    worktree: Path,
    commit: str,
    cone: Cone | None,
    *,
    may_push: bool,
    may_sign: bool,
) -> File:
    """Drop all that an earlier job left, apart from the index and the submodules.

    The worktree must have its `.git` file already. Returns the config file as it was written.
    """
    files.make_folder(own.home.parent)
    # The user's config may hold tokens.
    own.home.mkdir(mode=0o700, exist_ok=True)
    ban = [] if may_push else config.against_pushing(snapshot.config)
    folders.write(own.push_ban, File(config.as_file(ban)))
    folders.write(own.refs_at_start, File(snapshot.packed_refs))

    entries = _config(own, snapshot, worktree, may_push, may_sign)
    if cone:
        entries += _SPARSE_CHECKOUT
    contents = contents_of_copy(snapshot, entries)
    hooks_path = hooks.folder_outside_the_worktree(snapshot.config)
    if hooks_path:
        contents[HOOKS_PATH] = hooks.calls(hooks_path)
    worktrees_part: Contents = {
        "HEAD": File(f"{commit}\n".encode()),
        "commondir": File(b"../..\n"),
        "gitdir": File(bytes(worktree / ".git") + b"\n"),
        "logs": {},
        "index": Untouched(),
        "modules": Untouched(),
    }
    if cone:
        worktrees_part["info"] = cone.as_info_folder()
    # Some versions of those filters look in the worktree's part.
    worktrees_part |= {name: contents[name] for name in FILTER_FOLDERS if name in contents}
    contents["worktrees"] = {own.directory.name: worktrees_part}
    folders.mirror(own.common, contents)
    return File(config.as_file(entries))


def follow_move(own: OwnGit, users_common: Path) -> None:
    """Borrow the user's objects from where the repository now is."""
    info = own.common / "objects/info"
    if info.is_dir() and info.resolve() == info:
        folders.write(info / "alternates", alternates(users_common))


def _config(
    own: OwnGit, snapshot: Snapshot, worktree: Path, may_push: bool, may_sign: bool
) -> list[Entry]:
    overrides = {
        "core.bare": "true",
        # The slot may be on another disk than the user's checkout.
        "core.ignorecase": str(letter_case.is_ignored(worktree)).lower(),
        # With it, git would not see a job's edits.
        "core.ignorestat": "false",
        # The reflog is how conductor finds every commit that a job made.
        "core.logallrefupdates": "true",
        # The other half of a split index would not survive a reset.
        "core.splitindex": "false",
        "include.path": os.path.relpath(own.push_ban, own.common),
    }
    if hooks.folder_outside_the_worktree(snapshot.config):
        overrides["core.hookspath"] = str(own.common / HOOKS_PATH)
    if config.last_value(snapshot.config, "lfs.storage"):
        overrides["lfs.storage"] = str(lfs_storage(snapshot))
    if not may_sign:
        overrides |= config.signing_turned_off(snapshot.config)
    overrides |= encoding.utf8_overrides(snapshot.config)
    copied = config.copied(snapshot.config, with_push_urls=may_push)
    entries = [entry for entry in copied if entry.key not in overrides]
    return entries + [Entry(key, value) for key, value in overrides.items()]


def lfs_storage(snapshot: Snapshot) -> Path:
    return snapshot.common / (config.last_value(snapshot.config, "lfs.storage") or "lfs")


def read_installable(own: OwnGit, git: Git) -> Installable:
    contents = {name: folders.read_folder(own.common / name) for name in INSTALLED_FOLDERS}
    return Installable(config.read(git, "--local"), contents)


def remember_installed(own: OwnGit, before: Installable, after: Installable) -> None:
    """Store what `setup` has added, for the jobs before which it does not run again."""
    added_entries = [entry for entry in after.config if entry not in before.config]
    added: Contents = {"config": File(config.as_file(added_entries))}
    for folder, contents in after.folders.items():
        earlier = before.folders[folder]
        added[folder] = {name: new for name, new in contents.items() if earlier.get(name) != new}
    folders.mirror(own.installed, added)


def reinstall(own: OwnGit) -> None:
    """Put what `setup` once added back into a git directory that has just been reset."""
    for folder in INSTALLED_FOLDERS:
        added = folders.read_folder(own.installed / folder)
        if added:
            folders.mirror(own.common / folder, folders.read_folder(own.common / folder) | added)
    with (own.common / "config").open("ab") as file:
        file.write((own.installed / "config").read_bytes())
