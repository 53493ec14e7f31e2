"""Puts files into OpenCode's folder and takes them out again, touching only those that the manifest proves ours.

The manifest is written before the files, with the hashes of both the old and the new ones, so a change that is cut
off leaves every file recognisable.
"""

import contextlib
import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from conductor.config.settings import Strict
from conductor.errors import ConductorError
from conductor.plan import jsontext
from conductor.text import decode
from conductor_queue import files

MANIFEST = ".conductor-manifest.json"
# A project's manifest comes with a clone, so it must not be able to name a file anywhere else.
Name = Annotated[str, Field(pattern=r"^(agents|commands|skills)(/[^/.\x00][^/\x00]*)+\.md$")]
Folder = Annotated[str, Field(pattern=r"^(\.|agents|commands|skills(/[\w-]+)?)$")]
Action = Literal["add", "update", "remove", "keep"]
"""`keep` is a file of the user's that stands where ours would."""


class Manifest(Strict):
    hashes: dict[Name, str] = {}
    pending: dict[Name, str] | None = None
    """The hashes that an unfinished change was writing."""
    folders: list[Folder] = []
    """Those that conductor made."""
    previous: dict[Name, str] | None = None
    """The text of our files before the last change."""


def user_folder() -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return Path(os.environ.get("OPENCODE_CONFIG_DIR") or config / "opencode")


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return Manifest.model_validate(files.read(folder / MANIFEST))
    except FileNotFoundError:
        return None
    except (files.Damaged, ValidationError):
        raise ConductorError(
            f"{folder / MANIFEST} is damaged, so conductor cannot tell its own files from yours",
            "Delete it and those of conductor's files that you have not edited, then run `conductor install`.",
        ) from None


def install(
    folder: Path, wanted: Mapping[str, str], dry_run: bool = False, undoing: bool = False
) -> dict[str, Action]:
    """Make our files in `folder` be `wanted`, which is empty to uninstall. Returns what differed."""
    manifest = read_manifest(folder) or Manifest()
    known = [manifest.hashes, manifest.pending or {}]
    ours: dict[str, str] = {}
    actions: dict[str, Action] = {}
    for name in sorted({*wanted, *known[0], *known[1]}):
        path = folder / name
        data = path.read_bytes() if path.is_file() else None
        if (
            data is not None
            and not path.is_symlink()
            and _hash(data) in [hashes.get(name) for hashes in known]
        ):
            ours[name] = data.decode(errors="replace")
            if ours[name] != wanted.get(name):
                actions[name] = "update" if name in wanted else "remove"
        elif os.path.lexists(path):
            if name not in wanted or data != wanted[name].encode():
                actions[name] = "keep"
        elif name in wanted:
            rival = _defined_elsewhere(folder, name)
            actions |= {rival: "keep"} if rival else {name: "add"}

    writes = {name: wanted[name] for name, action in actions.items() if action in ("add", "update")}
    removals = [name for name, action in actions.items() if action == "remove"]
    unfinished = manifest.pending is not None
    if dry_run or not (
        writes or removals or unfinished or undoing or (not wanted and (folder / MANIFEST).exists())
    ):
        return actions

    missing = {
        str(parent)
        for name in writes
        for parent in Path(name).parents
        if not (folder / parent).exists()
    }
    during = Manifest(
        hashes=manifest.hashes | _hashes(ours),
        pending=_hashes(writes),
        folders=sorted({*manifest.folders, *missing}),
        previous=manifest.previous if unfinished or undoing else ours,
    )
    for name in known[1]:
        _draft(folder / name).unlink(missing_ok=True)
    _write(folder / MANIFEST, files.dumps(during.model_dump()))
    for name, text in writes.items():
        _write(folder / name, text.encode())
    for name in removals:
        (folder / name).unlink()
    _prune(folder, during.folders)
    if wanted:
        hashes = {
            name: digest for name, digest in during.hashes.items() if name not in removals
        } | _hashes(writes)
        after = Manifest(
            hashes=hashes, folders=during.folders, previous=None if undoing else during.previous
        )
        _write(folder / MANIFEST, files.dumps(after.model_dump()))
    else:
        (folder / MANIFEST).unlink()
        _prune(folder, during.folders)
    return actions


def rollback(folder: Path, dry_run: bool = False) -> dict[str, Action]:
    manifest = read_manifest(folder)
    if not manifest or manifest.previous is None:
        raise ConductorError(
            f"there is no change to roll back in {folder}", "Only the last install can be undone."
        )
    return install(folder, manifest.previous, dry_run, undoing=True)


def _defined_elsewhere(folder: Path, name: str) -> str | None:
    """Where the user has something of this name that our file would hide."""
    singular = name.replace("s/", "/", 1)
    if (folder / singular).exists():
        return singular
    for config in (
        (folder / "opencode.json", folder / "opencode.jsonc")
        if name.startswith("commands/")
        else ()
    ):
        with contextlib.suppress(OSError, LookupError, TypeError, ConductorError):
            if (
                Path(name).stem
                in jsontext.load(decode(config.read_bytes(), config.name), config.name)["command"]
            ):
                return f"/{Path(name).stem} in {config.name}"
    return None


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _hashes(texts: Mapping[str, str]) -> dict[str, str]:
    return {name: _hash(text.encode()) for name, text in texts.items()}


def _draft(path: Path) -> Path:
    return path.with_name(f".{path.name}.draft")


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    _draft(path).unlink(missing_ok=True)
    _draft(path).write_bytes(data)
    _draft(path).replace(path)


def _prune(folder: Path, made: list[str]) -> None:
    for name in reversed(made):
        with contextlib.suppress(OSError):
            (folder / name).rmdir()
