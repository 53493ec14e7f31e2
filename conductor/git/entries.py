"""Single files of a tree: looking one up, and writing a tree in which some are replaced."""

import os
import tempfile
from collections.abc import Mapping
from typing import NamedTuple

from conductor.git.objects import Objects
from conductor_workers.git import WRITE_TREE

FOLDER_MODE = "40000"
SUBMODULE_MODE = "160000"


class Entry(NamedTuple):
    mode: str
    id: str


def entry_at(objects: Objects, tree: str, path: str) -> Entry | None:
    """Symbolic links are not followed."""
    entry = Entry(FOLDER_MODE, tree)
    for name in os.fsencode(path).split(b"/"):
        stored = objects.tree(entry.id).get(name) if entry.mode == FOLDER_MODE else None
        if stored is None:
            return None
        entry = Entry(stored.partition(b" ")[0].decode(), objects.id_of(stored))
    return entry


def file_at(objects: Objects, tree: str, path: str) -> Entry | None:
    """A file, a link or a submodule, but no folder."""
    entry = entry_at(objects, tree, path)
    if entry is None or entry.mode == FOLDER_MODE:
        return None
    return entry


def content_at(objects: Objects, tree: str, path: str) -> bytes | None:
    """A file's content, a link's destination or a submodule's commit id."""
    entry = file_at(objects, tree, path)
    if entry is None:
        return None
    if entry.mode == SUBMODULE_MODE:
        return entry.id.encode()
    return objects.read("blob", entry.id)


def write_blob(objects: Objects, content: bytes) -> str:
    return objects.git("hash-object", "-w", "--stdin", stdin=content)


def with_files(objects: Objects, tree: str, files: Mapping[str, Entry | None]) -> str:
    """Write a tree with these files put in, and those that are None taken out."""
    removed = Entry("0", "00" * objects.id_size)
    orders = b""
    for path, entry in files.items():
        mode, id = entry or removed
        orders += os.fsencode(f"{mode} {id}\t{path}\0")
    with tempfile.TemporaryDirectory() as scratch:
        git = objects.git.using(GIT_INDEX_FILE=f"{scratch}/index")
        git("read-tree", tree)
        git("update-index", "-z", "--index-info", stdin=orders)
        return git(*WRITE_TREE)
