"""What the architect is told of the two sides of a conflict."""

from conductor.agents import background, briefs
from conductor.git import trailers
from conductor.landing.conflict.files import Conflicted
from conductor.steps.context import StepContext
from conductor.text import clip
from conductor_queue.ticket import Outcome, Ticket

MOST_MESSAGES = 20
MOST_PATHS = 100


def brief_for_conflict(context: StepContext, conflict: Outcome, conflicted: Conflicted) -> str:
    return briefs.resolve(
        target=conflict.ticket.target,
        paths=list(conflicted.sides),
        ticket_intent=_ticket_intent(context, conflict.ticket, conflicted),
        target_intent=_target_intent(context, conflicted),
        refusal=conflict.output if conflict.refusals else "",
        background=background.rules_and_notes(context.repo, context.config),
    )


def _ticket_intent(context: StepContext, ticket: Ticket, conflicted: Conflicted) -> str:
    """Its workstream's task, or else its commits' messages."""
    workstream = context.run.workstreams.get(ticket.name)
    if workstream and workstream.description:
        return workstream.description
    change = conflicted.change
    messages = _messages(context, f"{change.base}..{change.head}", paths=[])
    return "\n".join(message.decode(errors="replace") for message in messages)


def _target_intent(context: StepContext, conflicted: Conflicted) -> str:
    """The tasks, or else the messages, of the commits that changed the files in conflict."""
    tasks_by_source = {}
    for workstream in context.run.workstreams.values():
        if workstream.description:
            tasks_by_source[workstream.source] = workstream.description
    commits = f"{conflicted.change.base}..{conflicted.tip}"
    intents = []
    for message in _messages(context, commits, list(conflicted.sides)[:MOST_PATHS]):
        intent = message.decode(errors="replace")
        for source in trailers.sources_in(message):
            intent = tasks_by_source.get(source, intent)
        if intent not in intents:
            intents.append(intent)
    return "\n\n---\n\n".join(clip(intent, 3000) for intent in intents)


def _messages(context: StepContext, commits: str, paths: list[str]) -> list[bytes]:
    options = ["-z", "--no-show-signature", "--format=%B", f"--max-count={MOST_MESSAGES}"]
    log = context.repo.git.raw("--literal-pathspecs", "log", *options, commits, "--", *paths)
    return log.split(b"\0")[:-1]
