"""Finding a run's pull request, and recording that it was merged or closed."""

from conductor import forge
from conductor.engine.pull_request.branch import fetch_base
from conductor.engine.pull_request.description import own_landings
from conductor.engine.pull_request.link import Link
from conductor.git.upstream import forget_base
from conductor.state.facts import run_statuses
from conductor.state.final_check import is_given_up
from conductor.state.landings import read_landings
from conductor.state.merges import remember_merge
from conductor.state.pull_request_events import (
    BranchRestored,
    PullRequestClosed,
    PullRequestFound,
    PullRequestMerged,
)
from conductor.state.queue_folder import open_spool
from conductor.state.run import Run
from conductor.state.status import Stage


def open_pull_request_of(run: Run, link: Link) -> forge.PullRequest | None:
    """Ask the host. None if there is none yet, or if it has ended, which is then recorded."""
    progress = run.progress.pull_request
    if progress.state == "merged":
        return None
    found = _find(run, link.host) if link.host else None
    if found is None:
        _notice_ending_in_git(run, link)
        return None
    is_reopened = progress.state == "closed" and found.state != "closed"
    if progress.number != found.number or is_reopened:
        run.record(PullRequestFound(found.url, found.number, found.is_draft))
    if found.state == "merged":
        _record_merge(run, link, found)
    elif found.state == "closed" and progress.state != "closed":
        run.record(PullRequestClosed())
    return found if found.state == "open" else None


def _find(run: Run, host: forge.Host) -> forge.PullRequest | None:
    progress = run.progress.pull_request
    if progress.number is not None:
        return host.pull_request(progress.number)
    found = host.find_pull_request(run.header.target)
    if found is None or found.state == "open":
        return found
    # An earlier branch may have had the same name.
    is_ours = run.repo.git.commit_of(found.head) and own_landings(run, found.head)
    return found if is_ours else None


def _record_merge(run: Run, link: Link, merged: forge.PullRequest) -> None:
    # Unlike the branch, this ref stays as it was when the pull request was merged.
    ref = f"refs/pull/{merged.number}/head"
    link.remote.fetch(ref)
    head = run.repo.git("rev-parse", link.remote.copy_of(ref))
    landings = own_landings(run, head)
    if merged.merge_commit:
        remember_merge(run.repo, merged.merge_commit, landings)
    sources = {source for record in landings for source in record.sources}
    run.record(PullRequestMerged(_missing_from(run, sources)))
    forget_base(run.repo, run.header.target)


def _notice_ending_in_git(run: Run, link: Link) -> None:
    """With no pull request to ask about, a branch that is deleted unmerged counts as closed."""
    progress = run.progress.pull_request
    # This comes first, or a branch that is merged and deleted just now would look abandoned.
    is_deleted = progress.state == "pushed" and not link.push_remote.has_branch(run.header.target)
    if link.host is None or is_deleted:
        _notice_merge_in_git(run, link)
    if progress.state == "pushed" and is_deleted:
        run.record(PullRequestClosed())
    elif progress.is_branch_deleted and _is_branch_restored(run, link):
        run.record(BranchRestored())


def _is_branch_restored(run: Run, link: Link) -> bool:
    """Whether the remote has the run's branch again, and not another of the same name."""
    tip = link.push_remote.fetch_branch(run.header.target)
    return tip is not None and bool(own_landings(run, tip))


def _notice_merge_in_git(run: Run, link: Link) -> None:
    pushed = run.progress.pull_request.pushed
    if pushed is None:
        return
    proposed = {source for record in own_landings(run, pushed) for source in record.sources}
    expected = [each for each in run.workstreams.values() if each.source in proposed]
    spool = open_spool(run.repo)
    history = read_landings(run.repo, spool, fetch_base(run, link), run.header.base, expected)
    if proposed and proposed <= history.sources.keys():
        run.record(PullRequestMerged(_missing_from(run, proposed)))
        forget_base(run.repo, run.header.target)


def _missing_from(run: Run, merged_sources: set[str]) -> list[str]:
    statuses = run_statuses(run, open_spool(run.repo))
    missing = []
    for id, workstream in run.workstreams.items():
        finished = run.progress.of(id).finished
        was_on_the_base = finished is not None and finished.state == "landed"
        is_unneeded = statuses[id].stage is Stage.UNCHANGED or is_given_up(statuses, id)
        if id in run.progress.pull_request.merge_ids:
            # The base has all that it would have brought.
            continue
        if workstream.source not in merged_sources and not was_on_the_base and not is_unneeded:
            missing.append(id)
    return missing
