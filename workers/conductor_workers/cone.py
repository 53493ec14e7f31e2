"""A cone: the part of a tree that a sparse worktree holds, and git's file of patterns for it."""

import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conductor_workers import folders
from conductor_workers.folders import Contents, File

FILE_NAME = "sparse-checkout"
_ONLY_FILES_AT_THE_TOP = ["/*", "!/*/"]
_FOLDER_PATTERN = re.compile(r"/((?:[^\\*?\[]|\\.)+)/")
_NOT_ITS_SUBFOLDERS = re.compile(r"!(/.+/)\*/")


@dataclass(frozen=True)
class Cone:
    """All that is in `folders`, and the files that lie directly in a folder above one of them."""

    folders: frozenset[str]

    @cached_property
    def _parents(self) -> set[str]:
        return {parent for folder in self.folders for parent in _folders_above(folder)}

    def holds_folder(self, folder: str) -> bool:
        return folder in self.folders or not self.folders.isdisjoint(_folders_above(folder))

    def holds_file(self, path: str) -> bool:
        folder = posixpath.dirname(path)
        return folder == "" or folder in self._parents or self.holds_folder(folder)

    def widened_to(self, paths: Iterable[str]) -> "Cone":
        """Add the folder of each file that it lacks."""
        more = {posixpath.dirname(path) for path in paths if not self.holds_file(path)}
        return Cone(self.folders | more)

    def clashes(self, new_files: Iterable[str], tracked: Iterable[str]) -> list[str]:
        """The new files that are in place of a folder that it leaves out, or below such a file."""
        absent_files = {path for path in tracked if not self.holds_file(path)}
        nearest = {path.rpartition("/")[0] for path in absent_files}
        absent_folders = nearest.union(*map(_folders_above, nearest))
        return [
            path
            for path in new_files
            if path in absent_folders or not absent_files.isdisjoint(_folders_above(path))
        ]

    def as_info_folder(self) -> Contents:
        """The contents of `info` in a worktree's git directory, as git itself would write them."""
        lines = list(_ONLY_FILES_AT_THE_TOP)
        for folder in sorted(self._parents | self.folders):
            if self.holds_folder(posixpath.dirname(folder)):
                continue
            pattern = "/" + re.sub(r"[\\*?\[]", r"\\\g<0>", folder) + "/"
            lines.append(pattern)
            if folder not in self.folders:
                lines.append(f"!{pattern}*/")
        return {FILE_NAME: File(os.fsencode("\n".join([*lines, ""])))}


def of_setting(sparse_checkout: Iterable[str]) -> Cone | None:
    """None stands for the whole tree."""
    named = frozenset(sparse_checkout)
    return Cone(named) if named else None


def read(directory: Path) -> Cone | None:
    """The cone in a worktree's git directory. None if it has no patterns, or other ones."""
    file = folders.read(directory / "info" / FILE_NAME)
    if not isinstance(file, File):
        return None
    lines = os.fsdecode(file.content).removesuffix("\n").split("\n")
    if lines[:2] != _ONLY_FILES_AT_THE_TOP:
        return None
    folder_by_pattern = {}
    for line in lines[2:]:
        whole = _FOLDER_PATTERN.fullmatch(line)
        only_its_files = _NOT_ITS_SUBFOLDERS.fullmatch(line)
        if whole:
            folder_by_pattern[line] = re.sub(r"\\(.)", r"\1", whole[1])
        elif only_its_files and only_its_files[1] in folder_by_pattern:
            del folder_by_pattern[only_its_files[1]]
        else:
            return None
    return Cone(frozenset(folder_by_pattern.values()))


def _folders_above(path: str) -> list[str]:
    return [path[:end] for end, letter in enumerate(path) if letter == "/"]
