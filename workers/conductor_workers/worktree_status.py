"""What has changed in a worktree, less what only looks changed."""

import contextlib
import os
from dataclasses import dataclass, field

from conductor_workers import cone, folders, letter_case
from conductor_workers.git import Git, GitError, complaint

LINK_PREFIX = b"gitdir: "
"""A worktree's `.git` file has this, and then the path of its git directory."""


@dataclass
class Status:
    head: str = ""
    on_branch: bool = False
    changed: list[str] = field(default_factory=list)
    unmerged: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
    """Files, and with a final slash, nested repositories."""
    ignored: list[str] = field(default_factory=list)
    """Files, and with a final slash, folders. Only if they were asked for."""
    submodules: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    """Those of `changed` that HEAD lacks."""
    removed: set[str] = field(default_factory=set)
    """Those of `changed` that have been taken out of the index."""
    outside_the_cone: set[str] = field(default_factory=set)
    """Those of `changed` that have changed in the index, and that a sparse worktree lacks."""
    clashes: list[str] = field(default_factory=list)
    """Those of `untracked` whose staging would delete files that a sparse worktree lacks."""

    @property
    def unknown(self) -> list[str]:
        """All that is not in the index."""
        return [*self.untracked, *self.ignored]


def status(git: Git, ignored: bool = False) -> Status:
    found = Status()
    edited = set()
    staged = set()
    absent = set()
    options = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"]
    options += ["--ignore-submodules=none", "-uall"]
    options.append("--ignored=matching" if ignored else "--ignored=no")
    for line in _status_lines(git, options):
        if line.startswith("# branch.oid "):
            found.head = line.split()[2]
        elif line.startswith("# branch.head "):
            found.on_branch = line != "# branch.head (detached)"
        elif line[0] == "1":
            path = line.split(" ", 8)[8]
            (found.submodules if line[5] == "S" else found.changed).append(path)
            if "A" in line[2:4]:
                found.added.append(path)
            if line[2] == "D":
                found.removed.add(path)
            if line[2:4] == ".M":
                edited.add(path)
            if line[2] != ".":
                staged.add(path)
            if line[3] == "D":
                absent.add(path)
        elif line[0] == "u":
            found.unmerged.append(line.split(" ", 10)[10])
        elif line[0] == "?":
            found.untracked.append(line[2:])
        elif line[0] == "!":
            found.ignored.append(line[2:])
    if edited and letter_case.is_ignored(git.cwd):
        hidden = _hidden_by_a_twin(git, edited)
        found.changed = [path for path in found.changed if path not in hidden]
    held = _cone_of(git) if absent or found.untracked else None
    if held and found.untracked and has_files_in_the_way(git):
        found.clashes = held.clashes(found.untracked, git.fields("ls-files", "-z"))
    if held and absent:
        # git marks such files in the index, but a command such as `git read-tree` drops the marks.
        outside = {path for path in absent if not held.holds_file(path)}
        unchanged = outside - staged
        found.changed = [path for path in found.changed if path not in unchanged]
        found.submodules = [path for path in found.submodules if path not in unchanged]
        found.outside_the_cone = outside & staged
    return found


def has_files_in_the_way(git: Git) -> bool:
    """Whether a file is in place of a tracked folder, or a folder in place of a tracked file."""
    return bool(git.raw("ls-files", "-z", "--killed"))


def _cone_of(git: Git) -> cone.Cone | None:
    """None unless the worktree is sparse."""
    link = folders.read(git.cwd / ".git")
    if not isinstance(link, folders.File):
        return None
    directory = os.fsdecode(link.content.removeprefix(LINK_PREFIX).removesuffix(b"\n"))
    held = cone.read(git.cwd / directory)
    # `git sparse-checkout disable` leaves the patterns behind.
    if held is None or git.optional("config", "--type=bool", "core.sparseCheckout") != "true":
        return None
    return held


def _hidden_by_a_twin(git: Git, edited: set[str]) -> set[str]:
    """The files that only look edited, because the disk has given their place to another.

    That one is tracked too, and its name differs only by case.
    """
    spellings = letter_case.Spellings(git.cwd)
    misspelt = {path for path in edited if spellings.of(path) != path}
    if not misspelt:
        return set()
    tracked = set(git.fields("ls-files", "-z"))
    return {path for path in misspelt if spellings.of(path) in tracked}


def _status_lines(git: Git, options: list[str]) -> list[str]:
    """git only warns of a folder that it cannot read, and then leaves its files out."""
    in_english = git.using(LANGUAGE="C")
    done = in_english.run("status", *options)
    if b"Permission denied" in done.stderr:
        with contextlib.suppress(PermissionError):
            folders.unlock(git.cwd)
        done = in_english.run("status", *options)
    if done.returncode or b"could not open directory" in done.stderr:
        raise GitError(complaint(done))
    return os.fsdecode(done.stdout).split("\0")[:-1]
