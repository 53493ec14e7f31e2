"""The second look at an agent's finished work, before its ticket is written."""

import re
from pathlib import PurePosixPath

from conductor.agents import background, briefs
from conductor.plan.model import Workstream
from conductor.state.progress import Built
from conductor.steps.context import Context
from conductor.steps.launch import consult
from conductor.text import clip, one_line
from conductor_workers.agent import Reply, Unusable

MOST_RETURNS = 3
FEWEST_LINES = 5
_VERDICT = re.compile(r"[\W_]*VERDICT[\W_]+(APPROVE|REVISE)D?[\W_]*", re.IGNORECASE)
_COMMENTS = {
    ("#",): ".py .sh .bash .rb .pl .r .ex .exs .nim .tf",
    (
        "//",
        "/*",
        "* ",
        "*/",
    ): ".js .jsx .mjs .cjs .ts .tsx .c .h .cc .cpp .hpp .cs .go .rs .java .kt .swift .php .scala",
    ("--",): ".sql .lua .hs",
}


def approves(reply: Reply) -> bool | None:
    """None where there is no verdict that can be read."""
    lines = [line for line in reply.message.splitlines() if line.strip(" `")]
    match = _VERDICT.fullmatch(lines[-1]) if reply.finished and lines else None
    return match[1].upper() == "APPROVE" if match else None


async def review(context: Context, workstream: Workstream) -> None:
    """Records the work as reviewed, perhaps with a hold for a person, or sends it back."""
    progress = context.run.of(workstream.id)
    built = progress.built
    assert built
    reason, findings, hold = _too_many_comments(context, built), "", ""
    if not reason and context.settings.review:
        try:
            findings, hold = await _ask_reviewer(context, workstream, built)
        except Unusable as error:
            hold = f"the reviewer cannot run: {one_line(str(error))}"
        reason = f"the reviewer sent it back: {one_line(findings, 300)}" if findings else ""
    if reason and sum(setback.kind == "review" for setback in progress.setbacks) < MOST_RETURNS:
        role = next(
            launch.role for launch in reversed(progress.launches) if launch.purpose == "work"
        )
        context.run.record(
            "setback",
            id=workstream.id,
            kind="review",
            reason=reason,
            output=clip(findings, 8000),
            role=role,
        )
        return
    hold = "; ".join(
        filter(None, [built.hold, hold, reason and f"after {MOST_RETURNS} revisions {reason}"])
    )
    context.run.record("built", id=workstream.id, reviewed=True, **{**vars(built), "hold": hold})


async def _ask_reviewer(context: Context, workstream: Workstream, built: Built) -> tuple[str, str]:
    """The findings if it sends the work back, and a reason to hold the work if it gives no verdict."""
    ticket = context.run.of(workstream.id).ticket or ""
    rules = background.rules(context.repo, context.config)
    brief = briefs.review(workstream, built.summary, _diff(context, built, "--stat"), rules)
    for _ in range(2):
        reply = await consult(
            context, "reviewer", brief, built.head, workstream.id, ticket, "review"
        )
        if (approved := approves(reply)) is not None:
            return "" if approved else reply.message, ""
    return (
        "",
        f"the reviewer gave no verdict that could be read: {one_line(reply.detail or reply.message)}",
    )


def _diff(context: Context, built: Built, *options: str) -> str:
    return context.repo.git.raw(
        "diff-tree", "-r", "-p", "-M", *options, built.base, built.head
    ).decode(errors="replace")


def _too_many_comments(context: Context, built: Built) -> str:
    if (most := context.settings.max_comment_ratio) is None:
        return ""
    starts: tuple[str, ...] = ()
    comments = added = 0
    for line in _diff(context, built, "-U0").splitlines():
        if line.startswith("+++ "):
            suffix = PurePosixPath(line.strip('"\t')).suffix.lower()
            starts = next(
                (starts for starts, suffixes in _COMMENTS.items() if suffix in suffixes.split()), ()
            )
        elif starts and line.startswith("+") and line[1:].strip():
            added += 1
            comments += f"{line[1:].strip()} ".startswith(starts)
    if added < FEWEST_LINES or comments <= added * most:
        return ""
    return f"{comments} of its {added} added lines of code are comments, and max_comment_ratio is {most:g}"
