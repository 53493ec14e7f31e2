"""Reading what a pull request needs: a merge of its base, fixes for checks, answers to comments."""

from dataclasses import dataclass, field

from conductor import forge
from conductor.agents import feedback_tasks
from conductor.agents.feedback_tasks import FailedCheck, Remark
from conductor.engine.pull_request.branch import local_tip
from conductor.engine.pull_request.link import Link, current_settings, destination_of
from conductor.engine.pull_request.threads import Thread, open_threads, trusted_comments
from conductor.engine.pull_request.trust import trust_on
from conductor.state.final_check import is_given_up
from conductor.state.pull_request import MERGE_KEY
from conductor.state.run import Run
from conductor.state.status import DONE, Status
from conductor.text import listing, one_line
from conductor_workers.git import GitError, complaint

MOST_LOGS = 10
MOST_EARLIER_COMMENTS = 5


@dataclass(frozen=True)
class Feedback:
    """What one new workstream would answer."""

    keys: list[str]
    """One for each piece, by which it is handled once."""
    id_prefix: str
    name: str
    task: str
    path: str = ""
    """The file that it is about."""
    merges: str | None = None
    """The commit of the base that it merges in."""


@dataclass
class Reading:
    """What one look has found."""

    commit: str
    """The one that was last pushed."""
    new: list[Feedback] = field(default_factory=list)
    checks: list[forge.Check] = field(default_factory=list)
    strangers: list[str] = field(default_factory=list)
    """Those whose comments were passed over."""
    conflicts: bool = False


def read_feedback(
    run: Run,
    link: Link,
    pull_request: forge.PullRequest | None,
    base_tip: str,
    statuses: dict[str, Status],
) -> Reading:
    """With no `pull_request`, only git is asked."""
    handled = set()
    for id, keys in run.progress.pull_request.feedback.items():
        if id in run.workstreams:
            handled.update(keys)
    pushed = run.progress.pull_request.pushed
    assert pushed
    reading = Reading(pushed)
    _read_base(reading, run, base_tip, statuses, handled)
    if link.host and pull_request:
        _read_checks(reading, run, link, link.host, handled)
        _read_comments(reading, run, link, link.host.comments(pull_request.number), statuses)
    return reading


def _read_base(
    reading: Reading, run: Run, base_tip: str, statuses: dict[str, Status], handled: set[str]
) -> None:
    # A host's own `mergeable` lags, and is also false while it is being worked out.
    git = run.repo.git.at_git_directory(run.repo.common)
    merged = git.run("merge-tree", "--write-tree", local_tip(run), base_tip)
    if merged.returncode not in (0, 1):
        raise GitError(complaint(merged))
    reading.conflicts = merged.returncode == 1
    key = MERGE_KEY + base_tip
    if not reading.conflicts or key in handled or _is_merging(run, statuses):
        return
    base = destination_of(run).base
    task = feedback_tasks.for_merge(base, base_tip)
    reading.new.append(Feedback([key], "merge", f"Merge {base}", task, merges=base_tip))


def _is_merging(run: Run, statuses: dict[str, Status]) -> bool:
    for id in run.progress.pull_request.merge_ids:
        if id in statuses and statuses[id].state not in DONE and not is_given_up(statuses, id):
            return True
    return False


def _read_checks(
    reading: Reading, run: Run, link: Link, host: forge.Host, handled: set[str]
) -> None:
    commit = reading.commit
    reading.checks = host.checks(commit)
    if commit != local_tip(run):
        # What has yet to be pushed may have fixed them.
        return
    failures = [check for check in reading.checks if check.state == "failed"]
    by_key = {f"check {commit} {check.name}": check for check in failures}
    keys = [key for key in by_key if key not in handled]
    if not keys:
        return
    # They share one workstream, since one fault often fails many checks.
    failed: list[FailedCheck] = []
    for key in keys:
        check = by_key[key]
        log = host.log_of(check) if len(failed) < MOST_LOGS else ""
        failed.append(
            FailedCheck(check.name, link.without_token(check.summary), link.without_token(log))
        )
    name = one_line(f"Fix the failed check {listing([each.name for each in failed], 3)}", 72)
    reading.new.append(
        Feedback(keys, "check", name, feedback_tasks.for_failed_checks(commit, failed))
    )


def _read_comments(
    reading: Reading,
    run: Run,
    link: Link,
    comments: list[forge.Comment],
    statuses: dict[str, Status],
) -> None:
    assert link.host
    is_trusted = trust_on(link.host, current_settings(run).trusted_reviewers)
    trusted, reading.strangers = trusted_comments(comments, is_trusted)
    reading.new += [_about_thread(link, each) for each in open_threads(run, statuses, trusted)]


def _about_thread(link: Link, thread: Thread) -> Feedback:
    def remark(comment: forge.Comment) -> Remark:
        text = link.without_token(forge.visible_text(comment.text, has_addresses=True))
        if comment.id in thread.edited:
            return Remark(comment.editor or comment.author, text, is_edit=True)
        return Remark(comment.author, text)

    last = thread.open[-1]
    place = f"{last.path}, line {last.line}" if last.line else last.path
    earlier = [remark(each) for each in thread.earlier[-MOST_EARLIER_COMMENTS:]]
    new = [remark(each) for each in thread.open]
    task = feedback_tasks.for_comments(last.url, place, earlier, new, thread.questions)
    name = f"Answer {last.author}'s comment"
    if last.path:
        name += f" on {last.path}"
    return Feedback(thread.keys, "comment", one_line(name, 72), task, last.path)
