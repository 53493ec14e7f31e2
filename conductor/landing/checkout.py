"""The user's checkouts of a branch: finding them, and what an update of their files needs."""

import contextlib
import os
import time
from dataclasses import dataclass
from pathlib import Path

from conductor.git.objects import Change, Objects
from conductor.git.repository import Repo
from conductor.landing import users_git
from conductor.state.paths import IN_MERGERS_HOOK, worktrees
from conductor_workers import letter_case
from conductor_workers.git import Git, nul_separated
from conductor_workers.worktree import git_directories, registry_lock

LONGEST_SWITCH_SECONDS = 5
OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
    "sequencer": "cherry-pick or revert",
}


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
        if letter_case.is_ignored(self.git.cwd):
            # A file that the update had renamed by case has just been deleted under its new name.
            names = {letter_case.folded(path) for path in written}
            written |= {c.path for c in changes if letter_case.folded(c.path) in names}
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
            git = self.git.using(**{IN_MERGERS_HOOK: "1"})
            git.run("hook", "run", "--ignore-missing", "post-merge", "--", "0", timeout=timeout)


class NotNow(Exception):
    """The target cannot move at the moment, and no ticket is to blame."""


class Busy(NotNow):
    """One of the user's git commands is running, so it is worth waiting."""


@dataclass(frozen=True)
class _Worktree:
    path: Path
    """As git lists it."""
    is_main: bool
    branch: str | None
    is_detached: bool


def checkouts(repo: Repo, branch: str) -> list[Checkout]:
    """Return the worktrees that are on the branch.

    Raises NotNow if a merge, rebase or the like is in progress on it.
    """
    return _on_branch(repo, _list_worktrees(repo), branch)


def idle_checkouts(repo: Repo, branch: str) -> list[Checkout]:
    """As `checkouts`, but raise Busy if the user's git is at work on the branch, or just was."""
    listed = _list_worktrees(repo)
    try:
        found = _on_branch(repo, listed, branch)
    except NotNow:
        # A rebase or merge that is still running may well end by itself.
        _refuse_if_git_is_running(repo, listed, [worktree.path for worktree in listed])
        raise
    _refuse_if_git_is_running(repo, listed, [checkout.git.cwd for checkout in found])
    for checkout in found:
        if users_git.has_just_run(checkout.directory):
            raise Busy(f"your own git commands keep running in {checkout.git.cwd}")
    return found


def checkouts_after_switches(repo: Repo, branch: str) -> list[Checkout]:
    """As `checkouts`, once any `git switch` or `git checkout` that is running has ended."""
    deadline = time.monotonic() + LONGEST_SWITCH_SECONDS
    while time.monotonic() < deadline:
        # The look at the processes comes first, so that no switch ends unseen between the two.
        switching = users_git.folders_of_switches()
        listed = _list_worktrees(repo)
        if not any(os.path.realpath(worktree.path) in switching for worktree in listed):
            return _on_branch(repo, listed, branch)
        time.sleep(0.005)
    return checkouts(repo, branch)


def _refuse_if_git_is_running(repo: Repo, listed: list[_Worktree], on_branch: list[Path]) -> None:
    others = [worktree.path for worktree in listed if worktree.path.parent != worktrees(repo)]
    for command in users_git.running_in([*others, *on_branch]):
        if command.folder in on_branch or command.verb in users_git.TAKING_A_BRANCH:
            raise Busy(f"your `git {command.verb}` is running in {command.folder}")


def _list_worktrees(repo: Repo) -> list[_Worktree]:
    with registry_lock(repo.common):
        output = repo.git.raw("worktree", "list", "--porcelain", "-z")
    listed: list[_Worktree] = []
    for record in os.fsdecode(output).split("\0\0")[:-1]:
        fields = dict(field.partition(" ")[::2] for field in record.split("\0"))
        branch = fields.get("branch", "").removeprefix("refs/heads/") or None
        listed.append(_Worktree(Path(fields["worktree"]), not listed, branch, "detached" in fields))
    return listed


def _on_branch(repo: Repo, listed: list[_Worktree], branch: str) -> list[Checkout]:
    found = []
    for worktree in listed:
        _refuse_other_spelling(repo, worktree, branch)
        path = worktree.path
        on_branch = worktree.branch == branch
        if not on_branch and (not worktree.is_detached or path.parent == worktrees(repo)):
            continue
        if worktree.is_main:
            path = _main_worktree(repo, path)
            directories = [repo.common]
        else:
            directories = git_directories(repo.common, path)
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


def _refuse_other_spelling(repo: Repo, worktree: _Worktree, branch: str) -> None:
    """Where refs are files on a disk that ignores case, `Main` moves `main` without its files."""
    other = worktree.branch
    if other is None or other == branch or letter_case.folded(other) != letter_case.folded(branch):
        return
    if letter_case.is_ignored(repo.common, "HEAD") and not (repo.common / "reftable").exists():
        raise NotNow(
            f"{worktree.path} is on {other}, which this disk cannot tell from {branch}; "
            f"spell the target {other}, or run `git switch {branch}` there"
        )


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
