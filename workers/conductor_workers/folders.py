"""Folders that a job has had its hands on. Nothing here follows a link inside one."""

import os
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias


@dataclass(frozen=True)
class File:
    content: bytes
    is_executable: bool = False


@dataclass(frozen=True)
class Link:
    target: str


class Untouched:
    """A file or folder that `mirror` leaves as it is."""


Contents: TypeAlias = dict[str, "File | Link | Untouched | Contents"]


def is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def read(path: Path) -> File | Link | Contents | None:
    """None if there is nothing, or something else, such as a socket."""
    try:
        mode = path.lstat().st_mode
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISLNK(mode):
        return Link(os.readlink(path))
    if stat.S_ISREG(mode):
        return File(path.read_bytes(), bool(mode & stat.S_IXUSR))
    if stat.S_ISDIR(mode):
        return read_folder(path)
    return None


def read_folder(folder: Path) -> Contents:
    """Empty if it is no folder."""
    contents: Contents = {}
    if is_folder(folder):
        for name in os.listdir(folder):
            entry = read(folder / name)
            if entry is not None:
                contents[name] = entry
    return contents


def mirror(folder: Path, contents: Contents) -> None:
    """Make a folder hold exactly these contents, and write only what differs."""
    if not is_folder(folder):
        folder.unlink(missing_ok=True)
        folder.mkdir()
    for name in os.listdir(folder):
        if name not in contents:
            delete(folder / name)
    for name, wanted in contents.items():
        if isinstance(wanted, dict):
            mirror(folder / name, wanted)
        elif not isinstance(wanted, Untouched):
            write(folder / name, wanted)


def write(path: Path, wanted: File | Link) -> None:
    if read(path) == wanted:
        return
    delete(path)
    if isinstance(wanted, Link):
        path.symlink_to(wanted.target)
        return
    mode = 0o777 if wanted.is_executable else 0o666
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(wanted.content)


def delete(path: Path) -> None:
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except PermissionError:  # Go's module cache, for one, is made of read-only folders.
        unlock(path)
        shutil.rmtree(path)


def unlock(folder: Path) -> None:
    """Give the owner full access to a folder, and to every folder in it."""
    _unlock_one(folder)
    for parent, names, _ in os.walk(folder):
        for name in names:
            _unlock_one(Path(parent, name))


def _unlock_one(folder: Path) -> None:
    mode = folder.lstat().st_mode
    if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
        folder.chmod(mode | stat.S_IRWXU)
