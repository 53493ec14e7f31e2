"""Finding the folders of the user's checkout that the user's Python imports from.

Left alone, they would make a worktree's tests test the checkout.
"""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")

# An editable install is either an entry of sys.path, or an import hook whose folder is known only
# from the package's metadata.
PROBE = """import glob, json, sys
from urllib.parse import unquote
print(*sys.path, sep="\\n")
for folder in sys.path:
    for file in glob.glob(glob.escape(folder) + "/*.dist-info/direct_url.json"):
        with open(file) as opened:
            origin = json.load(opened)
        if origin.get("dir_info", {}).get("editable"):
            print(unquote(origin["url"][len("file://"):]))
"""


def imported_folders(checkout: Path, env: Mapping[str, str]) -> list[Path]:
    """Return those folders, relative to the checkout.

    A slot puts its own copies of them first, through PYTHONPATH.
    """
    entries = env.get("PYTHONPATH", "").split(os.pathsep)
    if any((checkout / name).exists() for name in PROJECT_FILES):
        for python in _interpreters(checkout, env):
            entries += _import_path(python, env)

    folders = []
    for entry in entries:
        if not os.path.isabs(entry):
            continue
        absolute = Path(entry).resolve()
        if not absolute.is_relative_to(checkout):
            continue
        folder = absolute.relative_to(checkout)
        if folder not in folders and not _is_in_installation(folder):
            folders.append(folder)
    return folders


def _interpreters(checkout: Path, env: Mapping[str, str]) -> list[str]:
    """Return the Pythons on PATH and in the checkout's virtualenv, one for each folder."""
    candidates = [
        "python3",
        "python",
        f"{checkout}/.venv/bin/python",
        f"{checkout}/venv/bin/python",
    ]
    by_folder = {}
    for candidate in candidates:
        python = shutil.which(candidate, path=env.get("PATH"))
        if python:
            by_folder[os.path.dirname(python)] = python
    return list(by_folder.values())


def _import_path(python: str, env: Mapping[str, str]) -> list[str]:
    argv = [python, "-B", "-"]
    done = subprocess.run(argv, input=PROBE.encode(), cwd="/", env=env, capture_output=True)
    return os.fsdecode(done.stdout).splitlines()


def _is_in_installation(folder: Path) -> bool:
    return any(
        part in ("site-packages", "dist-packages") or part.startswith(("python2", "python3"))
        for part in folder.parts
    )
