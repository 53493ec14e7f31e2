"""The checks on a resolution. They read git's objects only, never the resolver's word."""

import re
from collections import Counter
from collections.abc import Collection

from conductor.git.objects import Objects
from conductor.git.trees import merge_with_git
from conductor.landing.conflict.files import BASE, TARGET, TICKET, Conflicted, Sides
from conductor.landing.conflict.hunks import Findings, check_hunks, has_hunks
from conductor.text import listing

_MARKER = re.compile(rb"^(?:[<>|]{7,}(?: [^\r\n]*)?|={7})(?=\r?$)", re.MULTILINE)
_NAME_THAT_GIT_MADE_UP = re.compile(r"~(HEAD|[0-9a-f]{7,}( \(.*\))?)$")


def unresolved_files(
    objects: Objects, conflicted: Conflicted, tree: str, unstaged: Collection[str]
) -> list[str]:
    """Say what no resolution may leave, not even a person's.

    `unstaged` are the paths that are still unmerged in the index.
    """
    problems = []
    for path, sides in conflicted.sides.items():
        resolved = _content(objects, tree, path)
        # A side may hold marker-like lines of its own, as a document about merging does.
        own_markers = _markers(_side(objects, sides, TARGET))
        own_markers += _markers(_side(objects, sides, TICKET))
        if _markers(resolved) - own_markers:
            problems.append(f"conflict markers remain in {path}")
        elif resolved is not None and _NAME_THAT_GIT_MADE_UP.search(path):
            problems.append(
                f"{path} is git's name for a file that met a folder; "
                "give it a name of its own, or remove it"
            )
        elif path in unstaged and resolved == _content(objects, conflicted.tree, path):
            problems.append(
                f"the conflict in {path} has no markers, "
                "and the file was neither edited, removed nor staged"
            )
    return problems


def check_resolution(
    objects: Objects, conflicted: Conflicted, tree: str, unstaged: Collection[str]
) -> Findings:
    """Check an agent's resolution, which is held to more than a person's."""
    findings = Findings(refusals=unresolved_files(objects, conflicted, tree, unstaged))
    if findings.refusals:
        return findings
    others = _other_changed_files(objects, conflicted, tree)
    if others:
        findings.refusals.append(f"it changes {listing(others)}, which had no conflict")

    change = conflicted.change
    tree_with_markers, _ = merge_with_git(objects, change.base, conflicted.tip, change.head)
    for path, sides in conflicted.sides.items():
        with_markers = _content(objects, tree_with_markers, path) or b""
        resolved = _content(objects, tree, path)
        if has_hunks(with_markers):
            original = _side(objects, sides, BASE) or b""
            findings.add(check_hunks(path, with_markers, original, resolved or b""))
        elif resolved == _side(objects, sides, TARGET):
            findings.choices.append(f"chose the target's side of {path}")
        elif resolved == _side(objects, sides, TICKET):
            findings.choices.append(f"chose the ticket's side of {path}")
    return findings


def _other_changed_files(objects: Objects, conflicted: Conflicted, tree: str) -> list[str]:
    conflicting_blobs: set[str] = set()
    for sides in conflicted.sides.values():
        conflicting_blobs.update(sides.values())
    paths = []
    for change in objects.changes(conflicted.tree, tree):
        is_in_conflict = change.path in conflicted.sides or change.path in conflicted.rebuilt
        is_a_side_moved = change.old is None and change.new in conflicting_blobs
        if not is_in_conflict and not is_a_side_moved:
            paths.append(change.path)
    return paths


def _markers(content: bytes | None) -> Counter[bytes]:
    return Counter(_MARKER.findall(content or b""))


def _side(objects: Objects, sides: Sides, stage: int) -> bytes | None:
    """One side's content, or a submodule's commit id. None if that side has no such file."""
    if stage not in sides:
        return None
    done = objects.git.run("cat-file", "blob", sides[stage])
    if done.returncode:
        return sides[stage].encode()
    return done.stdout


def _content(objects: Objects, tree: str, path: str) -> bytes | None:
    """A file's content, or a submodule's commit id. None if the tree has no such file."""
    entry = objects.git("--literal-pathspecs", "ls-tree", "--full-tree", tree, "--", path)
    if not entry:
        return None
    _, kind, id = entry.split()[:3]
    if kind == "tree":
        return None
    if kind == "commit":
        return id.encode()
    return objects.read("blob", id)
