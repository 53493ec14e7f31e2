"""A pull request's title and description, made from its run."""

from collections.abc import Iterable
from dataclasses import dataclass

from conductor import forge
from conductor.engine.pull_request.link import Link, destination_of
from conductor.engine.pull_request.public_text import PublicText
from conductor.git.history import history_since
from conductor.git.inert import inert
from conductor.git.trailers import Record
from conductor.state.facts import run_check
from conductor.state.final_check import FinalCheck, has_unfinished_work
from conductor.state.run import Run
from conductor.state.status import DONE, Status
from conductor.state.usage import total_usage
from conductor.text import clip, one_line, plural

START = "<!-- conductor rewrites the text from here to its end mark. Add yours above or below. -->"
END = "<!-- conductor's end mark -->"
LONGEST_TITLE = 100
MOST_WORKSTREAMS = 100
ROOM_FOR_EACH_TEXT = (6000, 1500, 400, 100)
"""In characters. The first with which the description fits is taken."""


@dataclass(frozen=True)
class Description:
    title: str
    text: str
    is_draft: bool


def describe(run: Run, statuses: dict[str, Status], link: Link, tip: str, room: int) -> Description:
    """`room` is how many characters the text may have."""
    public = PublicText(run, link)
    check = run_check(run, statuses)
    is_draft = has_unfinished_work(statuses) or not check.allows_success
    landings = own_landings(run, tip)
    for room_for_each in ROOM_FOR_EACH_TEXT:
        writer = _Writer(run, statuses, public, room_for_each)
        text = writer.whole(check, landings)
        if len(text) <= room:
            break
    title = inert(one_line(public.of(_title(run)), LONGEST_TITLE))
    return Description(title, text, is_draft)


def words_of_people(body: str) -> tuple[str, str] | None:
    """What stands before and after conductor's text. None if a person has removed its marks."""
    before, start, rest = body.partition(START)
    _, end, after = rest.rpartition(END)
    return (before, after) if start and end else None


def own_landings(run: Run, tip: str) -> list[Record]:
    """Those of the run that stand on `tip`, newest first."""
    tickets = {run.progress.of(id).ticket for id in run.workstreams}
    standing = history_since(run.repo.git, tip, [run.header.base]).standing
    return [record for record in standing if tickets.intersection(record.tickets)]


def _title(run: Run) -> str:
    asked_for = [each for id, each in run.workstreams.items() if id not in run.progress.added_ids]
    first = asked_for[0]
    if len(asked_for) == 1 and not destination_of(run).issue:
        subject = run.progress.of(first.id).reported.subject
        if subject:
            return subject
    if run.plan.goal.strip():
        return run.plan.goal.strip().partition("\n")[0]
    if len(asked_for) == 1:
        return first.title
    return f"{one_line(first.title, 70)}, and {len(asked_for) - 1} more"


@dataclass(frozen=True)
class _Writer:
    """All that conductor did not word itself goes through `_quoted`. An id is safe in backticks."""

    run: Run
    statuses: dict[str, Status]
    public: PublicText
    room_for_each: int

    def whole(self, check: FinalCheck, landings: list[Record]) -> str:
        parts = [
            START,
            self._link_to_issue(check),
            self._section("Not landed", self._not_landed()),
            self._section("Goal", [self.run.plan.goal], bullet=""),
            *self._workstreams(),
            self._section("Assumptions", self._assumptions()),
            self._section("Follow-ups", self._follow_ups()),
            self._section("Conflicts that were resolved", self._resolutions()),
            self._section("Checks", self._checks(check)),
            self._cost(),
            _trailers(landings),
            END,
        ]
        return "\n\n".join(filter(None, parts))

    def _quoted(self, text: str, room: int) -> str:
        return forge.fenced(clip(self.public.of(text), room))

    def _section(self, title: str, texts: Iterable[str], bullet: str = "- ") -> str:
        lines = [bullet + text for text in texts if text.strip()]
        if not lines:
            return ""
        text = "\n".join(lines)
        return f"## {title}\n\n{self._quoted(text, 3 * self.room_for_each + 2000)}"

    def _link_to_issue(self, check: FinalCheck) -> str:
        issue = destination_of(self.run).issue
        if issue is None:
            return ""
        asked_for = self.statuses.keys() - self.run.progress.added_ids
        is_whole = all(self.statuses[id].state in DONE for id in asked_for)
        if is_whole and not check.has_failed:
            return f"Closes #{issue}."
        return f"Part of #{issue}."

    def _not_landed(self) -> list[str]:
        lines = []
        for id, status in self.statuses.items():
            if status.state not in DONE:
                reason = one_line(status.reason, 600)
                lines.append(f"{id} ({status.state}): {reason or self.run.workstreams[id].title}")
        return lines

    def _workstreams(self) -> list[str]:
        done = [id for id, status in self.statuses.items() if status.state in DONE]
        parts = ["## Workstreams"]
        for id in done[:MOST_WORKSTREAMS]:
            status = self.statuses[id]
            outcome = f"landed as {status.commit[:10]}" if status.commit else "changed nothing"
            parts += [f"`{id}` {outcome}:", self._quoted(self._report(id), self.room_for_each)]
        if len(done) > MOST_WORKSTREAMS:
            parts.append(f"And {len(done) - MOST_WORKSTREAMS} more; see the commits.")
        return parts

    def _report(self, id: str) -> str:
        progress = self.run.progress.of(id)
        workstream = self.run.workstreams[id]
        paragraphs = [progress.reported.subject or workstream.title, *progress.commit_body]
        if workstream.command and workstream.command != workstream.title:
            paragraphs.append(f"$ {workstream.command}")
        built = progress.built
        if built and built.concerns:
            paragraphs += [f"Noticed, and accepted: {concern}" for concern in built.concerns]
        return "\n\n".join(paragraphs)

    def _assumptions(self) -> list[str]:
        lines = [f"the plan: {question}" for question in self.run.plan.open_questions]
        for id in self.statuses:
            lines += [f"{id}: {text}" for text in self.run.progress.of(id).reported.assumptions]
        return lines

    def _follow_ups(self) -> list[str]:
        lines = [f"left out of the plan: {text}" for text in self.run.plan.left_out]
        for id in self.statuses:
            lines += [f"{id}: {text}" for text in self.run.progress.of(id).reported.follow_ups]
        return lines

    def _resolutions(self) -> list[str]:
        lines = []
        for id in self.statuses:
            for resolved in self.run.progress.of(id).resolutions:
                paths = ", ".join([*(file["path"] for file in resolved.files), *resolved.rebuilt])
                remarks = "; ".join(filter(None, [resolved.reasons, *resolved.choices]))
                lines.append(f"{id}, in {paths}: {one_line(remarks, 1500)}".removesuffix(": "))
        landed = [id for id, status in self.statuses.items() if status.state == "landed"]
        for name, losses in self.run.progress.losses(landed).items():
            lines += [f"{name} landed, but {loss}" for loss in losses]
        return lines

    def _checks(self, check: FinalCheck) -> list[str]:
        settings = self.run.config.settings
        lines = [f"gate: {command}" for command in settings.gate_commands]
        if not lines:
            lines.append("no gates, so this is untested")
        lines += [f"final gate: {command}" for command in settings.final_gates]
        if check.state == "none":
            return lines
        result = "not run yet" if check.state in ("waiting", "due") else check.state
        lines.append(f"final check: {result}: {one_line(check.reason, 1200)}".removesuffix(": "))
        return lines

    def _cost(self) -> str:
        usage = total_usage(self.run.progress.launches.values())
        made_by = f"Made by conductor, in run `{self.run.id}`"
        if not usage.launches:
            return f"{made_by}, with no agent and at no cost."
        return f"{made_by}: {plural(usage.launches, 'agent call')}, {usage}."


def _trailers(landings: list[Record]) -> str:
    """A squash that takes the description as its message then says what it has landed."""
    if not landings or len(landings) > MOST_WORKSTREAMS:
        return ""
    lines = []
    for record in reversed(landings):
        lines += [f"Conductor-Source: {source}" for source in record.sources]
        lines += [f"Conductor-Ticket: {ticket}" for ticket in record.tickets]
    return "\n".join(["<!--", *lines, "-->"])
