"""Whether a job's processes are working, judged by the processor time that they use."""

import contextlib
from collections.abc import Collection
from pathlib import PurePath
from typing import TYPE_CHECKING

from conductor_workers.process import strays

if TYPE_CHECKING:
    import psutil


class Activity:
    """Measures the processes that have a job's mark, and their descendants.

    `ignored_programs` do not count, although the processes that they start do.
    """

    def __init__(self, mark: str, ignored_programs: Collection[str]) -> None:
        self._mark = mark
        self._ignored_programs = ignored_programs
        self._seconds_by_process: dict[psutil.Process, float] = {}

    def new_cpu_seconds(self) -> float:
        """Return the processor time that was used since the last call. Blocks."""
        import psutil  # It is slow to import, and a short job never needs it.

        earlier = self._seconds_by_process
        current = {}
        for process in _job_processes(self._mark):
            with contextlib.suppress(psutil.Error, OSError):
                current[process] = self._cpu_seconds(process)
        self._seconds_by_process = current
        growths = [seconds - earlier.get(process, 0) for process, seconds in current.items()]
        return sum(growth for growth in growths if growth > 0)

    def _cpu_seconds(self, process: "psutil.Process") -> float:
        times = process.cpu_times()
        of_ended_children = times.children_user + times.children_system
        if _program_name(process.cmdline()) in self._ignored_programs:
            return of_ended_children
        return times.user + times.system + of_ended_children


def _job_processes(mark: str) -> "set[psutil.Process]":
    import psutil

    found: set[psutil.Process] = set()
    for process in strays.marked(mark):
        if process in found:
            continue
        found.add(process)
        # A command may have been started with another environment, and so without the mark.
        with contextlib.suppress(psutil.Error, OSError):
            found.update(process.children(recursive=True))
    return found


def _program_name(argv: list[str]) -> str:
    """Return the name of the program, or of the script that an interpreter runs."""
    names = [PurePath(word).stem for word in argv if not word.startswith("-")]
    return next((name for name in names if name not in ("node", "sh")), "")
