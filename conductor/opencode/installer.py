"""Puts files into OpenCode's folder and takes them out again.

Only files that the manifest proves to be ours are touched. The manifest is written before the
files, with the hashes of both the old and the new ones, so a change that is interrupted leaves
every file recognisable.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from conductor.config.settings import Strict
from conductor.errors import ConductorError
from conductor.plan import jsontext
from conductor.text import decode
from conductor_queue import files
from conductor_workers import xdg

MANIFEST = ".conductor-manifest.json"
FORMAT = 2
MOST_ROLLBACKS = 20
"""Each holds the text of every file, and a project may commit its manifest."""
# A project's manifest comes with a clone, so it must not be able to name a file anywhere else.
Name = Annotated[str, Field(pattern=r"^(agents|commands|skills)(/[^/.\x00][^/\x00]*)+\.md$")]
Folder = Annotated[str, Field(pattern=r"^(\.|agents|commands|skills(/[\w-]+)?)$")]
Action = Literal["add", "update", "remove", "keep"]
"""`keep` is for a file of the user's that stands where ours would."""


class Manifest(Strict):
    hashes: dict[Name, str] = {}
    pending: dict[Name, str] | None = None
    """The hashes that an unfinished change was writing."""
    folders: list[Folder] = []
    """The folders that conductor made."""
    history: list[dict[Name, str]] = []
    """The text of our files before each change that can be rolled back, the oldest first."""


def user_folder() -> Path:
    return Path(os.environ.get("OPENCODE_CONFIG_DIR") or xdg.config_home() / "opencode")


def install(folder: Path, wanted: Mapping[str, str], dry_run: bool = False) -> dict[str, Action]:
    """Make our files in `folder` equal `wanted`, and return what differed. Empty uninstalls."""
    return _change(folder, _read_manifest(folder), wanted, dry_run, rolling_back=False)


def rollback(folder: Path, dry_run: bool = False) -> dict[str, Action]:
    """Undo the last install that changed something, and return what differed."""
    manifest = _read_manifest(folder)
    if not manifest.history:
        raise ConductorError(f"there is no change to roll back in {folder}")
    return _change(folder, manifest, manifest.history[-1], dry_run, rolling_back=True)


def _change(
    folder: Path, manifest: Manifest, wanted: Mapping[str, str], dry_run: bool, rolling_back: bool
) -> dict[str, Action]:
    recorded = {*manifest.hashes, *(manifest.pending or {})}
    ours = _our_files(folder, recorded, manifest)
    actions = _actions(folder, recorded, ours, wanted)
    if dry_run:
        return actions

    writes = {name: wanted[name] for name, action in actions.items() if action in ("add", "update")}
    removals = [name for name, action in actions.items() if action == "remove"]
    interrupted = manifest.pending is not None
    uninstalling = not wanted and (folder / MANIFEST).exists()
    if not (writes or removals or interrupted or rolling_back or uninstalling):
        return actions

    history = [*manifest.history, ours][-MOST_ROLLBACKS:]
    if interrupted or rolling_back:
        # Until this change is complete, a rollback must still lead to the same files as before.
        history = manifest.history
    during = Manifest(
        hashes=manifest.hashes | _hashes(ours),
        pending=_hashes(writes),
        folders=sorted({*manifest.folders, *_missing_folders(folder, writes)}),
        history=history,
    )

    # A change that was killed may have left a draft of any file that it was writing.
    for name in manifest.pending or {}:
        _draft(folder / name).unlink(missing_ok=True)
    _write_manifest(folder, during)
    for name, text in writes.items():
        _write(folder / name, text.encode())
    for name in removals:
        (folder / name).unlink()
    _remove_empty_folders(folder, during.folders)

    if wanted:
        _write_manifest(folder, _completed(during, removals, rolling_back))
    else:
        (folder / MANIFEST).unlink()
        # Only now can `folder` itself be empty.
        _remove_empty_folders(folder, during.folders)
    return actions


def _completed(during: Manifest, removals: list[str], rolling_back: bool) -> Manifest:
    """Return the manifest for when the change that `during` records is complete."""
    hashes = {name: digest for name, digest in during.hashes.items() if name not in removals}
    hashes |= during.pending or {}
    history = during.history[:-1] if rolling_back else during.history
    return Manifest(hashes=hashes, folders=during.folders, history=history)


def _our_files(folder: Path, recorded: set[str], manifest: Manifest) -> dict[str, str]:
    """Read the recorded files that are still as conductor wrote them."""
    pending = manifest.pending or {}
    ours = {}
    for name in sorted(recorded):
        path = folder / name
        if path.is_symlink() or not path.is_file():
            continue
        data = path.read_bytes()
        if _hash(data) in (manifest.hashes.get(name), pending.get(name)):
            ours[name] = data.decode(errors="replace")
    return ours


def _actions(
    folder: Path, recorded: set[str], ours: Mapping[str, str], wanted: Mapping[str, str]
) -> dict[str, Action]:
    actions: dict[str, Action] = {}
    for name in sorted({*recorded, *wanted}):
        path = folder / name
        if name in ours:
            if name not in wanted:
                actions[name] = "remove"
            elif ours[name] != wanted[name]:
                actions[name] = "update"
        elif os.path.lexists(path):
            if name not in wanted or not _holds(path, wanted[name]):
                actions[name] = "keep"
        elif name in wanted:
            users_own = _defined_elsewhere(folder, name)
            if users_own:
                actions[users_own] = "keep"
            else:
                actions[name] = "add"
    return actions


def _holds(path: Path, text: str) -> bool:
    return path.is_file() and path.read_bytes() == text.encode()


def _defined_elsewhere(folder: Path, name: str) -> str | None:
    """Say where the user has something of this name that our file would hide."""
    # OpenCode also reads `agent/`, `command/` and `skill/`.
    singular = name.replace("s/", "/", 1)
    if (folder / singular).exists():
        return singular
    if name.startswith("commands/"):
        command = Path(name).stem
        for config_name in ("opencode.json", "opencode.jsonc"):
            if _defines_command(folder / config_name, command):
                return f"/{command} in {config_name}"
    return None


def _defines_command(config_file: Path, command: str) -> bool:
    try:
        text = decode(config_file.read_bytes(), config_file.name)
        config = jsontext.load(text, config_file.name)
        return command in config["command"]
    except (OSError, LookupError, TypeError, ConductorError):
        return False


def _read_manifest(folder: Path) -> Manifest:
    try:
        record = files.read(folder / MANIFEST, newest=FORMAT)
        # Format 1 has at most one step of history, under this key.
        previous = record.pop("previous", None)
        if previous is not None:
            record["history"] = [previous]
        return Manifest.model_validate(record)
    except FileNotFoundError:
        return Manifest()
    except (files.Damaged, ValidationError):
        raise ConductorError(
            f"{folder / MANIFEST} is damaged, so conductor cannot tell its own files from yours",
            "Delete it and those of conductor's files that you have not edited, "
            "then run `conductor install`.",
        ) from None


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    _write(folder / MANIFEST, files.dumps(manifest.model_dump(), FORMAT))


def _write(path: Path, data: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft(path)
    draft.unlink(missing_ok=True)
    files.replace(path, data, draft=draft)


def _draft(path: Path) -> Path:
    """Name a file's draft. The name is fixed, so that a draft left by a kill can be found."""
    return path.with_name(f".{path.name}.draft")


def _missing_folders(folder: Path, names: Iterable[str]) -> set[str]:
    """Return the folders that writing these files will make. `.` is `folder` itself."""
    missing = set()
    for name in names:
        for parent in Path(name).parents:
            if not (folder / parent).exists():
                missing.add(str(parent))
    return missing


def _remove_empty_folders(folder: Path, sorted_names: list[str]) -> None:
    # In reverse order, each folder comes before its parent.
    for name in reversed(sorted_names):
        with contextlib.suppress(OSError):
            (folder / name).rmdir()


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _hashes(texts: Mapping[str, str]) -> dict[str, str]:
    return {name: _hash(text.encode()) for name, text in texts.items()}
