"""What a journal's events add up to. docs/architecture.md lists the events."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from conductor.state.journal import Event
from conductor.text import listing

T = TypeVar("T")


@dataclass
class Launch:
    """One start of a command or an agent."""

    key: str
    """Also names its log."""
    id: str
    purpose: str
    """work, review, resolve or plan."""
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
    """Why it did not work out."""
    message: str = ""
    tokens: int | None = None
    cost: float | None = None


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
class Setback:
    """Why work went back to its worker. All but a reviewer's use up an attempt."""

    kind: str
    """work, verify, gate or review."""
    reason: str
    output: str = ""
    role: str | None = None
    base: str | None = None
    head: str | None = None
    tip: str | None = None
    """The target on which the gate was red."""
    sequence: int | None = None
    target_red: bool = False


@dataclass(frozen=True)
class Built:
    """Finished work."""

    base: str
    head: str
    summary: str = ""
    changed: list[str] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)
    hold: str = ""
    notes: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def left_out(paths: list[str]) -> str:
    return f"changed {listing(paths)}, which setup or .worktreeinclude put there and which is never committed"


@dataclass(frozen=True)
class Verdict:
    """The end of a workstream that no ticket tells."""

    state: str
    reason: str = ""
    commit: str | None = None
    summary: str = ""
    environment: bool = False


@dataclass
class Progress:
    ticket: str | None = None
    title: str = ""
    launches: list[Launch] = field(default_factory=list)
    setbacks: list[Setback] = field(default_factory=list)
    first_red: Setback | None = None
    """Where its repairs began. Unlike `setbacks`, it outlasts a `retry` that keeps the work."""
    works: list[tuple[str, str]] = field(default_factory=list)
    """Where work may be found, newest last: its base, and a ref or commit."""
    built: Built | None = None
    reviewed: bool = False
    verdict: Verdict | None = None
    waiting: str = ""
    settled: str = ""
    """The reason in the merger's latest outcome."""
    resolutions: list[Event] = field(default_factory=list)

    @property
    def attempt(self) -> int:
        """The number of its latest attempt."""
        return max(
            (launch.attempt for launch in self.launches if launch.purpose == "work"), default=0
        )

    @property
    def spent(self) -> list[Setback]:
        return [setback for setback in self.setbacks if setback.kind != "review"]


def _make(kind: type[T], event: Event, **more: Any) -> T:
    names = {entry.name for entry in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in event.items() if name in names}, **more)


@dataclass
class Tally:
    workstreams: dict[str, Progress] = field(default_factory=dict)
    launches: dict[str, Launch] = field(default_factory=dict)
    gates: dict[str, GateRun] = field(default_factory=dict)
    tokens: int = 0
    cost: float = 0
    opened: float = 0
    """When a process last took the run up."""
    closed: Event | None = None
    request: str | None = None
    """pause or stop."""
    resets: int = 0
    events: int = 0
    last: float = 0

    def add(self, event: Event) -> None:
        self.events, self.last = self.events + 1, event["time"]
        key = event.get("key", "")
        match event["event"]:
            case "opened":
                self.opened, self.closed, self.request = event["time"], None, None
            case "closed":
                self.closed = event
            case "pause" | "stop":
                self.request = event["event"] if self.request != "stop" else "stop"
            case "planned":
                for record in event["launches"]:
                    self.launches[record["key"]] = launch = Launch(
                        record["key"], record["id"], "plan"
                    )
                    self._update(launch, {**record, "event": "planned"})
            case "gating":
                self.gates[key] = _make(GateRun, event, started=event["time"])
            case "flaky" if key in self.gates:
                self.gates[key].retries.append(event["reason"])
            case "gated" if key in self.gates:
                self.gates[key].ended, self.gates[key].reason = event["time"], event["reason"]
            case "placed" | "usage" | "ended" if key in self.launches:
                self._update(self.launches[key], event)
            case _ if "id" in event:
                self._advance(self.workstreams.setdefault(event["id"], Progress()), event)

    def _update(self, launch: Launch, event: Event) -> None:
        self.tokens += (event.get("tokens", launch.tokens) or 0) - (launch.tokens or 0)
        self.cost += (event.get("cost", launch.cost) or 0) - (launch.cost or 0)
        vars(launch).update({name: value for name, value in event.items() if name in vars(launch)})
        if event["event"] == "ended":
            launch.ended = event["time"]

    def _advance(self, progress: Progress, event: Event) -> None:
        progress.ticket = event.get("ticket", progress.ticket)
        progress.title = event.get("title", progress.title)
        progress.waiting = event["reason"] if event["event"] == "waiting" else ""
        match event["event"]:
            case "started":
                self.launches[event["key"]] = launch = _make(Launch, event, started=event["time"])
                progress.launches.append(launch)
                if launch.purpose == "work":
                    progress.works.append((event["base"], event["ref"]))
            case "built":
                progress.built, progress.reviewed = (
                    _make(Built, event),
                    event.get("reviewed", False),
                )
            case "setback":
                progress.setbacks.append(setback := _make(Setback, event))
                progress.built = None
                if setback.kind in ("verify", "gate"):
                    progress.first_red = progress.first_red or setback
                if work := [launch for launch in progress.launches if launch.purpose == "work"]:
                    work[-1].reason = setback.reason
                if setback.base and setback.head:
                    progress.works.append((setback.base, setback.head))
            case "settled":
                progress.settled = event["reason"]
            case "verdict":
                progress.verdict = _make(Verdict, event)
            case "resolved":
                progress.resolutions.append(event)
            case "continued":
                progress.verdict = None
            case "reset":
                self.resets += 1
                progress.setbacks, progress.verdict = [], None
                if event["afresh"]:
                    progress.works, progress.built, progress.resolutions, progress.first_red = (
                        [],
                        None,
                        [],
                        None,
                    )
