"""What the events of a run's pull request add up to."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Literal, assert_never

from conductor.state import pull_request_events as events

PullRequestState = Literal["none", "pushed", "open", "merged", "closed"]
"""`pushed` is a branch on a host where a person has to open the pull request."""

MERGE_KEY = "merge "
"""The start of the key of a piece of feedback that is a conflict. The base's commit follows."""
_COMMENT_KEY = "comment "


@dataclass(frozen=True)
class TakenComment:
    workstream: str
    version: str
    """Of the text that the workstream got. It is empty in the records of early runs."""


def comment_key(id: str, version: str) -> str:
    """The key of a piece of feedback that is a comment."""
    return f"{_COMMENT_KEY}{id} {version}"


def comment_in(key: str) -> str:
    """The id of the comment."""
    return key.removeprefix(_COMMENT_KEY).partition(" ")[0]


@dataclass
class PullRequestProgress:
    state: PullRequestState = "none"
    number: int | None = None
    url: str = ""
    is_draft: bool = False
    """As conductor last wanted it. A person may have changed that since."""
    pushed: str | None = None
    is_current: bool = False
    """Whether nothing has landed since the host was last brought up to date."""
    problem: events.NotPublished | None = None
    overtaken: list[str] = field(default_factory=list)
    rounds: int = 0
    feedback: dict[str, list[str]] = field(default_factory=dict)
    """See `FeedbackTaken`."""
    replied: set[tuple[str, events.News]] = field(default_factory=set)
    missing: list[str] = field(default_factory=list)
    """The workstreams that it was merged without."""

    @property
    def has_ended(self) -> bool:
        return self.state in ("merged", "closed")

    @property
    def is_branch_deleted(self) -> bool:
        """Whether it counts as closed because its branch is gone, with no host to say more."""
        return self.state == "closed" and self.number is None

    @property
    def is_in_progress(self) -> bool:
        """Whether it is open, or has work that could not be published."""
        is_held_up = self.problem is not None and not self.problem.is_empty
        return not self.has_ended and (self.pushed is not None or is_held_up)

    @property
    def merge_ids(self) -> list[str]:
        """The workstreams that merge the base in."""
        return [id for id, keys in self.feedback.items() if keys[0].startswith(MERGE_KEY)]

    @property
    def comment_keys(self) -> dict[str, list[str]]:
        """The part of `feedback` that is about comments."""
        return {id: keys for id, keys in self.feedback.items() if keys[0].startswith(_COMMENT_KEY)}

    def taken_comments(self, workstreams: Container[str]) -> dict[str, TakenComment]:
        """By each comment's id, the last of these workstreams that it was given to."""
        taken = {}
        for id, keys in self.comment_keys.items():
            if id not in workstreams:
                # A kill came before the plan had it.
                continue
            for key in keys:
                comment, _, version = key.removeprefix(_COMMENT_KEY).partition(" ")
                taken[comment] = TakenComment(id, version)
        return taken

    @property
    def allows_success(self) -> bool:
        if self.state == "merged":
            return not self.missing
        return self.is_current

    def apply(self, event: events.PullRequestEvent) -> None:
        match event:
            case events.Pushed():
                self.pushed = event.commit
            case events.Overtaken():
                self.overtaken = event.tickets
                self.is_current = False
            case events.Published():
                self.state = "pushed" if event.number is None else "open"
                self.number = event.number
                self.url = event.url
                self.is_draft = event.is_draft
                self.is_current = True
                self.problem = None
                self.overtaken = []
            case events.PullRequestFound():
                self.state = "open"
                self.number = event.number
                self.url = event.url
                self.is_draft = event.is_draft
            case events.NotPublished():
                self.is_current = event.is_empty
                self.problem = event
            case events.FeedbackTaken():
                self.rounds += 1
                self.feedback.update(event.keys)
            case events.Replied():
                self.replied.add((event.id, event.news))
            case events.PullRequestMerged():
                self.state = "merged"
                self.missing = event.missing
                self.problem = None
            case events.PullRequestClosed():
                self.state = "closed"
                self.is_current = False
                self.problem = None
            case events.BranchRestored():
                self.state = "pushed"
            case _:
                assert_never(event)
