"""Bringing the host up to date with a run: its branch, its pull request and the replies.

Every step first looks at what is there, so a kill between any two is made good by the next call.
"""

import trio

from conductor import forge
from conductor.engine.pull_request import description
from conductor.engine.pull_request.branch import fetch_base, follow_remote_branch, local_tip
from conductor.engine.pull_request.ending import open_pull_request_of
from conductor.engine.pull_request.gating import gate_users_commits, why_untested
from conductor.engine.pull_request.link import Link, destination_of, link_of
from conductor.engine.pull_request.replies import reply_to_comments
from conductor.errors import ConductorError
from conductor.landing.remote import pre_push, refusals
from conductor.state.facts import run_statuses
from conductor.state.pull_request_events import NotPublished, Published, Pushed
from conductor.state.queue_folder import open_spool
from conductor.state.run import Run
from conductor.state.status import Status
from conductor_queue import files
from conductor_workers.git import GitError

PUSH_TRIES = 3
ROOM_IN_A_FILE = 1_000_000


def publish_or_record_why_not(run: Run) -> None:
    """For the end of a run, whose summary and exit code tell of a failure.

    Call it in a thread of the run's event loop, in which any gates then run.
    """
    link = None
    try:
        trio.from_thread.run(gate_users_commits, run)
        link = link_of(run)
        publish(run, link)
    except (ConductorError, GitError) as error:
        reason = link.without_token(str(error)) if link else str(error)
        hint = error.hint if isinstance(error, ConductorError) else ""
        _record(run, NotPublished(reason, hint))


def publish(run: Run, link: Link) -> None:
    """If work has to land again first, it is queued, and nothing is published."""
    progress = run.progress.pull_request
    for _ in range(PUSH_TRIES):
        pull_request = open_pull_request_of(run, link)
        if progress.has_ended or follow_remote_branch(run, link):
            return
        tip = local_tip(run)
        if tip == progress.pushed:
            _propose(run, link, pull_request, tip)
            return
        obstacle = _why_not_to_push(run, link, pull_request, tip)
        if obstacle:
            _record(run, obstacle)
            if pull_request:
                reply_to_comments(run, link, pull_request, run_statuses(run, open_spool(run.repo)))
            return
        refusal = link.push_remote.push(f"{tip}:refs/heads/{run.header.target}")
        if refusals.is_by_rule(refusal):
            name = run.header.target
            raise GitError(refusals.describe_refused_move(link.push_remote.name, name, refusal))
        if refusal.startswith(pre_push.REFUSED):
            break
        if not refusal:
            run.record(Pushed(tip))
            # It may have been merged during the push, which then went nowhere.
            pull_request = open_pull_request_of(run, link) if pull_request else None
            if not progress.has_ended:
                _propose(run, link, pull_request, tip)
            return
    raise GitError(f"{run.header.target} could not be pushed: {refusal}")


def _why_not_to_push(
    run: Run, link: Link, pull_request: forge.PullRequest | None, tip: str
) -> NotPublished | None:
    pushed = run.progress.pull_request.pushed
    if pushed is None and run.repo.git.is_ancestor(tip, fetch_base(run, link)):
        return NotPublished("nothing has landed, so there is nothing to propose", is_empty=True)
    untested = why_untested(run, tip)
    if untested:
        return untested
    if link.host and pull_request and link.host.merges_automatically(pull_request):
        name = run.header.target
        return NotPublished(
            "the host would merge the new commits by itself, and nobody has read them",
            f"Read them with `git log -p {(pushed or '')[:10]}..{name}`, and then "
            f"`git push {link.push_remote.name} {name}`. Or turn off the automatic merge.",
        )
    return None


def _propose(run: Run, link: Link, pull_request: forge.PullRequest | None, tip: str) -> None:
    statuses = run_statuses(run, open_spool(run.repo))
    host = link.host
    if host is None:
        _leave_to_a_person(run, link, statuses, tip)
        return
    around = description.words_of_people(pull_request.body) if pull_request else None
    room = host.longest_body - sum(map(len, around or []))
    wanted = description.describe(run, statuses, link, tip, room)
    if pull_request is None:
        base = destination_of(run).base
        pull_request = host.open_pull_request(
            run.header.target, base, wanted.title, wanted.text, wanted.is_draft
        )
    else:
        _update(run, host, pull_request, wanted, around)
    published = Published(pull_request.url, pull_request.number, wanted.is_draft)
    _record(run, published)
    reply_to_comments(run, link, pull_request, statuses)


def _update(
    run: Run,
    host: forge.Host,
    pull_request: forge.PullRequest,
    wanted: description.Description,
    around: tuple[str, str] | None,
) -> None:
    if around:
        before, after = around
        body = before + wanted.text + after
        # A host's web page saves it with CRLF.
        if body.splitlines() != pull_request.body.splitlines():
            host.describe(pull_request, body)
    # A person who has made it a draft, or marked it as ready, is not overruled at every look.
    has_changed = wanted.is_draft != run.progress.pull_request.is_draft
    if has_changed and wanted.is_draft != pull_request.is_draft:
        host.set_draft(pull_request, wanted.is_draft)


def _leave_to_a_person(run: Run, link: Link, statuses: dict[str, Status], tip: str) -> None:
    wanted = description.describe(run, statuses, link, tip, ROOM_IN_A_FILE)
    files.replace(run.paths.description, f"# {wanted.title}\n\n{wanted.text}\n".encode())
    url = ""
    if link.address:
        url = forge.link_to_open(link.address, run.header.target, destination_of(run).base)
    _record(run, Published(url, is_draft=wanted.is_draft))


def _record(run: Run, event: Published | NotPublished) -> None:
    """Leave out a repeat, as cron may call every minute."""
    progress = run.progress.pull_request
    if isinstance(event, NotPublished):
        is_repeat = event == progress.problem and progress.is_current == event.is_empty
    else:
        shown = Published(progress.url, progress.number, progress.is_draft)
        is_repeat = event == shown and progress.is_current and progress.problem is None
    if not is_repeat:
        run.record(event)
