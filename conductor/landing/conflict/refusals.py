"""What no resolution may leave, not even a person's. All else is at most a concern."""

import re
from collections import Counter
from collections.abc import Collection

from conductor.git.contents import source_code
from conductor.git.entries import content_at, file_at
from conductor.git.objects import Objects
from conductor.landing.conflict.files import TARGET, TICKET, Conflicted, content_of_side

_MARKER = re.compile(rb"^(?:[<>|]{7,}(?: [^\r\n]*)?|={7})(?=\r?$)", re.MULTILINE)
_HEADING_OF_SEVEN_LETTERS = re.compile(rb"^\w[^\r\n]{0,6}\r?\n={7}(?=\r?$)", re.MULTILINE)
_DOCUMENT_SUFFIXES = (".md", ".markdown", ".rst", ".txt", ".adoc")
_NAME_THAT_GIT_MADE_UP = re.compile(r"~(HEAD|[0-9a-f]{7,}( \(.*\))?)$")


def refusals(
    objects: Objects, conflicted: Conflicted, tree: str, unstaged: Collection[str]
) -> list[str]:
    """Name the markers that a resolution adds, and the files that it leaves undecided.

    `unstaged` are the paths that are still unmerged in the index.
    """
    problems = []
    for path, sides in conflicted.sides.items():
        resolved = content_at(objects, tree, path)
        is_untouched = file_at(objects, tree, path) == file_at(objects, conflicted.tree, path)
        # A side may hold marker-like lines of its own, as a document about merging does.
        own_markers = _markers(path, content_of_side(objects, sides, TARGET))
        own_markers += _markers(path, content_of_side(objects, sides, TICKET))
        if _markers(path, resolved) - own_markers:
            problems.append(f"conflict markers remain in {path}")
        elif resolved is not None and _NAME_THAT_GIT_MADE_UP.search(path):
            problems.append(
                f"{path} is git's name for a file that has the same path as a folder; "
                "give it a name of its own, or remove it"
            )
        elif path in unstaged and is_untouched:
            problems.append(
                f"the conflict in {path} has no markers, "
                "and the file was neither edited, removed nor staged"
            )
    return problems + _markers_in_other_files(objects, conflicted, tree)


def _markers_in_other_files(objects: Objects, conflicted: Conflicted, tree: str) -> list[str]:
    problems = []
    for file in objects.changes(conflicted.tree, tree):
        if file.path in conflicted.sides:
            continue
        added = _markers(file.path, source_code(objects, file, file.new))
        added -= _markers(file.path, source_code(objects, file, file.old))
        # By itself, a row of equals signs is more likely a rule or an underline.
        if added.keys() - {b"======="}:
            problems.append(f"it adds conflict markers to {file.path}")
    return problems


def _markers(path: str, content: bytes | None) -> Counter[bytes]:
    content = content or b""
    if path.endswith(_DOCUMENT_SUFFIXES):
        content = _HEADING_OF_SEVEN_LETTERS.sub(b"", content)
    return Counter(_MARKER.findall(content))
