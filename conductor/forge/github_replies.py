"""The parts of GitHub's replies that conductor reads: first REST's, then GraphQL's."""

from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

Node = TypeVar("Node")


class Permissions(BaseModel):
    pull: bool
    push: bool


class Named(BaseModel):
    full_name: str
    """OWNER/NAME, as it is now. A remote may have an earlier one."""


class Repository(Named):
    source: Named | None = None
    """For a fork, the repository that is no fork at the start of the chain."""
    private: bool
    archived: bool
    default_branch: str
    permissions: Permissions | None = None


class Permission(BaseModel):
    permission: str


class Numbered(BaseModel):
    number: int


class App(BaseModel):
    slug: str = ""


class Suite(BaseModel):
    id: int


class Output(BaseModel):
    title: str | None
    summary: str | None
    text: str | None


class CheckRun(BaseModel):
    id: int
    name: str
    status: str
    conclusion: str | None
    html_url: str | None
    app: App | None
    check_suite: Suite | None
    output: Output


class CheckRuns(BaseModel):
    check_runs: list[CheckRun]


class Annotation(BaseModel):
    path: str
    start_line: int
    annotation_level: str | None
    message: str | None


class WorkflowRun(BaseModel):
    workflow_id: int
    event: str
    check_suite_id: int | None = None


class WorkflowRuns(BaseModel):
    workflow_runs: list[WorkflowRun]


class Status(BaseModel):
    id: int
    context: str
    state: str
    description: str | None
    target_url: str | None


class CombinedStatus(BaseModel):
    statuses: list[Status]


class GraphError(BaseModel):
    message: str
    type: str = ""


class GraphReply(BaseModel):
    data: dict[str, Any] | None = None
    errors: list[GraphError] = []


class GraphObject(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class PageInfo(GraphObject):
    has_next_page: bool
    end_cursor: str | None


class Connection(GraphObject, Generic[Node]):
    nodes: list[Node]
    page_info: PageInfo


class Commit(GraphObject):
    oid: str


class HeadRepository(GraphObject):
    name_with_owner: str


class Pull(GraphObject):
    id: str
    number: int
    url: str
    state: Literal["OPEN", "CLOSED", "MERGED"]
    title: str
    body: str
    is_draft: bool
    is_cross_repository: bool
    head_repository: HeadRepository | None
    """None if it was deleted."""
    base_ref_name: str
    head_ref_oid: str
    merge_commit: Commit | None


class AutoMerge(GraphObject):
    auto_merge_request: dict[str, Any] | None
    is_in_merge_queue: bool


class Actor(GraphObject):
    type: str = Field(alias="__typename")
    login: str


class Writing(GraphObject):
    id: str
    url: str
    body: str
    author: Actor | None
    """None if the account was deleted."""
    editor: Actor | None
    last_edited_at: datetime | None


class PlainComment(Writing):
    published_at: datetime | None
    """None while it belongs to a pending review."""
    is_minimized: bool


class Review(PlainComment):
    state: str


class Reviewer(GraphObject):
    author: Actor | None
    author_can_push_to_repository: bool


class ReviewState(GraphObject):
    state: str


class LineComment(PlainComment):
    full_database_id: int
    state: str
    pull_request_review: ReviewState | None


class Thread(GraphObject):
    id: str
    path: str
    line: int | None
    original_line: int | None
    is_resolved: bool
    comments: Connection[LineComment]


class Issue(Writing):
    type: str = Field(alias="__typename")
    title: str
    closed: bool
