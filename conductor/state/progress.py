"""What a journal's events add up to. Only `RunProgress.apply` changes these objects."""

from dataclasses import dataclass, field
from typing import Any, Literal, assert_never

from conductor.state import events
from conductor.state.events import Entry, Purpose
from conductor.text import listing
from conductor_queue.ticket import Ticket

Phase = Literal["planning", "proposed", "working"]
"""A run from a goal goes through all three. Any other is `working` from its start."""


@dataclass
class Launch:
    """One start of a command or an agent."""

    key: str
    """Also names its log."""
    id: str
    purpose: Purpose
    attempt: int = 1
    role: str | None = None
    runner: str | None = None
    model: str | None = None
    machine: str | None = None
    slot: int | None = None
    ref: str = ""
    """Where its work is pinned, if it makes any."""
    started: float = 0
    ended: float | None = None
    reason: str = ""
    """Why it did not succeed."""
    message: str = ""
    tokens: int | None = None
    cost: float | None = None
    abandoned: bool = False
    """It never ended, and the run has been opened again since."""

    @property
    def is_open(self) -> bool:
        return self.ended is None and not self.abandoned


@dataclass
class GateRun:
    key: str
    commit: str
    tickets: list[str]
    started: float = 0
    ended: float | None = None
    reason: str = ""
    """Why it was red."""
    retries: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class SavedWork:
    base: str
    revision: str
    """A commit, or a ref that exists only if the launch made something."""


@dataclass
class Progress:
    """How far one workstream, or one ticket that has no workstream, has come."""

    ticket: str | None = None
    title: str = ""
    launches: list[Launch] = field(default_factory=list)
    setbacks: list[events.Setback] = field(default_factory=list)
    first_red: events.Setback | None = None
    """Where its repairs began. Unlike `setbacks`, it outlasts a `retry` that keeps the work."""
    saved_work: list[SavedWork] = field(default_factory=list)
    """Newest last."""
    built: events.Built | None = None
    seen_by_reviewer: bool = False
    """Whether the reviewer was asked about its latest work."""
    finished: events.Finished | None = None
    postponed: events.Postponed | None = None
    settled: events.Settled | None = None
    resolutions: list[events.Resolved] = field(default_factory=list)
    made_refs: list[str] = field(default_factory=list)
    """Those of its latest work. See `LaunchEnded`."""

    @property
    def work_launches(self) -> list[Launch]:
        return [launch for launch in self.launches if launch.purpose == "work"]

    @property
    def latest_attempt(self) -> int:
        return max((launch.attempt for launch in self.work_launches), default=1)

    @property
    def latest_role(self) -> str | None:
        launches = self.work_launches
        return launches[-1].role if launches else None

    @property
    def failed_attempts(self) -> list[events.Setback]:
        return [setback for setback in self.setbacks if setback.kind != "review"]

    def has_setback_for(self, ticket: Ticket) -> bool:
        """Whether the red gate of this very ticket has been recorded."""
        return any(setback.sequence == ticket.sequence for setback in self.setbacks)


@dataclass
class RunProgress:
    phase: Phase = "working"
    proposal: events.PlanProposed | None = None
    plan: dict[str, Any] | None = None
    handed_over_to: str | None = None
    planners: dict[str, Progress] = field(default_factory=dict)
    """By role. They are kept apart, because a workstream may have a role's name."""
    workstreams: dict[str, Progress] = field(default_factory=dict)
    launches: dict[str, Launch] = field(default_factory=dict)
    gate_runs: dict[str, GateRun] = field(default_factory=dict)
    tokens: int = 0
    cost: float = 0
    unreported_usage_of: str | None = None
    """The role that may have spent the budget, since the run was last opened."""
    opened_at: float = 0
    closed: events.Closed | None = None
    request: Literal["pause", "stop"] | None = None
    changes: int = 0
    """How often the plan was set or a workstream retried. Either outdates a schedule."""
    entries: int = 0
    updated_at: float = 0

    def of(self, name: str) -> Progress:
        return self.workstreams.get(name) or Progress()

    def owner_of(self, name: str, purpose: Purpose) -> Progress:
        """The workstream or planning role that a launch for this purpose belongs to."""
        return self._owners(purpose).get(name) or Progress()

    def _owners(self, purpose: Purpose) -> dict[str, Progress]:
        return self.planners if purpose == "plan" else self.workstreams

    def apply(self, entry: Entry) -> None:
        self.entries += 1
        self.updated_at = max(self.updated_at, entry.time)
        event = entry.event
        if isinstance(event, events.RunEvent):
            self._apply_to_run(event, entry.time)
        elif isinstance(event, events.PlanEvent):
            self._apply_to_plan(event)
        elif isinstance(event, events.LaunchEvent):
            self._apply_to_launch(event, entry.time)
        elif isinstance(event, events.WorkstreamEvent):
            self._apply_to_workstream(event)
        else:
            self._apply_to_gates(event, entry.time)

    def _apply_to_run(self, event: events.RunEvent, time: float) -> None:
        match event:
            case events.Opened():
                self.opened_at = time
                self.closed = None
                self.request = None
                self.unreported_usage_of = None
                for launch in self.launches.values():
                    launch.abandoned = launch.ended is None
            case events.Closed():
                self.closed = event
            case events.PauseRequested():
                self.request = self.request or "pause"
            case events.StopRequested():
                self.request = "stop"
            case events.Warned():
                pass
            case _:
                assert_never(event)

    def _apply_to_plan(self, event: events.PlanEvent) -> None:
        match event:
            case events.PlanningStarted():
                self.phase = "planning"
                self.proposal = None
            case events.PlanProposed():
                self.phase = "proposed"
                self.proposal = event
            case events.PlanAdopted():
                self.phase = "working"
                self.proposal = None
                self.plan = event.plan
                self.changes += 1
            case events.HandedOver():
                self.handed_over_to = event.run
            case _:
                assert_never(event)

    def _apply_to_launch(self, event: events.LaunchEvent, time: float) -> None:
        if isinstance(event, events.LaunchStarted):
            self._start_launch(event, time)
            return
        launch = self.launches.get(event.key)
        if launch is None:
            # The line of its start was torn.
            return
        match event:
            case events.LaunchPlaced():
                launch.machine = event.machine
                launch.slot = event.slot
            case events.UsageReported():
                self._update_usage(launch, event.tokens, event.cost)
            case events.LaunchEnded():
                self._update_usage(launch, event.tokens, event.cost)
                launch.ended = time
                launch.reason = event.reason
                launch.message = event.message
                if launch.purpose == "work":
                    self.workstreams[launch.id].made_refs = event.made_refs
                if event.budget_unknown:
                    self.unreported_usage_of = launch.role
                if launch.purpose == "plan" and not event.reason:
                    self.planners[launch.id].finished = events.Finished(launch.id, "unchanged")
            case _:
                assert_never(event)

    def _start_launch(self, event: events.LaunchStarted, time: float) -> None:
        launch = Launch(
            key=event.key,
            id=event.id,
            purpose=event.purpose,
            attempt=event.attempt,
            role=event.role,
            runner=event.runner,
            model=event.model,
            ref=event.ref,
            started=time,
        )
        self.launches[event.key] = launch
        progress = self._owners(event.purpose).setdefault(event.id, Progress())
        if event.purpose == "plan":
            progress.finished = None
        progress.launches.append(launch)
        progress.ticket = event.ticket
        progress.title = event.title or progress.title
        progress.postponed = None
        if event.purpose == "work":
            progress.saved_work.append(SavedWork(event.base, event.ref))
            progress.seen_by_reviewer = False
        if event.purpose == "review":
            progress.seen_by_reviewer = True

    def _update_usage(self, launch: Launch, tokens: int | None, cost: float | None) -> None:
        if tokens is not None:
            self.tokens += tokens - (launch.tokens or 0)
            launch.tokens = tokens
        if cost is not None:
            self.cost += cost - (launch.cost or 0)
            launch.cost = cost

    def _apply_to_workstream(self, event: events.WorkstreamEvent) -> None:
        owners = self.workstreams if self.phase == "working" else self.planners
        progress = owners.setdefault(event.id, Progress())
        progress.postponed = None
        match event:
            case events.Setback():
                _apply_setback(progress, event)
            case events.Postponed():
                progress.postponed = event
            case events.Built():
                progress.built = event
            case events.Queued():
                if event.ticket:
                    progress.ticket = event.ticket
                    progress.seen_by_reviewer = event.seen_by_reviewer
            case events.Finished():
                progress.finished = event
            case events.Settled():
                progress.ticket = event.ticket
                progress.title = event.title
                progress.settled = event
            case events.Resolved():
                progress.resolutions.append(event)
            case events.ResolutionRefused():
                pass
            case events.Retried():
                self.changes += 1
                _apply_retry(progress, event)
            case events.Continued():
                progress.finished = None
            case _:
                assert_never(event)

    def _apply_to_gates(self, event: events.GateEvent, time: float) -> None:
        if isinstance(event, events.GatesStarted):
            self.gate_runs[event.key] = GateRun(event.key, event.commit, event.tickets, time)
            return
        gate_run = self.gate_runs.get(event.key)
        if gate_run is None:
            # The line of its start was torn.
            return
        match event:
            case events.GateRetried():
                gate_run.retries.append(event.reason)
            case events.GatesEnded():
                gate_run.ended = time
                gate_run.reason = event.reason
            case _:
                assert_never(event)


def describe_left_out(paths: list[str]) -> str:
    """Put `Built.left_out` in words."""
    return (
        f"changed {listing(paths)}, which setup or .worktreeinclude put there "
        "and which is never committed"
    )


def _apply_setback(progress: Progress, setback: events.Setback) -> None:
    progress.setbacks.append(setback)
    progress.built = None
    if setback.kind in ("verify", "gate") and progress.first_red is None:
        progress.first_red = setback
    if progress.work_launches:
        progress.work_launches[-1].reason = setback.reason
    if setback.base and setback.head:
        progress.saved_work.append(SavedWork(setback.base, setback.head))


def _apply_retry(progress: Progress, retry: events.Retried) -> None:
    progress.ticket = retry.ticket or progress.ticket
    progress.setbacks = []
    progress.finished = None
    if retry.afresh:
        progress.saved_work = []
        progress.built = None
        progress.resolutions = []
        progress.first_red = None
