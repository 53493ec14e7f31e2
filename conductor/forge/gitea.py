"""A repository on Gitea or Forgejo."""

import functools
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Literal, TypeVar
from urllib.parse import quote

from conductor.forge import gitea_comments
from conductor.forge import gitea_replies as replies
from conductor.forge.address import Address
from conductor.forge.api import MOST_PAGES, Api, Refusal
from conductor.forge.drafts import has_draft_prefix, marked_title, plain_title
from conductor.forge.forks import USE_A_FORK, not_a_fork
from conductor.forge.host import Check, Comment, HostError, Issue, PullRequest
from conductor.forge.job_logs import failing_end
from conductor.forge.tokens import Token, how_to_set

Page = TypeVar("Page")
Item = TypeVar("Item")

_PAGE_SIZE = 50
_CLOSED_PULLS_READ = 100
_CHECK_STATES: dict[str, Literal["passed", "failed"]] = {
    "success": "passed",
    "warning": "passed",
    "skipped": "passed",
    "failure": "failed",
    "error": "failed",
}
_SCHEDULED = "pull_scheduled_merge"
_CANCELLED = "pull_cancel_scheduled_merge"


class Gitea:
    # Gitea sets no limit, but some of its databases do.
    longest_body = 65_000

    def __init__(self, address: Address, token: Token, fork: Address | None = None) -> None:
        self._address = address
        self._fork = Gitea(fork, token) if fork else None
        self._api = Api(address, token)
        self._repo = f"/repos/{quote(address.path)}"
        self._write_access: dict[str, bool | None] = {}
        self._official_reviewers: set[str] = set()

    def check_access(self) -> None:
        name = f"{self._address.path} on {self._address.host}"
        source = self._api.token.source
        if self._repository.archived:
            raise HostError(f"{name} is archived", "Unarchive it in its settings.")
        if not self._repository.has_pull_requests:
            raise HostError(f"{name} has pull requests turned off", "Turn them on in its settings.")
        if self._fork:
            self._check_kinship(self._fork)
        (self._fork or self)._check_write_permission()
        self._api.get(f"{self._repo}/pulls", list[replies.Pull], limit=1)
        # Gitea does not tell a token's scopes, but checks them before it looks for what is to be
        # changed. Nothing has the number 0, so these change nothing.
        for path in ("pulls/0", "issues/0"):
            try:
                self._api.request("PATCH", f"{self._repo}/{path}", body={})
            except Refusal as refusal:
                if refusal.status in (401, 403):
                    scope = "write:repository" if path == "pulls/0" else "write:issue"
                    message = f"the token from {source} lacks the scope {scope}: {refusal.reason}"
                    raise HostError(message, how_to_set(self._address)) from None

    def find_pull_request(self, branch: str) -> PullRequest | None:
        if found := self._open_pull_request_of(branch):
            return found
        closed = self._list("pulls", list[replies.Pull], list, state="closed", sort="recentupdate")
        recent = itertools.islice(closed, _CLOSED_PULLS_READ)
        pulls = [pull for pull in recent if self._is_from(pull, branch)]
        if pulls:
            return _pull_request(max(pulls, key=lambda pull: pull.number))
        # This finds one of any age, but only for a given base, and not always the newest.
        base = quote(self._repository.default_branch, safe="")
        head = quote(self._head(branch), safe="/:")
        try:
            pull = self._api.get(f"{self._repo}/pulls/{base}/{head}", replies.Pull)
        except Refusal as refusal:
            if refusal.status == 404:
                return None
            raise
        return _pull_request(pull) if self._is_from(pull, branch) else None

    def pull_request(self, number: int) -> PullRequest:
        return _pull_request(self._api.get(f"{self._repo}/pulls/{number}", replies.Pull))

    def open_numbers(self) -> set[int]:
        # Gitea lists issues much faster than pull requests, for each of which it asks git.
        found = self._list("issues", list[replies.Numbered], list, state="open", type="pulls")
        return {each.number for each in found}

    def open_pull_request(
        self, branch: str, base: str, title: str, body: str, is_draft: bool
    ) -> PullRequest:
        # Gitea itself refuses a second one only if it has the same base.
        if found := self._open_pull_request_of(branch):
            return found
        fields = {
            "head": self._head(branch),
            "base": base,
            "title": marked_title(title, is_draft),
            "body": body,
        }
        try:
            response = self._api.request("POST", f"{self._repo}/pulls", body=fields)
        except Refusal as refusal:
            if refusal.status == 409 and (found := self._open_pull_request_of(branch)):
                return found
            if refusal.status == 404:
                raise HostError(
                    f"{self._address.host} cannot open a pull request from {branch} into {base}: "
                    f"{refusal.reason}",
                    "Check that the host has both branches.",
                ) from None
            raise
        return _pull_request(self._api.read(response, replies.Pull))

    def describe(self, pull_request: PullRequest, body: str) -> None:
        self._edit(pull_request, body=body)

    def set_draft(self, pull_request: PullRequest, is_draft: bool) -> None:
        # Someone may have changed the title since it was read.
        current = self.pull_request(pull_request.number)
        if current.is_draft != is_draft:
            self._edit(current, title=marked_title(current.title, is_draft))

    def merges_automatically(self, pull_request: PullRequest) -> bool:
        events = self._timeline(pull_request.number)
        changes = [event.type for event in events if event.type in (_SCHEDULED, _CANCELLED)]
        return changes[-1:] == [_SCHEDULED]

    def checks(self, commit: str) -> list[Check]:
        path = f"commits/{commit}/status"
        statuses = self._list(path, replies.CombinedStatus, lambda page: page.statuses)
        latest = {status.context: status for status in sorted(statuses, key=lambda each: each.id)}
        return [self._check(commit, status) for status in latest.values()]

    def log_of(self, check: Check) -> str:
        """The link of a status is only compared with those of the host's own jobs."""
        own_job = re.escape(self._address.web_url) + r"/actions/runs/(\d+)/jobs/\d+"
        link = re.fullmatch(own_job, check.url, re.IGNORECASE)
        if not link:
            return ""
        job_path = check.url.lower().removeprefix(self._address.origin)
        try:
            run_id = self._run_id(int(link[1]), commit=check.id.partition("-")[0])
            jobs = self._list(f"actions/runs/{run_id}/jobs", replies.Jobs, lambda page: page.jobs)
            job = next((job for job in jobs if job.html_url.lower().endswith(job_path)), None)
            if job is None:
                return ""
            return failing_end(self._api.end_of_file(f"{self._repo}/actions/jobs/{job.id}/logs"))
        except Refusal as refusal:
            if refusal.status == 401:
                raise
            # The log has expired, or this version has no API for it.
            return ""

    def comments(self, number: int) -> list[Comment]:
        reviews = []
        for review in self._reviews(number):
            if review.state not in gitea_comments.PUBLISHED:
                continue
            if review.official and review.state in gitea_comments.VERDICTS:
                self._official_reviewers.add(gitea_comments.author_of(review).lower())
            line_comments = []
            if review.comments_count:
                path = f"{self._repo}/pulls/{number}/reviews/{review.id}/comments"
                line_comments = self._api.get(path, list[replies.LineComment])
            reviews.append((review, line_comments))
        return gitea_comments.in_order(self._plain_comments(number), reviews)

    def reply(self, number: int, comment: Comment, text: str) -> None:
        # A new review would also publish one that the token's user is still writing.
        if comment.kind == "line" and all(
            review.state != "PENDING" for review in self._reviews(number)
        ):
            answer = {**gitea_comments.place_of(comment), "body": text}
            review = {"event": "COMMENT", "comments": [answer]}
            self._api.request("POST", f"{self._repo}/pulls/{number}/reviews", body=review)
            return
        self._api.request("POST", f"{self._repo}/issues/{number}/comments", body={"body": text})

    def has_write_access(self, login: str) -> bool | None:
        login = login.lower()
        if login not in self._write_access:
            self._write_access[login] = self._ask_for_write_access(login)
        if self._write_access[login] is None and login in self._official_reviewers:
            return True
        if not self._write_access[login] and self._fork and self._fork.has_write_access(login):
            return True
        return self._write_access[login]

    def issue(self, number: int) -> Issue:
        try:
            issue = self._api.get(f"{self._repo}/issues/{number}", replies.Issue)
        except Refusal as refusal:
            if refusal.status == 404:
                message = f"{self._address.path} has no issue {number}"
                raise HostError(message, f"See {self._address.web_url}/issues.") from None
            raise
        if issue.pull_request:
            raise HostError(f"{number} is a pull request, not an issue", f"See {issue.html_url}.")
        return Issue(
            issue.number,
            issue.html_url,
            issue.title,
            issue.body,
            gitea_comments.author_of(issue),
            is_open=issue.state == "open",
            comments=[gitea_comments.plain_comment(each) for each in self._plain_comments(number)],
        )

    @functools.cached_property
    def _repository(self) -> replies.Repository:
        return self._api.get(self._repo, replies.Repository)

    def _check_kinship(self, fork: "Gitea") -> None:
        parent = self._repository.parent
        is_the_parent = parent is not None and parent.id == fork._repository.id
        if fork._repository.parent is None and not is_the_parent:
            raise not_a_fork(fork._address, self._address)

    def _check_write_permission(self) -> None:
        if not self._repository.permissions.push:
            name = f"{self._address.path} on {self._address.host}"
            raise HostError(
                f"the token from {self._api.token.source} has no write permission for {name}",
                f"{USE_A_FORK} {how_to_set(self._address)}",
            )

    def _head(self, branch: str) -> str:
        if self._fork:
            return f"{self._fork._repository.owner.login}:{branch}"
        return branch

    def _is_from(self, pull: replies.Pull, branch: str) -> bool:
        repo_id = self._fork._repository.id if self._fork else pull.base.repo_id
        return pull.head.label == branch and pull.head.repo_id == repo_id

    def _ask_for_write_access(self, login: str) -> bool | None:
        if login == self._repository.owner.login.lower():
            return True
        path = f"{self._repo}/collaborators/{quote(login, safe='')}/permission"
        try:
            return self._api.get(path, replies.Permission).permission in ("write", "admin", "owner")
        except Refusal as refusal:
            # Anyone may ask about themselves, but only the repository's admins about others.
            if refusal.status == 403:
                return None
            if refusal.status == 404:
                return False
            raise

    def _open_pull_request_of(self, branch: str) -> PullRequest | None:
        pulls = self._list("pulls", list[replies.Pull], list, state="open")
        return next((_pull_request(pull) for pull in pulls if self._is_from(pull, branch)), None)

    def _edit(self, pull_request: PullRequest, **fields: str) -> None:
        self._api.request("PATCH", f"{self._repo}/pulls/{pull_request.number}", body=fields)

    def _run_id(self, number: int, commit: str) -> int:
        """The number in a run's link need not be the id that the API takes."""
        runs = self._list(
            "actions/runs", replies.Runs, lambda page: page.workflow_runs, head_sha=commit
        )
        try:
            return next((run.id for run in runs if run.html_url.endswith(f"/{number}")), number)
        except Refusal as refusal:
            # Gitea 1.25 lists runs only for the repository's owners.
            if refusal.status == 403:
                return number
            raise

    def _timeline(self, number: int) -> list[replies.Event]:
        """Ask for it whole. A page that has only line comments is sent empty, like the end."""
        path = f"issues/{number}/timeline"
        response = self._api.request("GET", f"{self._repo}/{path}")
        events = self._api.read(response, replies.Timeline).root or []
        total = response.headers.get("x-total-count", "")
        if total.isdecimal() and int(total) > len(events):
            # A version that counts the whole also leaves line comments out before it makes pages.
            return list(self._list(path, replies.Timeline, lambda page: page.root))
        return events

    def _reviews(self, number: int) -> Iterator[replies.Review]:
        return self._list(f"pulls/{number}/reviews", list[replies.Review], list)

    def _plain_comments(self, number: int) -> list[replies.PlainComment]:
        """This list has no pages."""
        return self._api.get(f"{self._repo}/issues/{number}/comments", list[replies.PlainComment])

    def _check(self, commit: str, status: replies.Status) -> Check:
        url = status.target_url
        if url.startswith("/"):
            url = self._address.origin + url
        state = _CHECK_STATES.get(status.status)
        id = f"{commit}-{status.id}"
        return Check(id, status.context, state or "pending", status.description, url)

    def _list(
        self,
        path: str,
        shape: type[Page],
        items_of: Callable[[Page], list[Item] | None],
        **query: str,
    ) -> Iterator[Item]:
        """Read pages up to an empty one.

        Nothing else is a sure sign of the end. Some lists send no `Link`, some count only the page
        or count hidden items too, and a server may allow shorter pages than were asked for.
        """
        for number in range(1, MOST_PAGES):
            url = f"{self._repo}/{path}"
            items = items_of(self._api.get(url, shape, **query, page=number, limit=_PAGE_SIZE))
            if not items:
                return
            yield from items
        raise self._api.endless_list()


def _pull_request(pull: replies.Pull) -> PullRequest:
    state: Literal["open", "closed", "merged"] = "open" if pull.state == "open" else "closed"
    return PullRequest(
        pull.number,
        pull.html_url,
        "merged" if pull.merged else state,
        base=pull.base.label,
        head=pull.head.sha,
        title=plain_title(pull.title),
        body=pull.body,
        is_draft=pull.draft or has_draft_prefix(pull.title),
        merge_commit=pull.merge_commit_sha if pull.merged else None,
    )
