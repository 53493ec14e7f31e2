"""Reading the files of a change, which may be of any size, and may be kept by Git LFS."""

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from conductor.git.objects import Change, Objects
from conductor_workers import lfs_store
from conductor_workers.git import NO_HOOKS, Git, GitError

LARGEST_SOURCE_FILE = 16 * 2**20
PIECE = 2**20

_POINTER = re.compile(
    rb"version https://git-lfs\.github\.com/spec/v1\s(?:.*\n)*?oid sha256:(?P<id>[0-9a-f]{64})\s"
)


class NotDownloaded(Exception):
    """This repository has only the LFS pointer to a file."""


def source_code(objects: Objects, change: Change, blob: str | None) -> bytes:
    """One side of a change, whole. Empty if that is no file, or too large to be written by hand."""
    if blob is None or change.is_submodule or objects.size(blob) > LARGEST_SOURCE_FILE:
        return b""
    return objects.read("blob", blob)


def stored_pieces(objects: Objects, change: Change, blob: str | None) -> Iterator[bytes]:
    """One side of a change as git stores it, in pieces that end where lines do."""
    if blob is None or change.is_submodule:
        return
    if objects.size(blob) <= PIECE:
        yield objects.read("blob", blob)
        return
    with tempfile.TemporaryFile() as file:
        objects.git.into_file(file, "cat-file", "blob", blob)
        file.seek(0)
        yield from _pieces_of(file)


def published_pieces(objects: Objects, change: Change, blob: str | None) -> Iterator[bytes]:
    """All that a push gives away of one side of a change. For an LFS pointer, its file too."""
    for piece in stored_pieces(objects, change, blob):
        pointer = _POINTER.match(piece) if len(piece) < lfs_store.LARGEST_POINTER else None
        if pointer:
            with _lfs_file(objects, piece, pointer["id"].decode()).open("rb") as file:
                yield from _pieces_of(file)
        yield piece


def _lfs_file(objects: Objects, pointer: bytes, id: str) -> Path:
    path = lfs_store.path_in(lfs_store.folder(objects.git, objects.common), id)
    if not path.is_file():
        _download(objects.git, pointer)
    if not path.is_file():
        raise NotDownloaded
    return path


def _download(git: Git, pointer: bytes) -> None:
    """Have Git LFS store the file, even if it is set to skip downloads."""
    git = git.using(GIT_LFS_SKIP_SMUDGE="0")
    every_path = ["-c", "lfs.fetchinclude=", "-c", "lfs.fetchexclude="]
    # A queue's remote need not be `origin`, which is the only one that Git LFS would ask.
    every_remote = ["-c", "lfs.remote.searchall=true"]
    smudge = [*every_path, *every_remote, "lfs", "smudge"]
    with open(os.devnull, "wb") as unused:
        try:
            # Git LFS would otherwise install its hooks in the repository.
            git.into_file(unused, *NO_HOOKS, *smudge, stdin=pointer)
        except GitError:
            raise NotDownloaded from None


def _pieces_of(file: IO[bytes]) -> Iterator[bytes]:
    while piece := file.read(PIECE):
        yield piece + file.readline(PIECE)
