"""Sorting a pull request's comments into threads, and finding those that need an agent."""

import hashlib
import re
from dataclasses import dataclass, field

from conductor import forge
from conductor.engine.pull_request.replies import is_own_reply
from conductor.engine.pull_request.stuck_work import can_be_taken_over
from conductor.engine.pull_request.trust import Trust, stranger_in
from conductor.state.pull_request import TakenComment, comment_key
from conductor.state.run import Run
from conductor.state.status import Status
from conductor.text import unique

_TICKED_BOX = re.compile(r"\[[xX]\]")


@dataclass
class Thread:
    """A conversation about a place in a file, or else one comment."""

    earlier: list[forge.Comment] = field(default_factory=list)
    """Those that need nothing more."""
    open: list[forge.Comment] = field(default_factory=list)
    edited: set[str] = field(default_factory=set)
    """The ids of those of which an agent has had an earlier text."""
    questions: list[str] = field(default_factory=list)
    """What agents have asked about it, and still wait to be told."""

    @property
    def keys(self) -> list[str]:
        return [comment_key(comment.id, _version_of(comment)) for comment in self.open]


def trusted_comments(
    comments: list[forge.Comment], is_trusted: Trust
) -> tuple[list[forge.Comment], list[str]]:
    """Return those that may ask for something, and the people who were passed over."""
    trusted = []
    strangers = []
    for comment in comments:
        if comment.kind == "approval" or comment.is_resolved or is_own_reply(comment):
            continue
        if not forge.visible_text(comment.text):
            continue
        stranger = stranger_in(comment, is_trusted)
        if stranger:
            strangers.append(stranger)
        else:
            trusted.append(comment)
    return trusted, unique(strangers)


def open_threads(
    run: Run, statuses: dict[str, Status], comments: list[forge.Comment]
) -> list[Thread]:
    """Those with a new or an edited comment."""
    taken = run.progress.pull_request.taken_comments(run.workstreams)
    by_thread: dict[str, list[forge.Comment]] = {}
    for comment in comments:
        by_thread.setdefault(comment.thread or comment.id, []).append(comment)
    threads = []
    for members in by_thread.values():
        if any(each.id not in taken or _is_edited(each, taken[each.id]) for each in members):
            threads.append(_thread(run, statuses, members, taken))
    return threads


def _thread(
    run: Run,
    statuses: dict[str, Status],
    comments: list[forge.Comment],
    taken: dict[str, TakenComment],
) -> Thread:
    thread = Thread()
    for comment in comments:
        before = taken.get(comment.id)
        if before is None:
            thread.open.append(comment)
            continue
        status = statuses[before.workstream]
        if can_be_taken_over(run, before.workstream, status):
            thread.open.append(comment)
            if status.question and status.question not in thread.questions:
                thread.questions.append(status.question)
        elif _is_edited(comment, before):
            thread.open.append(comment)
            thread.edited.add(comment.id)
        else:
            thread.earlier.append(comment)
    return thread


def _is_edited(comment: forge.Comment, before: TakenComment) -> bool:
    if comment.is_by_bot or comment.is_edited_by_bot:
        # Many bots rewrite their comment after each push, which would go round and round.
        return False
    return before.version not in ("", _version_of(comment))


def _version_of(comment: forge.Comment) -> str:
    """A tick in a list of tasks is an edit too, but asks for nothing."""
    text = forge.visible_text(comment.text, has_addresses=True)
    unticked = _TICKED_BOX.sub("[ ]", text)
    return hashlib.sha256(unticked.encode()).hexdigest()[:12]
