"""The user's hooks, as a slot's own git directory gets them."""

import os
import re
import shlex
from pathlib import Path

from conductor_workers import folders
from conductor_workers.folders import Contents, File
from conductor_workers.own_git import config

_LOOKS_UPWARDS = re.compile(rb"/\.\.|dirname.{1,6}dirname|__file__|__dirname")
"""As in `$(dirname "$0")/../../scripts/lint`."""


def folder_outside_the_worktree(entries: list[config.Entry]) -> Path | None:
    """The folder of `core.hooksPath`, if a job that installs hooks would write the user's there."""
    folder = Path(os.path.expanduser(config.last_value(entries, "core.hookspath") or ""))
    if folder.is_absolute() and folder.is_dir():
        return folder
    return None


def calls(folder: Path) -> Contents:
    """Hooks that each call the one of the same name in this folder."""
    hooks = [path for path in folder.iterdir() if path.is_file() and os.access(path, os.X_OK)]
    return {path.name: _call(path) for path in hooks}


def copies(folder: Path) -> Contents:
    """Copy a folder of hooks. A hook that may need to run from where it is, is called there."""
    contents: Contents = {}
    names = os.listdir(folder) if folder.is_dir() else []
    for name in names:
        path = folder / name
        if name.endswith(".sample") or name == ".git":
            continue
        if path.is_dir():
            contents[name] = _copies_of_subfolder(path)
        elif path.is_file():
            contents[name] = _copy_or_call(path)
    return contents


def _copies_of_subfolder(path: Path) -> Contents | folders.Link:
    if path.is_symlink():
        # It may lead anywhere, even in a circle.
        return folders.Link(os.path.realpath(path))
    return copies(path)


def _copy_or_call(path: Path) -> File:
    copy = File(path.read_bytes(), os.access(path, os.X_OK))
    finds_files_from_its_place = path.is_symlink() or _LOOKS_UPWARDS.search(copy.content)
    if copy.is_executable and finds_files_from_its_place:
        return _call(path)
    # An installer that meets a copy of its own hook replaces it, where it would chain to a call.
    return copy


def _call(path: Path) -> File:
    return File(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(path))} "$@"\n'), True)
