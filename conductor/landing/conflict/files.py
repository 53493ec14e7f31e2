"""A conflict, really checked out in a workspace, and the commit that resolves it."""

from dataclasses import dataclass, replace

from conductor.config.settings import Settings
from conductor.git import trailers
from conductor.git.changelogs import is_changelog
from conductor.git.entries import entry_at, with_files
from conductor.git.history import history_since
from conductor.git.objects import Objects
from conductor.git.pick import as_one
from conductor.git.span import Span
from conductor.git.trees import merge_with_git
from conductor.landing.conflict.generated import files_to_rebuild
from conductor.landing.own_change import OwnChanges
from conductor.landing.target import Target
from conductor_queue.ticket import Ticket
from conductor_workers import litter, worktree
from conductor_workers.git import NO_HOOKS, Git, GitError, complaint, nul_separated
from conductor_workers.workspace import Workspace

BASE = 1
TARGET = 2
TICKET = 3
Sides = dict[int, str]
"""A file's blobs by git's stage: BASE, TARGET and TICKET."""


@dataclass(frozen=True)
class Conflicted:
    tip: str
    change: Span
    sides: dict[str, Sides]
    """By the path of each file in conflict."""
    rebuilt: list[str]
    tree: str
    """The files as they were checked out, markers and all."""
    marked_tree: str
    """The same merge, with the markers that `hunks` reads."""
    is_folder_split: bool = False
    """git has found a conflict, and names no file."""


def unlanded_span(objects: Objects, ticket: Ticket, target: Target, tip: str) -> Span:
    """The ticket's own commits that the tip lacks."""
    landed = history_since(objects.git, tip, [ticket.base]).landed_commits(objects.git, tip)
    return OwnChanges(objects, target, tip).of(ticket, landed)


def check_out_conflict(
    workspace: Workspace, objects: Objects, settings: Settings, change: Span
) -> Conflicted:
    """Apply a change to a workspace at the tip. Generated files stay as the target has them."""
    git = workspace.git
    tip = workspace.spec.commit
    tree = objects.commit(change.head).tree
    squashed = replace(as_one(objects, change), tree=tree, parents=(change.base,))
    commit = objects.write_commit(squashed, sign=False)
    rebuilt = files_to_rebuild(objects, settings, change, tip)
    marked_tree, conflicts = merge_with_git(objects, change.base, tip, change.head)
    workspace.widen_to([*rebuilt, *(conflicts or [])])
    style = ["-c", "merge.conflictStyle=diff3", "-c", "rerere.enabled=false"]
    done = git.run(*NO_HOOKS, *style, "cherry-pick", "--no-commit", commit)
    if done.returncode not in (0, 1):
        raise GitError(complaint(done))

    _take_files(git, tip, rebuilt)
    changelogs = [path for path in unmerged_files(git) if is_changelog(path)]
    _take_files(git, marked_tree, [path for path in changelogs if path not in (conflicts or [])])
    sides = unmerged_files(git)
    tree = workspace.write_tree()
    return Conflicted(tip, change, sides, rebuilt, tree, marked_tree, conflicts == [])


def _take_files(git: Git, source: str, paths: list[str]) -> None:
    if paths:
        checkout = ["checkout", "-q", source, "--pathspec-from-file=-", "--pathspec-file-nul"]
        git(*NO_HOOKS, "--literal-pathspecs", *checkout, stdin=nul_separated(paths))


def unmerged_files(git: Git) -> dict[str, Sides]:
    files: dict[str, Sides] = {}
    for line in git.fields("ls-files", "-z", "--unmerged"):
        details, _, path = line.partition("\t")
        _, blob, stage = details.split()
        files.setdefault(path, {})[int(stage)] = blob
    return files


def content_of_side(objects: Objects, sides: Sides, stage: int) -> bytes | None:
    """One side's content, or a submodule's commit id. None if that side has no such file."""
    if stage not in sides:
        return None
    done = objects.git.run("cat-file", "blob", sides[stage])
    if done.returncode:
        return sides[stage].encode()
    return done.stdout


def resolved_tree(
    workspace: Workspace, objects: Objects, conflicted: Conflicted
) -> tuple[str, list[str]]:
    """Store the files as they now are. Also return the litter that was left out, as of tests."""
    tree = workspace.write_tree()
    changes = objects.changes(conflicted.tree, tree)
    new = [file.path for file in changes if not file.old and file.path not in conflicted.sides]
    found = set()
    for path in litter.find(workspace.path, new):
        # A project that already tracks such a folder means to.
        if entry_at(objects, conflicted.tree, path.rstrip("/")) is None:
            found.add(path)
    if not found:
        return tree, []
    left_out = dict.fromkeys(path for path in new if worktree.covered(path, found))
    return with_files(objects, tree, left_out), sorted(found)


def commit_resolution(objects: Objects, conflicted: Conflicted, tree: str, remarks: str) -> str:
    """Commit the ticket's net change on the tip. Like any ticket, it is signed when picked."""
    squashed = as_one(objects, conflicted.change)
    message = trailers.with_paragraph(squashed.message, remarks)
    parents = (conflicted.tip, *conflicted.change.merged)
    resolution = replace(squashed, tree=tree, parents=parents, message=message)
    return objects.write_commit(resolution, sign=False)
