"""No secret is pushed that the user has not published."""

from conductor.cluster.outgoing import OutgoingScreen
from conductor.config.settings import DEFAULTS
from conductor.git.repository import Repo
from conductor.landing.remote.remote import Remote
from machines import all_objects, on
from sealed import until
from stubs import job, roles, task, wait_for

WRITE_MACHINE = "echo ${MACHINE:-here} >$CONDUCTOR_WORKSTREAM"


def screen_for(repo, remote="origin"):
    screen = OutgoingScreen(Remote(Repo.find(repo.path), remote), DEFAULTS)
    return lambda: screen.secrets(repo.git("rev-parse", "HEAD"))


def add_carrier(repo):
    repo.git("init", "-q", "--bare", repo.outside / "carrier.git")
    repo.git("remote", "add", "carrier", repo.outside / "carrier.git")


def test_a_secret_that_was_removed_again_counts_until_it_is_pushed(repo):
    secrets = screen_for(repo)
    assert secrets() == ""
    repo.commit({".env": "hunter2\n"})
    repo.git("rm", "-q", ".env")
    repo.git("commit", "-qm", "remove it")
    assert secrets() == "the environment file .env"
    # As in a bare clone, this push leaves no remote-tracking branch.
    repo.git("push", "-q", repo.remote.path, "main")
    assert secrets() == ""


def test_a_value_in_the_first_commit(repo, monkeypatch):
    monkeypatch.setenv("API_KEY", "hunter2hunter2")
    repo.git("checkout", "-q", "--orphan", "new")
    repo.commit({"config": "hunter2hunter2\n"})
    assert screen_for(repo)() == "a secret value from $API_KEY in config"


def test_a_branch_of_the_remote_that_was_never_fetched_hides_nothing(repo):
    tree = repo.remote.git("hash-object", "-w", "-t", "tree", "/dev/null")
    repo.remote.git("branch", "theirs", repo.remote.git("commit-tree", "-m", "theirs", tree))
    repo.commit({".env": "hunter2\n"})
    assert screen_for(repo)() == "the environment file .env"


def test_the_projects_published_history_may_go_to_another_remote_and_be_merged(repo):
    add_carrier(repo)
    repo.git("push", "-q", "origin", repo.branch("theirs", {"tests/.env": "for tests\n"}))
    repo.commit({"mine": ""})
    repo.git("merge", "-q", "--no-edit", "theirs")
    assert screen_for(repo, "carrier")() == ""

    repo.commit({".env": "hunter2\n"}, "approved\n\nConductor-Ticket: approved-1")
    repo.git("push", "-q", "origin", "main")
    assert screen_for(repo, "carrier")() == "the environment file .env"


def test_a_secret_that_is_only_on_some_other_remote_is_not_published(repo):
    add_carrier(repo)
    repo.commit({".env": "hunter2\n"})
    repo.git("push", "-q", "carrier", "main")
    assert screen_for(repo)() == "the environment file .env"


def test_a_run_stays_here_until_the_user_has_pushed_their_own_secret(repo, cluster):
    repo.commit({".env": "hunter2\n"})
    done = repo.conductor("run", repo.plan(job("one", WRITE_MACHINE), gates=["true"]), *on(cluster))
    assert done.text.count("the environment file .env to origin run on this machine") == 1
    assert repo.show("one") == "here\n"
    assert all_objects(repo.remote) == b""

    repo.git("push", "-q", "origin", "main")
    repo.conductor("run", repo.plan(job("two", WRITE_MACHINE)), *on(cluster))
    assert repo.show("two") in ("a\n", "b\n")


def test_a_run_stops_if_its_agent_cli_is_only_on_the_cluster(repo, cluster):
    cluster.machine("a").script("claude", "exit 1")
    repo.commit({".env": "hunter2\n"})
    done = repo.conductor("run", repo.plan(task("one"), runner="claude"), *on(cluster), code=1)
    assert "cannot run on this machine: `claude` is not on PATH" in done.text
    assert repo.states() == {"one": "waiting"}
    assert all_objects(repo.remote) == b""


def test_what_builds_on_an_approved_secret_runs_here_before_and_after_it_lands(repo, cluster):
    plan = repo.plan(
        job("leak", "echo hunter2 >.env"),
        job("early", f"{WRITE_MACHINE}; touch $OUT/early", after=["leak"]),
        early_start=True,
        gates=[wait_for("early")],
    )
    repo.conductor("run", plan, code=None)
    repo.conductor("approve", "leak")
    repo.conductor("resume", *on(cluster))
    repo.conductor("run", repo.plan(job("late", WRITE_MACHINE)), *on(cluster))
    assert (repo.show("early"), repo.show("late")) == ("here\n", "here\n")
    assert b"hunter2" not in all_objects(repo.remote)


def test_a_secret_in_work_that_began_here_is_continued_here(repo, cluster):
    first = "echo hunter2 >.env; touch $OUT/made; sleep 600"
    build = f"if [ -e .env ]; then rm .env; {WRITE_MACHINE}; else {first}; fi"
    run = repo.start("run", repo.plan(task("one"), **roles(build=build)))
    until((repo.outside / "made").exists)
    run.terminate()
    run.wait(timeout=60)
    repo.conductor("resume", *on(cluster))
    assert repo.show("one") == "here\n"
    assert b"hunter2" not in all_objects(repo.remote)
