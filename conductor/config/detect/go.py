"""Go modules."""

from pathlib import Path

from conductor.config.detect.toolchain import Toolchain


def detect(root: Path) -> Toolchain | None:
    if not (root / "go.mod").is_file():
        return None
    regenerate = {}
    if (root / "go.sum").is_file():
        regenerate["go.sum"] = "go mod tidy"
    return Toolchain(gates=["go test ./..."], regenerate=regenerate)
