"""GitHub's three kinds of comment, as one list. Only GraphQL tells which threads are resolved."""

from dataclasses import replace
from datetime import datetime

from conductor.forge import github_replies as replies
from conductor.forge.github_graph import PAGE_INFO, Graph
from conductor.forge.host import Comment

REPOSITORY = "repository(owner: $owner, name: $name)"
PULL_REQUEST = [REPOSITORY, "pullRequest(number: $number)"]
WRITING = "id url body author { __typename login } editor { __typename login } lastEditedAt"

_PAGE = "(first: 100, after: $after)"
_PLAIN = f"{WRITING} publishedAt isMinimized"
_LINE = f"{_PLAIN} fullDatabaseId state pullRequestReview {{ state }}"
_THREAD = (
    "id path line originalLine isResolved "
    f"comments(first: 20) {{ nodes {{ {_LINE} }} {PAGE_INFO} }}"
)

Dated = tuple[datetime | None, Comment]


def on_pull_request(graph: Graph, number: int) -> list[Comment]:
    dated = _plain_comments(graph, PULL_REQUEST, number)
    path = [*PULL_REQUEST, f"reviewThreads{_PAGE}"]
    for thread in graph.nodes(path, _THREAD, replies.Thread, number=number):
        dated += _line_comments(graph, thread)
    path = [*PULL_REQUEST, f"reviews{_PAGE}"]
    for review in graph.nodes(path, f"{_PLAIN} state", replies.Review, number=number):
        if review.state != "PENDING" and review.body.strip():
            comment = replace(
                _comment(review),
                kind="approval" if review.state == "APPROVED" else "review",
                is_resolved=review.is_minimized or review.state == "DISMISSED",
            )
            dated.append((review.published_at, comment))
    return _in_order(dated)


def reviewers_who_can_push(graph: Graph, number: int) -> set[str]:
    """GitHub tells this to anyone, but a person's permission only to those who can push."""
    path = [*PULL_REQUEST, f"reviews{_PAGE}"]
    fields = "author { __typename login } authorCanPushToRepository"
    reviews = graph.nodes(path, fields, replies.Reviewer, number=number)
    return {_name_of(each.author) for each in reviews if each.author_can_push_to_repository}


def on_issue(graph: Graph, number: int) -> list[Comment]:
    return _in_order(_plain_comments(graph, [REPOSITORY, "issue(number: $number)"], number))


def author_of(writing: replies.Writing) -> str:
    return _name_of(writing.author)


def editor_of(writing: replies.Writing) -> str:
    return _name_of(writing.editor) if writing.last_edited_at else ""


def _name_of(actor: replies.Actor | None) -> str:
    if actor is None:
        return "ghost"
    if actor.type == "User":
        return actor.login
    # GraphQL gives an app's name bare, and a person may have the same one. The other kind of
    # author stands in for someone on the host from which the comment was imported.
    suffix = "[bot]" if actor.type == "Bot" else " (imported)"
    return actor.login.removesuffix(suffix) + suffix


def _plain_comments(graph: Graph, parent: list[str], number: int) -> list[Dated]:
    found = graph.nodes([*parent, f"comments{_PAGE}"], _PLAIN, replies.PlainComment, number=number)
    return [(comment.published_at, _comment(comment)) for comment in found]


def _line_comments(graph: Graph, thread: replies.Thread) -> list[Dated]:
    comments = list(thread.comments.nodes)
    if thread.comments.page_info.has_next_page:
        path = ["node(id: $id)", "... on PullRequestReviewThread", f"comments{_PAGE}"]
        after = thread.comments.page_info.end_cursor
        comments += graph.nodes(path, _LINE, replies.LineComment, after, id=thread.id)
    dated = []
    for each in comments:
        if each.state == "PENDING":
            continue
        review = each.pull_request_review
        is_dismissed = review is not None and review.state == "DISMISSED"
        comment = replace(
            _comment(each),
            kind="line",
            # A reply is addressed to the thread's first comment.
            thread=str(comments[0].full_database_id),
            path=thread.path,
            line=thread.line or thread.original_line,
            is_resolved=thread.is_resolved or is_dismissed or each.is_minimized,
        )
        dated.append((each.published_at, comment))
    return dated


def _comment(comment: replies.PlainComment) -> Comment:
    author = author_of(comment)
    editor = editor_of(comment)
    return Comment(
        comment.id,
        author,
        comment.body,
        comment.url,
        is_resolved=comment.is_minimized,
        is_by_bot=author.endswith("[bot]"),
        editor=editor,
        is_edited_by_bot=editor.endswith("[bot]"),
    )


def _in_order(dated: list[Dated]) -> list[Comment]:
    published = [(date, comment) for date, comment in dated if date]
    return [comment for _, comment in sorted(published, key=lambda pair: pair[0])]
