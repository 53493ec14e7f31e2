"""The check of a run as a whole."""

import json

import pytest

from sealed import until
from stubs import calls, configure, job, roles, task, wait_for

APPROVE = "echo VERDICT: APPROVE"
WANTS_REFUNDS = f"test -e refunds && {APPROVE} || printf 'Refunds are missing.\\nVERDICT: REVISE'"
ON = job("switch", "echo on >flag", verify="grep -q on flag")


def final_check(repo):
    return json.loads(repo.in_process("status", "--json"))["final_check"]


def test_commands_that_undo_each_other_fail_the_run_until_that_is_put_right(repo):
    done = repo.run(ON, job("b", "echo 0 >flag", ["switch"]), code=1)
    assert "the verify command of switch" in done.stdout
    assert (set(repo.states().values()), repo.show("flag")) == ({"landed"}, "0\n")
    assert "grep -q on flag" in repo.conductor("logs", "final-check").stdout
    repo.conductor("wait", code=1)
    repo.conductor("resume", code=1)
    repo.commit({"flag": "on\n"})
    repo.conductor("resume")
    repo.conductor("wait")


def test_a_follow_up_puts_right_every_red_command(repo):
    build = "if [ $n = 1 ]; then echo 0 >flag; else echo on >flag; touch slow; fi"
    stubs = roles(build=build, reviewer=APPROVE)
    repo.run(ON, task("b", ["switch"]), final_gates=["test -e slow # a comment"], **stubs)
    assert repo.states() == {"switch": "landed", "b": "landed", "follow-up-1": "landed"}
    brief = (repo.outside / "build.2").read_text()
    assert "grep -q on flag" in brief and "test -e slow" in brief
    assert (calls(repo, "reviewer"), final_check(repo)["state"]) == (1, "passed")


def test_what_the_reviewer_misses_is_built_and_a_finished_run_is_not_checked_again(repo):
    build = "if grep -q 'Refunds are missing' $OUT/build.$n; then touch refunds; else touch pay; fi"
    stubs = roles(build=f"{build}; echo I did it all.", reviewer=WANTS_REFUNDS)
    repo.run(task("a"), goal="Pay and refund", acceptance_criteria=["Cents are exact"], **stubs)
    assert repo.show("refunds") == ""
    brief = (repo.outside / "reviewer.2").read_text()
    for text in ("Pay and refund", "Cents are exact", "b/pay", "Refunds are missing."):
        assert text in brief
    assert "I did it all." not in brief
    repo.conductor("resume")
    assert calls(repo, "reviewer") == 2


def test_after_two_follow_ups_the_run_fails_and_resume_only_checks(repo):
    done = repo.run(task("a"), **roles(build="echo $n >work", reviewer=WANTS_REFUNDS), code=1)
    assert "final check: unmet: the reviewer found: Refunds are missing." in done.stdout
    assert (calls(repo, "build"), calls(repo, "reviewer"), repo.show("work")) == (3, 3, "3\n")
    repo.conductor("resume", code=1)
    assert (calls(repo, "build"), calls(repo, "reviewer")) == (3, 4)


def test_a_follow_up_that_failed_can_be_retried_or_made_needless(repo):
    stubs = roles(build="[ $n = 1 ] && touch pay", reviewer=WANTS_REFUNDS)
    repo.run(task("a"), max_repairs=0, escalation={}, **stubs, code=1)
    assert (repo.states()["follow-up-1"], calls(repo, "reviewer")) == ("failed", 1)
    repo.conductor("retry", "follow-up-1", code=1)
    assert calls(repo, "build") == 3
    repo.commit({"refunds": ""})
    repo.conductor("resume")
    assert repo.states() == {"a": "landed", "follow-up-1": "unchanged"}


def test_a_blocked_follow_up_does_not_keep_resume_from_checking(repo):
    stubs = roles(build="[ $n = 1 ] && touch pay || echo STATUS: blocked", reviewer=WANTS_REFUNDS)
    repo.run(task("a"), **stubs, code=1)
    repo.commit({"refunds": ""})
    repo.conductor("resume")
    assert repo.states() == {"a": "landed", "follow-up-1": "unchanged"}


def test_resume_takes_a_verify_that_the_user_has_corrected(repo):
    rename = job("b", "mv flag renamed", ["switch"])
    repo.run(ON, rename, code=1)
    repo.plan(ON | {"verify": "grep -q on renamed"}, rename)
    repo.conductor("resume")


def test_the_reviewer_is_told_of_work_that_an_earlier_run_landed(repo):
    stubs = roles(build="touch $CONDUCTOR_WORKSTREAM", reviewer=APPROVE)
    repo.run(task("a"), **stubs)
    earlier = repo.git("rev-parse", "main")
    repo.run(task("a"), task("b"), **stubs)
    assert f"a landed in an earlier run, ending with {earlier}" in (
        (repo.outside / "reviewer.2").read_text()
    )


def test_the_reviewer_is_told_what_the_user_discarded_or_took_out(repo):
    stubs = roles(build="test $CONDUCTOR_WORKSTREAM = a && touch a", reviewer=APPROVE)
    settings = {"max_repairs": 0, "escalation": {}, **stubs}
    repo.run(
        task("a"), task("b"), task("c"), task("d", ["b"]), task("e", ["c"]), **settings, code=1
    )
    assert not calls(repo, "reviewer")
    repo.plan(task("a"), task("b"), task("c"), task("d", ["b"]), **settings)
    repo.conductor("retry", "c", code=1)
    repo.conductor("discard", "b", "c")
    repo.conductor("resume", code=1)
    left_out = (repo.outside / "reviewer.1").read_text().split("### ")[1]
    assert all(f"- {id}: The task of {id}" in left_out for id in "bcde")


@pytest.mark.parametrize(
    ("reviewer", "code", "state"),
    [(None, 0, "not reviewed"), ("echo Hm.", 1, "undecided"), ("no-such-tool", 1, "undecided")],
)
def test_only_a_reviewer_that_is_not_installed_leaves_the_exit_code(repo, reviewer, code, state):
    stubs = roles(build="touch a", **({"reviewer": reviewer} if reviewer else {}))
    assert f"final check: {state}" in repo.run(task("a"), **stubs, code=code).stdout
    assert calls(repo, "build") == 1


def test_a_plan_can_turn_it_off_only_where_no_file_asks_for_it(repo):
    workstreams = ON, job("b", "echo 0 >flag", ["switch"])
    repo.run(*workstreams, final_check=False)
    configure(repo, final_check=True, final_gates=["echo >>$OUT/final"])
    done = repo.run(*workstreams, job("c"), final_check=False, final_gates=[], code=1)
    assert "cannot turn off `final_check`" in done.stdout
    assert calls(repo, "final") == 1


@pytest.mark.parametrize("ending", ["kill", "stop"])
@pytest.mark.parametrize("during", ["gate", "reviewer"])
def test_a_check_that_is_cut_off_is_no_success_and_resume_makes_it(repo, ending, during):
    pause = f"touch $OUT/up; {wait_for('go')}"
    commands = {"gate": "true", "reviewer": "true", during: pause}
    stubs = roles(build="touch a", reviewer=f"{commands['reviewer']}; {APPROVE}")
    run = repo.start("run", repo.plan(task("a"), final_gates=[commands["gate"]], **stubs))
    until((repo.outside / "up").exists)
    if ending == "kill":
        run.kill()
    else:
        repo.conductor("stop")
    run.wait(60)
    assert "conductor resume" in repo.conductor("wait", code=130).stdout
    (repo.outside / "go").touch()
    repo.conductor("resume")
    assert (final_check(repo)["state"], calls(repo, "build")) == ("passed", 1)


def test_it_stays_within_the_budget(repo, agents):
    agents.model.when("This is the final check", [{"text": "Missing.\nVERDICT: REVISE"}])
    players = roles(build="echo $n >a")["agents"] | {"reviewer": {"runner": agents.use("claude")}}
    done = repo.run(task("a"), agents=players, budget_tokens=1500, code=1)
    assert "conductor resume --budget-tokens N" in done.stdout
    assert calls(repo, "build") == 2
    # The second verdict spends the budget, so the reviewer may finish just before it is stopped.
    assert final_check(repo)["state"] in ("due", "unmet")


def test_the_reviewer_is_told_what_the_user_cut_from_a_goals_plan(repo):
    plan = json.dumps({"workstreams": [task("a"), task("b")]})
    stubs = roles(strategist="echo", planner=f"echo '{plan}'", build="touch a", reviewer=APPROVE)
    configure(repo, **stubs)
    repo.conductor("plan", "Both", "--output", repo.outside / "plan.json")
    repo.run(task("a"), goal="Both")
    assert "do not ask for it\n\n- b: The task of b" in (repo.outside / "reviewer.1").read_text()


def test_work_that_a_drain_has_landed_still_needs_it(repo):
    repo.run(ON, auto_merge=False, code=1)
    repo.conductor("drain")
    assert "final check: due" in repo.conductor("wait", code=1).stdout
    repo.conductor("resume")
