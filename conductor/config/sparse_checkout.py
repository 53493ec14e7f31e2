"""Checking `sparse_checkout` against the folders that the target has."""

import posixpath

from conductor.config.settings import FILE, Settings
from conductor.errors import ConductorError
from conductor.git.committed import list_folder
from conductor.git.entries import FOLDER_MODE, SUBMODULE_MODE, entry_at
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.text import near
from conductor_workers import cone
from conductor_workers.runners import CLI_NAMES


def refuse_missing_folders(repo: Repo, settings: Settings, tip: str) -> None:
    """git accepts a misspelt folder, and the gates could then pass because they find no tests."""
    if not settings.sparse_checkout:
        return
    objects = Objects(repo.git, repo.common)
    for folder in settings.sparse_checkout:
        entry = entry_at(objects, objects.commit(tip).tree, folder)
        if entry and entry.mode in (FOLDER_MODE, SUBMODULE_MODE):
            continue
        suggestion = "" if entry else near(folder, _neighbours(objects, tip, folder))
        raise ConductorError(
            f"`sparse_checkout` names `{folder}`, which is not a folder on the target{suggestion}",
            f"Correct it in {FILE}. For a folder that is yet to be made, name the one above it.",
        )


def left_out_warnings(repo: Repo, settings: Settings, tip: str) -> list[str]:
    """Name the committed folders whose loss no command would complain of."""
    held = cone.of_setting(settings.sparse_checkout)
    if held is None:
        return []
    effect_by_folder = {f".{name}": f"{name} does not get its settings there" for name in CLI_NAMES}
    hooks = repo.git.optional("config", "core.hooksPath")
    if hooks:
        # Husky's is `.husky/_`, which it makes at install and which calls the hooks above it.
        folder = posixpath.normpath(hooks).removesuffix("/_")
        effect_by_folder[folder] = "its hooks do not run on workers' commits"
    objects = Objects(repo.git, repo.common)
    return [
        f"`sparse_checkout` leaves out {folder}, so {effect}"
        for folder, effect in effect_by_folder.items()
        if not held.holds_folder(folder) and entry_at(objects, objects.commit(tip).tree, folder)
    ]


def _neighbours(objects: Objects, tip: str, folder: str) -> list[str]:
    parent = posixpath.dirname(folder)
    if not parent:
        return [name.decode(errors="replace") for name in objects.tree(objects.commit(tip).tree)]
    return [f"{parent}/{name}" for name in list_folder(objects, tip, parent)]
