"""`conductor drain --cluster`."""

import contextlib
import sys

from machines import Cluster, all_objects, remote_refs, wait_for_exit
from sealed import until
from stubs import configure, roles, task, wait_for


def through(cluster):
    return "--cluster", cluster.address, "--cluster-remote", "origin"


def note_machine(repo):
    return f"echo ${{MACHINE:-here}} >>{repo.outside}/gated"


def gated_on(repo):
    return set((repo.outside / "gated").read_text().split())


def test_local_tickets_are_pushed_only_to_a_remote_that_is_named_for_it(repo, cluster):
    configure(repo, gates=[f"{note_machine(repo)}; test ! -e bad"])
    repo.enqueue(repo.branch("good", {"good": ""}), repo.branch("bad", {"bad": ""}))
    refusal = repo.conductor("drain", "--cluster", cluster.address, code=2)
    assert "needs --cluster-remote" in refusal.stderr
    assert all_objects(repo.remote) == b""

    line = repo.conductor("cron", *through(cluster)).stdout
    assert repo.call("sh", "-c", line.split(" ", 5)[5]).returncode == 1
    assert (repo.show("good"), repo.show("bad")) == ("", None)
    assert gated_on(repo) <= {"a", "b"}
    assert remote_refs(repo) == []


def test_a_shared_queues_remote_carries_its_commits(repo, cluster):
    configure(repo, gates=[note_machine(repo)])
    repo.git("push", "-q", "origin", "main")
    repo.enqueue(repo.branch("one", {"one": ""}), "--remote", "origin")
    repo.conductor("drain", "--remote", "origin", "--cluster", cluster.address)
    assert repo.remote.show("one") == ""
    assert gated_on(repo) <= {"a", "b"}
    assert not [ref for ref in remote_refs(repo) if "/cluster/" in ref]


def test_a_red_ticket_of_a_local_run_is_repaired_on_a_worker(repo, cluster):
    repair = f"echo $MACHINE >fixed; touch $OUT/repairing; {wait_for('go')}"
    settings = roles(build=f"if [ -e draft ]; then {repair}; else echo >draft; fi")
    gate = "test -e fixed || test ! -e draft"
    repo.run(task("one"), gates=[gate], auto_merge=False, code=None, **settings)
    drain = repo.start("drain", *through(cluster))
    until((repo.outside / "repairing").exists)
    until(lambda: repo.status()["one"]["attempts"][-1]["machine"])
    assert "b/fixed" in repo.conductor("diff", "one").stdout
    (repo.outside / "go").touch()
    wait_for_exit(repo, drain, 0)
    assert repo.show("fixed") in ("a\n", "b\n")
    assert remote_refs(repo) == []


def test_a_drain_names_the_machines_that_cannot_make_a_repair(repo, cluster):
    repo.script("tool", "echo >draft")
    cluster.machine("b").script("tool", "echo $MACHINE >fixed")
    gate = "test -e fixed || test ! -e draft"
    build = {"command": "tool"}
    repo.run(task("one"), gates=[gate], auto_merge=False, code=None, agents={"build": build})
    done = repo.conductor("drain", *through(cluster))
    assert done.text.count("a gets no jobs of the role build: `tool` is not on PATH") == 1
    assert repo.show("fixed") == "b\n"


def test_an_approved_secret_stays_here_even_after_it_has_landed(repo, cluster):
    configure(repo, gates=[note_machine(repo)])
    repo.commit({".gitignore": "local.conf\n", ".worktreeinclude": "local.conf\n"})
    repo.write({"local.conf": "API_TOKEN=hunter2hunter2\n"})
    repo.enqueue(repo.branch("leak", {"copy": "hunter2hunter2\n"}, {"more": ""}))
    repo.conductor("drain", *through(cluster), code=None)
    repo.in_process("approve", "leak")
    assert "run on this machine" in repo.conductor("drain", *through(cluster)).text
    repo.enqueue(repo.branch("next", {"next": ""}))
    repo.conductor("drain", *through(cluster))
    assert (repo.show("copy"), repo.show("next")) == ("hunter2hunter2\n", "")
    assert gated_on(repo) == {"here"}
    assert all_objects(repo.remote) == b""


def test_a_repair_of_work_with_a_secret_is_made_here(repo, cluster):
    build = "if [ -e .env ]; then echo ${MACHINE:-here} >fixed; else echo hunter2 >.env; fi"
    gate = "test -e fixed || test ! -e .env"
    repo.run(task("one"), gates=[gate], auto_merge=False, code=None, **roles(build=build))
    for _ in ("the work", "its repair"):
        repo.conductor("drain", *through(cluster), code=None)
        repo.conductor("approve", "one", code=None)
    assert "here\n" in repo.kept("fixed") | {repo.show("fixed")}
    assert b"hunter2" not in all_objects(repo.remote)


def test_a_watching_drain_goes_on_when_its_cluster_is_back(repo, tmp_path):
    configure(repo, gates=[note_machine(repo)], cluster_timeout_seconds=5)
    repo.enqueue(repo.branch("one", {"one": "1"}))
    with contextlib.closing(Cluster(tmp_path / "first")) as first:
        drain = repo.start("drain", "--watch", *through(first.add("a")))
        until(lambda: repo.show("one"))
    port = first.address.rpartition(":")[2]
    with contextlib.closing(Cluster(tmp_path / "second", port=port)) as second:
        second.add("b")
        until(lambda: "is back" in drain.log.read_text())
        repo.enqueue(repo.branch("two", {"two": "2"}))
        until(lambda: repo.show("two"))
        drain.terminate()
        wait_for_exit(repo, drain, 130)
    assert gated_on(repo) == {"a", "b"}
    assert remote_refs(repo) == []


def test_a_drain_without_a_cluster_imports_none_of_it(repo):
    repo.enqueue(repo.branch("one", {"one": ""}))
    without = (
        "import sys; sys.modules['conductor.cluster'] = None; "
        "from conductor.cli import main; main()"
    )
    assert repo.call(sys.executable, "-c", without, "drain").returncode == 0
    assert repo.show("one") == ""
