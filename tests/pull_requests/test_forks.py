"""A pull request from the fork of someone who may only read the project."""

import json

import pytest

from proposing import Team, doing
from stubs import job


def start_with_a_fork(team):
    project = team.start(user="stranger")
    fork = project.fork()
    team.repo.git("remote", "rename", "origin", "upstream")
    team.repo.git("remote", "add", "origin", fork.url)
    return project, fork


def tip_of(repo, project, branch):
    return repo.git("ls-remote", project.url, f"refs/heads/{branch}").partition("\t")[0]


@pytest.mark.parametrize("forge", ["gitea", "github"])
def test_a_pull_request_from_a_fork_is_opened_and_kept_green(repo, request, forge):
    team = Team(repo, request.getfixturevalue(forge), forge)
    project, fork = start_with_a_fork(team)
    repo.git("config", "branch.main.remote", "upstream")
    repo.git("config", "remote.pushDefault", "origin")
    project.push_to_main(repo, team.commit_of_a_colleague("main", {"newer": ""}))
    plan = [doing("one", "echo two >>shared"), job("two", "test -e $OUT/fixed && touch two")]
    team.propose(*plan, code=1)
    (repo.outside / "fixed").touch()
    team.propose(*plan)

    first = tip_of(repo, fork, team.branch)
    assert repo.show("newer", first) == "" and repo.show("two", first) == ""
    assert team.head is None and not fork.pull_requests()
    assert not team.pull_request.get("draft") and not team.pull_request.get("isDraft")

    repo.git("config", "--unset", "remote.pushDefault")
    project.set_status(first, "failure", "lint", "DO: touch linted")
    project.review(
        1, "DO: true", [("shared", 2, "DO: touch asked")], "REQUEST_CHANGES", user="writer"
    )
    project.comment(1, "DO: touch owners")
    project.comment(1, "DO: touch mine", user="stranger")
    assert "outside its `files`" not in team.look().text + repo.conductor("status").text
    second = tip_of(repo, fork, team.branch)
    assert [repo.show(name, second) for name in ("linted", "asked", "owners", "mine")] == [""] * 4
    assert len(project.line_comments(1)) == 2 and len(project.comments(1)) == 5

    on_main = team.commit_of_a_colleague(team.tip("main"), {"shared": "one\nthree\n"})
    project.push_to_main(repo, on_main)
    team.look()
    last = tip_of(repo, fork, team.branch)
    assert repo.git("rev-parse", f"{last}^2") == on_main
    if forge == "gitea":
        project.wait_for_head(1, last)
    project.merge(1, "squash")
    assert "merged" in team.look().stdout


def test_the_option_names_the_fork_and_a_mistake_starts_nothing(team, repo, gitea):
    _, fork = start_with_a_fork(team)
    repo.git("remote", "add", "backup", "../backup.git")
    unrelated = gitea.create_project(repo, remote="unrelated")
    unrelated.call("PUT", "/collaborators/stranger", {"permission": "write"})
    run = ["run", repo.plan(job("one")), "--pr"]
    for options, why in [
        ([], "--push-remote"),
        (["--push-remote", "backup"], "backup, which is not on"),
        (["--push-remote", "unrelated"], "is not a fork of"),
    ]:
        assert why in repo.conductor(*run, "--remote", "upstream", *options, code=2).stderr
    assert repo.git("branch", "--list", "conductor*") == ""

    done = repo.conductor(*run, "--push-remote", "origin", "--json")
    shown = json.loads(done.stdout)["pull_request"]
    assert (shown["remote"], shown["push_remote"]) == ("upstream", "origin")
    assert team.pull_request["head"]["repo"]["full_name"] == fork.path


def test_gits_default_does_not_take_the_branch_of_an_unknown_host_to_another(repo, gitea):
    public = gitea.create_project(repo)
    repo.git("remote", "set-url", "origin", public.url_for("writer"))
    repo.git("config", "remote.pushDefault", "origin")
    repo.git("clone", "-q", "--bare", ".", "../internal.git")
    repo.git("remote", "add", "internal", "../internal.git")
    done = repo.conductor("run", repo.plan(job("one")), "--pr", "--remote", "internal", code=2)
    assert "the branch would go to origin" in done.stderr
    assert "conductor/" not in repo.git("ls-remote", "origin")


def test_a_closed_pull_request_whose_fork_was_removed_does_not_fail_later_looks(team, repo):
    project = team.start()
    repo.git("remote", "add", "fork", project.url)
    repo.conductor("run", repo.plan(job("one")), "--pr", "--push-remote", "fork")
    project.close(1)
    team.look(code=1)
    repo.git("remote", "remove", "fork")
    team.propose(job("two"))
    team.look()
