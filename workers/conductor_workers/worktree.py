"""One worktree: checking a commit out in it, and committing what changed."""

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from conductor_queue.locks import Lock, lock
from conductor_workers import folders, letter_case
from conductor_workers.folders import delete, is_folder
from conductor_workers.git import NO_HOOKS, WRITE_TREE, Git, GitError, nul_separated
from conductor_workers.own_git.history import REOPENED
from conductor_workers.worktree_status import LINK_PREFIX, Status, has_files_in_the_way, status

UNFINISHED = "Unfinished work, saved by conductor"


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
    return folders.File(LINK_PREFIX + bytes(directory) + b"\n")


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
    if is_sparse and has_files_in_the_way(git):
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
