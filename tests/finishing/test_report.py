"""Only work that its agent calls done lands, and what the agent has to say reaches the user."""

import json

import pytest

from scripted_model import script
from sealed import until
from stubs import calls, configure, job, roles, task, wait_for

ASKS = "echo Which provider takes refunds?; echo STATUS: blocked"


def test_blocked_work_is_held_after_one_launch_and_frees_its_slot(repo):
    configure(repo, on_event="cat >>$OUT/events", max_parallel_workstreams=1)
    workstreams = task("a", verify="false"), task("b", ["a"]), job("c")
    done = repo.run(*workstreams, **roles(build=f"echo stub >pay; {ASKS}"), code=1)
    assert repo.states() == {"a": "held", "b": "blocked", "c": "landed"}
    assert (calls(repo, "build"), repo.show("pay"), repo.kept("pay")) == (1, None, {"stub\n"})
    assert "Which provider takes refunds?" in done.stdout
    event = json.loads((repo.outside / "events").read_text().splitlines()[0])
    assert (event["event"], event["workstream"]) == ("held", "a")
    assert "Which provider" in event["reason"]
    repo.conductor("resume", code=1)
    assert calls(repo, "build") == 1


def test_approve_queues_blocked_work_as_it_is_and_a_live_run_goes_on(repo):
    workstreams = task("a"), job("b", after=["a"]), job("slow", f"{wait_for('go')}; touch slow")
    run = repo.start("run", repo.plan(*workstreams, **roles(build=f"echo stub >pay; {ASKS}")))
    until(lambda: calls(repo, "build") and repo.states()["a"] == "held")
    assert "+stub" in repo.conductor("diff", "a").stdout
    repo.conductor("approve", "a")
    until(lambda: repo.show("b.txt"))
    (repo.outside / "go").touch()
    assert run.wait(60) == 0, run.log.read_text()
    assert repo.show("pay") == "stub\n"


@pytest.mark.parametrize("in_a_repair", [False, True])
def test_retry_continues_a_blocked_agent_on_its_work_with_its_attempts(repo, in_a_repair):
    build = f"""
        if [ -e $OUT/key ]; then test -e early && touch fix
        elif [ $n = 1 ] && {str(in_a_repair).lower()}; then touch early
        else touch early; {ASKS}; fi
    """
    gates = ["test ! -e early || test -e fix"]
    repo.run(task("a"), gates=gates, max_repairs=1, escalation={}, **roles(build=build), code=1)
    assert repo.states() == {"a": "held"}
    repo.conductor("drain", code=None)
    (repo.outside / "key").touch()
    repo.conductor("retry", "a")
    assert (repo.show("early"), repo.show("fix")) == ("", "")
    assert calls(repo, "build") == 2 + in_a_repair
    assert "Which provider" in (repo.outside / f"build.{2 + in_a_repair}").read_text()


def test_blocked_with_no_work_has_nothing_to_approve(repo):
    repo.run(task("a"), **roles(build=ASKS), code=1)
    assert "no work that could land" in repo.conductor("approve", "a", code=2).stderr


def test_partial_work_is_continued_and_lands_as_one_commit(repo):
    build = (
        "if [ -e mul ]; then touch div; else touch mul; echo div is left; echo STATUS: partial; fi"
    )
    repo.run(task("a", verify="echo >>$OUT/verified"), final_check=False, **roles(build=build))
    assert (repo.show("mul"), repo.show("div"), repo.subjects()) == ("", "", ["The task of a"])
    assert "div is left" in (repo.outside / "build.2").read_text()
    assert calls(repo, "verified") == 1


def test_a_brief_has_the_plans_criteria_the_later_tasks_and_what_dependencies_assumed(repo):
    stubs = roles(build="touch $CONDUCTOR_WORKSTREAM; echo ASSUMED: in cents; echo STATUS: done")
    repo.run(task("a"), task("b", ["a"]), acceptance_criteria=["Sums are exact"], **stubs)
    first, second = ((repo.outside / f"build.{number}").read_text() for number in (1, 2))
    assert "- Sums are exact" in first and "later; leave it to them\n\n- b: The task of b" in first
    assert "It assumed: in cents" in second and "later; leave" not in second


@pytest.mark.parametrize(("verdict", "code"), [("APPROVE", 0), ("REVISE", 1)])
def test_partial_work_that_is_then_called_done_goes_to_the_reviewer(repo, verdict, code):
    build = "touch a; [ $n = 1 ] && echo STATUS: done, but unlinted || echo STATUS: done"
    reviewer = f"echo VERDICT: {verdict}"
    run = repo.run(task("a"), final_check=False, **roles(build=build, reviewer=reviewer), code=code)
    assert "called done with nothing added" in (repo.outside / "reviewer.1").read_text()
    assert (repo.show("a") is None) == bool(run.returncode)


def test_work_that_stays_partial_uses_up_its_attempts(repo):
    stubs = roles(build="echo $n >a; echo STATUS: partial")
    repo.run(task("a"), escalation={}, **stubs, code=1)
    assert (calls(repo, "build"), repo.subjects(), repo.states()) == (3, [], {"a": "failed"})


def test_assumptions_and_follow_ups_reach_every_view_also_after_a_repair(repo):
    first = "touch bad; echo 'ASSUMED: a MB is <1024> kB'; echo FOLLOW-UP: document the units"
    build = f"if [ $n = 1 ]; then {first}; else mv bad good; fi"
    done = repo.run(task("a"), gates=["test ! -e bad"], **roles(build=build))
    for text in (done.stdout, repo.conductor("status").stdout, repo.conductor("wait").stdout):
        assert "assumed: a MB is <1024> kB" in text
        assert "follow-up: document the units" in text
    row = repo.status()["a"]
    assert (row["assumptions"], row["follow_ups"]) == (
        ["a MB is <1024> kB"],
        ["document the units"],
    )
    repo.conductor("report", "--output", repo.outside / "report.html")
    assert "assumed: a MB is &lt;1024&gt; kB" in (repo.outside / "report.html").read_text()


@pytest.mark.parametrize(
    ("verdict", "state"),
    [
        ("REVISE", "failed"),
        ("REVISE - see above; echo STATUS: done", "failed"),
        ("APPROVE", "unchanged"),
    ],
)
def test_a_reviewers_workstream_ends_as_its_verdict_says(repo, verdict, state):
    stubs = roles(reviewer=f"echo It leaks.; echo VERDICT: {verdict}")
    done = repo.run(job("a"), task("check", ["a"], agent="reviewer"), **stubs, code=None)
    assert (done.returncode, repo.states()["check"]) == (int(state == "failed"), state)
    assert calls(repo, "reviewer") == 1


def test_an_architect_that_says_it_is_not_done_lands_nothing(repo):
    configure(repo, **roles(architect="sed -i '/^[<|=>]/d; /hello/d' README; echo STATUS: partial"))
    repo.enqueue(repo.branch("a", {"README": "a\n"}), repo.branch("b", {"README": "b\n"}))
    repo.conductor("drain", code=1)
    assert repo.show("README") == "a\n"


def test_a_cli_that_gives_no_status_is_asked_once_more_at_no_cost(repo, agents):
    runner = agents.use("claude")
    agents.model.when("no closing line", [{"sh": "touch rest"}, {"text": "**STATUS:** done"}])
    agents.model.when("Do a.", [{"sh": "touch half"}, {"text": "Now for the rest."}])
    settings = {"runner": runner, "max_repairs": 0, "escalation": {}, "final_check": False}
    repo.run({"id": "a", "description": "Do a."}, **settings)
    assert (repo.show("half"), repo.show("rest")) == ("", "")

    silent = {"id": "b", "description": script({"sh": "echo >>b"}, {"text": "All done."})}
    repo.run(silent, **settings, code=1)
    row = repo.status()["b"]
    assert (row["state"], len(row["attempts"]), repo.show("b")) == ("failed", 2, None)


def test_a_reports_paths_reach_the_commit_without_the_slots_folder(repo):
    report = 'echo "I changed [app]($PWD/app.py) in $PWD, only."; echo STATUS: done'
    repo.run(task("a"), **roles(build=f"touch app.py; {report}"))
    assert "I changed [app](./app.py) in ., only." in repo.git("log", "-1", "--format=%b")
