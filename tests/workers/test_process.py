import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from conductor_workers import process
from conductor_workers.process import ProcessContext, shell, supervise
from sandbox import until

# A grandchild, one that ignores signals, one in a session of its own, and a daemon.
FAMILY = """
stay='echo $$ >>pids; exec sleep 600'
sh -c "sh -c '$stay' & wait" &
sh -c "trap '' INT TERM HUP; $stay" &
setsid sh -c "$stay" &
(setsid sh -c "$stay" </dev/null >/dev/null 2>&1 &)
until [ "$(cat pids 2>/dev/null | wc -l)" -eq 4 ]; do sleep 0.01; done
touch ready; echo ready
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has subreapers")


@pytest.fixture
def place(repo):
    return ProcessContext(repo.path, repo.env)


@pytest.fixture
def log(repo):
    return repo.outside / "log"


def survivors(place):
    pids = (place.cwd / "pids").read_text().split()
    assert len(pids) == 4
    return [pid for pid in pids if Path("/proc", pid).exists()]


async def ready(place):
    while not (place.cwd / "ready").exists():
        await trio.sleep(0.01)


@linux
async def test_nothing_survives_a_normal_exit(place, log):
    assert (await shell(FAMILY, place, log=log, timeout=60)).ok
    assert not survivors(place)


@linux
async def test_nothing_survives_a_timeout(place, log, mock_clock):
    async def pass_the_time():
        await trio.to_thread.run_sync(until, (place.cwd / "ready").exists)
        mock_clock.jump(61)

    async with trio.open_nursery() as nursery:
        nursery.start_soon(pass_the_time)
        exit = await shell(FAMILY + "sleep 600", place, log=log, timeout=60)
    assert exit.stopped == "timeout"
    assert not survivors(place)


@linux
async def test_nothing_survives_cancellation(place, log):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: shell(FAMILY + "sleep 600", place, log=log, timeout=600))
        await ready(place)
        assert len(survivors(place)) == 4
        nursery.cancel_scope.cancel()
    assert not survivors(place)


@linux
def test_nothing_survives_a_killed_conductor_and_its_lock_lasts_until_then(repo, place, log):
    code = (
        "import fcntl, os, pathlib, sys, trio; from conductor_workers.process import *\n"
        "lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)\n"
        "place = ProcessContext(pathlib.Path.cwd(), os.environ, (lock.fileno(),))\n"
        "trio.run(lambda: shell(sys.argv[1], place, log=pathlib.Path('log'), timeout=600))"
    )
    parent = subprocess.Popen(
        [sys.executable, "-c", code, FAMILY + "sleep 600"], cwd=place.cwd, env=place.env
    )
    repo.started.append(parent)
    until((place.cwd / "ready").exists)
    parent.kill()
    with open(place.cwd / "lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert not survivors(place)


async def test_a_worker_that_ignores_signals_and_keeps_making_orphans_is_stopped(place, log):
    stubborn = "trap '' INT TERM; echo go; for i in $(seq 150); do (true &); sleep 0.1; done; touch outlasted"
    exit = await supervise(
        ["sh", "-c", stubborn], place, log=log, timeout=600, listener=lambda *_: True
    )

    assert exit.stopped == "listener"
    assert not (place.cwd / "outlasted").exists()


async def test_a_worker_is_interrupted_before_it_is_killed(place, log):
    polite = "trap 'echo bye; exit' INT; echo go; while :; do sleep 0.05; done"
    exit = await supervise(
        ["sh", "-c", polite], place, log=log, timeout=600, listener=lambda *_: True
    )

    assert exit.output.split() == ["go", "bye"]


async def test_silence_is_not_a_timeout(place, log):
    exit = await supervise(["sleep", "600"], place, log=log, timeout=600, silence=0.1)

    assert (exit.stopped, exit.ok) == ("silence", False)


async def test_a_flood_leaves_its_start_and_end_in_a_bounded_log(place, log, monkeypatch):
    monkeypatch.setattr(process, "LOG_LIMIT", 1000)
    exit = await supervise(["seq", "1000000"], place, log=log, timeout=600)

    text = log.read_text()
    assert text.startswith("1\n2\n")
    assert text.endswith("\n1000000\n")
    assert "bytes left out" in text
    assert len(exit.output) == process.TAIL_LIMIT < len(text) < process.TAIL_LIMIT + 1100


async def test_exit_codes(place, log):
    assert (await shell("exit 3", place, log=log, timeout=60)).code == 3
    assert (await shell("kill -KILL $$", place, log=log, timeout=60)).code == 137
    assert (await supervise(["no-such-program"], place, log=log, timeout=60)).cannot_start


def test_jobs_do_not_get_the_active_virtualenv(monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", "/project/.venv")
    monkeypatch.setenv("PATH", os.pathsep.join(["/project/.venv/bin", "/usr/bin"]))
    env = process.job_environment()

    assert (env["PATH"], env.get("VIRTUAL_ENV")) == ("/usr/bin", None)
