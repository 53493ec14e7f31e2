"""The coordinator's side of the git remote through which commits travel.

A ref is deleted from the remote only after it has been fetched, and its work pinned here.
"""

import re
import threading

from conductor.config.settings import Settings
from conductor.git import refs
from conductor.git.filters import uses_filter
from conductor.landing.remote.remote import TIMEOUT, Remote
from conductor.state import runs
from conductor.state.queue_folder import open_spool
from conductor.state.run import Run
from conductor_workers.git import Git, GitError
from conductor_workers.job import Job
from conductor_workers.remote.clone import PREFIX as REMOTE_PREFIX

LOCAL_PREFIX = "refs/conductor/"
DELETIONS_PER_PUSH = 200


def name_on_remote(run_id: str, local_ref: str) -> str:
    return f"{REMOTE_PREFIX}{run_id}/{local_ref.removeprefix(LOCAL_PREFIX)}"


def _start_ref(job: Job) -> str:
    return f"{REMOTE_PREFIX}{job.run}/start/{job.start}"


def _local_name(remote_ref: str) -> str:
    _run_id, _, rest = remote_ref.removeprefix(REMOTE_PREFIX).partition("/")
    return LOCAL_PREFIX + rest


def _is_work_on_the_project(remote_ref: str) -> bool:
    """False for a start, a claim, and work that was left in a submodule."""
    ref = _local_name(remote_ref)
    return ref.startswith(refs.PREFIX) and not re.search(r"-nested-\d+$", ref)


class Transfer:
    """Pushes the commits that a run's jobs start from, and fetches their work. Calls block."""

    def __init__(self, remote: Remote, run: Run, settings: Settings, has_lfs: bool) -> None:
        """A drain's `run` also carries the jobs of runs that have ended."""
        self._remote = remote
        self._run = run
        self._timeout = settings.cluster_timeout_seconds
        self._has_lfs = has_lfs
        self._git = run.repo.git
        self._pushed: set[str] = set()
        self._push_lock = threading.Lock()

    def push_start(self, job: Job) -> None:
        """Push the commit that a job starts from."""
        ref = _start_ref(job)
        with self._push_lock:
            if ref in self._pushed:
                return
            if self._uses_lfs(job.start):
                # LFS's `pre-push` hook would do this, but need not be installed.
                self._logged_in("lfs", "push", self._remote.name, job.start, timeout=TIMEOUT)
            refusal = self._remote.push(f"{job.start}:{ref}")
            if refusal:
                raise GitError(f"cannot push to {REMOTE_PREFIX} on {self._remote.name}: {refusal}")
            self._pushed.add(ref)

    def doubt_start(self, job: Job) -> None:
        """Have it pushed again next time. Another drain may have cleaned it off the remote."""
        self._pushed.discard(_start_ref(job))

    @property
    def has_pushed(self) -> bool:
        """Since the remote was last cleaned."""
        return bool(self._pushed)

    def fetch_work(self, job: Job) -> None:
        """Bring a job's work to its ref, with the refs whose names start with that."""
        pattern = f"{name_on_remote(job.run, job.ref)}*"
        self._remote.fetch(pattern)
        fetched = self._fetched(pattern)
        refs.pin(self._git, {_local_name(name): commit for name, commit in fetched.items()})
        self._fetch_lfs_files(fetched)

    def clean_remote(self) -> list[str]:
        """Move this run's refs, and those of this repository's dead runs, off the remote.

        None of this run's jobs may be in progress. Returns warnings.
        """
        self._pushed.clear()
        warnings = []
        for run in self._own_runs_on_remote():
            if run.id == self._run.id or not run.is_alive():
                warnings += self._clean_run(run)
        return warnings

    def _uses_lfs(self, commit: str) -> bool:
        return self._has_lfs and uses_filter(self._git, commit, "lfs")

    def _fetch_lfs_files(self, fetched: dict[str, str]) -> None:
        """A checkout would look for them on `origin`, and only those of the last commit."""
        work = {commit for name, commit in fetched.items() if _is_work_on_the_project(name)}
        heads = list(filter(self._uses_lfs, work))
        if not heads:
            return
        commits = self._git("rev-list", *heads, "--not", "--branches", "--remotes", "--").split()
        if commits:
            self._logged_in("lfs", "fetch", self._remote.name, *commits, timeout=TIMEOUT)

    def _fetched(self, pattern: str) -> dict[str, str]:
        """Return the commits that have been fetched, by their ref's name on the remote."""
        copies = self._remote.copy_of(pattern)
        listed = self._git("for-each-ref", "--format=%(refname) %(objectname)", copies)
        commits = {}
        for line in listed.splitlines():
            copy, commit = line.split()
            name = "refs" + copy.removeprefix(self._remote.prefix)
            commits[name] = commit
        return commits

    @property
    def _logged_in(self) -> Git:
        return self._run.repo.git_with_withheld

    def _own_runs_on_remote(self) -> list[Run]:
        """Other repositories may share the remote, and their runs are left out."""
        repo = self._run.repo
        pattern = f"{REMOTE_PREFIX}*"
        name = self._remote.name
        listed = self._logged_in("ls-remote", "--", name, pattern, timeout=self._timeout)
        ids_on_remote = set(re.findall(rf"\t{REMOTE_PREFIX}([^/]+)/", listed))
        own_ids = ids_on_remote.intersection(runs.ids(repo))
        return [Run(repo, run_id) for run_id in sorted(own_ids)]

    def _clean_run(self, run: Run) -> list[str]:
        folder = f"{REMOTE_PREFIX}{run.id}/"
        fetched_before = self._fetched(folder)
        self._remote.fetch(f"{folder}*")
        fetched = self._fetched(folder)
        warnings = self._pin_work(run, fetched, fetched_before)
        try:
            self._fetch_lfs_files(fetched)
        except GitError as error:
            return [*warnings, f"{folder} stays on {self._remote.name}: {error}"]
        refusal = self._delete_from_remote(fetched)
        if refusal:
            warnings.append(f"{folder} could not be removed from {self._remote.name}: {refusal}")
        return warnings

    def _pin_work(
        self, run: Run, fetched: dict[str, str], fetched_before: dict[str, str]
    ) -> list[str]:
        """Pin the work among a run's fetched refs, and return a warning for each late one."""
        current_attempts = _refs_of_current_attempts(run)
        warnings = []
        for name, commit in fetched.items():
            ref = _local_name(name)
            if not ref.startswith(refs.PREFIX):
                # A start or a claim.
                continue
            if ref.startswith(current_attempts):
                if not open_spool(run.repo).closed(refs.ticket_of(ref)):
                    refs.pin(self._git, {ref: commit})
            elif fetched_before.get(name) != commit:
                # Another name, so that no attempt continues from it.
                late_ref = f"{ref}-late"
                refs.pin(self._git, {late_ref: commit})
                warnings.append(
                    f"an abandoned attempt's work arrived late; it is kept at {late_ref}"
                )
        return warnings

    def _delete_from_remote(self, fetched: dict[str, str]) -> str:
        """Delete refs and their copies here, and return the host's refusal if there is one."""
        names = list(fetched)
        for first in range(0, len(names), DELETIONS_PER_PUSH):
            batch = names[first : first + DELETIONS_PER_PUSH]
            deletions = [f":{name}" for name in batch]
            # The leases protect work that was pushed after the fetch.
            leases = [f"--force-with-lease={name}:{fetched[name]}" for name in batch]
            refusal = self._remote.push(*deletions, options=("--no-verify", *leases))
            if refusal:
                return refusal
            commands = "".join(f"delete {self._remote.copy_of(name)}\n" for name in batch)
            self._git("update-ref", "--stdin", stdin=commands.encode())
        return ""


def _refs_of_current_attempts(run: Run) -> tuple[str, ...]:
    """Return the refs of each workstream's last attempt that got a slot, and of any later ones."""
    current = []
    for progress in run.progress.workstreams.values():
        attempts = [launch for launch in progress.launches if launch.purpose == "work"]
        for attempt in reversed(attempts):
            current.append(attempt.ref)
            if attempt.machine:
                break
    return tuple(current)
