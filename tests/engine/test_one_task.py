"""`conductor run --task`."""

import json
import re

from sealed import until
from stubs import calls, configure, roles, wait_for


def test_it_is_one_workstream_with_no_planning_and_is_done_each_time(repo):
    configure(repo, **roles(coder="echo $n >>log", planner="false"), final_check=False)
    arguments = "run", "--task", "Add $(a) line", "--agent", "coder", "--files", "log", "a,b"
    repo.conductor(*arguments, "*.{c,h}")
    repo.conductor("run", "--task", "-", "--agent", "coder", stdin="Add $(a) line\n")
    assert (repo.show("log"), calls(repo, "planner")) == ("1\n2\n", 0)
    brief = (repo.outside / "coder.1").read_text()
    assert "Add $(a) line" in brief and "expected in: log, a, b, *.{c,h}." in brief


def test_several_run_at_once_and_each_is_reached_by_its_own_name(repo):
    build = f"touch $OUT/up.$CONDUCTOR_WORKSTREAM; {wait_for('go')}; touch $CONDUCTOR_WORKSTREAM"
    configure(repo, **roles(build=build), final_check=False)
    task = "Fix the bug in the parser of the file called"
    first, second = (
        repo.conductor("run", "--task", f"{task} {name}", "--detach").stdout.strip()
        for name in "ab"
    )
    until(lambda: len(list(repo.outside.glob("up.*"))) == 2)
    assert f"conductor resume {first}" in repo.conductor("stop", first).stdout
    (row,) = json.loads(repo.in_process("status", first, "--json"))["workstreams"]
    (repo.outside / "go").touch()
    repo.conductor("status", "--watch", second)
    repo.conductor(*row["next"].split()[1:])
    assert len(repo.subjects()) == 3 and repo.show(row["id"]) == ""


def test_the_same_words_for_other_files_are_another_task_with_its_own_final_check(repo):
    build = f"touch $OUT/up.$CONDUCTOR_WORKSTREAM; {wait_for('$n.go')}; touch $CONDUCTOR_WORKSTREAM"
    configure(repo, **roles(build=build, reviewer="echo VERDICT: APPROVE"))
    repo.commit({"src/a.py": "", "src/b.py": ""})
    task = "Add types.\n" + "Mind the details. " * 150 + "\n    keep(this)"
    ids = []
    for name in ("a.py", "b.py"):
        arguments = "run", "--task", task, "--detach", "--files", name
        ids.append(repo.at(repo.path / "src").conductor(*arguments).stdout.strip())
        until(lambda: len(list(repo.outside.glob("up.*"))) == len(ids))
    assert ids[0] in repo.conductor("pause").stderr
    (repo.outside / "2.go").touch()
    repo.conductor("status", "--watch", ids[1])
    others_commit = repo.git("rev-parse", "main")[:12]
    (repo.outside / "1.go").touch()
    repo.conductor("status", "--watch", ids[0])
    brief = (repo.outside / "build.1").read_text()
    assert "expected in: src/a.py." in brief and brief.count("Add types.") == 1
    final_check = (repo.outside / f"reviewer.{calls(repo, 'reviewer')}").read_text()
    assert task in final_check and f"undo them: {others_commit}\n" in final_check


def test_the_commands_for_an_earlier_run_do_not_reach_a_later_one(repo):
    configure(
        repo,
        **roles(build="[ $n != 1 ] && touch $n"),
        final_check=False,
        max_repairs=0,
        escalation={},
    )
    failed = repo.conductor("run", "--task", "Add a file", "--json", code=1)
    run_id = json.loads(failed.stdout)["run"]
    repo.conductor("run", "--task", "Add a file")
    shown = repo.conductor("status", run_id).stdout
    assert f"--run {run_id}" in shown
    repo.conductor(*re.search(r"continue: conductor (.*)", shown)[1].split())
    assert "1 landed" in repo.conductor("status", run_id).stdout


def test_options_that_do_not_go_together_are_refused(repo):
    plan = repo.plan({"id": "a", "command": "touch a"})
    assert "give one of" in repo.conductor("run", plan, "--task", "x", code=2).stderr
    assert "only with --task" in repo.conductor("run", plan, "--agent", "coder", code=2).stderr
    assert "one plan" in repo.conductor("run", plan, "other.json", code=2).stderr
    assert "task is empty" in repo.conductor("run", "--task", " ", code=2).stderr
    assert "review = true" in repo.conductor("run", "--task", "x", "--review", code=2).stderr
    assert "wizard" in repo.conductor("run", "--task", "x", "--agent", "wizard", code=2).stderr
    assert repo.subjects() == []


def test_a_task_waits_for_another_runs_files_unless_that_is_dead_or_for_another_branch(repo):
    build = f"echo $n >>log; [ $n != 1 ] || {{ {wait_for('never')}; }}"
    configure(repo, **roles(build=build), final_check=False)
    first = repo.start("run", "--task", "first", "--files", "log")
    until(lambda: calls(repo, "build"))
    second = repo.start("run", "--task", "second", "--files", "log")
    until(lambda: "waits for first" in second.log.read_text())
    (row,) = repo.status().values()
    assert re.fullmatch(
        r"it waits for first-\w+ of run \S+, which changes the same files", row["reason"]
    )
    repo.conductor("run", "--task", "third", "--files", "log", "--target", "side")
    assert (repo.show("log", "side"), calls(repo, "build")) == ("2\n", 2)
    first.kill()
    assert second.wait(60) == 0, second.log.read_text()
    assert repo.show("log") == "3\n"
