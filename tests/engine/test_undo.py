from stubs import job


def test_undo_reverts_a_workstream_or_a_run_through_the_gates(repo):
    plan = [
        job("a", "touch a1; git add -A; git commit -qm a1; touch a2"),
        job("b", after=["a"]),
        job("c"),
    ]
    repo.run(*plan, gates=["test ! -e b.txt || test -e a2"])
    repo.commit({"mine": ""})
    repo.conductor("undo", "c")
    assert (repo.show("c.txt"), repo.states()["c"]) == (None, "failed")
    assert "the gate `test ! -e b.txt" in repo.conductor("undo", "a", code=1).stdout
    assert repo.show("a2") == ""
    repo.conductor("undo")
    assert repo.git("ls-tree", "--name-only", "main").split() == ["README", "mine"]
    assert "nothing of run" in repo.conductor("undo", code=2).stderr
    repo.run(*plan)
    assert repo.show("a2") == ""


def test_undo_spares_commits_that_came_in_between(repo):
    repo.run(job("a"))
    landed = repo.git("rev-parse", "main")
    repo.conductor("undo", "a")
    repo.commit({"mine": ""})
    repo.git("cherry-pick", landed)
    assert repo.states() == {"a": "landed"}
    repo.conductor("undo", "a")
    assert repo.git("ls-tree", "--name-only", "main").split() == ["README", "mine"]


def test_what_was_undone_stays_so_after_a_rebase_and_in_a_run_that_skipped_it(repo):
    repo.branch("upstream", {"theirs": ""})
    repo.run(job("a"))
    repo.run(job("a"), job("b"))
    repo.conductor("undo", "a")
    repo.git("rebase", "-q", "upstream")
    assert repo.states() == {"a": "failed", "b": "landed"}
    repo.conductor("retry", "a")
    assert repo.show("a.txt") == "a\n"


def test_undo_does_not_land_what_its_run_left_in_the_queue(repo):
    repo.write({"b.txt": "in the way"})
    assert "in the way: b.txt" in repo.run(job("a"), job("b", after=["a"]), code=1).stdout
    repo.write({"b.txt": None})
    repo.conductor("undo")
    assert (repo.git("ls-tree", "--name-only", "main"), repo.kept("b.txt")) == ("README", {"b\n"})


def test_an_enqueued_branch_is_undone_by_its_name_and_can_land_again(repo):
    repo.branch("feat/x", {"x": ""})
    repo.branch("feat/y", {"y": ""}, start="feat/x")
    repo.enqueue("feat/x", "feat/y")
    repo.conductor("drain")
    repo.conductor("undo", "feat/x")
    assert repo.show("x") is None
    repo.enqueue("feat/x")
    repo.conductor("drain")
    assert repo.show("x") == ""
