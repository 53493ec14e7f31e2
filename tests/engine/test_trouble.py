"""What goes wrong around a run: the clock, the terminal, the repository's place, the settings."""

import json
import subprocess
import time
from itertools import count

import pytest

from conductor.engine.opening import start_run
from conductor.engine.preflight import prepare_run
from conductor.git.repository import Repo
from conductor.plan.model import Plan
from conductor.state import runs
from conductor.state.run import Header
from sealed import CONDUCTOR, until
from stubs import architect, calls, configure, job, resolver, roles, task, wait_for

STRICT = 'gates = ["test ! -e a.txt"]\n'


def test_the_latest_run_is_the_last_one_started_though_the_clock_went_back(repo, monkeypatch):
    found = Repo.find(repo.path)
    started = []
    for hours_back in range(3):
        ticks = count(time.time() - 3600 * hours_back)
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda ticks=ticks: next(ticks))
            plan = Plan.from_data({"workstreams": [job("a")]})
            run, claim = start_run(prepare_run(found, plan, Header()))
        claim.release()
        started.append(run.id)
    assert started == sorted(started, reverse=True)
    assert runs.ids(found) == started[::-1]
    assert runs.find(found).id == started[-1]


@pytest.mark.parametrize(("command", "code"), [("touch a", 0), ("false", 1)])
def test_a_closed_stdout_does_not_change_the_exit_code(repo, command, code):
    plan = repo.plan(job("a", f"{wait_for('closed')}; {command}"))
    run = subprocess.Popen(
        [CONDUCTOR, "run", plan],
        cwd=repo.path,
        env=repo.env,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    )
    repo.started.append(run)
    run.stdout.close()
    (repo.outside / "closed").touch()
    assert (run.wait(60), run.stderr.read()) == (code, b"")
    assert repo.show("a") == (None if code else "")


def test_a_repository_that_is_moved_stops_its_run_and_resumes_in_its_new_place(repo):
    agent = "[ $n = 1 ] && { echo draft >draft; touch $OUT/up; sleep 300; }; touch done"
    run = repo.start("run", repo.plan(task("a"), **roles(build=agent)))
    until((repo.outside / "up").exists)
    moved = repo.at(repo.path.rename(repo.outside / "moved"))
    assert run.wait(60) == 1
    assert not repo.path.exists()
    (worktree,) = repo.home.glob(".local/state/conductor/*/conductor-1")
    assert str(worktree) in run.log.read_text()
    moved.conductor("resume")
    assert (moved.show("draft"), moved.show("done")) == ("draft\n", "")


def test_a_git_that_fails_while_reading_the_settings_lands_nothing(repo):
    configure(repo, gates=["false"])
    repo.conductor("enqueue", repo.branch("a", {"a": ""}))
    blob = repo.git("rev-parse", "main:conductor.toml")
    repo.git("switch", "-q", "--orphan", "elsewhere")
    (repo.path / ".git/objects" / blob[:2] / blob[2:]).unlink()
    assert "cannot read conductor.toml" in repo.conductor("drain", code=2).stderr
    assert repo.subjects() == ["configure"]


def test_resume_keeps_the_gates_of_a_file_that_has_gone(repo):
    repo.write({"conductor.toml": STRICT})
    repo.run(job("a"), setup="test -e $OUT/fixed", code=1)
    (repo.outside / "fixed").touch()
    repo.git("clean", "-xfdq")
    assert "conductor.toml is missing" in repo.conductor("resume", code=1).stdout
    assert "test ! -e a.txt" in repo.status()["a"]["reason"]
    repo.write({"conductor.toml": ""})
    repo.conductor("retry", "a")
    assert repo.show("a.txt") == "a\n"


def test_a_retry_is_not_lost_while_the_run_is_ending(repo):
    linger = "grep -q ended || exit 0; mkdir $OUT/ending && sleep 2; true"
    run = repo.start("run", repo.plan(job("a", "test -e $OUT/fixed && touch a"), on_event=linger))
    until((repo.outside / "ending").exists)
    (repo.outside / "fixed").touch()
    repo.conductor("retry", "a")
    assert (run.wait(60), repo.show("a")) == (1, "")


def test_a_retried_ticket_is_drained_in_the_background(repo):
    configure(repo, gates=[f"test ! -e a || {{ test -e $OUT/fixed && {wait_for('go')}; }}"])
    repo.conductor("enqueue", repo.branch("a", {"a": ""}))
    repo.conductor("drain", code=1)
    (repo.outside / "fixed").touch()
    try:
        id = repo.conductor("retry", "a", "--detach").stdout.strip()
        assert "still going" in repo.conductor("wait", id, "--timeout", "0").stdout
    finally:
        (repo.outside / "go").touch()
    until(lambda: not json.loads(repo.conductor("wait", id, "--json").stdout)["running"])
    assert repo.show("a") == ""


def test_a_test_that_prints_of_a_full_disk_is_repaired_like_any_other(repo):
    verify = "grep -q 2 a || { echo 'expected OSError(No space left on device)'; exit 1; }"
    repo.run(task("a", verify=verify), **roles(build="echo $n >a"))
    assert repo.show("a") == "2\n"


def test_a_read_only_architect_is_not_asked(repo):
    configure(repo, agents={"architect": {**architect()["agents"]["architect"], "read_only": True}})
    repo.conductor("enqueue", *(repo.branch(name, {"README": f"hello\n{name}\n"}) for name in "ab"))
    assert "read-only" in repo.conductor("drain", code=1).stdout
    assert (repo.show("README"), calls(repo, "architect")) == ("hello\na\n", 0)


def test_a_person_resolves_in_a_prepared_worktree_whose_additions_do_not_land(repo):
    configure(repo, setup="touch installed", **architect("true"))
    repo.conductor("enqueue", *(repo.branch(name, {"README": f"hello\n{name}\n"}) for name in "ab"))
    repo.conductor("drain", code=1)
    worktree = repo.at(repo.path / repo.conductor("resolve", "b").stdout.splitlines()[0])
    assert (worktree.path / "installed").exists()
    worktree.call("sh", "-c", resolver())
    worktree.conductor("resolve", "b", "--continue")
    repo.conductor("drain")
    assert (repo.show("README"), repo.show("installed")) == ("hello\na\nb\n", None)


def test_looking_at_the_queue_does_not_hide_a_damaged_ticket_from_the_drain(repo):
    repo.conductor("enqueue", repo.branch("a", {"a": ""}))
    (file,) = repo.path.glob(".git/conductor/queue/waiting/*")
    file.write_text("{")
    assert "damaged" in repo.conductor("queue").stdout
    assert "damaged ticket" in repo.conductor("drain", "--quiet", code=1).stdout
    assert repo.conductor("drain", "--quiet").text == ""


def test_a_bare_repository_that_must_be_named_drains_by_its_cron_line(repo):
    configure(repo, gates=["test -e a"])
    repo.branch("a", {"a": ""})
    bare = repo.at(repo.outside / "bare.git")
    repo.git("clone", "-q", "--bare", ".", bare.path)
    repo.git("config", "--global", "safe.bareRepository", "explicit")
    assert "GIT_DIR" in bare.conductor("enqueue", "a", code=2).stderr
    named = {"GIT_DIR": str(bare.path)}
    bare.conductor("enqueue", "a", env=named)
    line = bare.conductor("cron", env=named).stdout.split(" ", 5)[5]
    assert repo.call("sh", "-c", line).returncode == 0
    assert repo.git("--git-dir", bare.path, "ls-tree", "--name-only", "main", "a") == "a"


@pytest.mark.parametrize("going_on", ["drain", "run"])
def test_review_that_is_turned_on_later_holds_only_the_work_that_missed_it(repo, going_on):
    stubs = roles(build="touch $CONDUCTOR_WORKSTREAM", reviewer="echo VERDICT: APPROVE")
    configure(repo, **stubs)
    repo.run(task("missed"), job("command"), auto_merge=False, code=1)
    repo.run(task("seen"), auto_merge=False, review=True, code=1)
    configure(repo, review=True, **stubs)
    if going_on == "drain":
        repo.conductor("drain", code=1)
    else:
        repo.run(task("missed"), job("command"), task("seen"), code=1)
    assert (repo.show("missed"), repo.show("seen"), repo.show("command.txt")) == (
        None,
        "",
        "command\n",
    )
    assert "review was turned on" in repo.tickets()["The task of missed"]["reason"]


def test_one_damaged_run_blocks_neither_the_list_of_runs_nor_clean(repo):
    for id in "ab":
        repo.run(job(id))
    older = min(repo.path.glob(".git/conductor/runs/*"))
    (older / "run.json").write_text("")
    listed = repo.conductor("runs")
    assert "damaged" in listed.stderr and listed.stdout.count("1 landed") == 1
    repo.conductor("clean", "--days", "0")
    assert not older.exists()
