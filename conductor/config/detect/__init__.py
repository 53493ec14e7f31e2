"""The gates, setup and lock files that a project's own files suggest.

Every command has to work in a fresh worktree, where nothing is installed and no virtualenv is
active.
"""

from pathlib import Path
from typing import Any

from conductor.config.detect import go, make, node, python, rust
from conductor.config.detect.toolchain import Toolchain


def propose(root: Path) -> dict[str, Any]:
    """Propose settings for the project at `root`, with only the keys that have a value."""
    detected = [python.detect(root), node.detect(root), rust.detect(root), go.detect(root)]
    toolchains = [toolchain for toolchain in detected if toolchain]
    gates = []
    setup = []
    regenerate = {}
    for toolchain in toolchains:
        gates += toolchain.gates
        setup += toolchain.setup
        regenerate.update(toolchain.regenerate)
    settings = {
        "gates": gates or make.gates(root),
        "setup": " && ".join(setup),
        "setup_inputs": _setup_inputs(toolchains),
        "regenerate": regenerate,
    }
    return {key: value for key, value in settings.items() if value}


def _setup_inputs(toolchains: list[Toolchain]) -> list[str]:
    inputs = []
    for toolchain in toolchains:
        if toolchain.setup and not toolchain.setup_inputs:
            # All setup is one command, so if a part has to run every time, the whole has to.
            return []
        inputs += toolchain.setup_inputs
    return inputs
