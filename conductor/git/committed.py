"""Files as a commit has them. What cannot be read raises GitError; it never counts as absent."""

import os
import posixpath

from conductor.git.objects import FOLDER, Objects
from conductor_workers.git import GitError

_FILE = b"100"
_LINK = b"120000 "
_MOST_LINKS = 20


class BrokenLink(GitError):
    def __init__(self, link: str, target: str, commit: str) -> None:
        super().__init__(f"{link} is a link to {target}, which {commit[:10]} does not have")
        self.link = link
        self.target = target


def read_file(objects: Objects, commit: str, path: str) -> bytes | None:
    """The file's content, or None if the commit has no file at that path."""
    entry = _find_entry(objects, commit, path)
    if entry is None or not entry.startswith(_FILE):
        return None
    return objects.read("blob", objects.id_of(entry))


def list_folder(objects: Objects, commit: str, path: str) -> list[str]:
    entry = _find_entry(objects, commit, path)
    if entry is None or not entry.startswith(FOLDER):
        return []
    return [os.fsdecode(name) for name in objects.tree(objects.id_of(entry))]


def _find_entry(objects: Objects, commit: str, path: str, links_followed: int = 0) -> bytes | None:
    """Find a path's entry in its tree, following symbolic links as a checkout would."""
    names = path.split("/")
    tree = objects.commit(commit).tree
    for depth, name in enumerate(names):
        entry = objects.tree(tree).get(os.fsencode(name))
        rest = names[depth + 1 :]
        if entry is None:
            return None
        if entry.startswith(_LINK):
            link = "/".join(names[: depth + 1])
            written = os.fsdecode(objects.read("blob", objects.id_of(entry)))
            target = posixpath.normpath(posixpath.join(posixpath.dirname(link), written))
            links_followed += 1
            is_loop = links_followed > _MOST_LINKS
            if is_loop or _find_entry(objects, commit, target, links_followed) is None:
                raise BrokenLink(link, written, commit)
            return _find_entry(objects, commit, "/".join([target, *rest]), links_followed)
        if not rest:
            return entry
        if not entry.startswith(FOLDER):
            return None
        tree = objects.id_of(entry)
    return None
