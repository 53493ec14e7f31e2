"""A plan on a healthy cluster."""

import contextlib
import json
import re

from agent_clis import Agents
from conductor.git.repository import Repo
from conductor.state import runs
from conductor.state.queue_folder import open_spool
from conductor.views import board
from conductor.views.board_model import BoardReader
from machines import Cluster, on, remote_refs, wait_for_exit
from sealed import until
from stubs import architect, calls, configure, job, roles, task, wait_for


def meet(count):
    """Ends only once so many jobs are running at the same time."""
    return (
        "touch $OUT/met.$CONDUCTOR_WORKSTREAM; "
        f'until [ "$(ls $OUT | grep -c ^met)" -ge {count} ]; do sleep 0.05; done'
    )


def test_jobs_run_on_both_machines_and_a_conflict_is_resolved_here(repo, cluster):
    repo.commit({"machines": "start\n"})
    work = (
        f"{meet(2)}; echo hello from $MACHINE; "
        "echo $MACHINE >$CONDUCTOR_WORKSTREAM; echo $MACHINE >>machines"
    )
    plan = repo.plan(
        job("one", work),
        job("two", work),
        job("both", "cat one two | sort >both", after=["one", "two"]),
        **architect(),
    )
    done = repo.conductor("run", plan, *on(cluster))

    assert "10 slots on 2 machines (a, b)" in done.text
    assert repo.show("both") == "a\nb\n"
    assert sorted(repo.show("machines").split()) == ["a", "b", "start"]
    assert calls(repo, "architect") == 1
    machine = repo.show("one").strip()
    assert repo.status()["one"]["attempts"][0]["machine"] == machine
    assert f"hello from {machine}" in repo.conductor("logs", "one").stdout
    repository = Repo.find(repo.path)
    reader = BoardReader(repository, open_spool(repository), runs.find(repository).id)
    drawn = "\n".join(board.draw(reader.read(), 80, 24))
    assert "MACHINE" in drawn
    assert re.search(rf"one .*command.* {machine} ", drawn)
    repo.conductor("report", "--output", repo.outside / "report.html")
    assert "b slot 1" in (repo.outside / "report.html").read_text()
    authors = {
        repo.show(id).strip(): repo.git("log", "--format=%an <%ae>", "--", id)
        for id in ("one", "two")
    }
    assert authors == {"a": "Test <test@example.com>", "b": "Bea <bea@example.com>"}
    assert remote_refs(repo) == []
    assert repo.unlanded_refs("refs/") == ["refs/heads/main"]
    for name in "ab":
        clone = cluster.clone_of(name, repo)
        assert clone.git("worktree", "list", "--porcelain").count("worktree ") == 1
        assert clone.git("for-each-ref", "refs/conductor/cluster") == ""


def machines_at_work(repo):
    return sorted(
        row["attempts"][-1]["machine"] or "" for row in repo.status().values() if row["attempts"]
    )


def test_each_machine_has_five_slots_and_one_that_joins_adds_its_own(repo, cluster):
    cluster.kill("b")
    cluster.add("a2")
    plan = repo.plan(*(job(f"w{n}", f"{wait_for('go')}; echo >w{n}") for n in range(11)))
    run = repo.start("run", plan, *on(cluster))
    until(lambda: "running" in run.log.read_text())
    until(lambda: [name[:1] for name in machines_at_work(repo)] == ["a"] * 5)
    cluster.add("b")
    until(lambda: [name[:1] for name in machines_at_work(repo)] == ["a"] * 5 + ["b"] * 5)
    (repo.outside / "go").touch()
    wait_for_exit(repo, run, 0)
    assert len(repo.subjects()) == 11


def test_a_worker_can_give_its_machine_more_slots(repo, cluster):
    cluster.kill("a")
    cluster.kill("b")
    cluster.add("c", threads=8, slots=6)
    together = "touch $OUT/w$$; until [ $(ls $OUT/w[0-9]* | wc -l) = 6 ]; do sleep 0.1; done"
    plan = repo.plan(*(job(f"w{n}", f"{together}; echo >w{n}") for n in range(6)))
    run = repo.start("run", plan, *on(cluster))
    until(lambda: "running" in run.log.read_text())
    assert "6 slots on 1 machine" in run.log.read_text()
    wait_for_exit(repo, run, 0)


def test_max_parallel_caps_the_cluster_when_it_is_set(repo, cluster):
    alone = "mkdir $OUT/busy && sleep 0.3 && rmdir $OUT/busy && echo >$CONDUCTOR_WORKSTREAM"
    repo.conductor("run", repo.plan(job("one", alone), job("two", alone)), "-j", 1, *on(cluster))
    assert len(repo.subjects()) == 2


def test_a_review_here_keeps_no_slot_of_the_cluster(repo, cluster):
    settings = roles(
        build="echo ${MACHINE:-here} >$CONDUCTOR_WORKSTREAM; touch $OUT/$CONDUCTOR_WORKSTREAM",
        reviewer=(
            "echo ${MACHINE:-here} >>$OUT/where; "
            f"{wait_for('one')}; {wait_for('two')}; echo VERDICT: APPROVE"
        ),
    )
    repo.conductor(
        "run", repo.plan(task("one"), task("two"), review=True, **settings), "-j", 1, *on(cluster)
    )
    assert {repo.show("one"), repo.show("two")} <= {"a\n", "b\n"}
    assert (repo.outside / "where").read_text() == "here\n" * 3  # The third is the final check.


def test_a_full_cluster_does_not_keep_the_architect_waiting(repo, cluster):
    clashing = [job(id, f"echo {id} >same") for id in ("one", "two")]
    filling = [
        job(id, f"touch $OUT/{id}; {wait_for('architect')}; echo >{id}") for id in ("three", "four")
    ]
    plan = repo.plan(
        *clashing, *filling, gates=[f"{wait_for('three')}; {wait_for('four')}"], **architect()
    )
    repo.conductor("run", plan, "-j", 2, *on(cluster))
    assert sorted(repo.show("same").split()) == ["one", "two"]


def test_a_red_gate_goes_back_to_an_agent_on_the_cluster_with_its_work(repo, cluster):
    settings = roles(build="if [ -e draft ]; then echo $MACHINE >fixed; else echo >draft; fi")
    plan = repo.plan(
        task("one"),
        gates=['test -n "$MACHINE" && { test -e fixed || test ! -e draft; }'],
        **settings,
    )
    repo.conductor("run", plan, *on(cluster))
    assert repo.show("fixed") in ("a\n", "b\n")
    assert remote_refs(repo) == []


def test_a_goal_is_planned_here_and_carried_out_there_detached(repo, cluster):
    plan = json.dumps({"workstreams": [job("one", "echo $MACHINE >one")]})
    (repo.outside / "answer").write_text(plan)
    agents = '[agents]\nstrategist.command = "echo ok"\nplanner.command = "cat $OUT/answer"\n'
    repo.commit({"conductor.toml": agents})
    id = repo.conductor("run", "--goal", "One", "--yes", "--detach", *on(cluster)).stdout.strip()
    until(lambda: "ended with" in repo.conductor("wait", id).stdout)
    assert repo.show("one") in ("a\n", "b\n")


def test_a_job_that_times_out_is_retried_on_the_cluster(repo, cluster):
    command = "echo $MACHINE >one; test -e $OUT/go || sleep 600"
    repo.conductor(
        "run", repo.plan(job("one", command, timeout_minutes=0.01)), *on(cluster), code=1
    )
    assert "timed out" in repo.status()["one"]["reason"]
    assert repo.kept("one") & {"a\n", "b\n"}
    (repo.outside / "go").touch()
    repo.conductor("retry", "one")
    assert repo.show("one") in ("a\n", "b\n")


def test_an_agent_cli_is_needed_only_there_and_a_budget_stops_it(repo, cluster, agents):
    for name in "ab":
        runner = Agents(cluster.machine(name), agents.model).use("claude")
    agents.model.when("The task of one", [{"sh": "sleep 600"}])
    repo.commit({"conductor.toml": 'agents.build.args = ["--model", "claude-from-args"]'})
    plan = repo.plan(task("one"), runner=runner, budget_usd=100, budget_tokens=1)
    assert "budget of 1 tokens is spent" in repo.conductor("run", plan, *on(cluster), code=1).text
    assert repo.status()["one"]["attempts"][0]["tokens"]
    assert agents.model.requests[0].model == "claude-from-args"
    assert repo.states() == {"one": "waiting"}


def test_gates_run_on_the_workers(repo, cluster):
    gate = 'echo "$MACHINE $(git diff --name-only $CONDUCTOR_BASE)" >>$OUT/gated; test ! -e bad.txt'
    plan = repo.plan(job("good"), job("bad", after=["good"]), gates=[gate], gate_slots=2)
    repo.conductor("run", plan, *on(cluster), code=1)
    assert repo.states() == {"good": "landed", "bad": "failed"}
    assert "the gate" in repo.status()["bad"]["reason"]
    gated = [line.split() for line in (repo.outside / "gated").read_text().splitlines()]
    assert {words[0] for words in gated} <= {"a", "b"} and gated[0][1:] == ["good.txt"]
    assert repo.git("ls-remote", "origin", "refs/conductor/*") == ""


def test_a_dependant_starts_early_on_a_worker(repo, cluster):
    plan = repo.plan(
        job("a"),
        job("b", "cp a.txt b.txt", after=["a"]),
        job("c", "cat a.txt b.txt >c.txt; touch $OUT/c", after=["b"]),
        early_start=True,
        gates=[wait_for("c")],
    )
    repo.conductor("run", plan, *on(cluster))

    changed = repo.git("log", "--reverse", "--format=", "--name-only", "main~3..main")
    assert changed.split() == ["a.txt", "b.txt", "c.txt"]
    assert repo.show("c.txt") == "a\na\n"
    assert not remote_refs(repo)


def test_jobs_get_neither_the_variables_that_dask_sets_nor_hidden_ones(repo, tmp_path):
    configure(repo, hidden_variables=["TOKEN"])
    with contextlib.closing(Cluster(tmp_path / "cluster")) as cluster:
        cluster.add("a", env={"MKL_NUM_THREADS": "4", "TOKEN": "made-up"}, has_nanny=True)
        repo.conductor("run", repo.plan(job("one", "env >variables")), *on(cluster))
    variables = repo.show("variables").splitlines()
    assert [line for line in variables if re.match("OMP_|MKL_|PYTHONHASH|TOKEN", line)] == [
        "MKL_NUM_THREADS=4"
    ]


def test_diff_shows_a_running_jobs_changes_and_none_of_its_secrets(repo, cluster):
    cluster.kill("a")
    cluster.kill("b")
    cluster.add("c", env={"API_KEY": "hunter2hunter2"})
    # The command becomes the commit's message, so the key must not be in it.
    (repo.outside / "key").write_text("-----BEGIN PRIVATE KEY-----\nhunter2\n")
    secrets = "mkdir é; echo hunter2 >é/.env; echo $API_KEY >é/copy; cp $OUT/key id"
    work = f"echo draft >notes; {secrets}; touch $OUT/made; {wait_for('go')}; rm -r é id"
    verify = f"touch $OUT/verifying; {wait_for('end')}"
    run = repo.start("run", repo.plan(job("one", work, verify=verify)), *on(cluster))
    until((repo.outside / "made").exists)
    until(lambda: repo.status()["one"]["attempts"][0]["machine"])
    refs_before = remote_refs(repo)

    shown = repo.conductor("diff", "one").stdout
    assert "one is running on c, in " in shown
    assert "+draft" in shown
    assert "hunter2" not in shown
    assert shown.count("Not shown") == 2
    assert "+[a secret]" in shown
    assert remote_refs(repo) == refs_before

    (repo.outside / "go").touch()
    until((repo.outside / "verifying").exists)
    assert "+draft" in repo.conductor("diff", "one").stdout
    (repo.outside / "end").touch()
    wait_for_exit(repo, run, 0)
    assert repo.show("notes") == "draft\n"


def test_a_private_project_on_a_git_host_is_reached_with_each_machines_own_login(
    repo, cluster, gitea
):
    project = gitea.create_project(repo, "host", is_private=True)
    repo.git("remote", "set-url", "host", project.url_for("maintainer"))
    plan = repo.plan(job("one", "echo $MACHINE >one"), gates=["test -e one"])
    command = "run", plan, "--cluster", cluster.address, "--remote", "host"
    assert "cannot use the remote with its own login" in repo.conductor(*command, code=2).stderr

    for name in "ab":
        login = f"machine 127.0.0.1 login writer password {gitea.tokens['writer']}\n"
        (cluster.machine(name).home / ".netrc").write_text(login)
    repo.conductor(*command)
    assert repo.show("one") in ("a\n", "b\n")
    assert repo.git("ls-remote", "host", "refs/conductor/*") == ""


def test_for_a_pull_request_from_a_fork_commits_travel_through_the_fork(repo, cluster):
    upstream = repo.at(repo.outside / "upstream.git")
    repo.git("clone", "-q", "--bare", ".", upstream.path)
    repo.git("remote", "add", "upstream", upstream.path)
    hook = upstream.path / "hooks/pre-receive"
    hook.write_text("#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    remotes = ["--remote", "upstream", "--push-remote", "origin", "--branch", "proposed"]
    plan = repo.plan(job("one", "echo one >one"))
    repo.conductor("run", plan, "--pr", "--cluster", cluster.address, *remotes)
    assert repo.remote.git("show", "proposed:one") == "one"
