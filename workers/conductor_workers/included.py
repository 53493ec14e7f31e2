"""Copying the checkout's untracked files, such as `.env`, into a slot."""

import os
import shutil
from pathlib import Path

from conductor_workers import folders
from conductor_workers.slots import Slot


def copy_included_files(slot: Slot) -> None:
    checkout = slot.pool.checkout
    if checkout is None or not slot.pool.included:
        return
    tracked = set(slot.git.fields("ls-files", "-z"))
    in_slot = tracked.union(slot.pool.included)
    for name in slot.pool.included:
        # Behind a link that a job has made, the copy would be written outside the slot.
        stays_inside = (slot.path / name).parent.resolve().is_relative_to(slot.path)
        if name not in tracked and stays_inside:
            as_link = _is_link_that_works_in_slot(checkout, name, in_slot)
            _copy(checkout / name, slot.path / name, as_link)


def _is_link_that_works_in_slot(checkout: Path, name: str, in_slot: set[str]) -> bool:
    """True for a relative link like those of `node_modules/.bin`. Other links are followed."""
    if not (checkout / name).is_symlink():
        return False
    target = os.path.normpath(os.path.join(os.path.dirname(name), os.readlink(checkout / name)))
    if target in in_slot:
        return True
    return not target.startswith(("/", "..")) and (checkout / target).is_dir()


def _copy(source: Path, copy: Path, as_link: bool) -> None:
    if not source.exists():
        return
    if not as_link and _is_up_to_date(source, copy):
        return
    folders.delete(copy)
    copy.parent.mkdir(parents=True, exist_ok=True)
    if as_link:
        copy.symlink_to(source.readlink())
    elif source.is_dir():
        shutil.copytree(source, copy, symlinks=True)
    else:
        shutil.copy2(source, copy)


def _is_up_to_date(source: Path, copy: Path) -> bool:
    if not source.is_file() or not copy.is_file():
        return False
    original = source.stat()
    copied = copy.stat()
    return original.st_size == copied.st_size and original.st_mtime_ns == copied.st_mtime_ns
