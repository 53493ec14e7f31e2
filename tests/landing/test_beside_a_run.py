"""Enqueued branches that a run's merger comes across."""

import json

from stubs import architect, calls, configure, job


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
