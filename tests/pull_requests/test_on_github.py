"""The whole cycle on the mock of GitHub, which can also fail and kill at a chosen request."""

import pytest

from proposing import Team, doing
from sealed import until
from stubs import assert_nothing_left, calls, job, wait_for


@pytest.fixture
def team(repo, github):
    return Team(repo, github, "github")


def test_a_pull_request_is_opened_and_kept_green(team, repo):
    project = team.start(is_private=True)
    plan = [doing("one", "echo two >>shared"), job("two", "test -e $OUT/fixed && touch two")]
    team.propose(*plan, code=1, goal="Count")
    assert (team.pull_request["title"], team.pull_request["isDraft"]) == ("Count", True)
    (repo.outside / "fixed").touch()
    team.propose(*plan, goal="Count")
    assert not team.pull_request["isDraft"]

    project.add_check_run(team.head, "failure", log="DO: touch from-the-log")
    project.review(1, lines=[("shared", 2, "DO: touch asked")])
    project.comment(1, "DO: touch unasked", user="stranger")
    project.comment(1, "DO: touch unasked", user="writer[bot]")
    team.look()
    assert repo.show("from-the-log", team.head) == "" and repo.show("asked", team.head) == ""
    assert not any("unasked" in brief for brief in team.briefs())
    asked, reply = project.line_comments(1)
    assert repo.status()["comment-1"]["commit"] in reply["body"] and asked["url"] in reply["body"]

    on_main = team.commit_of_a_colleague("origin/main", {"shared": "one\nthree\n"})
    project.push_to_main(repo, on_main)
    team.look()
    assert repo.git("rev-parse", f"{team.head}^2") == on_main

    project.merge(1, "squash", delete_branch=True)
    assert "merged" in team.look().stdout
    team.pull()
    assert "already landed on main" in team.propose(*plan, code=2).stderr
    assert sorted(repo.show("shared").split()) == ["one", "three", "two"]
    assert_nothing_left(repo)


@pytest.mark.parametrize(("trouble", "why"), [("rate limit", "rate limit"), ("outage", "503")])
def test_a_host_in_trouble_delays_the_pull_request_and_loses_nothing(
    team, repo, github, trouble, why
):
    project = team.start()

    def start_trouble():
        if trouble == "outage":
            github.fail(503)
        else:
            github.rate_limit()

    start_trouble()
    assert why in team.propose(doing("one"), code=2).stderr and calls(repo, "build") == 0
    github.recover()

    plan = repo.plan(doing("one", f"touch $OUT/started; {wait_for('go')}; touch one"))
    running = repo.start("run", plan, "--pr")
    until((repo.outside / "started").exists)
    start_trouble()
    (repo.outside / "go").touch()
    assert running.wait(60) == 1
    assert why in running.log.read_text() and "conductor pr" in running.log.read_text()
    assert why in team.look(code=1).stdout and not project.pull_requests()

    github.recover()
    team.look()
    assert repo.show("one", team.pull_request["headRefOid"]) == "" and calls(repo, "build") == 1


def test_a_host_that_cannot_be_reached_is_named(team, repo, github):
    team.start()
    team.propose(job("one"))
    github.close()
    assert github.host in team.look(code=1).stdout
    assert repo.show("one.txt", team.branch) == "one\n"


@pytest.mark.parametrize(
    "request_line",
    [
        "POST /maintainer/project.git/git-receive-pack",
        "POST /api/v3/repos/maintainer/project/pulls",
    ],
)
def test_a_kill_before_the_hosts_answer_leaves_one_pull_request(team, repo, github, request_line):
    project = team.start()
    running = repo.start("run", repo.plan(doing("one")), "--pr")

    def kill_once_it_has_taken_effect(request):
        if f"{request.method} {request.path}" == request_line and running.poll() is None:
            running.kill()
            running.wait()

    github.before_reply = kill_once_it_has_taken_effect
    assert running.wait(60) == -9
    repo.conductor("resume")
    assert repo.show("one.txt", team.pull_request["headRefOid"]) == "one\n"
    assert len(project.pull_requests()) == 1 and calls(repo, "build") == 1


def test_an_edit_counts_only_if_its_editor_is_a_trusted_person(team, repo):
    project = team.start(trusted_reviewers=["maintainer", "helper[bot]"])
    team.propose(doing("one"))
    comment = project.comment(1, "DO: touch first")
    summary = project.comment(1, "DO: true", user="helper[bot]")
    team.look()

    project.edit(summary, "DO: touch again", user="helper[bot]")
    project.edit(comment, "DO: touch unlisted", user="writer")
    assert "ignored the comments of writer" in team.look().stdout and calls(repo, "build") == 3
    project.edit(comment, "DO: touch second")
    team.look()
    assert repo.show("second", team.head) == "" and calls(repo, "build") == 4


def test_many_closed_pull_requests_cost_one_request_and_a_reopened_one_is_found(team, repo, github):
    project = team.start(gates=[])
    for number in range(1, 6):
        team.propose(job(f"job-{number}"))
        project.close(number)
    team.look(code=1)
    requests = []
    github.before_reply = requests.append
    assert team.look("--quiet").text == ""
    # The list of open ones, and the latest run's own.
    assert len(requests) == 2

    project.reopen(2)
    project.comment(2, "DO: touch more")
    team.look()
    assert repo.show("more", project.pull_request(2)["headRefOid"]) == ""
