"""The parent of every worker process: `shim.py CONTROL_FD PROGRAM ARG...`.

When the worker ends, or the control pipe closes because conductor asked or died, it kills all the worker's
descendants. As a Linux subreaper it inherits even those that daemonised; elsewhere it reaches the process group.
It starts once per job, so it runs without `site` and imports only what is built in.
"""

import _signal as signal  # type: ignore[import-not-found]
import os
import select
import sys
import time

PR_SET_CHILD_SUBREAPER = 36
GRACE_SECONDS = 2.0


def adopt_orphans() -> None:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def send(pid: int, number: int) -> None:
    try:  # noqa: SIM105
        os.kill(pid, number)
    except (ProcessLookupError, PermissionError):
        pass


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def kill_descendants(worker: int) -> None:
    send(-worker, signal.SIGKILL)
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                for child in children() if sys.platform == "linux" else []:
                    send(child, signal.SIGKILL)
                os.waitpid(-1, 0)
    except ChildProcessError:
        return


def wait(worker: int, signals: int, control: list[int], deadline: float | None) -> int | None:
    """The worker's exit code, or None if it should be stopped first."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == worker:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        if pid == 0:
            timeout = deadline and max(deadline - time.monotonic(), 0)
            ready = select.select([signals, *control], [], [], timeout)[0]
            if timeout == 0 or ready != [signals] or set(os.read(signals, 256)) != {signal.SIGCHLD}:
                return None


def main(control: int, argv: list[str]) -> int:
    adopt_orphans()
    # Inherited descriptors, the slot's lock among them, stay with the shim until the last descendant has gone.
    for name in os.listdir("/dev/fd"):
        if int(name) > 2 and os.path.exists(f"/dev/fd/{name}"):
            os.set_inheritable(int(name), False)
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        worker = os.posix_spawnp(argv[0], argv, os.environ, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        return 127 if isinstance(error, FileNotFoundError) else 126
    code = wait(worker, signals, [control], None)
    if code is None:
        # SIGINT first: OpenCode 2 later resumes a session that was ended any other way.
        send(-worker, signal.SIGINT)
        wait(worker, signals, [], time.monotonic() + GRACE_SECONDS)
    kill_descendants(worker)
    return 130 if code is None else code


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
