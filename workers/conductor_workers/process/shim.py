"""The parent of every worker process.

`shim.py SOCKET_FD` forks a shim for each request on that socket, which costs a tenth of starting
Python anew.

When the worker ends, or its control socket closes because conductor asked or died, the shim kills
all the worker's descendants. As a Linux subreaper it inherits even those that daemonised;
elsewhere it reaches the process group, and `strays.py` does the rest.
"""

import contextlib
import ctypes
import marshal
import os
import select
import signal
import socket
import sys
import threading
import time

PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38
SYS_LANDLOCK_RESTRICT_SELF = 446
GRACE_SECONDS = 2.0
LIBC = ctypes.CDLL(None, use_errno=True)


def send(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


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


def become_subreaper() -> bool:
    if sys.platform != "linux":
        return False
    return bool(LIBC.prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)


def confine(ruleset: int) -> None:
    """Put this thread, and what it starts, under a Landlock ruleset."""
    failed = LIBC.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    failed = failed or LIBC.syscall(SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
    if failed:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), "the sandbox")


def spawn(argv: list[str], env: dict[str, str]) -> int:
    os.environ["PATH"] = env.get("PATH", os.defpath)
    return os.posix_spawnp(
        argv[0], argv, env, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ)
    )


def spawn_confined(argv: list[str], env: dict[str, str], ruleset: int) -> int:
    """Spawn from a new thread, so that the shim stays outside and the job cannot signal it."""
    outcomes: list[int | Exception] = []

    def confine_and_spawn() -> None:
        try:
            confine(ruleset)
            outcomes.append(spawn(argv, env))
        except Exception as error:
            outcomes.append(error)

    thread = threading.Thread(target=confine_and_spawn)
    thread.start()
    thread.join()
    [outcome] = outcomes
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def supervise(
    control: int, argv: list[str], env: dict[str, str], cwd: str, ruleset: int | None
) -> int:
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    try:
        os.chdir(cwd)
        if ruleset is None:
            worker = spawn(argv, env)
        else:
            worker = spawn_confined(argv, env, ruleset)
    except OSError as error:
        print(f"{error.filename}: {error.strerror}", file=sys.stderr, flush=True)
        return 127 if isinstance(error, FileNotFoundError) else 126
    code = wait(worker, signals, [control], None)
    if code is None:
        # SIGINT first: OpenCode 2 later resumes a session that was ended any other way.
        send(-worker, signal.SIGINT)
        wait(worker, signals, [], time.monotonic() + GRACE_SECONDS)
    kill_descendants(worker)
    return 130 if code is None else code


def become_shim(descriptors: list[int]) -> None:
    """Run the worker that a request describes.

    Descriptors after the first five are locks, which stay held until the last descendant has gone.
    If the request says so, the last of all is a Landlock ruleset.
    """
    control, request, *streams = descriptors[:5]
    os.setsid()
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
    with open(request, "rb") as file:
        argv, env, cwd, has_ruleset = marshal.load(file)
    is_subreaper = become_subreaper()
    code = supervise(control, argv, env, cwd, descriptors[-1] if has_ruleset else None)
    os.write(control, bytes([code, is_subreaper]))


def serve(requests: socket.socket) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 32)[1]:
        with contextlib.suppress(OSError):
            requests.send(b"+")
        if os.fork() == 0:
            try:
                requests.close()
                become_shim(descriptors)
            finally:
                os._exit(0)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError):
        serve(socket.socket(fileno=int(sys.argv[1])))
