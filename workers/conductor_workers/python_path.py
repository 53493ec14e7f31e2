"""Where the user's Python imports from the user's own checkout, which would make a worktree's tests test that."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

# An editable install is either an entry of sys.path, or a finder that only its metadata tells of.
PROBE = """import glob, json, sys
from urllib.parse import unquote
print(*sys.path, sep="\\n")
for file in (file for folder in sys.path for file in glob.glob(glob.escape(folder) + "/*.dist-info/direct_url.json")):
    with open(file) as opened:
        origin = json.load(opened)
    if origin.get("dir_info", {}).get("editable"):
        print(unquote(origin["url"][len("file://"):]))
"""


def imported_folders(checkout: Path, env: Mapping[str, str]) -> list[Path]:
    """Relative to the checkout. A slot puts its own copies of them first, through PYTHONPATH."""
    found = env.get("PYTHONPATH", "").split(os.pathsep)
    if any((checkout / name).exists() for name in ("pyproject.toml", "setup.py", "setup.cfg")):
        on_path = [shutil.which(name, path=env.get("PATH")) for name in ("python3", "python")]
        own = [shutil.which(checkout / folder / "bin/python") for folder in (".venv", "venv")]
        for python in {os.path.dirname(path): path for path in [*on_path, *own] if path}.values():
            done = subprocess.run(
                [
                    python,
                    "-B",
                    "-",
                ],
                input=PROBE.encode(),
                cwd="/",
                env=env,
                capture_output=True,
            )
            found += os.fsdecode(done.stdout).splitlines()
    folders = (Path(entry).resolve() for entry in found if os.path.isabs(entry))
    inside = (folder.relative_to(checkout) for folder in folders if folder.is_relative_to(checkout))
    return list(
        dict.fromkeys(folder for folder in inside if not any(map(_is_installation, folder.parts)))
    )


def _is_installation(name: str) -> bool:
    return name in ("site-packages", "dist-packages") or name.startswith(("python2", "python3"))
