"""What conductor needs of a git host, in words that suit every host."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from conductor.errors import ConductorError


class HostError(ConductorError):
    """The host has refused, or its answer cannot be understood. A person has to act."""

    status: int | None = None
    """The HTTP status, if the host has refused a request."""


class HostUnavailable(HostError):
    """The host is down or rate-limited, so a later try may work."""

    def __init__(self, message: str, hint: str = "", retry_at: float | None = None) -> None:
        super().__init__(message, hint)
        self.retry_at = retry_at
        """When a rate limit ends, in seconds since the epoch."""


@dataclass(frozen=True)
class PullRequest:
    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    base: str
    """The branch that it asks to be merged into."""
    head: str
    """Its last commit. It may lag a moment behind a push."""
    title: str
    """Without the prefix by which a host marks a draft."""
    body: str
    is_draft: bool
    merge_commit: str | None = None
    """Set once it is merged."""


@dataclass(frozen=True)
class Check:
    """The latest result of one check on one commit."""

    id: str
    """A rerun has another."""
    name: str
    state: Literal["pending", "passed", "failed"]
    summary: str = ""
    url: str = ""


@dataclass(frozen=True)
class Comment:
    id: str
    """It differs from that of every other comment on the pull request or issue, of any kind."""
    author: str
    text: str
    url: str = ""
    kind: Literal["plain", "review", "approval", "line"] = "plain"
    """`review` and `approval` are a review's own words, and `line` is about a place in a file."""
    thread: str = ""
    """The same for all comments of one conversation about a place in a file."""
    path: str = ""
    line: int | None = None
    is_resolved: bool = False
    """Its thread was resolved, or its review dismissed."""
    is_by_bot: bool = False
    editor: str = ""
    """Who edited it last. Empty if nobody has, or if the host does not tell."""
    is_edited_by_bot: bool = False


@dataclass(frozen=True)
class Issue:
    number: int
    url: str
    title: str
    text: str
    author: str
    is_open: bool
    comments: list[Comment] = field(default_factory=list)
    editor: str = ""
    """As for a comment."""


class Host(Protocol):
    """One repository on a host. Calls block, read every page, and raise HostError.

    It may be opened with a fork. A `branch` is then the fork's, and a `base` the repository's.
    """

    longest_body: int
    """How many characters a description or a comment may have."""

    def check_access(self) -> None:
        """Make sure that the token is valid, and can see the repository and its pull requests."""

    def find_pull_request(self, branch: str) -> PullRequest | None:
        """Find that of a branch: an open one, or else the newest."""

    def pull_request(self, number: int) -> PullRequest: ...

    def open_numbers(self) -> set[int]:
        """Those of all open pull requests."""

    def open_pull_request(
        self, branch: str, base: str, title: str, body: str, is_draft: bool
    ) -> PullRequest:
        """If the branch has an open one already, return that."""

    def describe(self, pull_request: PullRequest, body: str) -> None: ...

    def set_draft(self, pull_request: PullRequest, is_draft: bool) -> None: ...

    def merges_automatically(self, pull_request: PullRequest) -> bool:
        """Whether the host would merge it by itself once its checks pass."""

    def checks(self, commit: str) -> list[Check]: ...

    def log_of(self, check: Check) -> str:
        """The end of a failed check's log, or "" if the host has none. No other host is asked,
        unless the host itself redirects there, and then without the token."""

    def comments(self, number: int) -> list[Comment]:
        """All that people have published on a pull request, oldest first."""

    def reply(self, number: int, comment: Comment, text: str) -> None:
        """Answer as close to the comment as the host allows."""

    def has_write_access(self, login: str) -> bool | None:
        """To the repository, or to the fork. None if the host will not say."""

    def issue(self, number: int) -> Issue:
        """The number of a pull request is refused."""


def is_open(host: Host, number: int) -> bool:
    """False also for a pull request that has been deleted."""
    try:
        return host.pull_request(number).state == "open"
    except HostError as error:
        if error.status == 404:
            return False
        raise
