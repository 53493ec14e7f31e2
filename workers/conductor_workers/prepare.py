"""Making a slot ready to work in: the commit, the user's included files, and `setup`."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import trio

from conductor_workers import process, worktree
from conductor_workers.git import nul_separated
from conductor_workers.slots import Slot


@dataclass(frozen=True)
class Setup:
    command: str | None = None
    inputs: tuple[str, ...] = ()
    timeout: float = 1800


async def prepare(
    slot: Slot, commit: str, setup: Setup, who: tuple[str, int], log: Path
) -> process.Exit | None:
    """Returns setup's exit if it failed. `who` is the workstream and its attempt."""
    plain = not setup.command and not slot.site.included
    if plain:
        slot.remember(kept=[])
    await slot.check_out(commit)
    if plain:
        return None
    digest = await trio.to_thread.run_sync(_furnish, slot, setup)
    failure = None
    stale = bool(setup.command) and not (setup.inputs and digest == slot.note.setup)
    if setup.command and stale:
        slot.remember(setup="")
        done = await process.shell(setup.command, slot.place(*who), log=log, timeout=setup.timeout)
        failure = None if done.ok else done
    if stale or slot.site.included:
        await trio.to_thread.run_sync(_note_what_was_made, slot, commit, "" if failure else digest)
    return failure


def stamps(slot: Slot) -> dict[str, int]:
    """When each of the files that will not be committed was last written, unless git ignores it anyway."""
    files = [path for path in slot.note.kept if not path.endswith("/")]
    asked = (
        slot.git.run("check-ignore", "-z", "--stdin", stdin=nul_separated(files)).stdout
        if files
        else b""
    )
    seen = set(files) - set(os.fsdecode(asked).split("\0"))
    return {
        path: (slot.path / path).lstat().st_mtime_ns
        for path in seen
        if os.path.lexists(slot.path / path)
    }


def inputs_digest(slot: Slot, setup: Setup) -> str:
    if not (setup.command and setup.inputs):
        return ""
    patterns = [f"--exclude={pattern}" for pattern in setup.inputs]
    listed = slot.git.raw("ls-files", "-z", "--stage", "--ignored", "--cached", *patterns)
    return hashlib.sha256(setup.command.encode() + b"\0" + listed).hexdigest()


def _furnish(slot: Slot, setup: Setup) -> str:
    if not all((slot.path / path).exists() for path in slot.note.kept):
        slot.remember(setup="")
    if slot.site.checkout and slot.site.included:
        tracked = set(slot.git.fields("ls-files", "-z"))
        present = tracked.union(slot.site.included)
        for name in slot.site.included:
            if name not in tracked:
                _copy(
                    slot.site.checkout / name,
                    slot.path / name,
                    _links_within(slot.site.checkout, name, present),
                )
    return inputs_digest(slot, setup)


def _links_within(checkout: Path, name: str, present: set[str]) -> bool:
    """A relative link that works in the slot too, like those of `node_modules/.bin`. Other links are followed."""
    if not (checkout / name).is_symlink():
        return False
    target = os.path.normpath(os.path.join(os.path.dirname(name), os.readlink(checkout / name)))
    return target in present or (
        not target.startswith(("/", "..")) and (checkout / target).is_dir()
    )


def _copy(source: Path, copy: Path, as_link: bool) -> None:
    if not source.exists():
        return
    if not as_link and source.is_file() and copy.is_file():
        theirs, ours = source.stat(), copy.stat()
        if (theirs.st_size, theirs.st_mtime_ns) == (ours.st_size, ours.st_mtime_ns):
            return
    worktree.delete(copy)
    copy.parent.mkdir(parents=True, exist_ok=True)
    if as_link:
        copy.symlink_to(source.readlink())
    elif source.is_dir():
        shutil.copytree(source, copy, symlinks=True)
    else:
        shutil.copy2(source, copy)


def _note_what_was_made(slot: Slot, commit: str, digest: str) -> None:
    found = worktree.status(slot.git, ignored=True)
    if found.changed or found.head != commit:  # Such as a lock file that the installer rewrote.
        worktree.check_out(slot.git, commit, set(found.untracked))
    slot.remember(kept=found.untracked, setup=digest)
