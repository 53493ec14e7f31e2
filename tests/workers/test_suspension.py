"""Time during which conductor is suspended counts against no timeout."""

import signal
import subprocess
import sys
import time
from pathlib import Path

from sealed import until
from stubs import calls, job, task, wait_for

TIMEOUT_SECONDS = 3
TIMEOUT_MINUTES = TIMEOUT_SECONDS / 60
WAIT_FOR_GO = f"echo >>$OUT/started; {wait_for('go')}"


def is_suspended(process):
    return "T (stopped)" in Path(f"/proc/{process.pid}/status").read_text()


def suspend_past_the_timeout(repo, process, jobs=1):
    """Suspend a process once its jobs have started, let them end, and return the exit code."""
    until(lambda: calls(repo, "started") == jobs)
    process.send_signal(signal.SIGSTOP)
    until(lambda: is_suspended(process))
    (repo.outside / "suspended").touch()
    time.sleep(TIMEOUT_SECONDS)
    process.send_signal(signal.SIGCONT)
    time.sleep(0.5)  # Long enough for a deadline that has passed to stop a job.
    (repo.outside / "go").touch()
    return process.wait(60)


def test_no_command_or_role_times_out_or_counts_as_silent(repo):
    plan = repo.plan(
        job("ends-meanwhile", f"echo >>$OUT/started; {wait_for('suspended')}; echo A >a"),
        job("ends-later", f"{WAIT_FOR_GO}; echo B >b"),
        task("role", agent="coder"),
        agents={"coder": {"command": f"echo >>$OUT/coder; {WAIT_FOR_GO}; echo C >c"}},
        workstream_timeout_minutes=TIMEOUT_MINUTES,
        idle_timeout_minutes=TIMEOUT_MINUTES,
    )
    run = repo.start("run", plan)

    assert suspend_past_the_timeout(repo, run, jobs=3) == 0, run.log.read_text()
    assert [repo.show(name) for name in "abc"] == ["A\n", "B\n", "C\n"]
    assert calls(repo, "coder") == 1


def test_a_gate_does_not_time_out(repo):
    workstream = {"id": "a", "command": "echo A >a"}
    plan = repo.plan(workstream, gates=[WAIT_FOR_GO], gate_timeout_minutes=TIMEOUT_MINUTES)
    run = repo.start("run", plan)

    assert suspend_past_the_timeout(repo, run) == 0, run.log.read_text()
    assert repo.show("a") == "A\n"


def test_an_agent_that_waits_for_its_provider_is_not_stopped(repo):
    code = f"""
import os, pathlib, sys, trio
from conductor_workers.agent import Agent
from conductor_workers.ask import ask
from conductor_workers.process import ProcessContext
from conductor_workers.runners import outage

outage.PATIENCE = {TIMEOUT_SECONDS}
agent = Agent("coder", "command", command=sys.argv[1])
context = ProcessContext(pathlib.Path.cwd(), os.environ)
log = pathlib.Path("log")
reply = trio.run(lambda: ask(agent, "", context, log=log, timeout=600, silence=600))
sys.exit(reply.trouble)
"""
    # conductor has read the notice once that is in the log.
    notice = "echo Rate limit exceeded; until [ -s log ]; do sleep 0.05; done; sleep 0.1"
    command = f"{notice}; {WAIT_FOR_GO}; echo Done"
    process = subprocess.Popen([sys.executable, "-c", code, command], cwd=repo.path, env=repo.env)
    repo.started.append(process)

    assert suspend_past_the_timeout(repo, process) == 0
