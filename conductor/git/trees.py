"""Three-way merges of trees, away from any checkout.

libgit2's merge is never used, because its result can silently differ from git's.
"""

import os
import tempfile
from pathlib import Path

from conductor.git import hunks, merge_folder
from conductor.git.changelogs import is_changelog, join_entries
from conductor.git.entries import Entry, file_at, with_files, write_blob
from conductor.git.objects import FOLDER, Objects
from conductor_workers.git import Git, GitError, complaint, config_variables

DOCUMENT_MODE = "100644"


def merge(objects: Objects, base: str, onto: str, theirs: str) -> str | list[str]:
    """Return the tree of `onto` with the change `base..theirs`, or else the paths in conflict.

    `base`, `onto` and `theirs` are commits.
    """
    trees = [objects.commit(commit).tree for commit in (base, onto, theirs)]
    if tree := splice(objects, *trees):
        return tree
    tree, conflicts = merge_with_git(objects, base, onto, theirs)
    return tree if conflicts is None else conflicts


def splice(objects: Objects, base: str, ours: str, theirs: str) -> str | None:
    """Merge trees whose sides change different entries.

    Return None for anything else, including whatever could involve a rename.
    """
    if ours == base or theirs == base:
        return theirs if ours == base else ours
    if objects.odb is None:
        return None
    merged = dict(objects.tree(ours))
    grew = False
    for name, (was, new) in objects.differences(base, theirs).items():
        mine = merged.get(name)
        entries = (was, mine, new)
        if mine == was:
            if new is None:
                del merged[name]
                continue
            grew = grew or was is None or was[:6] != new[:6]
            merged[name] = new
        elif was and mine and new and all(entry and entry.startswith(FOLDER) for entry in entries):
            inner = splice(objects, objects.id_of(was), objects.id_of(mine), objects.id_of(new))
            if inner is None:
                return None
            merged[name] = FOLDER + name + b"\0" + bytes.fromhex(inner)
        else:
            return None
    if not merged:
        return None
    if grew:
        merged = dict(sorted(merged.items(), key=_git_order))
    return objects.write_tree(merged)


def _git_order(item: tuple[bytes, bytes]) -> bytes:
    """git sorts a folder as if its name ended with a slash."""
    name, entry = item
    if entry.startswith(FOLDER):
        return name + b"/"
    return name


def merge_with_git(
    objects: Objects, base: str, onto: str, theirs: str
) -> tuple[str, list[str] | None]:
    """Return the merged tree, and the paths in conflict or None if the merge is clean.

    A changelog to which both sides only added entries is no conflict. `hunks` reads the others.
    """
    tree, conflicts = _merge_tree(objects, base, onto, theirs)
    joined = {}
    for path in filter(is_changelog, conflicts or []):
        entry = _join_changelog(objects, path, tree, [base, onto, theirs])
        if entry:
            joined[path] = entry
    if not joined:
        return tree, conflicts
    left = [path for path in conflicts or [] if path not in joined]
    return with_files(objects, tree, joined), left or None


def _join_changelog(objects: Objects, path: str, merged: str, commits: list[str]) -> Entry | None:
    trees = [merged, *(objects.commit(commit).tree for commit in commits)]
    contents = []
    for tree in trees:
        entry = file_at(objects, tree, path)
        # A link or a program is no changelog, whatever its name.
        if entry is None or entry.mode != DOCUMENT_MODE:
            return None
        contents.append(objects.read("blob", entry.id))
    with_markers, base, target, ticket = contents
    joined = join_entries(hunks.parse(with_markers), base, target, ticket)
    if joined is None:
        return None
    return Entry(DOCUMENT_MODE, write_blob(objects, joined))


def _merge_tree(
    objects: Objects, base: str, onto: str, theirs: str
) -> tuple[str, list[str] | None]:
    # git 2.39 has no `--merge-base`, so stand-in commits give the base.
    sides = objects.stand_in(onto, base), objects.stand_in(theirs, base)
    paths = {file.path for side in (onto, theirs) for file in objects.changes_between(base, side)}
    drivers = _drivers_that_may_read_files(objects)
    # A driver needs the target checked out, which is slow. Only git knows whether it will call
    # one, so the first try has commands in their place that just leave a mark.
    marking = dict.fromkeys(drivers, ": >../called")
    with tempfile.TemporaryDirectory() as scratch:
        git = merge_folder.git_in(objects, Path(scratch))
        merge_folder.write_attributes(objects, onto, paths, git.cwd)
        merged = _run_merge_tree(objects, git.using(**config_variables(git.env, marking)), sides)
        if not Path(scratch, "called").exists():
            return merged
    git = merge_folder.check_out_for_drivers(objects, onto, drivers.values())
    merge_folder.write_attributes(objects, onto, paths, git.cwd)
    return _run_merge_tree(objects, git, sides)


def _run_merge_tree(
    objects: Objects, git: Git, sides: tuple[str, str]
) -> tuple[str, list[str] | None]:
    options = ["--write-tree", "-z", "--name-only", "--no-messages"]
    style = ["-c", "merge.conflictStyle=diff3"]
    done = git.run(*style, "merge-tree", *options, *sides, timeout=objects.timeout)
    tree, *paths = os.fsdecode(done.stdout).split("\0")
    if done.returncode not in (0, 1) or not tree:
        raise GitError(complaint(done))
    return tree, list(filter(None, paths)) if done.returncode else None


def _drivers_that_may_read_files(objects: Objects) -> dict[str, str]:
    """Their commands, by their keys in the config."""
    listed = objects.git.optional("config", "-z", "--get-regexp", r"^merge\..*\.driver$") or ""
    commands = {}
    for entry in listed.split("\0")[:-1]:
        key, _, command = entry.partition("\n")
        commands[key] = command
    # `true` is the usual driver that keeps the target's side.
    return {key: command for key, command in commands.items() if command != "true"}
