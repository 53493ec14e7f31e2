"""What keeps any change from landing until a person approves it."""

import posixpath
import re
from collections import Counter

from conductor.config.resolver import PROJECT_ROLES
from conductor.config.settings import FILE
from conductor.git.contents import stored_pieces
from conductor.git.entries import entry_at
from conductor.git.objects import Change, Objects
from conductor.git.span import Span
from conductor.landing.screening.secrets import SecretValues, secrets_in_span
from conductor.text import listing, unique

LARGEST_FILE_MB = 50

_MARKER = re.compile(rb"^(?:<{7}|>{7})(?: .*)?\r?$", re.MULTILINE)


def findings(
    objects: Objects, change: Span, net_changes: list[Change], known: SecretValues
) -> list[str]:
    """Say what a change brings that is most likely a mistake."""
    steps = steps_of(objects, change, net_changes)
    huge = unique(file.path for changes in steps for file in changes if _is_huge(objects, file))
    links = [file.path for file in net_changes if _leaves_the_repository(objects, file)]
    found = {
        "it adds": secrets_in_span(objects, change, steps, known),
        "it leaves conflict markers in": listing(_files_with_new_markers(objects, net_changes)),
        "it adds a link that leaves the repository:": listing(links),
        f"it adds a file of over {LARGEST_FILE_MB} MB:": listing(huge),
    }
    return [f"{words} {what}" for words, what in found.items() if what]


def changed_plan(changes: list[Change], plan_path: str | None) -> list[str]:
    if any(file.path == plan_path for file in changes):
        return [f"it changes {plan_path}, the plan of its own run"]
    return []


def changed_settings(net_changes: list[Change]) -> list[str]:
    """Say which of conductor's own files a change touches, if any."""
    paths = [
        file.path
        for file in net_changes
        if file.path == FILE or file.path.startswith(f"{PROJECT_ROLES}/")
    ]
    return [f"it changes {listing(paths)}"] if paths else []


def removed_sparse_folders(objects: Objects, change: Span, folders: list[str]) -> list[str]:
    """Gates would not have a folder under its new name, and could pass for finding no tests."""
    if not folders:
        return []
    before = objects.commit(change.base).tree
    after = objects.commit(change.head).tree
    removed = [
        folder
        for folder in folders
        if entry_at(objects, before, folder) and not entry_at(objects, after, folder)
    ]
    return [f"it removes {listing(removed)}, which `sparse_checkout` names"] if removed else []


def steps_of(objects: Objects, change: Span, net_changes: list[Change]) -> list[list[Change]]:
    """The net change, and that of each commit, since all of them enter the history."""
    steps = [net_changes]
    if len(change.commits) > 1:
        for commit in change.commits:
            parents = objects.commit(commit).parents
            if len(parents) == 1:
                steps.append(objects.changes_between(parents[0], commit))
    return steps


def _files_with_new_markers(objects: Objects, changes: list[Change]) -> list[str]:
    """Markers that were there before, as in a guide to git, may stay or move."""
    markers_by_path = {file.path: _markers(objects, file, file.new) for file in changes}
    if not any(markers_by_path.values()):
        return []
    added = Counter(marker for markers in markers_by_path.values() for marker in markers)
    for file in changes:
        added -= Counter(_markers(objects, file, file.old))
    return [path for path, markers in markers_by_path.items() if added.keys() & markers]


def _markers(objects: Objects, file: Change, blob: str | None) -> list[bytes]:
    markers = []
    for piece in stored_pieces(objects, file, blob):
        if b"\0" in piece:
            # git leaves no markers in a binary file.
            return []
        if b"<<<<<<<" in piece or b">>>>>>>" in piece:
            markers += [marker.rstrip() for marker in _MARKER.findall(piece)]
    return markers


def _leaves_the_repository(objects: Objects, file: Change) -> bool:
    if not file.is_link or file.new is None:
        return False
    target = objects.read("blob", file.new).decode(errors="replace")
    reached = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), target))
    return reached.split("/")[0] in ("", "..", ".git")


def _is_huge(objects: Objects, file: Change) -> bool:
    """A file that was huge already may go on changing."""
    if file.new is None or file.is_submodule or objects.size(file.new) <= LARGEST_FILE_MB * 2**20:
        return False
    return file.old is None or objects.size(file.old) <= LARGEST_FILE_MB * 2**20
