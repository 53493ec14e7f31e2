import time

import httpx
import pytest

from conductor.forge import open_host
from conductor.forge.address import address_of
from conductor.forge.host import HostError, HostUnavailable
from conductor.forge.tokens import Token

BRANCH = "conductor/work"
COMMIT = "a" * 40


def host_for(project, user="writer"):
    token = Token(project.server.tokens.get(user, "wrong"), "GH_ENTERPRISE_TOKEN")
    return open_host(address_of(project.url, "github"), token)


@pytest.fixture
def project(repo, github):
    github.page_size = 2
    project = github.create_project(repo)
    project.push(repo, repo.branch(BRANCH, {"a.txt": "one\n"}))
    return project


@pytest.fixture
def host(project):
    return host_for(project)


def test_mock_refuses_what_the_schemas_do_not_have(repo, github, project):
    pulls = f"/v3/repos/{project.path}/pulls"
    wrong = [
        (pulls, {"head": BRANCH, "base": "main", "title": "Title", "darft": True}),
        (pulls, {"head": BRANCH, "base": "main", "title": 1}),
        (f"{pulls}?sort=new", {"head": BRANCH, "base": "main", "title": "Title"}),
        ("/graphql", {"query": "{ viewer { nickname } }"}),
    ]
    headers = {"Authorization": f"Bearer {github.tokens['writer']}"}
    for path, body in wrong:
        httpx.post(f"{github.url}/api{path}", json=body, headers=headers, trust_env=False)
    assert len(github.http.faults) == len(wrong)
    github.http.faults.clear()

    for user, target in (("writer", "main"), ("stranger", "other")):
        assert repo.call("git", "push", project.url_for(user), f"{BRANCH}:{target}").returncode
    assert repo.git("ls-remote", "origin", "main", "other").split()[::2] == [project.tip("main")]


def test_access_is_checked_and_the_fault_named(github, project, host):
    def fault(user="writer"):
        with pytest.raises(HostError) as caught:
            host_for(project, user).check_access()
        assert caught.value.hint
        return str(caught.value)

    host.check_access()
    assert "does not accept the token from GH_ENTERPRISE_TOKEN" in fault("nobody")
    assert "no write permission" in fault("stranger")
    github.scopes = "public_repo, gist"
    host.check_access()
    project.is_private = True
    assert "lacks the scope repo" in fault()
    github.scopes = None
    host.check_access()
    github.fail(403, "Resource not accessible by personal access token", match="POST")
    assert "may not open pull requests" in fault()
    project.is_archived = True
    assert "is archived" in fault()
    assert project.pull_requests() == []


def test_pull_request_from_draft_to_merged_with_its_branch_deleted(repo, project, host):
    for _ in range(3):
        project.open_pull_request(f"stranger:{BRANCH}", user="stranger")
    assert host.find_pull_request(BRANCH) is None
    with pytest.raises(HostError, match="head is invalid"):
        host.open_pull_request("missing", "main", "Title", "", False)
    project.close(host.open_pull_request(BRANCH, "main", "First", "", False).number)
    assert host.find_pull_request(BRANCH).state == "closed"

    pull = host.open_pull_request(BRANCH, "main", "Añadir", "Body", True)
    assert (pull.state, pull.base, pull.title, pull.is_draft) == ("open", "main", "Añadir", True)
    assert host.open_pull_request(BRANCH, "main", "Again", "", False) == pull
    shown = project.pull_request(pull.number)
    host.describe(pull, "New body")
    host.set_draft(pull, False)
    assert (shown["title"], shown["body"], shown["isDraft"]) == ("Añadir", "New body", False)
    host.set_draft(pull, True)
    assert (shown["title"], shown["isDraft"]) == ("Añadir", True)

    for schedule in (project.schedule_merge, project.add_to_merge_queue):
        assert not host.merges_automatically(pull)
        schedule(pull.number)
        assert host.merges_automatically(pull)
        project.cancel_merge(pull.number)

    project.push(repo, repo.branch("more", {"b.txt": ""}, start=BRANCH), BRANCH)
    commit = project.merge(pull.number, "squash", delete_branch=True)
    merged = host.find_pull_request(BRANCH)
    assert (merged.number, merged.state, merged.merge_commit) == (pull.number, "merged", commit)
    assert merged.head == repo.git("rev-parse", "more")


def test_title_marks_a_draft_where_the_plan_has_none(project, host):
    project.has_drafts = False
    pull = host.open_pull_request(BRANCH, "main", "Title", "", True)
    shown = project.pull_request(pull.number)
    assert (pull.title, pull.is_draft, shown["title"]) == ("Title", True, "WIP: Title")
    host.set_draft(pull, False)
    assert shown["title"] == "Title"
    host.set_draft(pull, True)
    assert shown["title"] == "WIP: Title"


def test_lost_answer_leaves_one_pull_request(github, project, host):
    github.fail(502, match="/pulls", times=1, after=True)
    with pytest.raises(HostUnavailable):
        host.open_pull_request(BRANCH, "main", "Title", "", False)
    assert host.open_pull_request(BRANCH, "main", "Title", "", False).number == 1
    assert len(project.pull_requests()) == 1


@pytest.mark.parametrize("is_secondary", [False, True])
def test_rate_limit_of_rest_and_graphql(github, host, monkeypatch, is_secondary):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    for call in (host.check_access, lambda: host.find_pull_request(BRANCH)):
        github.rate_limit(5, times=1, is_secondary=is_secondary)
        call()
        github.rate_limit(3600, times=1, is_secondary=is_secondary)
        with pytest.raises(HostUnavailable, match="rate limit") as caught:
            call()
        assert caught.value.retry_at == pytest.approx(time.time() + 3600, abs=120)
    assert len([seconds for seconds in waits if seconds >= 1]) == 2


def test_checks_are_the_runs_that_stand_and_the_statuses(github, project, host):
    assert host.checks(COMMIT) == []
    for conclusion in ("success", "neutral", "skipped", "cancelled", "timed_out"):
        project.add_check_run(COMMIT, conclusion, conclusion)
    for name, first, workflow in (
        ("restarted", "cancelled", 1),
        ("rerun", "failure", 1),
        ("namesake", "failure", 2),
    ):
        project.add_check_run(COMMIT, first, name)
        project.add_check_run(COMMIT, None, name, workflow=workflow)
    for state in ("success", "pending", "error"):
        project.set_status(COMMIT, state, f"status {state}")

    checks = host.checks(COMMIT)
    assert {
        state: sorted(check.name for check in checks if check.state == state)
        for state in ("passed", "pending", "failed")
    } == {
        "passed": ["neutral", "skipped", "status success", "success"],
        "pending": ["namesake", "rerun", "restarted", "status pending"],
        "failed": ["cancelled", "namesake", "status error", "timed_out"],
    }

    github.fail(403, "Resource not accessible by personal access token", match="check-runs")
    with pytest.raises(HostError, match="may not read checks"):
        host.checks(COMMIT)


def test_log_ends_at_the_error_or_is_made_of_annotations(github, project, host):
    lines = ["FAILED test_a", "##[error]Exit code 1.", "Uploading", "Post job cleanup."]
    lines += ["git config"] * 3000 + ["##[error]The cache was not saved"]
    log = "\ufeff" + "".join(f"2026-01-02T03:04:05.1234567Z {line}\r\n" for line in lines)
    notes = [
        {"path": "a.py", "start_line": line, "annotation_level": level, "message": "Hm"}
        for line, level in enumerate(["failure", "warning", "notice"])
    ]
    project.add_check_run(COMMIT, "failure", "job", log=log)
    project.add_check_run(COMMIT, "failure", "expired", annotations=notes[:1])
    project.add_check_run(COMMIT, "failure", "app", app="lint", title="3 faults", annotations=notes)
    project.set_status(COMMIT, "failure", "status", url=f"{github.storage.url}/elsewhere")

    assert {check.name: host.log_of(check) for check in host.checks(COMMIT)} == {
        "job": "FAILED test_a\n##[error]Exit code 1.",
        "expired": "a.py:0: failure: Hm",
        "app": "3 faults\na.py:1: warning: Hm\na.py:2: notice: Hm\na.py:0: failure: Hm",
        "status": "",
    }
    assert [request.headers["Authorization"] for request in github.storage.requests] == [None]


def test_comments_of_every_kind_and_replies(project, host):
    number = project.open_pull_request(BRANCH)
    project.comment(number, "plain", user="stranger")
    project.review(number, "change it", [("a.txt", 1, "here")], "REQUEST_CHANGES")
    for text in ("second", "third"):
        project.add_to_thread(project.threads()[0], text)
    project.review(number, "unsent", [("a.txt", 1, "unsent")], "PENDING", user="writer")
    project.review(number, "wrong", [("a.txt", 1, "wrong too")])["state"] = "DISMISSED"
    project.review(number, lines=[("a.txt", 1, "settled")])
    project.resolve(project.line_comments(number)[-1]["id"])
    project.comment(number, "from an app", user="writer[bot]")
    project.review(number, "good", event="APPROVED", user=None)

    comments = host.comments(number)
    assert [(each.kind, each.author, each.text, each.is_resolved) for each in comments] == [
        ("plain", "stranger", "plain", False),
        ("line", "maintainer", "here", False),
        ("review", "maintainer", "change it", False),
        ("line", "maintainer", "second", False),
        ("line", "maintainer", "third", False),
        ("line", "maintainer", "wrong too", True),
        ("review", "maintainer", "wrong", True),
        ("line", "maintainer", "settled", True),
        ("plain", "writer[bot]", "from an app", False),
        ("approval", "ghost", "good", False),
    ]
    assert [each.text for each in comments if each.is_by_bot] == ["from an app"]
    assert (comments[4].path, comments[4].line) == ("a.txt", 1)

    host.reply(number, comments[4], "in the thread")
    host.reply(number, comments[2], "below")
    assert [each.thread for each in host.comments(number)[-2:]] == [comments[1].thread, ""]
    project.pull_request(number)["reviewThreads"].clear()
    host.reply(number, comments[4], "its thread is gone")
    assert project.comments(number)[-1]["body"] == "its thread is gone"


def test_write_access_is_asked_once_and_may_be_unknown(github, project, host):
    logins = ("Maintainer", "writer", "stranger", "writer[bot]")
    assert [host.has_write_access(login) for login in logins] == [True, True, False, False]
    github.fail(403, "Must have push access to view collaborator permission.", "collaborators")
    assert host.has_write_access("maintainer") is True
    assert host.has_write_access("other") is None


def test_issue_is_read_and_a_pull_request_refused(project, host):
    number = project.open_issue("Broken", "It fails", user="stranger")
    for text in "abc":
        project.comment(number, text)
    issue = host.issue(number)
    assert (issue.title, issue.text, issue.author) == ("Broken", "It fails", "stranger")
    assert (issue.is_open, [each.text for each in issue.comments]) == (True, ["a", "b", "c"])
    with pytest.raises(HostError, match="is a pull request"):
        host.issue(project.open_pull_request(BRANCH))
    with pytest.raises(HostError, match="has no issue 99"):
        host.issue(99)


def test_pull_request_from_a_fork_that_is_not_the_users_own(repo, github, project):
    fork = project.fork("organization")
    fork.permissions["stranger"] = "write"
    fork.push(repo, BRANCH, user="stranger")
    project.open_pull_request(BRANCH)
    token = Token(github.tokens["stranger"], "GH_TOKEN")
    host = open_host(address_of(project.url, "github"), token, address_of(fork.url, "github"))
    host.check_access()
    assert host.find_pull_request(BRANCH) is None

    pull = host.open_pull_request(BRANCH, "main", "Title", "", False)
    assert pull.number == 2 and host.find_pull_request(BRANCH) == pull

    fork.source = None
    host = open_host(address_of(project.url, "github"), token, address_of(fork.url, "github"))
    with pytest.raises(HostError, match="is not a fork of"):
        host.check_access()
