"""The events of a run's pull request. The rules of `events.py` hold for these too."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

News = Literal["done", "held", "failed", "discarded"]
"""What a reply says of the workstream for a comment."""


@dataclass(frozen=True)
class Pushed:
    """The remote's branch is at this commit, and the local branch has it."""

    TAG: ClassVar[str] = "pushed"
    commit: str


@dataclass(frozen=True)
class Overtaken:
    """A person has pushed first, so these tickets have to land again, on top of their commits."""

    TAG: ClassVar[str] = "overtaken"
    tickets: list[str]


@dataclass(frozen=True)
class Published:
    """The host shows the run as it stands."""

    TAG: ClassVar[str] = "published"
    url: str
    number: int | None = None
    """None on a host where a person has to open the pull request."""
    is_draft: bool = False


@dataclass(frozen=True)
class PullRequestFound:
    """It is open on the host, which the run did not know: it was reopened, or a kill came first."""

    TAG: ClassVar[str] = "pull-request-found"
    url: str
    number: int
    is_draft: bool


@dataclass(frozen=True)
class NotPublished:
    TAG: ClassVar[str] = "not-published"
    reason: str
    next: str = ""
    """What the user can do."""
    is_empty: bool = False
    """There is nothing to publish, which is no failure."""


@dataclass(frozen=True)
class FeedbackTaken:
    """A round begins. It counts once the next plan has its workstreams."""

    TAG: ClassVar[str] = "feedback"
    keys: dict[str, list[str]]
    """By each new workstream's id, the pieces of feedback that it answers."""


@dataclass(frozen=True)
class Replied:
    TAG: ClassVar[str] = "replied"
    id: str
    """Of the workstream that answered the comment."""
    news: News = "done"


@dataclass(frozen=True)
class PullRequestMerged:
    TAG: ClassVar[str] = "merged"
    missing: list[str] = field(default_factory=list)
    """The workstreams that it was merged without."""


@dataclass(frozen=True)
class PullRequestClosed:
    """It was not merged, and may yet be reopened."""

    TAG: ClassVar[str] = "pull-request-closed"


@dataclass(frozen=True)
class BranchRestored:
    """The remote has the branch again, after its deletion had counted as closing."""

    TAG: ClassVar[str] = "branch-restored"


PullRequestEvent = (
    Pushed
    | Overtaken
    | Published
    | PullRequestFound
    | NotPublished
    | FeedbackTaken
    | Replied
    | PullRequestMerged
    | PullRequestClosed
    | BranchRestored
)
