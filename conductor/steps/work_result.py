"""What the result of an attempt is worth."""

from dataclasses import dataclass, replace

from conductor.agents import memory
from conductor.agents.verdict import approves, findings_of
from conductor.plan.model import Workstream
from conductor.plan.patterns import outside
from conductor.state.events import Asked, Built, Finished, Reported, Setback, SetbackKind
from conductor.state.progress import Progress, describe_left_out
from conductor.steps import screen
from conductor.steps.context import StepContext
from conductor.steps.launch import reason_with_output
from conductor.text import clip, listing, one_line
from conductor_workers.agent import Agent
from conductor_workers.job import Job, Result
from conductor_workers.report import Report, read_report
from conductor_workers.runners import COMMAND
from conductor_workers.sandbox import refusals

MOST_STORED_PATHS = 200
MOST_STORED_REMARKS = 20

Judgement = Built | Setback | Finished | Asked


@dataclass(frozen=True)
class Attempt:
    context: StepContext
    workstream: Workstream
    job: Job
    result: Result

    @property
    def agent(self) -> Agent | None:
        return self.job.task if isinstance(self.job.task, Agent) else None

    @property
    def progress(self) -> Progress:
        return self.context.run.progress.of(self.workstream.id)

    @property
    def message(self) -> str:
        return self.result.reply.message if self.result.reply else ""

    @property
    def report(self) -> Report:
        return self.result.report or Report()


def judge(attempt: Attempt) -> Judgement:
    """Only work that was finished, and that nothing speaks against, is `Built`."""
    result = attempt.result
    if attempt.report.status == "blocked":
        return _question(attempt)
    if result.fault == "environment":
        return _machines_fault(attempt, reason_with_output(result))
    if result.fault == "message":
        return _refused_message(attempt)
    if result.fault in ("work", "lost"):
        return _setback(attempt, "work", reason_with_output(result), result.output)
    ending = _unfinished(attempt) or _left_undone(attempt)
    if ending:
        return ending
    if result.fault == "verify":
        return _setback(attempt, "verify", reason_with_output(result), result.output)
    if not result.changed:
        summary = clip(attempt.report.words, 4000)
        return Finished(
            attempt.workstream.id, "unchanged", _why_unchanged(attempt), summary=summary
        )
    return _screened(attempt)


def why_unsuccessful(judgement: Judgement) -> str:
    if isinstance(judgement, Asked):
        return "it is blocked"
    if isinstance(judgement, Setback):
        return judgement.reason
    if isinstance(judgement, Finished) and judgement.state == "failed":
        return judgement.reason
    return ""


def remarks_of(attempt: Attempt) -> Reported | None:
    """What the user should know of an attempt, however it ended."""
    result = attempt.result
    report = attempt.report
    # What a partial report leaves for later is the next attempt's to do.
    follow_ups = report.follow_ups if report.status != "partial" else []
    # A role that only reads is meant to be refused.
    can_write = attempt.agent and not attempt.agent.read_only
    denied = result.reply.denied if result.reply and can_write else []
    reported = Reported(
        id=attempt.workstream.id,
        assumptions=short_lines(report.assumptions),
        follow_ups=short_lines(follow_ups),
        litter=result.litter[:MOST_STORED_PATHS],
        ignored=result.ignored.paths[:MOST_STORED_PATHS],
        ignored_commit=result.ignored.commit,
        denied=short_lines(denied),
        subject=one_line(report.subject),
        words=[clip(report.words, 4000)] if report.words and report.status == "done" else [],
    )
    return None if reported == Reported(attempt.workstream.id) else reported


def short_lines(texts: list[str]) -> list[str]:
    lines = [one_line(text, 600) for text in texts[:MOST_STORED_REMARKS]]
    if len(texts) > MOST_STORED_REMARKS:
        lines.append(f"{len(texts) - MOST_STORED_REMARKS} more, which are in its log")
    return lines


def _question(attempt: Attempt) -> Asked:
    result = attempt.result
    words = clip(attempt.report.words, 4000) or "it did not say why"
    remarks = []
    if result.reply and result.reply.refused:
        remarks.append(refusals.describe(result.reply.refused))
    if result.fault:
        remarks.append(f"its work could not be committed: {reason_with_output(result)}")
    head = result.head if result.is_committed and result.changed and not result.fault else None
    if head:
        # To approve the work is to approve these.
        remarks += screen.findings_in(attempt.context, attempt.job.base, head)
        remarks += screen.concerns_in(attempt.context, attempt.workstream, attempt.job.base, head)
    return Asked(attempt.workstream.id, words, attempt.job.base, head, remarks)


def _refused_message(attempt: Attempt) -> Setback | Finished:
    """An agent gets one more try at the message, which costs no attempt."""
    result = attempt.result
    setbacks = attempt.progress.counted_setbacks
    if attempt.agent and not any(setback.kind == "message" for setback in setbacks):
        return _setback(attempt, "message", result.reason, result.output)
    reason = result.reason
    if attempt.agent is None:
        reason += "; give the workstream a `name` that the hook accepts, or set `commit_prefix`"
    return Finished(attempt.workstream.id, "failed", reason)


def _unfinished(attempt: Attempt) -> Setback | Finished | None:
    """What follows if an agent has not said that it is done."""
    agent = attempt.agent
    reply = attempt.result.reply
    if agent is None or reply is None or agent.role == "planner":
        return None
    if agent.role == "reviewer":
        approved = approves(reply)
        if approved is False:
            reason = f"the reviewer found: {one_line(findings_of(reply), 1000)}"
            return Finished(
                attempt.workstream.id, "failed", reason, summary=clip(reply.message, 4000)
            )
        if approved is None and agent.runner != COMMAND:
            return _silence(attempt, "VERDICT")
        if approved:
            return None
    if attempt.report.status == "partial":
        reason = f"{agent.role} did only part of it: {one_line(attempt.report.words, 400)}"
        return _setback(attempt, "partial", reason.rstrip(": "), attempt.message)
    if attempt.report.status is None:
        return _silence(attempt, "STATUS")
    return None


def _silence(attempt: Attempt, missing_line: str) -> Setback:
    assert attempt.agent
    was_asked_again = any(
        setback.kind == "silence" for setback in attempt.progress.counted_setbacks
    )
    reason = f"{attempt.agent.role} ended with no {missing_line} line, so it may not have finished"
    return _setback(attempt, "work" if was_asked_again else "silence", reason, attempt.message)


def _left_undone(attempt: Attempt) -> Setback | Finished | None:
    """What follows if a worker that says it is done has done nothing."""
    result = attempt.result
    if result.left_out and not result.changed:
        reason = f"it {describe_left_out(result.left_out)}, and nothing else"
        return _setback(attempt, "work", reason)
    if result.ignored.paths and not result.changed and attempt.agent:
        reason = f"it made only files that git ignores: {listing(result.ignored.paths)}"
        return None if attempt.workstream.allow_empty else _setback(attempt, "work", reason)
    agent = attempt.agent
    if agent is None or agent.read_only or not _only_talked(attempt):
        return None
    reason = f"{agent.role} changed nothing"
    if result.reply and result.reply.refused:
        return _machines_fault(attempt, f"{reason}: {refusals.describe(result.reply.refused)}")
    branches = [ref for ref in result.made_refs if ref.startswith("refs/heads/")]
    if branches:
        reason += f" where it ended (what is only on {listing(branches)} does not land)"
    if attempt.report.words:
        reason += f", and said: {one_line(attempt.report.words, 400)}"
    return _setback(attempt, "work", reason)


def _only_talked(attempt: Attempt) -> bool:
    setbacks = attempt.progress.counted_setbacks
    asks_a_question = attempt.message.rstrip().rstrip("*_").endswith("?")
    if not attempt.result.changed:
        # If earlier work was red or was sent back, having none now means that it gave up.
        took_work_back = any(each.kind not in ("work", "silence", "partial") for each in setbacks)
        return asks_a_question or took_work_back or not attempt.workstream.allow_empty
    if not _has_added_nothing(attempt):
        return False

    # From here on there is earlier work, to which this attempt has added nothing.
    if asks_a_question:
        return True
    judged = [setback for setback in setbacks if setback.kind != "silence"]
    if not judged:
        # The earlier attempt was cut off, perhaps when it had already done everything.
        return False
    last = judged[-1]
    if last.kind == "gate":
        # One red may be a flake. A second, of the same work on the same tip, is none.
        red_heads = [each.head for each in judged if each.kind == "gate" and each.head]
        trees = _trees_of(attempt, *red_heads)
        return last.tip == attempt.job.base and trees.count(trees[-1]) > 1
    # To say `done` in so many words is to ask the reviewer. To end without a word is not.
    return _lacks_evidence(attempt) and read_report(attempt.message).status != "done"


def _lacks_evidence(attempt: Attempt) -> bool:
    """Whether nothing shows that work which was unfinished, and is unchanged, is now complete."""
    failures = attempt.progress.failed_attempts
    if not failures or failures[-1].kind not in ("work", "partial") or attempt.workstream.verify:
        return False
    # This also holds after the reviewer has sent it back, so that its ruling is not got round.
    return _has_added_nothing(attempt)


def _has_added_nothing(attempt: Attempt) -> bool:
    if attempt.job.start == attempt.job.base:
        return False
    assert attempt.result.head
    tree_before, tree_after = _trees_of(attempt, attempt.job.start, attempt.result.head)
    return tree_before == tree_after


def _trees_of(attempt: Attempt, *commits: str) -> list[str]:
    """Each attempt makes its one commit anew, so only the trees show that work is the same."""
    trees = [f"{commit}^{{tree}}" for commit in commits]
    return attempt.context.repo.git("rev-parse", *trees).split()


def _why_unchanged(attempt: Attempt) -> str:
    if attempt.agent and attempt.agent.read_only and attempt.result.head:
        return "its role is read-only, so what it changed does not land"
    if attempt.report.words:
        return f"it said: {one_line(attempt.report.words, 400)}"
    return ""


def _screened(attempt: Attempt) -> Built | Setback:
    context = attempt.context
    workstream = attempt.workstream
    result = attempt.result
    base = attempt.job.base
    assert result.head and attempt.progress.ticket
    # A comment's workstream has `files` only to take turns, and nobody expects it to stay there.
    is_feedback = workstream.id in context.run.progress.pull_request.feedback
    expected_files = [] if is_feedback else workstream.files
    built = Built(
        id=workstream.id,
        base=base,
        head=result.head,
        reviewed=attempt.agent is None,
        summary=clip(attempt.report.words, 1500),
        changed=result.changed[:MOST_STORED_PATHS],
        outside=outside(expected_files, result.changed)[:MOST_STORED_PATHS],
        notes=memory.as_notes(attempt.report.notes),
        left_out=result.left_out[:50],
        source=workstream.demands,
    )
    if attempt.agent is None:
        # The merger screens every ticket, and there is nobody to send this back to.
        return built
    if not any(setback.kind == "screen" for setback in attempt.progress.counted_setbacks):
        findings = screen.findings_in(context, base, result.head)
        if findings:
            uncommitted = screen.as_uncommitted(context, attempt.progress.ticket, base, result.head)
            return replace(_setback(attempt, "screen", "; ".join(findings)), head=uncommitted)
    concerns = screen.concerns_in(context, workstream, base, result.head)
    if _lacks_evidence(attempt):
        concerns.append("it was left unfinished, and then called done with nothing added")
    return replace(built, concerns=concerns, suspected_flake=_suspected_flake(attempt))


def _suspected_flake(attempt: Attempt) -> str:
    """Why the gates were red, if the same work now goes to them again on the same tip."""
    failures = attempt.progress.failed_attempts
    if not failures or failures[-1].kind != "gate" or failures[-1].target_red:
        return ""
    is_same = failures[-1].tip == attempt.job.base and _has_added_nothing(attempt)
    return failures[-1].reason if is_same else ""


def _setback(attempt: Attempt, kind: SetbackKind, reason: str, output: str = "") -> Setback:
    return Setback(
        id=attempt.workstream.id,
        kind=kind,
        reason=reason,
        output=clip(output, 8000),
        role=attempt.agent.role if attempt.agent else None,
        base=attempt.job.base,
        head=attempt.result.head,
    )


def _machines_fault(attempt: Attempt, reason: str) -> Finished:
    return Finished(attempt.workstream.id, "failed", reason, environment=True)
