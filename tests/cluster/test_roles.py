"""Machines that can run different roles."""

from agent_clis import Agents
from machines import on, wait_for_exit
from sealed import until
from stubs import job, task, wait_for

WRITE_MACHINE = "echo $MACHINE >$CONDUCTOR_WORKSTREAM"


def test_jobs_that_wait_for_one_machine_leave_the_others_free(repo, cluster):
    cluster.kill("b")
    cluster.add("c", threads=1)
    cluster.machine("c").script("tool", WRITE_MACHINE)
    # There are more of these than the cluster has slots, and they come first.
    tasks = [task(f"t{number}") for number in range(7)]
    build = {"command": f"tool; {wait_for('go')}"}
    last = job("last", f"{WRITE_MACHINE}; touch $OUT/go")
    plan = repo.plan(*tasks, last, agents={"build": build}, final_check=False)
    repo.conductor("run", plan, *on(cluster))
    assert {repo.show(each["id"]) for each in tasks} == {"c\n"}
    assert repo.show("last") == "a\n"
    assert all(len(row["attempts"]) == 1 for row in repo.status().values())


def test_a_role_follows_its_machines_and_the_run_ends_with_the_last(repo, cluster, agents):
    runner = Agents(cluster.machine("b"), agents.model).use("claude")
    agents.model.when("The task of", [{"sh": WRITE_MACHINE}, {"text": "STATUS: done"}])
    first = job("first", f"{wait_for('go')}; echo >first")
    settings = {"runner": runner, "final_check": False, "cluster_timeout_seconds": 4}
    plan = repo.plan(task("zero"), first, task("one", after=["first"]), **settings)
    run = repo.start("run", plan, *on(cluster))
    assert until(lambda: repo.show("zero")) == "b\n"
    assert "a gets no jobs of the role build: `claude` is not on PATH" in run.log.read_text()
    cluster.kill("b")
    cluster.add("d")
    until(lambda: "d gets no jobs of the role build" in run.log.read_text())
    (repo.outside / "go").touch()
    assert "no workers left that can run the role build" in wait_for_exit(repo, run, 1)
    assert repo.states() == {"zero": "landed", "first": "landed", "one": "waiting"}

    cluster.add("b")
    repo.conductor("resume")
    assert repo.show("one") == "b\n"


def test_a_machine_gets_a_roles_jobs_once_its_program_is_installed(repo, cluster):
    cluster.machine("b").script("tool", WRITE_MACHINE)
    first = job("first", f"{wait_for('go')}; echo >first")
    settings = {"agents": {"build": {"command": "tool"}}, "cluster_timeout_seconds": 6}
    plan = repo.plan(
        task("zero"), first, task("one", after=["first"]), final_check=False, **settings
    )
    run = repo.start("run", plan, *on(cluster))
    assert until(lambda: repo.show("zero")) == "b\n"
    cluster.kill("b")
    cluster.machine("a").script("tool", WRITE_MACHINE)
    (repo.outside / "go").touch()
    assert wait_for_exit(repo, run, 0).count("a gets no jobs of the role build") == 1
    assert repo.show("one") == "a\n"
