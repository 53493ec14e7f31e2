"""The mock's server: tokens, failures on demand, and the way to REST, GraphQL and git."""

import base64
import json
import subprocess
import threading
import time
from urllib.parse import parse_qsl, unquote

from loopback_http import LoopbackServer
from mock_github import graph, rest, schemas
from mock_github.project import GitHubProject


class GitHubServer:
    def __init__(self, folder):
        self.folder = folder
        self.project = None
        self.repositories = {}
        """The project and its forks, by path."""
        self.tokens = {user: f"made-up-{user}" for user in ("maintainer", "writer", "stranger")}
        self.scopes = "repo, workflow"
        """None makes the tokens fine-grained."""
        self.page_size = 100
        self.before_reply = lambda request: None
        """Called when a request has taken effect, and its sender does not know that yet."""
        self._failures = []
        self._lock = threading.Lock()
        self.http = LoopbackServer(self._answer)
        self.storage = LoopbackServer(self._stored_log)
        """The second origin, to which requests for logs are redirected."""
        self.url = self.http.url
        self.host = self.http.host

    def close(self):
        self.http.close()
        self.storage.close()

    def create_project(self, repo, remote="origin", is_private=False):
        """Publish a `SealedRepo`'s main, protected. The remote's URL holds no credentials."""
        self.project = GitHubProject(self, repo, is_private)
        repo.git("remote", "add", remote, self.project.url)
        repo.git("update-ref", f"refs/remotes/{remote}/main", "main")
        return self.project

    def fail(self, status, message="Server Error", match="", times=None, after=False, headers=()):
        """Fail the API's requests whose "METHOD /path" contains `match`, until `recover`.

        With `after`, the request takes effect first.
        """
        reply = status, dict(headers), schemas.error_reply({"message": message})
        self._failures.append({"match": match, "times": times, "after": after, "reply": reply})

    def rate_limit(self, seconds=3600, times=None, is_secondary=False):
        if is_secondary:
            message = "You have exceeded a secondary rate limit."
            self.fail(403, message, times=times, headers={"Retry-After": seconds})
            return
        headers = {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + seconds}
        self.fail(403, "API rate limit exceeded", times=times, headers=headers)

    def recover(self):
        self._failures.clear()

    def _answer(self, request):
        reply = self._carry_out(request)
        self.before_reply(request)
        return reply

    def _carry_out(self, request):
        with self._lock:
            user = self._user(request)
            if not request.path.startswith("/api/"):
                return self._git(request, user)
            if user is None:
                return 401, {}, schemas.error_reply({"message": "Bad credentials"})
            failure = self._failure_for(request)
            reply = self._api(request, user, is_run=not failure or failure["after"])
            if not failure:
                return reply
            _, headers, body = failure["reply"]
            if request.path == "/api/graphql" and "X-RateLimit-Remaining" in headers:
                return 200, headers, {"errors": [{"type": "RATE_LIMITED", **body}]}
            return failure["reply"]

    def _user(self, request):
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "basic":
            secret = base64.b64decode(secret).decode().partition(":")[2]
        return next((user for user, token in self.tokens.items() if token == secret), None)

    def _failure_for(self, request):
        for failure in self._failures:
            if failure["times"] != 0 and failure["match"] in f"{request.method} {request.path}":
                if failure["times"]:
                    failure["times"] -= 1
                return failure
        return None

    def _api(self, request, user, is_run):
        body = json.loads(request.body) if request.body else None
        if (request.method, request.path) == ("POST", "/api/graphql"):
            return is_run and (200, {}, graph.execute(self, body))
        for (method, template), function in rest.ROUTES.items():
            values = schemas.match(f"/api/v3{template}", request.path)
            if method != request.method or not values:
                continue
            values = {name: unquote(value) for name, value in values.items()}
            project = self.repositories.get(f"{values['owner']}/{values['repo']}")
            call = rest.Call(
                self, project, user, self.url + request.path, dict(parse_qsl(request.query)), body
            )
            operation = schemas.operation(method, template)
            operation.check_request(values, call.query, body)
            if not is_run:
                return None
            del values["owner"], values["repo"]
            if project:
                status, value = function(call, **values)
            else:
                status, value = 404, {"message": "Not Found"}
            if self.scopes is not None:
                call.reply_headers["X-OAuth-Scopes"] = self.scopes
            return status, call.reply_headers, operation.reply(status, value)
        raise AssertionError("the mock has no such operation")

    def _git(self, request, user):
        is_push = "git-receive-pack" in request.path + request.query
        if user is None and (is_push or self.project.is_private):
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
        project = self.repositories.get(request.path[1:].partition(".git/")[0], self.project)
        if is_push and project.permissions[user] == "read":
            return 403, {"Content-Type": "text/plain"}, f"Permission denied to {user}.".encode()
        env = self.project.bare.env | {
            "GIT_PROJECT_ROOT": str(self.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REQUEST_METHOD": request.method,
            "PATH_INFO": request.path,
            "QUERY_STRING": request.query,
            "REMOTE_USER": user or "",
            "CONTENT_TYPE": request.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
            "GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
        }
        done = subprocess.run(
            ["git", "http-backend"], env=env, input=request.body, capture_output=True
        )
        head, _, body = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if is_push:
            self.project.follow_branches()
        return int(headers.pop("Status", "200")[:3]), headers, body

    def _stored_log(self, request):
        assert "Authorization" not in request.headers, "the token followed a redirect"
        log = self.project.check_runs[int(request.path[1:])]["log"]
        return 200, {"Content-Type": "text/plain"}, log.encode()
