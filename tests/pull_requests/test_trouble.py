"""Tokens, kills, closed pull requests, and hosts that conductor cannot call."""

import json

import pytest

from proposing import doing
from stubs import calls, configure, job


def test_no_agent_starts_without_access(team, repo, gitea):
    team.start()
    for token, why in [
        ("", "no token was found"),
        ("0" * 40, "GITEA_TOKEN"),
        (gitea.tokens["stranger"], "no write permission"),
        (gitea.new_token("writer", "write:repository"), "write:issue"),
    ]:
        repo.env["GITEA_TOKEN"] = token
        said = team.propose(doing("one"), code=2).stderr
        assert why in said and (not token or token not in said)
    assert calls(repo, "build") == 0 and repo.git("branch", "--list", "conductor*") == ""


def test_a_host_of_unknown_kind_that_wants_a_token_names_the_setting(repo, gitea):
    gitea.create_project(repo)
    repo.env["GITEA_TOKEN"] = gitea.tokens["writer"]
    refused = repo.conductor("run", repo.plan(job("one")), "--pr", code=2)
    assert 'forge = "gitea"' in refused.stderr and repo.git("branch", "--list", "conductor*") == ""


@pytest.mark.parametrize("moment", ["before the push", "after the push", "after the opening"])
def test_a_kill_leaves_one_pull_request_after_resume(team, repo, moment):
    project = team.start()
    team.propose(job("one"))
    (journal,) = repo.path.glob(".git/conductor/runs/*/journal.jsonl")
    branch = team.branch
    # Put back what a kill would have left, on the disk and on the host.
    lines = journal.read_text().splitlines(keepends=True)
    events = [json.loads(line)["event"] for line in lines]
    end = events.index("published" if moment == "after the opening" else "pushed")
    journal.write_text("".join(lines[:end]))
    if moment != "after the opening":
        project.call("DELETE", "/issues/1")
    if moment == "before the push":
        project.call("DELETE", f"/branches/{branch}")

    assert "conductor resume" in repo.conductor("status").stdout
    repo.conductor("wait", code=130)
    repo.conductor("resume")
    assert team.pull_request["state"] == "open" and team.pull_request["head"]["ref"] == branch


def test_a_reply_that_was_not_recorded_is_not_repeated(team, repo):
    project = team.start()
    team.propose(doing("one"))
    project.comment(1, "Why so?\nDO: echo 'Because it is simpler.'")
    team.look()
    (journal,) = repo.path.glob(".git/conductor/runs/*/journal.jsonl")
    journal.write_text(journal.read_text().rpartition('"replied"')[0])

    team.look()
    _, reply = project.comments(1)
    assert "changed nothing" in reply["body"] and "it is simpler" in reply["body"]


def test_a_closed_pull_request_is_left_alone_until_it_is_reopened(team, repo):
    project = team.start()
    team.propose(doing("one"))
    project.comment(1, "DO: touch more")
    project.close(1)

    assert "closed without a merge" in team.look(code=1).stdout
    assert "closed without a merge" in repo.conductor("resume", code=2).stderr
    assert calls(repo, "build") == 1 and repo.show("one.txt", team.branch)
    team.propose(job("later"))
    project.reopen(1)
    team.look()
    assert repo.show("more", project.pull_request(1)["head"]["label"]) == ""
    assert len(project.comments(1)) == 2


def test_a_run_that_lands_nothing_pushes_nothing(team, repo):
    project = team.start()
    assert "nothing to propose" in team.propose(job("bad", "false"), code=1).stdout
    assert team.head is None and not project.pull_requests()


@pytest.fixture
def elsewhere(repo):
    """A remote that is only git."""
    configure(repo, gates=["test -f README"])
    origin = repo.at(repo.outside / "origin.git")
    repo.git("clone", "-q", "--bare", ".", origin.path)
    repo.git("remote", "add", "origin", origin.path)
    return origin


def test_on_another_host_the_branch_is_pushed_and_described(repo, elsewhere):
    repo.git("switch", "-qc", "only-here")
    plan = repo.plan(job("one"), goal="Add one")
    done = repo.conductor("run", plan, "--pr", "--branch", "one", "--json")

    shown = json.loads(done.stdout)["pull_request"]
    assert (shown["state"], shown["base"]) == ("pushed", "main")
    assert elsewhere.show("one.txt", "one") == "one\n" and repo.show("one.txt", "HEAD") is None
    with open(shown["description_file"]) as file:
        description = file.read()
    assert description.startswith("# Add one\n") and "`one` landed" in description
    assert "final check" not in description
    elsewhere.git("update-ref", "refs/heads/main", "one")
    assert "merged" in repo.conductor("pr").stdout


def test_on_another_host_a_deleted_branch_counts_as_closed_until_it_is_back(repo, elsewhere):
    repo.conductor("run", repo.plan(job("one")), "--pr", "--branch", "one")
    elsewhere.git("branch", "-D", "one")

    assert "git push origin one" in repo.conductor("pr", "--quiet", code=1).stdout
    assert repo.conductor("pr", "--quiet").stdout == ""
    assert "git push origin one" in repo.conductor("resume", code=2).stderr
    assert elsewhere.git("branch", "--list", "one") == "" and repo.show("one.txt", "one")

    first = json.loads(repo.in_process("status", "--json"))["run"]
    repo.conductor("run", repo.plan(job("two")), "--pr", "--branch", "two")
    assert "was deleted" not in repo.conductor("pr").stdout
    repo.git("push", "-q", "origin", "one")
    assert "pushed one" in repo.conductor("pr", first).stdout


def test_a_new_branch_with_the_name_of_a_deleted_one_does_not_reopen_it(repo, elsewhere):
    repo.conductor("run", repo.plan(job("one")), "--pr", "--branch", "work")
    elsewhere.git("branch", "-D", "work")
    (first,) = json.loads(repo.conductor("pr", "--json", code=1).stdout)["runs"]
    repo.git("branch", "-D", "work")
    repo.conductor("run", repo.plan(job("two")), "--pr", "--branch", "work")

    assert "counts as closed" in repo.conductor("pr", first["run"], code=1).stdout
    assert elsewhere.show("one.txt", "work") is None


def test_on_another_host_a_branch_that_was_squashed_and_deleted_is_merged(repo, elsewhere):
    repo.conductor("run", repo.plan(job("one")), "--pr", "--branch", "one")
    repo.git("merge", "-q", "--squash", "one")
    repo.git("commit", "-qm", "Add one")
    repo.git("push", "-q", "origin", "main", ":one")
    assert "pull request merged" in repo.conductor("pr").stdout


def test_the_remotes_settings_count_where_the_checkout_is_behind(repo, elsewhere):
    configure(repo, gates=["touch $OUT/old; false"])
    configure(repo, gates=["touch $OUT/new"])
    repo.git("push", "-q", "origin", "main")
    repo.git("reset", "-q", "--hard", "HEAD^")
    repo.conductor("run", repo.plan(job("one")), "--pr")
    assert (repo.outside / "new").exists() and not (repo.outside / "old").exists()


def test_a_push_that_is_refused_loses_nothing(repo, elsewhere):
    elsewhere.hook("pre-receive", "echo 'names must start with team/'; false", "hooks")
    done = repo.conductor("run", repo.plan(job("one")), "--pr", "--branch", "one", code=1)
    assert "names must start with team/" in done.stdout
    (elsewhere.path / "hooks/pre-receive").unlink()
    repo.conductor("pr")
    assert elsewhere.show("one.txt", "one") == "one\n"


def test_clean_keeps_the_runs_whose_work_is_not_merged(repo, elsewhere):
    repo.conductor("run", repo.plan(job("one")), "--pr", "--branch", "one")
    elsewhere.hook("pre-receive", "false", "hooks")
    repo.conductor("run", repo.plan(job("two")), "--pr", "--branch", "two", code=1)
    (elsewhere.path / "hooks/pre-receive").unlink()
    repo.run(job("latest"))

    repo.conductor("clean", "--days", "0")
    assert "pushed one" in repo.conductor("pr").stdout
    assert elsewhere.show("two.txt", "two") == "two\n"


def test_a_branch_that_a_person_has_rebased_is_followed_and_never_forced(repo, elsewhere):
    repo.conductor("run", repo.plan(job("one")), "--pr", "--branch", "one")
    repo.commit({"newer": ""})
    repo.git("push", "-q", "origin", "main")
    repo.git("switch", "-qc", "theirs", "one")
    repo.git("rebase", "-q", "main")
    repo.git("push", "-qf", "origin", "theirs:one")
    repo.conductor("pr")
    assert repo.git("rev-parse", "one") == repo.git("rev-parse", "theirs")

    repo.git("switch", "-q", "one")
    repo.git("commit", "-q", "--amend", "--no-edit", "--date=2001-01-01")
    amended = repo.git("rev-parse", "one")
    assert "never force-pushes" in repo.conductor("pr", code=1).stdout
    assert repo.git("rev-parse", "one") == amended != elsewhere.git("rev-parse", "one")


@pytest.mark.parametrize(
    ("options", "why"),
    [
        (["--pr", "--target", "nowhere"], "origin has no branch nowhere"),
        (["--pr", "--target", "origin/main"], "did you mean `main`"),
        (["--pr", "--branch", "main"], "needs a new one"),
        (["--pr", "--remote", "orign"], "did you mean `origin`"),
        (["--branch", "one"], "only with --pr"),
    ],
)
def test_a_mistaken_option_is_named(repo, elsewhere, options, why):
    assert why in repo.conductor("run", repo.plan(job("one")), *options, code=2).stderr
