"""Enqueued branches that a run's merger comes across."""

import json

from conductor_queue.locks import is_held
from sealed import CONDUCTOR, until
from stubs import architect, calls, configure, job, wait_for


def test_a_run_names_the_branches_that_it_has_left_and_spends_nothing_on_them(repo):
    configure(repo, gates=["test ! -e bad"], **architect())
    repo.enqueue(repo.branch("old", {"bad": "old"}))
    repo.conductor("drain", code=1)
    repo.enqueue(repo.branch("clash", {"README": "hello\nclash\n"}))
    repo.enqueue(repo.branch("red", {"bad": ""}))
    repo.commit({"README": "hello\nmain\n"})
    summary = repo.run(job("a")).stdout
    assert "not part of this run" in summary and calls(repo, "architect") == 0
    left = json.loads(repo.in_process("status", "--json"))["left_in_queue"]
    commands = {row["name"]: row["next"].split()[1] for row in left}
    assert commands == {"clash": "drain", "red": "retry"}
    repo.conductor("drain", code=1)
    assert repo.show("README") == "hello\nmain\nclash\n"
    assert "clash" not in repo.in_process("status")


def test_a_drain_stays_for_the_branches_that_a_runs_merger_is_about_to_try(repo):
    configure(repo, gates=[f"echo >>$OUT/gates; {wait_for('go')}"], **architect())
    clash = repo.branch("clash", {"README": "hello\nclash\n"})
    secret = repo.branch("secret", {".env": "A=1"})
    run = repo.start("run", repo.plan(job("a", "echo a >>README")))
    until(lambda: calls(repo, "gates"))
    assert "another process" in repo.conductor("drain").stdout
    repo.enqueue(clash, secret)
    drain = repo.start("drain")
    drains_lock = repo.path / ".git/conductor/locks/drains"
    until(lambda: is_held(drains_lock, shared=True) or drain.poll() is not None)
    assert "another process" in repo.conductor("drain").stdout
    (repo.outside / "go").touch()
    assert (run.wait(60), drain.wait(60)) == (0, 1), drain.log.read_text()
    assert repo.show("README") == "hello\na\nclash\n"
    assert "conductor approve secret" in drain.log.read_text()


def test_a_drain_from_the_mergers_own_hook_does_not_wait_for_that_merger(repo):
    repo.enqueue(repo.branch("mine", {"mine": ""}))
    repo.hook("post-merge", f"{CONDUCTOR} drain >>$OUT/said")
    repo.run(job("a"))
    assert (repo.outside / "said").read_text().startswith("another process")
    assert repo.show("mine") == ""
