"""Makefiles, which give the gate where no toolchain does."""

import re
from pathlib import Path

from conductor.config.detect.project_files import read_text


def gates(root: Path) -> list[str]:
    rules = "\n".join(read_text(root / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    for goal in ("test", "check"):
        # `test := ...` sets a variable, and is not a rule.
        if re.search(rf"^{goal}\s*:(?!=)", rules, re.MULTILINE):
            return [f"make {goal}"]
    return []
