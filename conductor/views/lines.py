"""A run as plain lines, one for each event that a person would want to know of."""

import contextlib
import time
from typing import NamedTuple, assert_never

from conductor.state import events, pull_request_events
from conductor.state.events import Entry, Event
from conductor.state.progress import describe_early_finish
from conductor.state.run import Run
from conductor.text import listing, one_line
from conductor.views.remarks import remarks_on_resolution
from conductor.views.terminal import say

PAUSING = "running work finishes, and nothing more starts"
_OUTCOME_WORDS = {"delayed": "waiting", "unapproved": "held"}
_PURPOSE_WORDS = {
    "work": "running",
    "review": "reviewing",
    "resolve": "resolving",
    "ruling": "reviewing",
    "plan": "planning",
    "check": "checking",
}


class Description(NamedTuple):
    word: str
    rest: str


def describe(event: Event) -> Description | None:
    """None for an event that gets no line."""
    match event:
        case events.LaunchStarted():
            return Description(_PURPOSE_WORDS[event.purpose], _describe_launch(event))
        case events.Queued():
            return Description("queued", event.id)
        case events.Asked():
            return Description("held", f"{event.id}: {event.reason}")
        case events.Told():
            return Description("told", f"{event.id}: {event.words}")
        case events.Checked():
            return Description("checked", _describe_check(event))
        case events.Flaked():
            return Description("flaky", f"{event.id}: {event.reason}")
        case events.GatesStarted():
            if event.is_final:
                return Description("checking", "every verify command and final gate, on the tip")
            return Description("gating", _describe_gates(event))
        case events.Settled():
            return _describe_outcome(event)
        case events.Resolved():
            return Description("resolved", "; ".join([event.id, *remarks_on_resolution(event)]))
        case events.Ruled():
            if not event.why_unread:
                return None
            return Description("warning", f"{event.id} was not reviewed: {event.why_unread}")
        case events.Setback():
            if event.kind == "gate" or event.role is None:
                # The red ticket, or the command's failure, has a line of its own.
                return None
            return Description("setback", f"{event.id}: {event.reason}")
        case events.Finished():
            rest = f"{event.id}: {event.reason}" if event.reason else event.id
            return Description(event.state, rest)
        case events.FinishedEarly():
            return Description("waiting", f"{event.id}: {describe_early_finish(event)}")
        case events.DependencyChanged():
            names = listing(event.dependencies)
            return Description(
                "note", f"{event.id} is tried again: the work of {names} has changed"
            )
        case events.Postponed():
            return Description("waiting", f"{event.id}: {event.reason}")
        case events.GateRetried():
            return Description("flaky", event.reason)
        case events.Warned():
            return Description("warning", event.reason)
        case events.EditsRefused():
            if not event.reasons:
                return None
            return Description("warning", f"edits not taken: {'; '.join(event.reasons)}")
        case events.Noted():
            return Description("note", event.reason)
        case events.LandedWorkLost():
            return Description("warning", "work that had landed is no longer on the target")
        case events.PauseRequested():
            return Description("pausing", PAUSING)
        case pull_request_events.Overtaken():
            return Description("note", "a person has pushed, so unpushed work lands again on that")
        case pull_request_events.Published():
            return Description("published", event.url) if event.number else None
        case (
            pull_request_events.Pushed()
            | pull_request_events.PullRequestFound()
            | pull_request_events.NotPublished()
            | pull_request_events.FeedbackTaken()
            | pull_request_events.Replied()
            | pull_request_events.PullRequestMerged()
            | pull_request_events.PullRequestClosed()
            | pull_request_events.BranchRestored()
        ):
            # The summary says these.
            return None
        case (
            events.Opened()
            | events.Closed()
            | events.StopRequested()
            | events.PlanningStarted()
            | events.PlanProposed()
            | events.PlanAdopted()
            | events.HandedOver()
            | events.LaunchPlaced()
            | events.SetupEnded()
            | events.AllowanceGiven()
            | events.ArchitectAsked()
            | events.UsageReported()
            | events.LaunchEnded()
            | events.Reported()
            | events.Built()
            | events.ResolutionRefused()
            | events.LandedBefore()
            | events.CarriedOver()
            | events.Retried()
            | events.Continued()
            | events.GatesEnded()
            | events.GatesStopped()
        ):
            return None
        case _:
            assert_never(event)


def _describe_gates(started: events.GatesStarted) -> str:
    subject = listing(started.tickets) or "the target by itself"
    if not started.skipped:
        return subject
    skipped = listing(f"`{command}`" for command in started.skipped)
    return f"{subject}; skipped, as none of their paths changed: {skipped}"


class Lines:
    """Gives each line once. A failure is recorded for both a workstream and its ticket."""

    def __init__(self) -> None:
        self._last: Description | None = None

    def line_for(self, entry: Entry) -> str | None:
        description = describe(entry.event)
        if description is None or description == self._last:
            return None
        self._last = description
        clock = time.strftime("%H:%M:%S", time.localtime(entry.time))
        return f"{clock}  {description.word:<10}{one_line(description.rest, 600)}"


class LinePrinter:
    """A run's listener."""

    def __init__(self, stderr: bool) -> None:
        self._stderr = stderr
        self._lines = Lines()

    def __call__(self, run: Run, entry: Entry) -> None:
        line = self._lines.line_for(entry)
        if line:
            # A log on a full disk must not end the run.
            with contextlib.suppress(OSError):
                say(line, self._stderr)


def _describe_launch(event: events.LaunchStarted) -> str:
    details = []
    if event.role and event.model:
        details.append(f"{event.role} on {event.model}")
    elif event.role:
        details.append(event.role)
    if event.attempt > 1:
        details.append(f"attempt {event.attempt}")
    if event.built_on:
        details.append(f"on the queued work of {listing(event.built_on, 3)}")
    if not details:
        return event.id
    return f"{event.id} ({', '.join(details)})"


def _describe_check(event: events.Checked) -> str:
    words: str = event.result
    if event.follow_up:
        words += f", so {event.follow_up} is added"
    return f"{words}: {event.reason}" if event.reason else words


def _describe_outcome(event: events.Settled) -> Description:
    if event.kind != "landed" or event.commit is None:
        word = _OUTCOME_WORDS.get(event.kind, event.kind)
        return Description(word, f"{event.id}: {event.reason}")
    rest = f"{event.id} on {event.target} as {event.commit[:10]}"
    if event.reason:
        rest += f"; {event.reason}"
    return Description("landed", rest)
