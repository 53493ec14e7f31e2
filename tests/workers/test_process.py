import os
import subprocess
import sys
from pathlib import Path

import pytest
import trio

from conductor_queue.locks import is_held
from conductor_workers import process
from conductor_workers.process import ProcessContext, output, shell, supervise
from sealed import until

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
def context(repo):
    return ProcessContext(repo.path, repo.env)


@pytest.fixture
def log(repo):
    return repo.outside / "log"


def survivors(context):
    pids = (context.cwd / "pids").read_text().split()
    assert len(pids) == 4
    return [pid for pid in pids if Path("/proc", pid).exists()]


async def until_ready(context):
    await trio.to_thread.run_sync(until, (context.cwd / "ready").exists)


async def cancel_when_ready(command, context, log):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: shell(command, context, log=log, timeout=600))
        await until_ready(context)
        nursery.cancel_scope.cancel()


@linux
async def test_nothing_survives_a_normal_exit(context, log):
    assert (await shell(FAMILY, context, log=log, timeout=60)).ok
    assert not survivors(context)


@linux
async def test_nothing_survives_a_timeout(context, log, mock_clock):
    async def pass_the_time():
        await until_ready(context)
        mock_clock.rate = 100

    async with trio.open_nursery() as nursery:
        nursery.start_soon(pass_the_time)
        exit = await shell(FAMILY + "sleep 600", context, log=log, timeout=60)
    assert (exit.stopped, exit.ok, str(exit)) == (True, False, "timed out")
    assert not survivors(context)


@linux
async def test_nothing_survives_cancellation(context, log):
    async with trio.open_nursery() as nursery:
        nursery.start_soon(lambda: shell(FAMILY + "sleep 600", context, log=log, timeout=600))
        await until_ready(context)
        assert len(survivors(context)) == 4
        nursery.cancel_scope.cancel()
    assert not survivors(context)


@linux
def test_nothing_survives_a_killed_conductor_and_its_lock_lasts_until_then(repo, context, log):
    code = (
        "import fcntl, os, pathlib, sys, trio; from conductor_workers.process import *\n"
        "lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)\n"
        "context = ProcessContext(pathlib.Path.cwd(), os.environ, (lock.fileno(),))\n"
        "trio.run(lambda: shell(sys.argv[1], context, log=pathlib.Path('log'), timeout=600))"
    )
    parent = subprocess.Popen(
        [sys.executable, "-c", code, FAMILY + "sleep 600"], cwd=context.cwd, env=context.env
    )
    repo.started.append(parent)
    until((context.cwd / "ready").exists)
    parent.kill()
    until(lambda: not is_held(context.cwd / "lock"))
    assert not survivors(context)


async def test_a_worker_that_ignores_signals_and_keeps_making_orphans_is_stopped(context, log):
    stubborn = (
        "trap '' INT TERM; touch ready\n"
        "for i in $(seq 150); do (true &); sleep 0.1; done; touch outlasted"
    )
    await cancel_when_ready(stubborn, context, log)

    assert not (context.cwd / "outlasted").exists()


async def test_a_worker_is_interrupted_before_it_is_killed(context, log):
    polite = "trap 'echo bye; exit' INT; echo go; touch ready; while :; do sleep 0.05; done"
    await cancel_when_ready(polite, context, log)

    assert log.read_text().splitlines() == [f"$ {polite}", "go", "bye"]


async def test_a_timeout_expires_even_if_every_tick_is_late(context, log, mock_clock):
    mock_clock.rate = 100_000
    exit = await supervise(["sleep", "30"], context, log=log, timeout=2)

    assert exit.stopped


async def test_a_flood_leaves_its_start_and_end_in_a_bounded_log(context, log, monkeypatch):
    monkeypatch.setattr(output, "LOG_LIMIT", 1000)
    exit = await supervise(["seq", "1000000"], context, log=log, timeout=600)

    text = log.read_text()
    assert text.startswith("1\n2\n")
    assert text.endswith("\n1000000\n")
    assert "bytes left out" in text
    assert len(exit.output) == output.TAIL_LIMIT < len(text) < output.TAIL_LIMIT + 1100


async def test_exit_codes(context, log):
    assert (await shell("exit 3", context, log=log, timeout=60)).code == 3
    assert (await shell("kill -KILL $$", context, log=log, timeout=60)).code == 137
    assert (await supervise(["no-such-program"], context, log=log, timeout=60)).cannot_start


def test_jobs_do_not_get_the_active_virtualenv(monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", "/project/.venv")
    monkeypatch.setenv("PATH", os.pathsep.join(["/project/.venv/bin", "/usr/bin"]))
    env = process.job_environment()

    assert (env["PATH"], env.get("VIRTUAL_ENV")) == ("/usr/bin", None)
