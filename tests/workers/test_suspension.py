"""Time during which conductor is suspended counts against no timeout."""

import os
import signal
import subprocess
import sys
import time

import pytest

from sandbox import until

TIMEOUT_SECONDS = 3
TIMEOUT_MINUTES = TIMEOUT_SECONDS / 60
WAIT_FOR_GO = "touch $OUT/started; until [ -e $OUT/go ]; do sleep 0.05; done"


def suspend_past_the_timeout(repo, process, *, job_ends_meanwhile=False):
    """Suspend a process once its job has started, let the job end, and return the exit code."""
    until((repo.outside / "started").exists)
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    if job_ends_meanwhile:
        (repo.outside / "go").touch()
    time.sleep(TIMEOUT_SECONDS + 0.5)
    process.send_signal(signal.SIGCONT)
    time.sleep(0.5)  # Long enough for a deadline that has passed to stop the job.
    (repo.outside / "go").touch()
    return process.wait(60)


@pytest.mark.parametrize("job_ends_meanwhile", [True, False])
def test_a_command_does_not_time_out(repo, job_ends_meanwhile):
    workstream = {"id": "a", "command": f"{WAIT_FOR_GO}; echo A >a"}
    run = repo.start("run", repo.plan(workstream, workstream_timeout_minutes=TIMEOUT_MINUTES))

    code = suspend_past_the_timeout(repo, run, job_ends_meanwhile=job_ends_meanwhile)

    assert code == 0, run.log.read_text()
    assert repo.show("a") == "A\n"


def test_a_command_role_neither_times_out_nor_counts_as_silent(repo):
    plan = repo.plan(
        {"id": "a", "description": "Write a", "agent": "coder"},
        agents={"coder": {"command": f"echo call >>$OUT/calls; {WAIT_FOR_GO}; echo A >a"}},
        workstream_timeout_minutes=TIMEOUT_MINUTES,
        idle_timeout_minutes=TIMEOUT_MINUTES,
    )
    run = repo.start("run", plan)

    assert suspend_past_the_timeout(repo, run) == 0, run.log.read_text()
    assert repo.show("a") == "A\n"
    assert (repo.outside / "calls").read_text() == "call\n"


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
