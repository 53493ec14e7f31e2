"""A repository on GitHub or GitHub Enterprise.

Pull requests are read through GraphQL, because the newer version of REST has no merge commit.
"""

import functools
from typing import Literal
from urllib.parse import quote

from conductor.forge import github_checks, github_comments
from conductor.forge import github_replies as replies
from conductor.forge.address import Address
from conductor.forge.api import Api, Refusal
from conductor.forge.drafts import has_draft_prefix, marked_title, plain_title
from conductor.forge.forks import USE_A_FORK, not_a_fork
from conductor.forge.github_comments import PULL_REQUEST, REPOSITORY, WRITING
from conductor.forge.github_graph import Graph
from conductor.forge.host import Check, Comment, HostError, Issue, PullRequest
from conductor.forge.tokens import Token, how_to_set

_PULL = (
    "id number url state title body isDraft isCrossRepository baseRefName headRefOid "
    "mergeCommit { oid } headRepository { nameWithOwner }"
)
_STATES: dict[str, Literal["open", "closed", "merged"]] = {
    "OPEN": "open",
    "CLOSED": "closed",
    "MERGED": "merged",
}
_LONGEST_TITLE = 256


class GitHub:
    longest_body = 65_536

    def __init__(self, address: Address, token: Token, fork: Address | None = None) -> None:
        self._address = address
        self._fork = GitHub(fork, token) if fork else None
        self._api = Api(address, token, {"Accept": "application/vnd.github+json"})
        self._graph = Graph(self._api)
        self._repo = f"/repos/{quote(address.path)}"
        self._write_access: dict[str, bool | None] = {}

    def check_access(self) -> None:
        name = f"{self._address.path} on {self._address.host}"
        token = f"the token from {self._api.token.source}"
        hint = how_to_set(self._address)
        response = self._api.request("GET", self._repo)
        repository = self._api.read(response, replies.Repository)
        if repository.archived:
            raise HostError(f"{name} is archived", "Unarchive it in its settings.")
        if self._fork is None:
            self._check_write_permission(repository)
        elif _first_of_network(self._fork._repository) != _first_of_network(repository):
            raise not_a_fork(self._fork._address, self._address)
        else:
            self._fork._check_write_permission(self._fork._repository)

        if "x-oauth-scopes" in response.headers:
            scopes = response.headers["x-oauth-scopes"].replace(",", " ").split()
            if "repo" not in scopes and (repository.private or "public_repo" not in scopes):
                raise HostError(f"{token} lacks the scope repo", hint)
            return
        # Other tokens do not tell what they may do. No branch can be merged into itself, so this
        # opens nothing, and the status shows whether it was refused for want of permission.
        branch = repository.default_branch
        try:
            self._create({"head": branch, "base": branch, "title": "Check access"})
        except Refusal as refusal:
            if refusal.status != 422:
                raise HostError(
                    f"{token} may not open pull requests in {name}: {refusal.reason}",
                    f"Give it write permission for Pull requests and Contents. Or: {hint}",
                ) from None

    def find_pull_request(self, branch: str) -> PullRequest | None:
        path = [REPOSITORY, "pullRequests(headRefName: $branch, first: 50, after: $after)"]
        pulls = self._graph.nodes(path, _PULL, replies.Pull, branch=branch)
        own = [pull for pull in pulls if self._is_from_here(pull)]
        if not own:
            return None
        return _pull_request(max(own, key=lambda pull: (pull.state == "OPEN", pull.number)))

    def pull_request(self, number: int) -> PullRequest:
        return _pull_request(self._pull(number))

    def open_numbers(self) -> set[int]:
        path = [REPOSITORY, "pullRequests(states: OPEN, first: 100, after: $after)"]
        return {each.number for each in self._graph.nodes(path, "number", replies.Numbered)}

    def open_pull_request(
        self, branch: str, base: str, title: str, body: str, is_draft: bool
    ) -> PullRequest:
        # GitHub itself refuses a second one only if it has the same base.
        if found := self._open_pull_request_of(branch):
            return found
        fields = {**self._head(branch), "base": base, "title": _title(title, False), "body": body}
        try:
            return self.pull_request(self._create({**fields, "draft": is_draft}))
        except Refusal as refusal:
            if refusal.status == 422 and (found := self._open_pull_request_of(branch)):
                return found
            if not (is_draft and _has_no_drafts(refusal)):
                raise
        return self.pull_request(self._create({**fields, "title": _title(title, True)}))

    def describe(self, pull_request: PullRequest, body: str) -> None:
        self._edit(pull_request.number, body=body)

    def set_draft(self, pull_request: PullRequest, is_draft: bool) -> None:
        pull = self._pull(pull_request.number)
        if not is_draft:
            if pull.is_draft:
                self._graph.change_pull_request("markPullRequestReadyForReview", pull.id)
            if has_draft_prefix(pull.title):
                self._edit(pull.number, title=_title(pull.title, False))
        elif not _pull_request(pull).is_draft:
            try:
                self._graph.change_pull_request("convertPullRequestToDraft", pull.id)
            except Refusal as refusal:
                if not _has_no_drafts(refusal):
                    raise
                self._edit(pull.number, title=_title(pull.title, True))

    def merges_automatically(self, pull_request: PullRequest) -> bool:
        fields = "autoMergeRequest { enabledAt } isInMergeQueue"
        found = self._graph.get(PULL_REQUEST, fields, replies.AutoMerge, number=pull_request.number)
        return found.auto_merge_request is not None or found.is_in_merge_queue

    def checks(self, commit: str) -> list[Check]:
        return github_checks.checks(self._api, self._repo, commit)

    def log_of(self, check: Check) -> str:
        return github_checks.log_of(self._api, self._repo, check)

    def comments(self, number: int) -> list[Comment]:
        if self._fork:
            for login in github_comments.reviewers_who_can_push(self._graph, number):
                self._write_access[login.lower()] = True
        return github_comments.on_pull_request(self._graph, number)

    def reply(self, number: int, comment: Comment, text: str) -> None:
        if comment.kind == "line":
            path = f"{self._repo}/pulls/{number}/comments/{comment.thread}/replies"
            try:
                self._api.request("POST", path, body={"body": text})
                return
            except Refusal as refusal:
                # The thread was deleted, or the token's user has a review pending.
                if refusal.status not in (404, 422):
                    raise
        self._api.request("POST", f"{self._repo}/issues/{number}/comments", body={"body": text})

    def has_write_access(self, login: str) -> bool | None:
        login = login.lower()
        if login not in self._write_access:
            self._write_access[login] = self._ask_for_write_access(login)
        if not self._write_access[login] and self._fork and self._fork.has_write_access(login):
            return True
        return self._write_access[login]

    def issue(self, number: int) -> Issue:
        path = [REPOSITORY, "issueOrPullRequest(number: $number)"]
        shared = f"{{ {WRITING} title closed }}"
        fields = f"__typename ... on Issue {shared} ... on PullRequest {shared}"
        try:
            issue = self._graph.get(path, fields, replies.Issue, number=number)
        except Refusal as refusal:
            if refusal.status == 404:
                message = f"{self._address.path} has no issue {number}: {refusal.reason}"
                raise HostError(message, f"See {self._address.web_url}/issues.") from None
            raise
        if issue.type != "Issue":
            raise HostError(f"{number} is a pull request, not an issue", f"See {issue.url}.")
        return Issue(
            number,
            issue.url,
            issue.title,
            issue.body,
            github_comments.author_of(issue),
            is_open=not issue.closed,
            comments=github_comments.on_issue(self._graph, number),
            editor=github_comments.editor_of(issue),
        )

    @functools.cached_property
    def _repository(self) -> replies.Repository:
        return self._api.get(self._repo, replies.Repository)

    def _check_write_permission(self, repository: replies.Repository) -> None:
        # An app's token, such as that of Actions, is shown with no permissions at all.
        permissions = repository.permissions
        if permissions and permissions.pull and not permissions.push:
            name = f"{self._address.path} on {self._address.host}"
            raise HostError(
                f"the token from {self._api.token.source} has no write permission for {name}",
                f"{USE_A_FORK} {how_to_set(self._address)}",
            )

    def _head(self, branch: str) -> dict[str, str]:
        if self._fork is None:
            return {"head": branch}
        full_name = self._fork._repository.full_name
        owner = full_name.partition("/")[0]
        head = {"head": f"{owner}:{branch}"}
        if owner.lower() == self._address.path.partition("/")[0].lower():
            # An organization can fork its own repository, and then the owner does not tell which.
            head["head_repo"] = full_name
        return head

    def _is_from_here(self, pull: replies.Pull) -> bool:
        if self._fork is None:
            return not pull.is_cross_repository
        head = pull.head_repository
        return head is not None and head.name_with_owner == self._fork._repository.full_name

    def _ask_for_write_access(self, login: str) -> bool | None:
        path = f"{self._repo}/collaborators/{quote(login, safe='')}/permission"
        try:
            # The role `maintain` is given as `write`, and `triage` as `read`.
            return self._api.get(path, replies.Permission).permission in ("write", "admin")
        except Refusal as refusal:
            if refusal.status == 401:
                raise
            if refusal.status == 404:
                return False
        is_the_owner = login == self._repository.full_name.partition("/")[0].lower()
        return True if is_the_owner else None

    def _open_pull_request_of(self, branch: str) -> PullRequest | None:
        found = self.find_pull_request(branch)
        return found if found and found.state == "open" else None

    def _pull(self, number: int) -> replies.Pull:
        return self._graph.get(PULL_REQUEST, _PULL, replies.Pull, number=number)

    def _create(self, fields: dict[str, object]) -> int:
        path = f"{self._repo}/pulls"
        try:
            response = self._api.request("POST", path, body=fields)
        except Refusal as refusal:
            if refusal.status != 422 or "fork collab" not in refusal.reason.lower():
                raise
            # By default maintainers may push to a fork's branch, which not everyone can grant.
            fields = {**fields, "maintainer_can_modify": False}
            response = self._api.request("POST", path, body=fields)
        return self._api.read(response, replies.Numbered).number

    def _edit(self, number: int, **fields: str) -> None:
        self._api.request("PATCH", f"{self._repo}/pulls/{number}", body=fields)


def _first_of_network(repository: replies.Repository) -> str:
    return (repository.source or repository).full_name


def _title(title: str, has_prefix: bool) -> str:
    return marked_title(title, has_prefix)[:_LONGEST_TITLE]


def _has_no_drafts(refusal: Refusal) -> bool:
    """Some plans have no drafts in private repositories."""
    reason = refusal.reason.lower()
    return "draft" in reason and "not supported" in reason


def _pull_request(pull: replies.Pull) -> PullRequest:
    return PullRequest(
        pull.number,
        pull.url,
        _STATES[pull.state],
        base=pull.base_ref_name,
        head=pull.head_ref_oid,
        title=plain_title(pull.title),
        body=pull.body,
        is_draft=pull.is_draft or has_draft_prefix(pull.title),
        merge_commit=pull.merge_commit.oid if pull.merge_commit else None,
    )
