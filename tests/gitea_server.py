"""A real Gitea on loopback, started once for all tests of a process.

def test_something(repo, gitea):
    project = gitea.create_project(repo)    # pushes main, and becomes the remote `origin`
    project.comment(1, "Please rename it", user="stranger")
"""

import itertools
import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import httpx
import pytest

INSTALLED = Path(__file__).parent.parent / ".tools/gitea/bin/gitea"
USERS = ("maintainer", "writer", "stranger")
PASSWORD = "made-up-password"
MERGE_STYLES = ("merge", "rebase", "rebase-merge", "squash", "fast-forward-only")

SETTINGS = """\
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""


def eventually(condition, seconds=90):
    """Gitea does much in the background. Each look costs it a request, so look seldom."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting for Gitea"
        time.sleep(0.2)
    return result


class GiteaServer:
    def __init__(self, folder):
        self.folder = folder
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.port = listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.tokens = {}
        self.process = None
        self.client = httpx.Client(base_url=f"{self.url}/api/v1", timeout=60, trust_env=False)
        self._numbers = itertools.count(1)

    def start(self):
        # Gitea refuses to run as root, and `nobody` may not be able to enter the checkout.
        program = self.folder / "gitea"
        try:
            os.link(INSTALLED.resolve(), program)
        except OSError:
            shutil.copy(INSTALLED, program)
        settings = self.folder / "app.ini"
        settings.write_text(SETTINGS.format(port=self.port))
        options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
        options["env"] = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.folder)}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (self.folder, settings):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        command = [program, "--work-path", self.folder, "--config", settings]

        def run(*args):
            done = subprocess.run([*command, *args], stdout=subprocess.PIPE, text=True, **options)
            assert done.returncode == 0, done.stdout
            return done.stdout

        run("migrate")
        for user in USERS:
            output = run(
                *("admin", "user", "create", "--username", user, "--password", PASSWORD),
                *("--email", f"{user}@example.invalid", "--must-change-password=false"),
                *("--admin=false", "--access-token", "--access-token-scopes", "all"),
            )
            self.tokens[user] = re.search(r"\b[0-9a-f]{40}\b", output)[0]
        with open(self.folder / "gitea.log", "w") as log:
            self.process = subprocess.Popen([*command, "web"], stdout=log, **options)
        eventually(self._answers)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "gitea.log").read_text()
        try:
            return self.request("GET", "/user").is_success
        except httpx.TransportError:
            return False

    def stop(self):
        self.client.close()
        if self.process:
            # It can hang after a SIGTERM.
            self.process.kill()
            self.process.wait()

    def request(self, method, path, body=None, user="maintainer", **query):
        headers = {"Authorization": f"token {self.tokens[user]}"}
        return self.client.request(method, path, json=body, params=query, headers=headers)

    def call(self, method, path, body=None, user="maintainer", **query):
        """A request that must succeed. Returns its JSON."""
        response = self.request(method, path, body, user, **query)
        assert response.is_success, f"{method} {path}: {response.status_code} {response.text}"
        return response.json() if response.content else None

    def new_token(self, user, *scopes):
        body = {"name": f"token-{next(self._numbers)}", "scopes": scopes}
        response = self.client.post(f"/users/{user}/tokens", json=body, auth=(user, PASSWORD))
        return response.raise_for_status().json()["sha1"]

    def create_project(self, repo, remote="origin", required_checks=(), is_private=False):
        """Publish a `SealedRepo`'s main as a repository of `maintainer`, and protect it.

        `writer` may push other branches. The remote's URL holds no credentials.
        """
        name = f"project-{next(self._numbers)}"
        body = {"name": name, "default_branch": "main", "private": is_private}
        self.call("POST", "/user/repos", body)
        project = GiteaProject(self, f"maintainer/{name}")
        project.call("PUT", "/collaborators/writer", {"permission": "write"})
        repo.git("push", "-q", project.url_for("maintainer"), "main")
        project.wait_for_branch("main")
        eventually(lambda: not project.call("GET", "")["empty"])
        rule = {"rule_name": "main", "enable_push": False}
        if required_checks:
            rule |= {"enable_status_check": True, "status_check_contexts": required_checks}
        project.call("POST", "/branch_protections", rule)
        repo.git("remote", "add", remote, project.url)
        repo.git("update-ref", f"refs/remotes/{remote}/main", "main")
        return project


class GiteaProject:
    """What people do with one repository. Each method acts as `user`."""

    def __init__(self, server, path):
        self.server = server
        self.path = path
        self.url = f"{server.url}/{path}.git"

    def url_for(self, user):
        """The URL to clone, with the user's token in it."""
        return self.url.replace("://", f"://{user}:{self.server.tokens[user]}@")

    def request(self, method, path, body=None, user="maintainer", **query):
        return self.server.request(method, f"/repos/{self.path}{path}", body, user, **query)

    def call(self, method, path, body=None, user="maintainer", **query):
        return self.server.call(method, f"/repos/{self.path}{path}", body, user, **query)

    def tip(self, branch):
        response = self.request("GET", f"/branches/{branch}")
        return response.json()["commit"]["id"] if response.is_success else None

    def wait_for_branch(self, branch):
        eventually(lambda: self.tip(branch))

    def push(self, repo, revision, branch=None, user="writer"):
        branch = branch or revision
        repo.git("push", "-q", self.url_for(user), f"{revision}:refs/heads/{branch}")
        self.wait_for_branch(branch)

    def push_to_main(self, repo, revision):
        """Move the protected branch, as the merge of someone else's pull request does."""
        self.call("PATCH", "/branch_protections/main", {"enable_push": True})
        self.push(repo, revision, "main", user="maintainer")
        self.call("PATCH", "/branch_protections/main", {"enable_push": False})

    def fork(self, user="stranger"):
        fork = GiteaProject(self.server, self.call("POST", "/forks", {}, user)["full_name"])
        fork.wait_for_branch("main")
        return fork

    def set_status(self, commit, state, context="ci", description="", url="", user="maintainer"):
        """`state` is pending, success, failure, error, warning or skipped."""
        body = {"state": state, "context": context, "description": description, "target_url": url}
        return self.call("POST", f"/statuses/{commit}", body, user)

    def fail_actions_job(self, log):
        """Stand in for an Actions runner: take a job labelled `test`, and fail it with this log."""
        headers = {}

        def call(name, body):
            url = f"{self.server.url}/api/actions/runner.v1.RunnerService/{name}"
            return (
                self.server.client.post(url, json=body, headers=headers).raise_for_status().json()
            )

        token = self.call("POST", "/actions/runners/registration-token")["token"]
        runner = call("Register", {"name": "runner", "token": token, "labels": ["test"]})["runner"]
        headers |= {"x-runner-uuid": runner["uuid"], "x-runner-token": runner["token"]}
        task = eventually(lambda: call("FetchTask", {}).get("task"))
        now = datetime.now(UTC).isoformat()
        rows = [{"time": now, "content": line} for line in log.splitlines()]
        call("UpdateLog", {"taskId": task["id"], "rows": rows, "noMore": True})
        state = {"id": task["id"], "result": "RESULT_FAILURE", "stoppedAt": now}
        call("UpdateTask", {"state": state})

    def open_issue(self, title, text="", user="maintainer"):
        return self.call("POST", "/issues", {"title": title, "body": text}, user)["number"]

    def issue(self, number):
        return self.call("GET", f"/issues/{number}")

    def open_pull_request(self, head, title="A change", base="main", user="writer"):
        body = {"head": head, "base": base, "title": title}
        return self.call("POST", "/pulls", body, user)["number"]

    def pull_request(self, number):
        return self.call("GET", f"/pulls/{number}")

    def pull_requests(self, state="all"):
        return self.call("GET", "/pulls", state=state, limit=50)

    def wait_for_head(self, number, commit):
        eventually(lambda: self.pull_request(number)["head"]["sha"] == commit)

    def comment(self, number, text, user="maintainer"):
        """A plain comment on a pull request or an issue."""
        return self.call("POST", f"/issues/{number}/comments", {"body": text}, user)

    def edit(self, comment, text, user="maintainer"):
        self.call("PATCH", f"/issues/comments/{comment['id']}", {"body": text}, user)

    def review(self, number, text="", lines=(), event="COMMENT", user="maintainer"):
        """`lines` holds (path, line, text). A line below 0 is in the old file.

        `event` is COMMENT, REQUEST_CHANGES, APPROVED or PENDING.
        """
        comments = [
            {"path": path, "body": words, "new_position" if line > 0 else "old_position": abs(line)}
            for path, line, words in lines
        ]
        body = {"event": event, "body": text, "comments": comments}
        return self.call("POST", f"/pulls/{number}/reviews", body, user)

    def comments(self, number):
        """The plain comments."""
        return self.call("GET", f"/issues/{number}/comments")

    def line_comments(self, number):
        reviews = self.call("GET", f"/pulls/{number}/reviews", limit=50)
        paths = [f"/pulls/{number}/reviews/{review['id']}/comments" for review in reviews]
        comments = [comment for path in paths for comment in self.call("GET", path)]
        return sorted(comments, key=lambda comment: comment["id"])

    def resolve(self, comment_id, user="maintainer"):
        """Resolve a line comment's conversation, which only the web page can do."""
        with httpx.Client(base_url=self.server.url, timeout=60, trust_env=False) as browser:
            browser.post("/user/login", data={"user_name": user, "password": PASSWORD})
            browser.get(f"/{self.path}")
            form = {"origin": "timeline", "action": "Resolve", "comment_id": comment_id}
            form["_csrf"] = browser.cookies.get("_csrf", "")
            response = browser.post(f"/{self.path}/issues/resolve_conversation", data=form)
            assert response.is_success, response.status_code

    def merge(self, number, style="merge", message=None, delete_branch=False, user="maintainer"):
        """Merge in one of `MERGE_STYLES`, and return the commit."""
        body = {"Do": style, "delete_branch_after_merge": delete_branch}
        if message is not None:
            body["MergeMessageField"] = message
        self._ask_to_merge(number, body, user)
        return self.pull_request(number)["merge_commit_sha"]

    def schedule_merge(self, number, style="merge", user="maintainer"):
        """Have it merged once its checks pass. With no `required_checks`, that may be at once."""
        self._ask_to_merge(number, {"Do": style, "merge_when_checks_succeed": True}, user)

    def cancel_merge(self, number, user="maintainer"):
        self.call("DELETE", f"/pulls/{number}/merge", user=user)

    def _ask_to_merge(self, number, body, user):
        def is_accepted():
            response = self.request("POST", f"/pulls/{number}/merge", body, user)
            is_checking = response.status_code == 405 and "try again later" in response.text
            assert response.is_success or is_checking, response.text
            return response.is_success

        eventually(is_accepted)

    def close(self, number, user="maintainer"):
        self.call("PATCH", f"/issues/{number}", {"state": "closed"}, user)

    def reopen(self, number, user="maintainer"):
        self.call("PATCH", f"/issues/{number}", {"state": "open"}, user)

    def notifications(self, user):
        """The titles that a user was notified of, once all earlier notifications have been sent."""

        def titles():
            threads = self.call("GET", "/notifications", user=user, all="true", limit=50)
            return [thread["subject"]["title"] for thread in threads]

        # They go through a queue. A mention of our own shows when that has caught up.
        marker = f"marker {time.monotonic_ns()}"
        self.open_issue(marker, f"@{user}", user="writer" if user == "maintainer" else "maintainer")
        eventually(lambda: marker in titles())
        return [title for title in titles() if not title.startswith("marker ")]


@pytest.fixture(scope="session")
def gitea():
    if not INSTALLED.exists():
        message = "no Gitea: install conda-forge's gitea into .tools/gitea, as .ci/run does"
        if os.environ.get("CI") == "true":
            pytest.fail(message)
        pytest.skip(message)
    # Only its owner can enter pytest's own temporary folder.
    server = GiteaServer(Path(tempfile.mkdtemp(prefix="conductor-gitea-")))
    try:
        server.start()
        yield server
    finally:
        server.stop()
        shutil.rmtree(server.folder, ignore_errors=True)
