"""The mock's GraphQL. graphql-core checks each query, and each value, against the schema."""

import graphql

from mock_github import schemas
from mock_github.rest import NO_DRAFTS


class Refused(Exception):
    """Its arguments are the error's type and its message."""


def execute(server, body):
    assert body.keys() <= {"query", "variables"}
    project = server.project

    def find(items, key, value):
        for item in items:
            if item[key] == value:
                return item
        raise Refused("NOT_FOUND", f"Could not resolve to an object with the {key} of {value}.")

    def set_draft(id, is_draft):
        if is_draft and not project.has_drafts:
            raise Refused("UNPROCESSABLE", NO_DRAFTS)
        find(project.pull_requests(), "id", id)["isDraft"] = is_draft
        return {}

    def page_of(items, first, after=None):
        assert 1 <= first <= 100
        start = int(after or 0)
        end = start + min(first, server.page_size)
        info = {"hasNextPage": end < len(items), "endCursor": str(end)}
        return {"nodes": items[start:end], "pageInfo": info}

    def resolve(parent, info, **arguments):
        match info.field_name:
            case "repository":
                return find([{"path": project.path}], "path", "{owner}/{name}".format(**arguments))
            case "node":
                return find(project.threads(), "id", arguments["id"])
            case "pullRequest":
                return find(project.pull_requests(), "number", arguments["number"])
            case "issue" | "issueOrPullRequest":
                return find(project.items.values(), "number", arguments["number"])
            case "pullRequests":
                pulls = project.pull_requests()
                if branch := arguments.pop("headRefName", None):
                    pulls = [pull for pull in pulls if pull["headRefName"] == branch]
                if states := arguments.pop("states", None):
                    pulls = [pull for pull in pulls if pull["state"] in states]
                return page_of(pulls, **arguments)
            case "comments" | "reviews" | "reviewThreads":
                return page_of(parent[info.field_name], **arguments)
            case "markPullRequestReadyForReview":
                return set_draft(arguments["input"]["pullRequestId"], False)
            case "convertPullRequestToDraft":
                return set_draft(arguments["input"]["pullRequestId"], True)
        return parent.get(info.field_name)

    result = graphql.graphql_sync(
        schemas.graphql_schema(),
        body["query"],
        variable_values=body.get("variables"),
        field_resolver=resolve,
    )
    reply = {"data": result.data}
    for error in result.errors or []:
        assert isinstance(error.original_error, Refused), error
        type, message = error.original_error.args
        reply.setdefault("errors", []).append({"type": type, "message": message})
    return reply
