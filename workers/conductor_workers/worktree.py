"""One worktree: checking a commit out in it, and reading and committing what changed."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from conductor_queue.locks import Lock, lock
from conductor_workers import cone, folders, letter_case
from conductor_workers.folders import delete, is_folder
from conductor_workers.git import NO_HOOKS, WRITE_TREE, Git, GitError, complaint, nul_separated
from conductor_workers.own_git.history import REOPENED

UNFINISHED = "Unfinished work, saved by conductor"
_LINK_PREFIX = b"gitdir: "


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
    if held and found.untracked and _has_files_in_the_way(git):
        found.clashes = held.clashes(found.untracked, git.fields("ls-files", "-z"))
    if held and absent:
        # git marks such files in the index, but a command such as `git read-tree` drops the marks.
        outside = {path for path in absent if not held.holds_file(path)}
        unchanged = outside - staged
        found.changed = [path for path in found.changed if path not in unchanged]
        found.submodules = [path for path in found.submodules if path not in unchanged]
        found.outside_the_cone = outside & staged
    return found


def _has_files_in_the_way(git: Git) -> bool:
    """Whether a file is in place of a tracked folder, or a folder in place of a tracked file."""
    return bool(git.raw("ls-files", "-z", "--killed"))


def _cone_of(git: Git) -> cone.Cone | None:
    """None unless the worktree is sparse."""
    link = folders.read(git.cwd / ".git")
    if not isinstance(link, folders.File):
        return None
    directory = os.fsdecode(link.content.removeprefix(_LINK_PREFIX).removesuffix(b"\n"))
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


def covered(path: str, kept: Collection[str]) -> bool:
    """Whether `kept` holds the path, or a folder above it."""
    parents = (path[: end + 1] for end, letter in enumerate(path) if letter == "/")
    return path in kept or any(folder in kept for folder in parents)


def git_directories(common: Path, path: Path) -> list[Path]:
    """Found from git's side, because a job may have removed the worktree's own `.git` file."""
    found = []
    for pointer in common.glob("worktrees/*/gitdir"):
        with contextlib.suppress(FileNotFoundError):
            link = os.fsdecode(pointer.read_bytes().rstrip(b"\n"))
            if os.path.normpath(pointer.parent / link) == str(path / ".git"):
                found.append(pointer.parent)
    return found


def registry_lock(common: Path) -> Lock:
    """git fails when it lists worktrees while another one is being added or removed."""
    return lock(common / "conductor/locks/worktrees")


def unregister(common: Path, path: Path) -> None:
    """Make the user's git directory forget a worktree, as it knows the slots of format 1."""
    # Not `git worktree prune`, which would also forget the user's worktrees on an unplugged disk.
    with registry_lock(common):
        for directory in git_directories(common, path):
            delete(directory)


def attach(path: Path, directory: Path) -> None:
    folders.write(path / ".git", _link_to(directory))


def reattach(git: Git, directory: Path) -> bool:
    """Put the `.git` file back if it has gone, and return whether tracked files went with it.

    Then the folder itself was deleted, which is no job's work, so those files are put back too.
    """
    link = git.cwd / ".git"
    if link.is_file() and folders.read(link) == _link_to(directory):
        return False
    # A link that is there, and differs, is from before the repository was moved.
    had_gone = not link.is_file()
    git.cwd.mkdir(parents=True, exist_ok=True)
    attach(git.cwd, directory)
    lost = git.raw("ls-files", "-z", "--deleted", "--deduplicate") if had_gone else b""
    if lost:
        # It fails for files that are in conflict, and still restores the others.
        git.run("checkout-index", "-q", "-f", "-u", "-z", "--stdin", stdin=lost)
    return bool(lost)


def _link_to(directory: Path) -> folders.File:
    return folders.File(_LINK_PREFIX + bytes(directory) + b"\n")


def has_misspelt_files(git: Git) -> bool:
    """On a disk that ignores case, a checkout does not correct the case of a name that exists."""
    if not letter_case.is_ignored(git.cwd):
        return False
    return letter_case.has_misspelt_files(git.cwd, git.fields("ls-files", "-z"))


def check_out(git: Git, commit: str, kept: Collection[str], is_sparse: bool) -> bool:
    """Make the worktree hold exactly `commit`, and besides that only what is in `kept`.

    Returns False if git cannot vouch for a file, such as one that is marked assume-unchanged.
    """
    git(*NO_HOOKS, "checkout", "-q", "-f", "--no-recurse-submodules", "--detach", commit)
    # Each entry starts with a tag: H for an ordinary file, and ? for what the index lacks,
    # which here includes ignored files and empty folders.
    listed = b"\0" + git.raw("ls-files", "-z", "-v", "--cached", "--others", "--directory")
    total = listed.count(b"\0") - 1
    ordinary = listed.count(b"\0H ")
    if is_sparse:
        # S is a file that the checkout has just found to be outside the cone.
        ordinary += listed.count(b"\0S ")
    unknown = listed.count(b"\0? ")
    if unknown:
        _delete_unknown(git, kept)
    if is_sparse and _has_files_in_the_way(git):
        # Outside the cone, neither the checkout nor the cleaning removes such a folder.
        return False
    return ordinary + unknown == total


def backdate_new_files(git: Git) -> None:
    """Date the files of a new checkout that are from this second to the end of the one before.

    git does not trust the time of a file that is from the same second as its index, and reads all
    such files again in every command. Any later edit still gives a file another time.
    """
    this_second = int(time.time()) * 10**9
    earlier = this_second - 1
    folder = os.fsencode(git.cwd) + b"/"
    for name in git.raw("ls-files", "-z").split(b"\0")[:-1]:
        # On a disk that ignores case, a file may have taken the place of another's folder.
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if os.lstat(folder + name).st_mtime_ns >= this_second:
                os.utime(folder + name, ns=(earlier, earlier), follow_symlinks=False)
    git(*NO_HOOKS, "update-index", "-q", "--ignore-submodules", "--refresh")


def _delete_unknown(git: Git, kept: Collection[str]) -> None:
    if not kept:
        git("clean", "-qffdx")
        return
    for path in status(git, ignored=True).unknown:
        if not covered(path, kept):
            delete(git.cwd / path)
            with contextlib.suppress(OSError):
                os.removedirs((git.cwd / path).parent)


def stage(git: Git, paths: Iterable[str]) -> None:
    if names := nul_separated(paths):
        # Without the last option, a file that a sparse worktree leaves out would be removed.
        options = ["--add", "--remove", "--replace", "--ignore-skip-worktree-entries"]
        git("update-index", *options, "-z", "--stdin", stdin=names)


def stage_all(git: Git, found: Status, kept: Collection[str]) -> None:
    """`git add -A`, less what is in `kept`, nested repositories and clashes."""
    # A file may still answer to a removed name: it is ignored now, or was renamed only by case.
    tracked = [path for path in [*found.changed, *found.unmerged] if path not in found.removed]
    # A file that became a folder can only be removed; its new contents are among the untracked.
    out = {
        path
        for path in tracked
        if is_folder(git.cwd / path) or (covered(path, kept) and not _in_head(git, path))
    }
    new = [path for path in found.untracked if not path.endswith("/") and not covered(path, kept)]
    clashes = set(found.clashes)
    new = [path for path in new if path not in clashes]
    unstage(git, out)
    not_to_stage = out | found.outside_the_cone
    known = [path for path in [*tracked, *found.submodules] if path not in not_to_stage]
    if new and letter_case.is_ignored(git.cwd):
        stage(git, known)
        # Only `git add` spells a new file's folders as the index has them.
        options = ["--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"]
        git("--literal-pathspecs", "add", *options, stdin=nul_separated(new))
    else:
        stage(git, [*known, *new])


def unstage(git: Git, paths: Iterable[str]) -> None:
    if names := nul_separated(paths):
        git("update-index", "--force-remove", "-z", "--stdin", stdin=names)


def _in_head(git: Git, path: str) -> bool:
    return git.maybe("cat-file", "-e", f"HEAD:{path}") is not None


def write_tree(git: Git, kept: Collection[str]) -> str:
    """Write a tree of the files as they are now.

    They are staged in a copy of the index, because a killed job may have left the index locked.
    """
    index = git("rev-parse", "--path-format=absolute", "--git-path", "index")
    with tempfile.TemporaryDirectory() as scratch:
        git = git.using(GIT_INDEX_FILE=f"{scratch}/index")
        if os.path.exists(index):
            shutil.copy2(index, f"{scratch}/index")
        stage_all(git, status(git), kept)
        return git(*WRITE_TREE)


def snapshot(git: Git, kept: Collection[str]) -> str:
    """Commit everything in the worktree.

    The commit skips hooks and signing, so it only saves the work and never lands.
    """
    head, tree = git.commit_of("HEAD"), write_tree(git, kept)
    if head and tree == git("rev-parse", f"{head}^{{tree}}"):
        return head
    parent = ["-p", head] if head else []
    return git("commit-tree", "--no-gpg-sign", "-m", UNFINISHED, *parent, tree)


def added_paths(git: Git, base: str, head: str) -> list[str]:
    """The files that any of the commits adds."""
    options = ["-z", "--format=", "--name-only", "--no-renames", "--no-show-signature"]
    return git.fields("log", *options, "--diff-filter=A", f"{base}..{head}")


def without(git: Git, base: str, head: str, kept: Collection[str]) -> str:
    """Rewrite the worker's commits without the files that `kept` covers."""
    if not kept:
        return head
    strays = {path for path in added_paths(git, base, head) if covered(path, kept)}
    if not strays:
        return head
    rewritten: dict[str, str] = {}
    with tempfile.TemporaryDirectory() as scratch:
        aside = git.using(GIT_INDEX_FILE=os.path.join(scratch, "index"))
        history = git("rev-list", "--reverse", "--topo-order", "--parents", f"{base}..{head}")
        for line in history.splitlines():
            commit, *parents = line.split()
            aside("read-tree", commit)
            unstage(aside, strays)
            form = ["--no-show-signature", "--date=raw", "--format=%an%n%ae%n%ad%n%B"]
            shown = git("log", "-1", *form, commit)
            name, email, date, message = shown.split("\n", 3)
            author = git.using(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=date)
            links = [word for parent in parents for word in ("-p", rewritten.get(parent, parent))]
            tree = aside(*WRITE_TREE)
            rewritten[commit] = author("commit-tree", *links, tree, stdin=os.fsencode(message))
    return rewritten[head]


def reopen_snapshot(git: Git) -> None:
    """If HEAD is a snapshot, turn it back into uncommitted changes."""
    if git("log", "-1", "--no-show-signature", "--format=%s") == UNFINISHED:
        git(*NO_HOOKS, "update-ref", "-m", REOPENED, "--no-deref", "HEAD", "HEAD^")


def pin_nested(git: Git, users_git: Git, ref: str, paths: Iterable[str]) -> list[str]:
    """Pin work that exists only in nested repositories and submodules, and return their paths."""
    pinned: list[str] = []
    for path in paths:
        if not (git.cwd / path / ".git").exists():
            continue
        inner = git.at(git.cwd / path)
        commit = snapshot(inner, ())
        published = ["refs/remotes", "refs/tags"]
        if inner("for-each-ref", "--count=1", "--contains", commit, *published):
            continue
        pinned.append(path.rstrip("/"))
        inner("update-ref", "refs/conductor/nested", commit)
        fetch = ["-c", "protocol.file.allow=always", "fetch", "-q", "--no-tags"]
        fetch += ["--no-recurse-submodules", "--no-write-fetch-head", "--update-shallow"]
        spec = f"+refs/conductor/nested:{ref}-nested-{len(pinned)}"
        if users_git.maybe(*fetch, str(inner.cwd), spec) is None:
            raise GitError(f"the nested repository {path} could not be saved")
    return pinned
