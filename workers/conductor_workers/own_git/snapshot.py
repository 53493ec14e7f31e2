"""One of the user's git directories at a moment, and the files of a copy of it."""

import os
from dataclasses import dataclass
from pathlib import Path

from conductor_workers import folders
from conductor_workers.folders import Contents, File
from conductor_workers.git import Git
from conductor_workers.own_git import config, hooks

COPIED_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
COPIED_INFO = ("exclude", "attributes", "grafts")
FILTER_FOLDERS = ("git-crypt", "crypt")
"""The filters of git-crypt and transcrypt look for their files in the git directory."""


@dataclass(frozen=True)
class Snapshot:
    common: Path
    config: list[config.Entry]
    packed_refs: bytes
    symbolic_refs: dict[str, str]


def take(git: Git, common: Path) -> Snapshot:
    # The file gets no header, since GitPython refuses any that does not promise peeled tags.
    lines = []
    symbolic_refs = {}
    listed = git.raw("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *COPIED_REFS)
    for line in listed.splitlines():
        object_and_name, _, target = line.rpartition(b" ")
        if target:
            name = object_and_name.partition(b" ")[2]
            symbolic_refs[os.fsdecode(name)] = os.fsdecode(target)
        else:
            lines.append(object_and_name)
    return Snapshot(common, config.read(git), b"\n".join([*lines, b""]), symbolic_refs)


def contents_of_copy(snapshot: Snapshot, entries: list[config.Entry]) -> Contents:
    """A git directory with the snapshot's refs and hooks, and with `entries` as its config.

    It is in git's oldest layout, which gitrepository-layout(5) describes, whatever the user's is.
    """
    common = snapshot.common
    info: Contents = {}
    for name in COPIED_INFO:
        if (common / "info" / name).is_file():
            info[name] = File((common / "info" / name).read_bytes())
    contents: Contents = {
        "HEAD": File(b"ref: refs/heads/main\n"),
        "config": File(config.as_file(entries)),
        "packed-refs": File(snapshot.packed_refs),
        "refs": _loose_refs(snapshot.symbolic_refs),
        "objects": {"info": {"alternates": alternates(common)}, "pack": {}},
        "hooks": hooks.copies(common / "hooks"),
        "info": info,
    }
    for name in ("shallow", *FILTER_FOLDERS):
        copy = folders.read(common / name)
        if copy is not None:
            contents[name] = copy
    return contents


def alternates(common: Path) -> File:
    """The path is absolute, because `git clone` and Git LFS misread a relative one."""
    return File(bytes(common / "objects") + b"\n")


def _loose_refs(symbolic_refs: dict[str, str]) -> Contents:
    refs: Contents = {"heads": {}, "tags": {}}
    for name, target in symbolic_refs.items():
        *parents, last = name.split("/")[1:]
        folder = refs
        for parent in parents:
            inner = folder.setdefault(parent, {})
            assert isinstance(inner, dict), "git lets no ref be a folder of another"
            folder = inner
        folder[last] = File(os.fsencode(f"ref: {target}\n"))
    return refs
