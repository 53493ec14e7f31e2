"""Rust projects, with Cargo."""

import tomllib
from pathlib import Path

from conductor.config.detect.project_files import read_table
from conductor.config.detect.toolchain import Toolchain


def detect(root: Path) -> Toolchain | None:
    if not (root / "Cargo.toml").is_file():
        return None
    gate = "cargo test"
    if "workspace" in read_table(root / "Cargo.toml", tomllib.loads):
        gate += " --workspace"
    regenerate = {}
    if (root / "Cargo.lock").is_file():
        # Unlike `generate-lockfile`, this leaves the versions that are already locked alone.
        regenerate["Cargo.lock"] = "cargo update --workspace"
    return Toolchain(gates=[gate], regenerate=regenerate)
