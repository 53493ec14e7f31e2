"""New files that git ignores. They do not land, but the work may need them, so they are kept."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from conductor_workers import api_tokens, litter, secret_text, worktree
from conductor_workers.git import WRITE_TREE
from conductor_workers.side_refs import IGNORED
from conductor_workers.slots import Slot, saving

MOST_FILES = 1000
MOST_BYTES = 50 * 2**20
MESSAGE = "Files that git ignores, saved by conductor"

BUILD_FOLDERS = {
    "build", "_build", "dist", "target", "out", "obj", "coverage", "htmlcov", "site", "vendor",
    "tmp", "logs", ".cache", ".build", ".svelte-kit", ".terraform", "DerivedData", "Pods",
}  # fmt: skip
PROJECT_FILES = (
    "package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "pom.xml", "Makefile",
    "build.gradle*", "CMakeLists.txt", "*.csproj", "composer.json", "mix.exs", "Package.swift",
)  # fmt: skip
"""Away from the root and from these, a folder with such a name may well be source code."""
_BUILT_FILE = re.compile(r".*\.(o|a|d|so|dylib|dll|exe|class|log|tsbuildinfo)|coverage\.\w+")


@dataclass(frozen=True)
class IgnoredFiles:
    paths: list[str] = field(default_factory=list)
    commit: str | None = None
    """Holds those that are neither huge nor secret, if there are any."""


def keep(slot: Slot, ignored: Iterable[str]) -> IgnoredFiles:
    """Pin the job's own among the files and folders that `git status` lists as ignored."""
    kept = slot.kept
    entries = [entry for entry in ignored if not worktree.covered(entry, kept)]
    paths = list(islice(_files_worth_naming(slot.path, entries), MOST_FILES))
    worth_keeping = []
    room = MOST_BYTES
    secret_values = slot.pool.secret_values() if paths else {}
    for path in paths:
        size = (slot.path / path).lstat().st_size
        if size <= room and not _is_secret(slot, path, secret_values):
            worth_keeping.append(path)
            room -= size
    if not worth_keeping:
        return IgnoredFiles(paths)
    commit = _commit(slot, worth_keeping)
    saving.keep(slot, IGNORED, commit)
    return IgnoredFiles(paths, commit)


def _files_worth_naming(root: Path, entries: list[str]) -> Iterator[str]:
    for entry in entries:
        if _is_built(root, entry) or litter.find(root, [entry]):
            continue
        path = root / entry
        if not entry.endswith("/"):
            if path.is_symlink() or (path.is_file() and os.access(path, os.R_OK)):
                yield entry
        elif os.access(path, os.R_OK | os.X_OK) and not _is_installed(path):
            with os.scandir(path) as inside:
                names = [each.name + "/" * each.is_dir(follow_symlinks=False) for each in inside]
            yield from _files_worth_naming(root, [entry + name for name in sorted(names)])


def _is_built(root: Path, entry: str) -> bool:
    *folders, name = entry.split("/")
    parent = root
    for folder in folders:
        if folder in BUILD_FOLDERS and (parent == root or _is_a_project(parent)):
            return True
        parent /= folder
    return bool(_BUILT_FILE.fullmatch(name))


def _is_a_project(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in PROJECT_FILES)


def _is_installed(folder: Path) -> bool:
    """A virtualenv, a clone or a cache, whatever its name."""
    return any((folder / name).exists() for name in ("pyvenv.cfg", ".git", "CACHEDIR.TAG"))


def _is_secret(slot: Slot, path: str, secret_values: Iterable[str]) -> bool:
    if secret_text.is_environment_file(path):
        return True
    if (slot.path / path).is_symlink():
        return False
    content = (slot.path / path).read_bytes()
    has_value = any(value.encode() in content for value in secret_values)
    return has_value or bool(secret_text.private_keys(content) or api_tokens.found_in_file(content))


def _commit(slot: Slot, paths: list[str]) -> str:
    base = slot.record.start
    with tempfile.TemporaryDirectory() as scratch:
        git = slot.git.using(GIT_INDEX_FILE=f"{scratch}/index")
        git("read-tree", base)
        worktree.stage(git, paths)
        return git("commit-tree", "--no-gpg-sign", "-m", MESSAGE, "-p", base, git(*WRITE_TREE))
