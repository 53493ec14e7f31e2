"""Starting a process that can write only to some paths: by Landlock, or by `sandbox-exec`.

Where Landlock can, it also lets that process and its descendants signal only each other.
"""

import contextlib
import functools
import os
import stat
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conductor_workers.agent import Unusable

if TYPE_CHECKING:
    from landlock import Ruleset

USES_LANDLOCK = sys.platform != "darwin"
SANDBOX_EXEC = "/usr/bin/sandbox-exec"
OLDEST_LANDLOCK = 2
"""Version 1 forbids every rename from one folder to another, which most build tools need."""
REMEDY = "To run without one, set `sandbox = false` in conductor.toml."


class SandboxUnavailable(Unusable):
    pass


@dataclass(frozen=True)
class Sandbox:
    writable: tuple[Path, ...]
    """Files and folders. Those that do not exist when a process starts are left out."""

    def allowing(self, *paths: Path) -> "Sandbox":
        return Sandbox((*self.writable, *paths))

    def grant_for(self, path: Path) -> Path | None:
        """The writable path that covers this one, or None if a write to it is refused."""
        real_path = Path(os.path.realpath(path))
        for granted in self.existing_paths():
            if real_path.is_relative_to(granted):
                return granted
        return None

    def existing_paths(self) -> list[Path]:
        return [Path(os.path.realpath(path)) for path in self.writable if os.path.exists(path)]

    def popen(self, argv: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
        if not USES_LANDLOCK:
            return subprocess.Popen(self.under_sandbox_exec(argv), **options)
        return self._in_confined_thread(lambda: subprocess.Popen(argv, **options))

    def under_sandbox_exec(self, argv: Sequence[str]) -> list[str]:
        """The paths are parameters of the profile, so that none can be read as part of it."""
        parameters = []
        allowed = []
        for number, path in enumerate(self.existing_paths()):
            parameters += ["-D", f"PATH_{number}={path}"]
            allowed.append(f'(subpath (param "PATH_{number}"))')
        profile = "(version 1) (allow default) (deny file-write*) "
        profile += f"(allow file-write* {' '.join(allowed)})"
        return [SANDBOX_EXEC, *parameters, "-p", profile, *argv]

    @contextlib.contextmanager
    def landlock_descriptor(self) -> Iterator[int]:
        """A ruleset with which another process can confine itself."""
        with self._ruleset() as ruleset:
            yield ruleset._fd

    def _in_confined_thread(
        self, start: Callable[[], subprocess.Popen[bytes]]
    ) -> subprocess.Popen[bytes]:
        """Landlock confines one thread and what it starts, for good. So this thread is new."""

        def confine_and_start() -> subprocess.Popen[bytes]:
            with self._ruleset() as ruleset:
                ruleset.apply()
            return start()

        with ThreadPoolExecutor(max_workers=1) as thread:
            return thread.submit(confine_and_start).result()

    @contextlib.contextmanager
    def _ruleset(self) -> "Iterator[Ruleset]":
        from landlock import FSAccess  # It is installed only on Linux.

        from conductor_workers.sandbox.landlock_ruleset import ScopedRuleset

        reading = FSAccess.EXECUTE | FSAccess.READ_FILE | FSAccess.READ_DIR | FSAccess.IOCTL_DEV
        writing = FSAccess.all() & ~reading
        writing_a_file = writing & FSAccess.all_file()
        ruleset = ScopedRuleset(writing)
        try:
            for path in self.writable:
                with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                    is_folder = stat.S_ISDIR(path.stat().st_mode)
                    ruleset.allow(path, rules=writing if is_folder else writing_a_file)
            yield ruleset
        finally:
            os.close(ruleset._fd)  # The library never closes it.


def mechanism() -> str:
    return "Landlock" if USES_LANDLOCK else "sandbox-exec"


@functools.cache
def check() -> None:
    """Raise SandboxUnavailable unless a confined process starts on this machine. Blocks."""
    try:
        problem = _try_a_sandbox()
    except (ImportError, OSError, ValueError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    if problem:
        needs = " It needs Linux 5.19 or later, with Landlock enabled." if USES_LANDLOCK else ""
        raise SandboxUnavailable(
            f"no sandbox can start here ({mechanism()}: {problem}).{needs} {REMEDY}"
        )


def _try_a_sandbox() -> str:
    """Return what is wrong, or nothing."""
    if USES_LANDLOCK:
        from landlock import landlock_abi_version

        if landlock_abi_version() < OLDEST_LANDLOCK:
            return "this kernel's version of it is too old"
    sandbox = Sandbox((Path(os.devnull),))
    probe = sandbox.popen(["/bin/sh", "-c", ":"], stdin=subprocess.DEVNULL, stderr=subprocess.PIPE)
    _, errors = probe.communicate()
    if probe.returncode:
        return errors.decode(errors="replace").strip() or f"it exited with {probe.returncode}"
    return ""
