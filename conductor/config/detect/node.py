"""JavaScript projects, with pnpm, Yarn, Bun or npm."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conductor.config.detect.project_files import read_table, read_text, table_at
from conductor.config.detect.toolchain import Toolchain

# The test script that `npm init` writes always fails, and a gate must not change files.
_UNFIT_FOR_GATE = re.compile("no test specified|--fix|--write")


@dataclass(frozen=True)
class _PackageManager:
    program: str
    install: str
    regenerate: dict[str, str]
    """Its lock file, if there is one, with the command that rebuilds it."""


def detect(root: Path) -> Toolchain | None:
    if not (root / "package.json").is_file():
        return None
    scripts = table_at(read_table(root / "package.json", json.loads), "scripts")
    manager = _package_manager(root)
    setup_inputs = ["package.json", *manager.regenerate]
    if _builds_on_install(scripts):
        setup_inputs = []
    return Toolchain(
        gates=_gates(manager.program, scripts),
        setup=[manager.install],
        setup_inputs=setup_inputs,
        regenerate=manager.regenerate,
    )


def _package_manager(root: Path) -> _PackageManager:
    if (root / "pnpm-lock.yaml").is_file():
        regenerate = {"pnpm-lock.yaml": "pnpm install --lockfile-only"}
        return _PackageManager("pnpm", "pnpm install --frozen-lockfile", regenerate)
    if (root / "yarn.lock").is_file():
        return _PackageManager("yarn", _yarn_install(root), {"yarn.lock": "yarn install"})
    if (root / "bun.lock").is_file():
        regenerate = {"bun.lock": "bun install --lockfile-only"}
        return _PackageManager("bun", "bun install --frozen-lockfile", regenerate)
    if (root / "package-lock.json").is_file():
        regenerate = {"package-lock.json": "npm install --package-lock-only"}
        return _PackageManager("npm", "npm ci", regenerate)
    return _PackageManager("npm", "npm install --no-package-lock", regenerate={})


def _yarn_install(root: Path) -> str:
    # Either is a sign of Yarn 2 or later, which renamed the option.
    if (root / ".yarnrc.yml").is_file() or "__metadata:" in read_text(root / "yarn.lock"):
        return "yarn install --immutable"
    return "yarn install --frozen-lockfile"


def _gates(program: str, scripts: dict[str, Any]) -> list[str]:
    gates = []
    for name in ("lint", "typecheck", "build", "test"):
        if name not in scripts or _UNFIT_FOR_GATE.search(str(scripts[name])):
            continue
        gate = f"{program} run {name}"
        if name == "test":
            # Test runners watch for changes, and never end, unless CI is set.
            gate = f"CI=true {gate}"
        gates.append(gate)
    return gates


def _builds_on_install(scripts: dict[str, Any]) -> bool:
    # husky's script only installs git hooks.
    return any(
        name in scripts and "husky" not in str(scripts[name])
        for name in ("prepare", "postinstall", "install")
    )
