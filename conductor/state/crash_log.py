"""What is kept of a crash, for a bug report."""

import os
import platform
import re
import time
import traceback
from importlib import metadata
from pathlib import Path

from conductor.state import paths
from conductor_workers.git import installed_version

DISTRIBUTION = "worktree-conductor"


def describe_crash(error: BaseException) -> str:
    """The traceback and the versions. Arguments and variables are left out: they may be secret."""
    git_version = ".".join(map(str, installed_version() or ())) or "missing"
    versions = [
        f"conductor {_version_of(DISTRIBUTION)}",
        f"Python {platform.python_version()} on {platform.platform()}",
        f"git {git_version}",
    ]
    for requirement in metadata.requires(DISTRIBUTION) or []:
        if "extra ==" not in requirement:
            name = re.split(r"[^\w.-]", requirement)[0]
            versions.append(f"{name} {_version_of(name)}")
    return "".join(traceback.format_exception(error)) + "\n" + "\n".join(versions) + "\n"


def write_crash_log(details: str) -> Path:
    paths.crash_logs().mkdir(parents=True, exist_ok=True)
    log = paths.crash_logs() / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.log"
    log.write_text(details, encoding="utf-8", errors="replace")
    return log


def _version_of(distribution: str) -> str:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return "missing"
