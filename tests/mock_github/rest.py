"""The mock's REST operations. Each gives only the keys that matter; the schema adds the rest."""

from dataclasses import dataclass, field
from urllib.parse import urlencode

ROUTES = {}
NO_DRAFTS = "Draft pull requests are not supported in this repository."


@dataclass
class Call:
    server: object
    project: object
    user: str
    url: str
    query: dict
    body: object
    reply_headers: dict = field(default_factory=dict)

    def page_of(self, items):
        size = min(int(self.query.get("per_page", 30)), self.server.page_size)
        number = int(self.query.get("page", 1))
        if number * size < len(items):
            link = f"{self.url}?{urlencode(self.query | {'page': number + 1})}"
            self.reply_headers["Link"] = f'<{link}>; rel="next"'
        return items[(number - 1) * size : number * size]


def route(method, path):
    def add(function):
        ROUTES[method, "/repos/{owner}/{repo}" + path] = function
        return function

    return add


def invalid(**error):
    error = {"resource": "PullRequest", "code": "custom"} | error
    return 422, {"message": "Validation Failed", "errors": [error]}


@route("GET", "")
def repository(call):
    project = call.project
    role = project.permissions[call.user]
    permissions = {"pull": True, "push": role != "read", "admin": role == "admin"}
    state = {"private": project.is_private, "archived": project.is_archived}
    if project.source:
        state["source"] = {"full_name": project.source.path}
    names = {"full_name": project.path, "default_branch": "main"}
    return 200, state | names | {"permissions": permissions}


@route("GET", "/collaborators/{username}/permission")
def permission(call, username):
    if call.project.permissions[call.user] == "read":
        return 403, {"message": "Must have push access to view collaborator permission."}
    if username not in call.project.permissions:
        return 404, {"message": f"{username} is not a user"}
    return 200, {"permission": call.project.permissions[username]}


@route("POST", "/pulls")
def create_pull(call):
    project, head, base = call.project, call.body["head"], call.body["base"]
    home, branch = project.home_of(head), head.rpartition(":")[2]
    if not project.tip(base):
        return invalid(field="base", code="invalid")
    if not home or not home.tip(branch):
        return invalid(field="head", code="invalid")
    if home is project and not project.bare.git("rev-list", f"heads/{base}..heads/{branch}"):
        return invalid(message=f"No commits between {base} and {head}")
    may_grant = home is project or home.permissions[call.user] == "admin"
    if call.body.get("maintainer_can_modify", True) and not may_grant:
        message = "fork_collab Fork collab can't be granted by someone without permission"
        return invalid(field="fork_collab", message=message)
    for pull in project.pull_requests("open"):
        is_same = (pull["headRefName"], pull["baseRefName"]) == (branch, base)
        if is_same and pull["headRepository"]["nameWithOwner"] == home.path:
            return invalid(message=f"A pull request already exists for {head}.")
    is_draft = call.body.get("draft", False)
    if is_draft and not project.has_drafts:
        return invalid(message=NO_DRAFTS)
    number = project.open_pull_request(head, call.body["title"], base, call.user)
    project.items[number] |= {"body": call.body.get("body", ""), "isDraft": is_draft}
    return 201, {"number": number}


@route("PATCH", "/pulls/{pull_number}")
def edit_pull(call, pull_number):
    call.project.items[int(pull_number)] |= call.body
    return 200, {"number": int(pull_number)}


@route("POST", "/issues/{issue_number}/comments")
def add_comment(call, issue_number):
    call.project.comment(int(issue_number), call.body["body"], call.user)
    return 201, call.body


@route("POST", "/pulls/{pull_number}/comments/{comment_id}/replies")
def add_reply(call, pull_number, comment_id):
    for thread in call.project.items[int(pull_number)]["reviewThreads"]:
        if thread["comments"][0]["fullDatabaseId"] == comment_id:
            call.project.add_to_thread(thread, call.body["body"], call.user)
            return 201, call.body
    return 404, {"message": "Not Found"}


@route("GET", "/commits/{ref}/status")
def statuses(call, ref):
    found = list(call.project.statuses.get(ref, {}).values())
    return 200, {"total_count": len(found), "statuses": call.page_of(found)}


@route("GET", "/commits/{ref}/check-runs")
def check_runs(call, ref):
    runs = [each["run"] for each in call.project.check_runs.values()]
    found = [run for run in reversed(runs) if run["head_sha"] == ref]
    return 200, {"total_count": len(found), "check_runs": call.page_of(found)}


@route("GET", "/check-runs/{check_run_id}")
def check_run(call, check_run_id):
    return 200, call.project.check_runs[int(check_run_id)]["run"]


@route("GET", "/check-runs/{check_run_id}/annotations")
def annotations(call, check_run_id):
    return 200, call.page_of(call.project.check_runs[int(check_run_id)]["annotations"])


@route("GET", "/actions/runs")
def workflow_runs(call):
    found = [run for run in call.project.workflow_runs if run["head_sha"] == call.query["head_sha"]]
    return 200, {"total_count": len(found), "workflow_runs": call.page_of(found)}


@route("GET", "/actions/jobs/{job_id}/logs")
def job_log(call, job_id):
    if call.project.check_runs[int(job_id)]["log"] is None:
        return 410, {"message": "Gone"}
    call.reply_headers["Location"] = f"{call.server.storage.url}/{job_id}"
    return 302, None
