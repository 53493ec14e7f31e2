"""The parts of Gitea's and Forgejo's replies that conductor reads."""

from datetime import datetime

from pydantic import BaseModel, RootModel


class User(BaseModel):
    id: int
    login: str


class Permissions(BaseModel):
    push: bool


class Parent(BaseModel):
    id: int


class Repository(BaseModel):
    id: int
    parent: Parent | None = None
    """Set for a fork."""
    owner: User
    default_branch: str
    archived: bool
    has_pull_requests: bool
    permissions: Permissions


class Permission(BaseModel):
    permission: str


class Branch(BaseModel):
    label: str
    """The branch's name. Unlike `ref`, it stays when the branch is deleted."""
    sha: str
    repo_id: int


class Pull(BaseModel):
    number: int
    html_url: str
    state: str
    title: str
    body: str
    draft: bool = False
    merged: bool
    merge_commit_sha: str | None = None
    base: Branch
    head: Branch


class Numbered(BaseModel):
    number: int


class Event(BaseModel):
    type: str


class Timeline(RootModel[list[Event] | None]):
    pass


class Status(BaseModel):
    id: int
    """It counts from 1 on each commit."""
    context: str
    status: str
    description: str = ""
    target_url: str = ""


class CombinedStatus(BaseModel):
    statuses: list[Status] | None


class Action(BaseModel):
    """A run of a workflow, or one of its jobs."""

    id: int
    html_url: str


class Runs(BaseModel):
    workflow_runs: list[Action] | None


class Jobs(BaseModel):
    jobs: list[Action] | None


class Writing(BaseModel):
    id: int
    user: User | None
    original_author: str = ""
    """Set on what was imported from another host. `user` is then not its author."""
    body: str
    html_url: str


class PlainComment(Writing):
    created_at: datetime


class Review(Writing):
    state: str
    official: bool
    dismissed: bool
    comments_count: int
    submitted_at: datetime


class LineComment(PlainComment):
    path: str
    position: int
    """The line in the new file, or 0."""
    original_position: int
    """The line in the old file, or 0."""
    resolver: User | None = None


class Issue(Writing):
    number: int
    title: str
    state: str
    pull_request: object = None
