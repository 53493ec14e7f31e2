"""The second look at an agent's finished work, before its ticket is written."""

import re
from dataclasses import dataclass, replace

from conductor.agents import background, briefs
from conductor.plan.model import Workstream
from conductor.state.events import Built, Setback
from conductor.steps.comments import count_comments
from conductor.steps.context import StepContext
from conductor.steps.launch import consult
from conductor.text import clip, one_line
from conductor_workers.agent import Reply, Unusable

MOST_REVISIONS = 3
TRIES_FOR_A_VERDICT = 2
FEWEST_LINES_TO_JUDGE = 5
_VERDICT = re.compile(r"[\W_]*VERDICT[\W_]+(APPROVE|REVISE)D?[\W_]*", re.IGNORECASE)


@dataclass(frozen=True)
class _Review:
    """With no field set, the work is approved."""

    objection: str = ""
    findings: str = ""
    undecided: str = ""
    """Why there is no verdict, so that a person has to give one."""


def approves(reply: Reply) -> bool | None:
    """Read a reviewer's verdict. None where there is none that can be read."""
    lines = [line for line in reply.message.splitlines() if line.strip(" `")]
    if not reply.finished or not lines:
        return None
    verdict = _VERDICT.fullmatch(lines[-1])
    if verdict is None:
        return None
    return verdict[1].upper() == "APPROVE"


async def review(context: StepContext, workstream: Workstream) -> None:
    """Send the work back, or record it as reviewed, perhaps with a hold for a person."""
    progress = context.run.progress.of(workstream.id)
    built = progress.built
    assert built
    outcome = _check_comment_ratio(context, built)
    if not outcome.objection and context.settings.review:
        outcome = await _ask_reviewer(context, workstream, built)

    revisions = [setback for setback in progress.setbacks if setback.kind == "review"]
    if outcome.objection and len(revisions) < MOST_REVISIONS:
        findings = clip(outcome.findings, 8000)
        role = progress.latest_role
        context.run.record(Setback(workstream.id, "review", outcome.objection, findings, role))
        return
    holds = [hold for hold in (built.hold, outcome.undecided) if hold]
    if outcome.objection:
        holds.append(f"after {MOST_REVISIONS} revisions {outcome.objection}")
    context.run.record(replace(built, reviewed=True, hold="; ".join(holds)))


async def _ask_reviewer(context: StepContext, workstream: Workstream, built: Built) -> _Review:
    ticket_id = context.run.progress.of(workstream.id).ticket
    assert ticket_id
    rules = background.rules_and_notes(context.repo, context.config)
    brief = briefs.review(workstream, built.summary, _diff(context, built, "--stat"), rules)
    for _ in range(TRIES_FOR_A_VERDICT):
        try:
            reply = await consult(
                context,
                "reviewer",
                brief,
                purpose="review",
                commit=built.head,
                name=workstream.id,
                ticket_id=ticket_id,
            )
        except Unusable as error:
            return _Review(undecided=f"the reviewer cannot run: {one_line(str(error))}")
        approved = approves(reply)
        if approved:
            return _Review()
        if approved is False:
            objection = f"the reviewer sent it back: {one_line(reply.message, 300)}"
            return _Review(objection, findings=reply.message)
    last_words = one_line(reply.detail or reply.message)
    return _Review(undecided=f"the reviewer gave no verdict that could be read: {last_words}")


def _check_comment_ratio(context: StepContext, built: Built) -> _Review:
    highest_ratio = context.settings.max_comment_ratio
    if highest_ratio is None:
        return _Review()
    comments, added = count_comments(_diff(context, built, "-U0"))
    if added < FEWEST_LINES_TO_JUDGE or comments <= added * highest_ratio:
        return _Review()
    return _Review(
        f"{comments} of its {added} added lines of code are comments, "
        f"and max_comment_ratio is {highest_ratio:g}"
    )


def _diff(context: StepContext, built: Built, option: str) -> str:
    patch = context.repo.git.raw("diff-tree", "-r", "-p", "-M", option, built.base, built.head)
    return patch.decode(errors="replace")
