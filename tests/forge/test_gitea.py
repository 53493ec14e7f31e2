import pytest

from conductor.forge import is_open, open_host
from conductor.forge.address import address_of
from conductor.forge.host import HostError
from conductor.forge.tokens import Token
from gitea_server import PASSWORD

BRANCH = "conductor/work"


def host_for(project, user="writer", token=None):
    token = token or Token(project.server.tokens[user], "GITEA_TOKEN")
    return open_host(address_of(project.url, "gitea"), token)


@pytest.fixture
def project(repo, gitea):
    project = gitea.create_project(repo, required_checks=["ci"])
    repo.branch(BRANCH, {"README": "changed\n", "a.txt": "one\ntwo\n"})
    project.push(repo, BRANCH)
    return project


def test_access_is_checked_and_the_fault_named(gitea, project):
    def fault(token):
        with pytest.raises(HostError) as caught:
            host_for(project, token=Token(token, "GITEA_TOKEN")).check_access()
        assert token not in f"{caught.value} {caught.value.hint}"
        assert "write:repository, write:issue" in caught.value.hint
        return str(caught.value)

    enough = gitea.new_token("writer", "write:repository", "write:issue")
    host_for(project, token=Token(enough, "GITEA_TOKEN")).check_access()
    host_for(project, token=Token(PASSWORD, "git's credentials", "writer", True)).check_access()

    assert "does not accept the token from GITEA_TOKEN" in fault("0" * 40)
    assert "no write permission" in fault(gitea.tokens["stranger"])
    assert "lacks the scope write:issue" in fault(gitea.new_token("writer", "write:repository"))
    reading = gitea.new_token("writer", "read:repository", "write:issue")
    assert "lacks the scope write:repository" in fault(reading)


def test_pull_request_from_draft_to_merged_with_its_branch_deleted(repo, project):
    host = host_for(project)
    head = repo.git("rev-parse", BRANCH)
    project.fork().push(repo, BRANCH, user="stranger")
    project.open_pull_request(f"stranger:{BRANCH}", user="stranger")
    assert host.find_pull_request(BRANCH) is None
    with pytest.raises(HostError, match="from missing into main"):
        host.open_pull_request("missing", "main", "Title", "", False)

    first = host.open_pull_request(BRANCH, "main", "First", "", False)
    project.close(first.number)
    assert host.find_pull_request(BRANCH).state == "closed"
    project.open_issue("Not a pull request")
    assert host.open_numbers() == {1}
    assert [is_open(host, number) for number in (1, first.number, 99)] == [True, False, False]

    pull = host.open_pull_request(BRANCH, "main", "Añadir", "Body", True)
    assert (pull.state, pull.base, pull.head, pull.is_draft) == ("open", "main", head, True)
    assert (pull.title, pull.merge_commit) == ("Añadir", None)
    assert project.pull_request(pull.number)["draft"]
    assert host.open_pull_request(BRANCH, "main", "Again", "", False) == pull
    assert host.find_pull_request(BRANCH) == pull

    project.call("PATCH", f"/pulls/{pull.number}", {"title": "[wip] Renamed"})
    host.describe(pull, "New body")
    host.set_draft(pull, False)
    shown = project.pull_request(pull.number)
    assert (shown["title"], shown["body"], shown["draft"]) == ("Renamed", "New body", False)

    project.set_status(head, "success")
    commit = project.merge(pull.number, "squash", delete_branch=True)
    merged = host.find_pull_request(BRANCH)
    assert (merged.number, merged.state, merged.merge_commit) == (pull.number, "merged", commit)
    assert merged.head == head


def test_old_pull_request_is_found_without_reading_all_closed_ones(project, monkeypatch):
    monkeypatch.setattr("conductor.forge.gitea._CLOSED_PULLS_READ", 0)
    number = project.open_pull_request(BRANCH)
    project.close(number)
    assert host_for(project).find_pull_request(BRANCH).number == number


def test_red_check_is_seen_behind_a_page_of_green_ones(repo, project):
    host = host_for(project)
    head = repo.git("rev-parse", BRANCH)
    assert host.checks(head) == []
    project.set_status(head, "error", "old", "It broke", "http://127.0.0.1:1/log")
    for number in range(51):
        project.set_status(head, ("success", "warning", "skipped")[number % 3], f"green {number}")
    project.set_status(head, "failure", "rerun")
    project.set_status(head, "pending", "rerun")

    checks = {check.name: check for check in host.checks(head)}
    others = {name: check.state for name, check in checks.items() if check.state != "passed"}
    assert (len(checks), others) == (53, {"old": "failed", "rerun": "pending"})
    assert checks["old"].summary == "It broke"
    assert host.log_of(checks["old"]) == ""

    main = repo.git("rev-parse", "main")
    project.set_status(main, "error", "old")
    assert host.checks(main)[0].id != checks["old"].id


def test_log_of_an_actions_job_ends_at_its_failure(repo, project):
    job = "{runs-on: test, steps: [{run: make}]}"
    workflow = f"name: CI\non: push\njobs:\n  one: {job}\n  two: {job}\n"
    project.push(repo, repo.branch("ci", {".gitea/workflows/ci.yml": workflow}))
    for name in ("one", "two"):
        project.fail_actions_job(f"{name} broke\n  ❌  Failure - Main make\nCleaning up container")

    host = host_for(project, "maintainer")
    checks = host.checks(repo.git("rev-parse", "ci"))
    assert {check.name: (check.state, host.log_of(check)) for check in checks} == {
        f"CI / {name} (push)": ("failed", f"{name} broke\n  ❌  Failure - Main make")
        for name in ("one", "two")
    }
    # A writer gets it only if the run's number happens to be its id.
    assert host_for(project).log_of(checks[0]) in ("", host.log_of(checks[0]))


def test_comments_of_every_kind_and_replies(project):
    host = host_for(project)
    number = project.open_pull_request(BRANCH)
    project.comment(number, "plain", user="stranger")
    lines = [("a.txt", 2, "new side"), ("README", -1, "old side")]
    project.review(number, "please change", lines, "REQUEST_CHANGES")
    project.review(number, "unsent", [("a.txt", 1, "unsent")], "PENDING", user="stranger")

    comments = host.comments(number)
    assert [(each.kind, each.author, each.text, each.path, each.line) for each in comments] == [
        ("plain", "stranger", "plain", "", None),
        ("line", "maintainer", "new side", "a.txt", 2),
        ("line", "maintainer", "old side", "README", 1),
        ("review", "maintainer", "please change", "", None),
    ]
    assert len({each.id for each in comments}) == 4

    for comment in comments:
        host.reply(number, comment, f"re: {comment.text}")
    project.resolve(project.line_comments(number)[0]["id"])
    project.review(number, "once more", [("a.txt", 2, "same line")], "REQUEST_CHANGES")
    by_text = {each.text: each for each in host.comments(number)}
    for comment in comments:
        assert by_text[f"re: {comment.text}"].thread == comment.thread
    assert [text for text, each in by_text.items() if each.is_resolved] == ["new side"]

    approval = project.review(number, "good", event="APPROVED")
    by_text = {each.text: each for each in host.comments(number)}
    assert by_text["once more"].is_resolved
    assert (by_text["good"].kind, by_text["good"].is_resolved) == ("approval", False)
    project.call("POST", f"/pulls/{number}/reviews/{approval['id']}/dismissals", {"message": "no"})
    assert next(each for each in host.comments(number) if each.text == "good").is_resolved


def test_reply_does_not_publish_a_review_that_the_user_is_writing(project):
    host = host_for(project)
    number = project.open_pull_request(BRANCH)
    project.review(number, lines=[("a.txt", 1, "why?")])
    project.review(number, "unsent", [("a.txt", 2, "unsent")], "PENDING", user="writer")
    host.reply(number, host.comments(number)[0], "because")
    assert [each.text for each in host.comments(number)] == ["why?", "because"]


def test_write_access_is_unknown_unless_it_is_certain(project):
    owners = host_for(project, "maintainer")
    logins = ("Maintainer", "writer", "stranger", "no one")
    assert [owners.has_write_access(login) for login in logins] == [True, True, False, False]

    host = host_for(project)
    assert [host.has_write_access(login) for login in logins[:3]] == [True, True, None]
    number = project.open_pull_request(BRANCH)
    project.review(number, "no", event="REQUEST_CHANGES", user="stranger")
    host.comments(number)
    assert host.has_write_access("stranger") is None

    project.call("PUT", "/collaborators/stranger", {"permission": "write"})
    project.review(number, "still no", event="REQUEST_CHANGES", user="stranger")
    host.comments(number)
    assert host.has_write_access("stranger") is True


def test_scheduled_merge_is_seen_behind_a_long_review(project, monkeypatch):
    monkeypatch.setattr("conductor.forge.gitea._PAGE_SIZE", 2)
    host = host_for(project)
    pull = host.open_pull_request(BRANCH, "main", "Title", "", False)
    project.review(pull.number, lines=[("a.txt", 1, f"note {number}") for number in range(5)])
    assert not host.merges_automatically(pull)
    project.schedule_merge(pull.number)
    assert host.merges_automatically(pull)
    project.cancel_merge(pull.number)
    assert not host.merges_automatically(pull)


def test_issue_is_read_and_a_pull_request_refused(project):
    host = host_for(project)
    number = project.open_issue("Broken", "It fails", user="stranger")
    project.comment(number, "Indeed, @writer")
    issue = host.issue(number)
    assert (issue.title, issue.text, issue.author) == ("Broken", "It fails", "stranger")
    assert issue.is_open
    assert [(each.author, each.text) for each in issue.comments] == [
        ("maintainer", "Indeed, @writer")
    ]
    assert project.notifications("writer") == ["Broken"]
    with pytest.raises(HostError, match="is a pull request"):
        host.issue(project.open_pull_request(BRANCH))
    with pytest.raises(HostError, match="has no issue 99"):
        host.issue(99)
