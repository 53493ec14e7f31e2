"""A conflict, really checked out in a worktree, and the commit that resolves it."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from conductor.config.settings import Settings
from conductor.git.objects import Objects
from conductor.git.pick import Span, as_one
from conductor_workers import worktree
from conductor_workers.git import Git, GitError, complaint, nul_separated


@dataclass(frozen=True)
class Conflicted:
    tip: str
    change: Span
    sides: dict[str, dict[int, str]]
    """Each path in conflict with its blobs by stage: 1 is the base, 2 the target and 3 the ticket."""
    rebuilt: list[str]
    tree: str
    """The files as they were checked out, markers and all."""


def commands_for(settings: Settings, path: str) -> list[str]:
    from pathspec import GitIgnoreSpec

    rules = settings.regenerate.items()
    return [
        command
        for pattern, command in rules
        if GitIgnoreSpec.from_lines([pattern]).match_file(path)
    ]


def to_rebuild(objects: Objects, settings: Settings, change: Span, onto: str) -> list[str]:
    """Generated files that both sides changed. Even a clean merge of one need not be what its tool would write."""
    if not settings.regenerate:
        return []
    theirs = objects.changes_between(change.base, change.head)
    generated = {
        entry.path: entry.new
        for entry in theirs
        if entry.new and commands_for(settings, entry.path)
    }
    ours = objects.changes_between(change.base, onto) if generated else []
    return [
        entry.path
        for entry in ours
        if entry.new and generated.get(entry.path, entry.new) != entry.new
    ]


def check_out(
    git: Git, objects: Objects, settings: Settings, change: Span, tip: str, kept: Collection[str]
) -> Conflicted:
    """`git` is in a clean worktree at `tip`. Generated files are left as the target has them."""
    style = ["-c", "merge.conflictStyle=diff3", "-c", "rerere.enabled=false"]
    whole = replace(
        as_one(objects, change), tree=objects.commit(change.head).tree, parents=(change.base,)
    )
    done = git.run(
        *worktree.NO_HOOKS,
        *style,
        "cherry-pick",
        "--no-commit",
        objects.write_commit(whole, sign=False),
    )
    if done.returncode not in (0, 1):
        raise GitError(complaint(done))
    if rebuilt := to_rebuild(objects, settings, change, tip):
        options = ["--pathspec-from-file=-", "--pathspec-file-nul"]
        git(
            *worktree.NO_HOOKS,
            "--literal-pathspecs",
            "checkout",
            "-q",
            tip,
            *options,
            stdin=nul_separated(rebuilt),
        )
    return Conflicted(tip, change, unmerged(git), rebuilt, worktree.write_tree(git, kept))


def unmerged(git: Git) -> dict[str, dict[int, str]]:
    sides: dict[str, dict[int, str]] = {}
    for line in git.fields("ls-files", "-z", "--unmerged"):
        details, _, path = line.partition("\t")
        sides.setdefault(path, {})[int(details[-1])] = details.split()[1]
    return sides


def with_files(git: Git, tree: str, paths: list[str]) -> str:
    """`tree` with these paths as the worktree now has them."""
    git("read-tree", tree)
    worktree.stage(git, paths)
    return git("write-tree")


def commit(objects: Objects, conflicted: Conflicted, tree: str, remarks: list[str]) -> str:
    """The ticket's net change on the tip. It is signed, like any ticket, when it is picked."""
    whole = as_one(objects, conflicted.change)
    message = whole.message + b"\n" + "\n".join(remarks).encode(errors="replace") + b"\n"
    return objects.write_commit(
        replace(whole, tree=tree, parents=(conflicted.tip,), message=message), sign=False
    )
