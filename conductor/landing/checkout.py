"""The user's checkouts of a branch: finding them, what is in the way, and updating their files."""

import contextlib
import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from conductor.git.objects import Change, Objects
from conductor.git.repository import Repo
from conductor.state.paths import worktrees
from conductor_workers.git import Git, nul_separated
from conductor_workers.worktree import git_directories, registry_lock

OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
    "sequencer": "cherry-pick or revert",
}
_MARKED = re.compile(rb"\0([hsS]) 100\d+ (\w+) 0\t([^\0]+)")


@dataclass(frozen=True)
class Checkout:
    git: Git
    directory: Path

    def operation(self) -> str | None:
        """What the user is in the middle of."""
        for marker, name in OPERATIONS.items():
            if (self.directory / marker).exists():
                return name
        if (self.directory / "reftable").exists():
            # With reftable, these two are refs and not files.
            for marker in ("CHERRY_PICK_HEAD", "REVERT_HEAD"):
                if self.git.commit_of(marker):
                    return OPERATIONS[marker]
        return None

    def dirty(self, among: Collection[Change] = ()) -> set[str]:
        """Return the tracked files that are edited, staged or deleted.

        If `among` names only a few changes, git looks at just those files, which is faster.
        """
        git = self.git.using(GIT_LITERAL_PATHSPECS="1", GIT_OPTIONAL_LOCKS="0")
        paths = ["--", *(change.path for change in among if len(among) <= 50)]
        options = ["--porcelain", "-z", "-uno", "--no-renames", "--ignore-submodules=all"]
        listed = git.fields("status", *options, *paths)
        found = {line[3:] for line in listed}
        # `status` does not look at files that are marked assume-unchanged or skip-worktree.
        index = git.raw("ls-files", "-z", "-v", "--stage", *paths)
        for tag, blob, name in _MARKED.findall(b"\0" + index):
            if os.path.lexists(git.cwd / (path := os.fsdecode(name))):
                found |= {path} if git.maybe("hash-object", "--", path) != blob.decode() else set()
            elif tag == b"h":
                found.add(path)
        return found

    def in_the_way(self, changes: list[Change], dirty: Collection[str]) -> list[str]:
        """Return the user's files that the changes would overwrite or bring back.

        git's own check misses ignored files, which it overwrites, and deleted ones, which it
        brings back.
        """
        leaving = {change.path for change in changes if change.new is None}
        found = [change.path for change in changes if change.path in dirty]
        for change in changes:
            if change.old is None:
                found += [path for path in dirty if path.startswith(f"{change.path}/")]
                found += [path for path in self._occupying(change) if path not in leaving]
        return list(dict.fromkeys(found))

    def _occupying(self, change: Change) -> list[str]:
        root, parts = self.git.cwd, change.path.split("/")
        for depth in range(1, len(parts) + 1):
            path = os.path.join(root, *parts[:depth])
            if not os.path.lexists(path):
                return []
            if os.path.islink(path) or not os.path.isdir(path):
                return ["/".join(parts[:depth])]
        entries = (root / change.path).rglob("*")
        inside = (entry for entry in entries if entry.is_symlink() or not entry.is_dir())
        return [] if change.is_submodule else [str(entry.relative_to(root)) for entry in inside]

    def undo_update(self, changes: list[Change], objects: Objects, began: float) -> None:
        """Undo what an interrupted update wrote. A file that was edited since is left alone."""
        entries = (line.partition("\t") for line in self.git.fields("ls-files", "-z", "--stage"))
        staged = {path: details.split()[1] for details, _, path in entries}
        if ours := [change.path for change in changes if staged.get(change.path) == change.new]:
            options = ["-q", "HEAD", "--pathspec-from-file=-", "--pathspec-file-nul"]
            self.git("--literal-pathspecs", "reset", *options, stdin=nul_separated(ours))
        written = {change.path for change in changes if self._is_ours(change, objects, began)}
        for path in written:
            with contextlib.suppress(OSError):
                (self.git.cwd / path).unlink()
                os.removedirs((self.git.cwd / path).parent)
        present = {line[2:] for line in self.git.fields("ls-files", "-z", "-t") if line[0] == "H"}
        if back := nul_separated(written & present):
            self.git("checkout-index", "-q", "-u", "-z", "--stdin", stdin=back)

    def _is_ours(self, change: Change, objects: Objects, began: float) -> bool:
        """Whether the file is missing, or holds all or the start of what the update was writing."""
        file = self.git.cwd / change.path
        if change.is_submodule or not (file.is_symlink() or file.is_file()):
            return not change.is_submodule
        if change.new is None or file.lstat().st_ctime < began:
            return False
        content = os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()
        if objects.read("blob", change.new).startswith(content):
            if change.old is None or change.old == change.new:
                return True
            return content != objects.read("blob", change.old)
        return not file.is_symlink() and self.git("hash-object", "--", change.path) == change.new

    def run_post_merge(self, old: str, timeout: float) -> None:
        hook = self.git.cwd / self.git("rev-parse", "--git-path", "hooks/post-merge")
        in_config = self.git.maybe("config", "--get-regexp", r"^hook\..*\.event$", "^post-merge$")
        if in_config or os.access(hook, os.X_OK):
            self.git.run("update-ref", "ORIG_HEAD", old)
            self.git.run(
                "hook", "run", "--ignore-missing", "post-merge", "--", "0", timeout=timeout
            )


class NotNow(Exception):
    """The target cannot move at the moment, and no ticket is to blame."""


def checkouts(repo: Repo, branch: str) -> list[Checkout]:
    """Return the worktrees that are on the branch.

    Raises NotNow if a merge, rebase or the like is in progress on it.
    """
    ref = f"refs/heads/{branch}"
    with registry_lock(repo.common):
        output = repo.git.raw("worktree", "list", "--porcelain", "-z")
    listed = os.fsdecode(output).split("\0\0")[:-1]
    found = []
    for index, (first, *details) in enumerate(record.split("\0") for record in listed):
        path, on_branch = Path(first.removeprefix("worktree ")), f"branch {ref}" in details
        if not on_branch and ("detached" not in details or path.parent == worktrees(repo)):
            continue
        if index == 0:
            path = _main_worktree(repo, path)
        directories = [repo.common] if index == 0 else git_directories(repo.common, path)
        if not directories or not (on_branch or path.is_dir()):
            continue
        if not path.is_dir():
            # If it was only moved, its next `git commit -a` would revert the landing.
            remedy = "run `git worktree repair` or `prune`"
            raise NotNow(f"{branch} is checked out in {path}, which is gone; {remedy}")
        checkout = Checkout(repo.git.at(path), directories[0])
        if on_branch or _left_for_now(directories[0], branch):
            operation = checkout.operation()
            if operation:
                raise NotNow(f"a {operation} of {branch} is in progress in {path}")
        if on_branch:
            found.append(checkout)
    return found


def _main_worktree(repo: Repo, listed: Path) -> Path:
    """Return the path of the main checkout.

    Where the git directory is apart from its checkout, as in a submodule, git lists the git
    directory instead.
    """
    if listed != repo.common:
        return listed
    if repo.checkout and Path(repo.git("rev-parse", "--absolute-git-dir")) == repo.common:
        return repo.checkout
    if top := repo.git.at(repo.common).maybe("rev-parse", "--show-toplevel"):
        return Path(top)
    raise NotNow("the main checkout cannot be found from here; run conductor in it")


def _left_for_now(directory: Path, branch: str) -> bool:
    """A rebase or bisect detaches HEAD, so that its branch only looks free."""
    for name in ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"):
        file = directory / name
        if file.exists():
            ref = os.fsdecode(file.read_bytes()).strip()
            if ref.removeprefix("refs/heads/") == branch:
                return True
    return False
