"""One run on disk: what it was asked to do, its settings, its journal and its logs."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.state import format_1
from conductor.state.events import Entry, Event, PlanAdopted
from conductor.state.journal import Journal
from conductor.state.paths import RunPaths
from conductor.state.run_progress import RunProgress
from conductor_queue import files
from conductor_queue.locks import Lock, is_held, lock, try_lock

if TYPE_CHECKING:
    # They are slow to import, and many commands need neither.
    from conductor.config.resolver import Config
    from conductor.plan.model import Plan, Workstream

FORMAT = 2
DRAIN_SUFFIX = "-drain"

Listener = Callable[["Run", Entry], None]


class MissingRun(ConductorError):
    pass


@dataclass(frozen=True)
class Options:
    """A run's command-line options, other than settings."""

    default_model: str | None = None
    fresh: bool = False
    mark_done: bool = False
    cluster: str | None = None
    remote: str | None = None
    insecure: bool = False
    goal_file: str | None = None
    output: str | None = None
    """Where planning writes its plan."""
    review: bool = False
    """The reviewer goes over the plan."""
    will_run: bool = False
    """The plan is made for `run`, and not only to be written."""
    yes: bool = False
    """The plan starts without a question."""


@dataclass(frozen=True)
class Destination:
    """Where a run's pull request goes. The run's target is the branch that it proposes."""

    remote: str
    base: str
    issue: int | None = None
    issue_remarks: list[str] = field(default_factory=list)
    """Where the goal's text comes from, and what is left out of it."""
    push_remote: str | None = None
    """The remote that gets the branch, if that is another: the user's fork."""


@dataclass(frozen=True)
class Header:
    target: str = ""
    base: str = ""
    goal: str = ""
    source: str | None = None
    """The plan's file."""
    tag: str | None = None
    flags: dict[str, Any] = field(default_factory=dict)
    """The settings that were given on the command line."""
    options: Options = Options()
    destination: Destination | None = None
    """Set for a run with `--pr`."""
    created: float = field(default_factory=time.time)

    @property
    def final_branch(self) -> str:
        """Where the work ends up, which is what the user names with `--target`."""
        return self.destination.base if self.destination else self.target


class Run:
    def __init__(self, repo: Repo, id: str) -> None:
        self.repo = repo
        self.id = id
        self.paths = RunPaths(repo, id)
        self._journal = Journal(self.paths.journal)
        self._listeners: list[Listener] = []
        self._parsed_plan: dict[str, Any] | None = None
        self._plan: Plan | None = None
        self._workstreams: dict[str, Workstream] = {}

    @property
    def is_drain(self) -> bool:
        """A day's drains share a run, with no plan or settings, for tickets that have no other."""
        return self.id.endswith(DRAIN_SUFFIX)

    @property
    def has_plan(self) -> bool:
        """False for a drain, and until the user has agreed to the plan for a goal."""
        return not self.is_drain and self.progress.phase == "working"

    def exists(self) -> bool:
        return self.paths.header.exists()

    @cached_property
    def header(self) -> Header:
        record = self._read(self.paths.header)
        record.pop("kind", None)  # Format 1 had it.
        record["options"] = Options(**record["options"])
        if record.get("destination"):
            record["destination"] = Destination(**record["destination"])
        return Header(**record)

    @cached_property
    def config(self) -> "Config":
        """The config that was resolved when the run was last opened."""
        from conductor.config.resolver import Config

        record = self._read(self.paths.settings)
        if "files" not in record:
            record = self._upgrade_settings(record)
        return Config.from_record(record)

    def _upgrade_settings(self, record: dict[str, Any]) -> dict[str, Any]:
        from conductor.config.settings_files import committed_settings

        committed = committed_settings(self.repo, self.header.base)
        plan = self.progress.plan or {}
        return format_1.upgrade_settings(record, committed, plan, self.header.flags)

    def save(self, header: Header, config: "Config | None" = None) -> None:
        if config:
            files.write(self.paths.settings, config.as_record(), durable=True)
            self.config = config
        # The header comes last, because it is what makes the run exist.
        files.write(self.paths.header, asdict(header), durable=True, format=FORMAT)
        self.header = header

    @property
    def plan(self) -> "Plan":
        """The plan as the journal last set it."""
        from conductor.plan.model import Plan

        data = self.progress.plan
        if data is None:
            raise self._missing(self.paths.journal)
        if self._plan is None or data is not self._parsed_plan:
            self._plan = Plan.from_data(data)
            self._workstreams = {workstream.id: workstream for workstream in self._plan.workstreams}
            self._parsed_plan = data
        return self._plan

    @property
    def workstreams(self) -> "dict[str, Workstream]":
        """The plan's workstreams by id, or none if there is no plan."""
        if self.has_plan and self.plan:
            return self._workstreams
        return {}

    @property
    def is_published(self) -> bool:
        """Whether its pull request, if it is to have one, has all of its work."""
        return self.header.destination is None or self.progress.pull_request.allows_success

    @property
    def has_agents(self) -> bool:
        """Whether its workstreams include an agent's."""
        return any(workstream.role for workstream in self.workstreams.values())

    @cached_property
    def progress(self) -> RunProgress:
        """What the journal held at the last `refresh` or `record`."""
        progress = RunProgress()
        for entry in self._read_from_start(self._journal):
            progress.apply(entry)
        return progress

    def read_entries(self) -> list[Entry]:
        return self._read_from_start(Journal(self.paths.journal))

    def refresh(self) -> None:
        """Take in what has been recorded since the last look, by this process or another."""
        progress = self.progress
        for entry in self._journal.read_new():
            progress.apply(entry)
            for listener in self._listeners:
                listener(self, entry)

    def record(self, *events: Event) -> None:
        # Listeners must not hear the past, which the first use of `progress` reads.
        _ = self.progress
        entries = [Entry(time.time(), os.getpid(), event) for event in events]
        has_plan = any(isinstance(event, PlanAdopted) for event in events)
        self._journal.append(*entries, durable=has_plan)
        self.refresh()

    @contextlib.contextmanager
    def listening(self, listener: Listener) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def new_log_key(self, label: str) -> str:
        return f"{label}-{os.urandom(4).hex()}"

    def is_alive(self) -> bool:
        return is_held(self.paths.claim, shared=self.is_drain)

    def claim(self) -> Lock:
        """Make this process the one that runs it."""
        if self.is_drain:
            return lock(self.paths.claim, shared=True)
        claim = try_lock(self.paths.claim, patience=0.5)
        if claim is None:
            hint = "Follow it with `conductor wait`, or end it with `conductor stop`."
            raise ConductorError(f"run {self.id} is still going", hint)
        return claim

    def _read_from_start(self, journal: Journal) -> list[Entry]:
        try:
            header = self._read(self.paths.header)
        except MissingRun:
            # The journal still says what became of the work.
            header = {}
        try:
            return [*format_1.first_entries(self.paths, header), *journal.read_new()]
        except files.Damaged as error:
            raise MissingRun(f"the record of run {self.id} is damaged: {error}") from None

    def _read(self, path: Path) -> dict[str, Any]:
        try:
            return files.read(path, FORMAT)
        except (FileNotFoundError, files.Damaged):
            raise self._missing(path) from None

    def _missing(self, path: Path) -> MissingRun:
        return MissingRun(f"the record of run {self.id} is missing or damaged ({path})")
