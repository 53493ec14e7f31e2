"""A real Dask scheduler and workers on loopback.

Each worker has a home and a PATH of its own, as a machine would.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from sealed import SealedRepo, sealed_environment, until

DASK = str(Path(sys.executable).with_name("dask"))
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, protocol="tcp", port=0, **settings):
        self.folder = folder
        self.settings = settings
        self.options = [*LOOPBACK, "--protocol", protocol]
        self.processes = []
        self.workers = {}
        options = ["--port", port, "--scheduler-file", folder / "address"]
        self.scheduler = self._start(
            "scheduler", "scheduler", *options, env=self._without_conductor()
        )
        self.address = until(self._address)

    def _without_conductor(self):
        """Variables with which none of conductor's packages can be imported."""
        folder = self.folder / "without-conductor"
        folder.mkdir(parents=True)
        for package in ("conductor", "conductor_workers", "conductor_queue"):
            (folder / f"{package}.py").write_text("raise ImportError")
        return {"PYTHONPATH": str(folder)}

    def _address(self):
        with contextlib.suppress(OSError, ValueError):
            return json.loads((self.folder / "address").read_text())["address"]

    def machine(self, name):
        """Its jobs know its name as $MACHINE."""
        home = self.folder / name / "home"
        env = sealed_environment(home) | {
            "OUT": str(home.parent),
            "TMPDIR": str(home.parent),
            "MACHINE": name,
        }
        # The tests' submodules are folders.
        git_config = '[protocol "file"]\n allow = always\n'
        if name == "b":
            git_config += "[user]\n name = Bea\n email = bea@example.com\n"
        (home / ".gitconfig").write_text(git_config)
        return SealedRepo(home, env)

    def _start(self, name, *args, env=None):
        machine = self.machine(name)
        log = self.folder / f"{len(self.processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [DASK, *map(str, args), *self.options],
                cwd=machine.path,
                env={**machine.env, **self.settings, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        process.log = log
        self.processes.append(process)
        return process

    def add(self, *names, threads=5, port=0, env=None, has_nanny=False, slots=None):
        """A worker on each machine. A name such as `a2` is another worker on the machine `a`."""
        for name in names:
            options = ["--nthreads", threads, "--name", name, "--worker-port", port]
            options += [] if has_nanny else ["--no-nanny"]
            options += ["--resources", f"slots={slots}"] if slots else []
            self.workers[name] = self._start(name[0], "worker", self.address, *options, env=env)
        until(lambda: all("Registered to" in self.workers[name].log.read_text() for name in names))
        return self

    def kill(self, name):
        removed = self.scheduler.log.read_text().count("Remove worker")
        self.workers[name].kill()
        self.workers.pop(name).wait(timeout=60)
        until(lambda: self.scheduler.log.read_text().count("Remove worker") > removed)

    @contextlib.contextmanager
    def frozen(self, name):
        os.kill(self.workers[name].pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.workers[name].pid, signal.SIGCONT)

    def clone_of(self, name, repo):
        """The machine's clone of the repository's remote."""
        url = str(repo.remote.path)
        clones = self.machine(name).home.glob(".local/state/conductor/cluster-*/clone.git")
        matching = [path for path in clones if url in (path / "config").read_text()]
        return repo.at(matching[0])

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait(timeout=60)


def on(cluster):
    return "--cluster", cluster.address, "--remote", "origin"


def wait_for_exit(repo, run, code):
    """Check that a background run ends with `code` and has not crashed. Returns its output."""
    assert run.wait(timeout=60) == code, run.log.read_text()
    output = run.log.read_text()
    assert repo.crashes() == ""
    assert "internal error" not in output
    # Dask's threads would print theirs without conductor's error handler.
    assert "Traceback" not in output
    return output


def remote_refs(repo):
    return repo.remote.git("for-each-ref", "--format=%(refname)").split()


def all_objects(remote):
    dump = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.check_output(dump, cwd=remote.path, timeout=60)
