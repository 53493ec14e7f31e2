"""Where Git LFS keeps the files that its pointers stand for."""

from pathlib import Path

from conductor_workers.git import Git

LARGEST_POINTER = 1024


def folder(git: Git, common: Path) -> Path:
    return common / (git.optional("config", "lfs.storage") or "lfs") / "objects"


def path_in(store: Path, id: str) -> Path:
    return store / id[:2] / id[2:4] / id
