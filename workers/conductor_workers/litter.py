"""What tools leave in a worktree, and nobody means to commit."""

import re
from collections.abc import Iterable
from pathlib import Path

FOLDERS = {
    "node_modules", ".pnpm-store", ".parcel-cache", ".nyc_output", ".turbo", ".next", ".nuxt",
    "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox",
    ".venv", ".ipynb_checkpoints", ".gradle",
}  # fmt: skip
FIXTURE_FOLDERS = {"fixtures", "__fixtures__", "testdata"}
"""Inside these, such files are often meant."""

_FILE = re.compile(
    r".*\.py[co]|\..*\.sw[po]|\.DS_Store|Thumbs\.db|nohup\.out|\.coverage|\.eslintcache"
    r"|(npm-debug|yarn-error|hs_err_pid\d+)\.log"
)
_CORE_DUMP = re.compile(r"core(\.\d+)?")
_ELF = b"\x7fELF"
_PATCH_SUFFIXES = (".orig", ".rej")


def find(worktree: Path, new_paths: Iterable[str]) -> set[str]:
    """The litter among new files. A folder stands for all in it, and ends in a slash."""
    found = set()
    for path in new_paths:
        folders, _, name = path.rpartition("/")
        folder = folder_of(path)
        if name == "pyvenv.cfg" and folders:
            folder = folder or f"{folders}/"
        if not FIXTURE_FOLDERS.isdisjoint((folder or folders).split("/")):
            continue
        if folder:
            found.add(folder)
        elif _FILE.fullmatch(name) or _is_left_by_a_program(worktree / path):
            found.add(path)
    return found


def folder_of(path: str) -> str | None:
    """The outermost folder of litter that the path is in."""
    names = path.split("/")[:-1]
    for depth, name in enumerate(names, 1):
        if name in FOLDERS or name.endswith(".egg-info"):
            return "/".join(names[:depth]) + "/"
    return None


def _is_left_by_a_program(file: Path) -> bool:
    """A crash's core dump, or what `patch` and merge tools put beside a file."""
    if file.suffix in _PATCH_SUFFIXES:
        return file.with_suffix("").exists()
    if not _CORE_DUMP.fullmatch(file.name) or not file.is_file():
        return False
    with file.open("rb") as content:
        return content.read(len(_ELF)) == _ELF
