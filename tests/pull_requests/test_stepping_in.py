"""What people do to a pull request, and to its run, while conductor looks after it."""

from proposing import STAND_INS, doing
from sealed import until
from stubs import configure, job, roles, wait_for


def test_a_commit_that_a_person_took_off_the_branch_is_not_pushed_again(team, repo):
    project = team.start()
    team.propose(doing("one"))
    first = team.head
    project.comment(1, "DO: touch unwanted")
    team.look()
    repo.git("push", "-qf", project.url_for("writer"), f"{first}:refs/heads/{team.branch}")

    assert "no longer on" in team.look(code=1).stdout
    assert team.head == first == repo.git("rev-parse", team.branch)

    repo.conductor("discard", "comment-1")
    team.look()
    assert team.head == first and not team.pull_request["draft"]


def test_undo_leaves_the_work_of_the_base_alone(team, repo):
    project = team.start()
    team.propose(doing("one", "echo hello >>shared; touch one"))
    on_main = team.commit_of_a_colleague("origin/main", {"shared": "one\nbye\n", "mains": ""})
    project.push_to_main(repo, on_main)
    team.look()

    assert "would revert the work on main" in repo.conductor("undo", "merge-1", code=2).stderr
    assert "conductor pr" in repo.conductor("undo").stdout
    team.look()
    assert repo.show("one", team.head) is None and repo.show("mains", team.head) == ""
    assert "bye" in repo.show("shared", team.head)


def test_a_stuck_merge_ends_when_a_person_resolves_the_conflict(team, repo):
    project = team.start(agents=STAND_INS["agents"] | roles(architect="true")["agents"])
    team.propose(doing("one", "echo hello >>shared"))
    on_main = team.commit_of_a_colleague("origin/main", {"shared": "one\nbye\n"})
    project.push_to_main(repo, on_main)
    team.look(code=1)
    assert team.pull_request["draft"] and repo.states()["merge-1"] == "held"

    both = team.commit_of_a_colleague(on_main, {"shared": "one\nbye\nhello\n"})
    parents = ["-p", team.head, "-p", on_main]
    resolved = repo.git("commit-tree", f"{both}^{{tree}}", *parents, "-m", "Merge main")
    project.push(repo, resolved, team.branch)
    team.look()
    assert team.head == resolved and not team.pull_request["draft"] and not repo.tickets()


def test_a_merge_during_a_round_says_where_the_late_work_is(team, repo):
    project = team.start()
    team.propose(doing("one"))
    project.comment(1, f"DO: touch $OUT/started; {wait_for('go')}; touch late")
    looking = repo.start("pr")
    until((repo.outside / "started").exists)
    project.merge(1, "squash", delete_branch=True)
    (repo.outside / "go").touch()

    assert looking.wait(60) == 1 and team.head is None
    command = looking.log.read_text().rpartition("to find the commits: conductor ")[2]
    late = repo.git("rev-parse", team.branch)
    assert late[:10] in repo.conductor(*command.split()).stdout and repo.show("late", late) == ""
    assert "was merged" in repo.conductor("undo", "one", code=2).stderr
    assert repo.git("rev-parse", team.branch) == late


def test_the_users_commits_are_pushed_only_once_the_gates_are_green(team, repo):
    team.start(gates=["echo >>$OUT/gated; ! ls *.red || test -e $OUT/lenient"])
    team.propose(job("one"))
    first = team.head
    repo.git("switch", "-q", team.branch)
    repo.commit({"mine.red": ""})
    assert "is red at" in team.look(code=1).stdout and team.head == first

    gated = (repo.outside / "gated").read_text()
    assert "conductor resume" in team.look("--quiet", code=1).stdout
    assert team.head == first and (repo.outside / "gated").read_text() == gated

    fixed = repo.commit({"mine.red": None, "mine": ""})
    team.look()
    assert team.head == fixed

    flaky = repo.commit({"again.red": ""})
    team.look(code=1)
    (repo.outside / "lenient").touch()
    repo.conductor("resume")
    assert team.head == flaky


def test_a_landing_does_not_carry_the_users_commit_past_a_gate_for_its_paths(team, repo):
    team.start(gates=[])
    plan = [job("one"), job("two", "test -e $OUT/go && touch two")]
    gates = [{"run": "! ls *.red", "paths": ["*.red"]}]
    team.propose(*plan, gates=gates, code=1)
    first = team.head
    repo.git("switch", "-q", team.branch)
    repo.commit({"mine.red": ""})
    (repo.outside / "go").touch()

    assert "is red at" in team.propose(*plan, gates=gates, code=1).stdout
    assert team.head == first and repo.show("two", team.branch) == ""


def test_a_signal_ends_the_gating_of_the_users_commit_and_nothing_is_pushed(team, repo):
    team.start(gates=[f"! test -e mine || {{ touch $OUT/started; {wait_for('go')}; }}"])
    team.propose(job("one"))
    first = team.head
    repo.git("switch", "-q", team.branch)
    mine = repo.commit({"mine": ""})
    looking = repo.start("pr")
    until((repo.outside / "started").exists)
    looking.terminate()
    assert looking.wait(60) == 130 and team.head == first

    (repo.outside / "go").touch()
    team.look()
    assert team.head == mine


def test_the_users_commit_has_to_pass_a_gate_that_was_added_since_the_run(team, repo):
    team.start(gates=[])
    team.propose(job("one"))
    first = team.head
    repo.git("switch", "-q", team.branch)
    configure(repo, forge="gitea", gates=["! ls *.red"])
    repo.commit({"mine.red": ""})
    assert "is red at" in team.look(code=1).stdout and team.head == first
