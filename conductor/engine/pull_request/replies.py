"""Telling each person what became of their comment."""

import re

from conductor import forge
from conductor.engine.pull_request.link import Link
from conductor.engine.pull_request.public_text import PublicText
from conductor.state.pull_request import comment_in
from conductor.state.pull_request_events import News, Replied
from conductor.state.run import Run
from conductor.state.status import DONE, Stage, Status
from conductor.text import clip

LONGEST_REPORT = 3000

# When a person quotes a reply, its mark is not at the start of a line.
_MARK = re.compile(r"^<!-- conductor's reply for \S+ -->", re.MULTILINE)


def is_own_reply(comment: forge.Comment) -> bool:
    """Replies are posted under the user's name, so only their mark tells them from feedback."""
    return _MARK.search(comment.text) is not None


def reply_to_comments(
    run: Run, link: Link, pull_request: forge.PullRequest, statuses: dict[str, Status]
) -> None:
    due = _due_replies(run, statuses)
    if not due:
        return
    assert link.host
    comments = {comment.id: comment for comment in link.host.comments(pull_request.number)}
    for id, news in due.items():
        comment = comments.get(comment_in(run.progress.pull_request.feedback[id][-1]))
        mark = _mark(run, id, news)
        # A kill may have come between the reply and its record.
        has_reply = any(mark in each.text for each in comments.values())
        if comment and not has_reply:
            text = _reply(run, link, id, news, statuses[id], comment)
            link.host.reply(pull_request.number, comment, f"{text}\n\n{mark}")
        run.record(Replied(id, news))


def _due_replies(run: Run, statuses: dict[str, Status]) -> dict[str, News]:
    """Each kind of news is told once, and none after the last."""
    progress = run.progress.pull_request
    is_all_pushed = progress.pushed == run.repo.tip(run.header.target)
    due = {}
    for id in progress.comment_keys:
        news = _news_of(statuses[id]) if id in statuses else None
        if news is None or {(id, news), (id, "done")} & progress.replied:
            continue
        if news != "done" or is_all_pushed:
            due[id] = news
    return due


def _news_of(status: Status) -> News | None:
    if status.state in DONE:
        return "done"
    if status.is_given_up:
        return "discarded"
    if status.state == "failed":
        return "failed"
    if status.state == "held":
        return "held"
    return None


def _mark(run: Run, id: str, news: News) -> str:
    # A ticket's id is random, so nobody can post its mark in advance.
    subject = run.progress.of(id).ticket or f"{run.id}/{id}"
    if news != "done":
        subject += f"/{news}"
    return f"<!-- conductor's reply for {subject} -->"


def _reply(
    run: Run, link: Link, id: str, news: News, status: Status, comment: forge.Comment
) -> str:
    details = _report(run, id) if news == "done" else status.question or status.reason
    details = PublicText(run, link).of(details)
    outcome = _outcome(news, status, comment)
    if news == "discarded" or not details:
        return outcome
    return f"{outcome}\n\n{forge.fenced(clip(details, LONGEST_REPORT))}"


def _outcome(news: News, status: Status, comment: forge.Comment) -> str:
    # A reply to a plain comment stands at the end of the page, so it says what it answers.
    subject = f"[this comment](<{comment.url}>)" if comment.url else "this comment"
    if news == "discarded":
        return f"The person who runs conductor has dropped the work on {subject}."
    if news == "failed":
        return f"conductor's agent could not do what {subject} asks."
    if news == "held" and status.stage is Stage.NEEDS_ANSWER:
        how = "reply in this thread" if comment.thread else "edit that comment"
        return f"conductor's agent has a question about {subject}. To answer, {how}."
    if news == "held":
        return f"The work on {subject} is not pushed: it waits for the person who runs conductor."
    if status.commit:
        return f"conductor's agent answered {subject} with {status.commit}."
    return f"conductor's agent changed nothing for {subject}."


def _report(run: Run, id: str) -> str:
    progress = run.progress.of(id)
    paragraphs = [*progress.commit_body]
    paragraphs += [f"Assumed: {text}" for text in progress.reported.assumptions]
    paragraphs += [f"Left for later: {text}" for text in progress.reported.follow_ups]
    return "\n\n".join(paragraphs)
