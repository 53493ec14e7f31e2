"""Every path that conductor stores for a repository, and every lock.

They are under `conductor/` in git's common directory. Two packages keep their own there too: the
spool has `queue/` and `locks/spool`, and the slots have `slots/`, `locks/slot-NAME` and
`locks/worktrees`.

A process may wait for a lock only while it holds none that comes later in this list:

1. a run's claim, `runs_lock` and `drains_lock` (but sharing one of these never waits for long)
2. `start_lock`, `closing_lock`, `turns_lock`
3. `ticket_lock`, `merger_lock`
4. a slot's
5. `commit_point_lock`
6. `move_lock`, `remote_lock`
7. the spool's, the worktrees', a journal's, `limits_lock`, `notes_lock`
"""

from pathlib import Path

from conductor.git.repository import Repo
from conductor_queue.files import STATE_FOLDER
from conductor_queue.spool import Spool
from conductor_workers import xdg

IN_MERGERS_HOOK = "CONDUCTOR_IN_MERGERS_HOOK"
"""A variable that is set for a hook which the holder of `merger_lock` is waiting for."""


def home(repo: Repo) -> Path:
    return repo.common / STATE_FOLDER


def runs(repo: Repo) -> Path:
    return home(repo) / "runs"


def run_order(repo: Repo) -> Path:
    """The runs' ids in the order in which they started."""
    return home(repo) / "run-order.json"


class RunPaths:
    def __init__(self, repo: Repo, run_id: str) -> None:
        self.folder = runs(repo) / run_id
        self.header = self.folder / "run.json"
        self.settings = self.folder / "settings.json"
        self.journal = self.folder / "journal.jsonl"
        self.format_1_plan = self.folder / "plan.json"
        self.proposal = self.folder / "proposal.json"
        self.report = self.folder / "report.html"
        self.description = self.folder / "pull-request.md"
        """For a host on which a person has to open the pull request."""
        self.detached_output = self.folder / "output.log"
        self.shown_questions = self.folder / "shown-questions.json"
        """The questions that `conductor wait` has returned for."""
        self.cluster = self.folder / "cluster.json"
        """The cluster that its jobs were last sent to, by itself or by a drain."""
        self.claim = self.folder / "lock"
        """Held by the process that runs it. A day's drains share theirs."""
        self.closing_lock = self.folder / "closing-lock"
        """Held to end the run or to change it from outside, so that no change is missed."""

    def log(self, key: str) -> Path:
        return self.folder / "logs" / f"{key}.log"


def turns(repo: Repo) -> Path:
    """The `files` that each live run is changing or waiting for."""
    return home(repo) / "turns.json"


def limits(repo: Repo) -> Path:
    return home(repo) / "limits.json"


def notes(repo: Repo) -> Path:
    return home(repo) / "notes.md"


def merges(repo: Repo) -> Path:
    return home(repo) / "merges"


def trial_log(repo: Repo) -> Path:
    """What the commands of the latest `doctor --run` printed."""
    return home(repo) / "doctor.log"


def move_in_progress(repo: Repo) -> Path:
    return home(repo) / "moving.json"


def last_shown(repo: Repo, name: str) -> Path:
    """Which commit `conductor diff` last showed of a workstream or ticket."""
    return home(repo) / "shown" / f"{name}.json"


def manual_resolutions(repo: Repo) -> Path:
    return home(repo) / "resolving"


def remote_spool(repo: Repo, remote_key: str, branch_key: str) -> Path:
    return home(repo) / "remotes" / remote_key / branch_key


def passed_tree(spool: Spool) -> Path:
    """What passed the gates, if a remote has not taken it."""
    return spool.home / "passed.json"


def worktrees(repo: Repo) -> Path:
    """Outside the repository, where the project's own tools do not come across them."""
    return all_worktrees() / repo.key


def all_worktrees() -> Path:
    return xdg.state_home().resolve() / STATE_FOLDER


def crash_logs() -> Path:
    return xdg.state_home() / STATE_FOLDER / "crashes"


def cron_scripts() -> Path:
    """Outside the repository, where nobody who shares it can change what cron runs."""
    return xdg.state_home().resolve() / STATE_FOLDER / "cron"


def runs_lock(repo: Repo) -> Path:
    """Shared by all live runs, so that the last one to end removes the worktrees."""
    return home(repo) / "locks/runs"


def drains_lock(spool: Spool) -> Path:
    """Shared by all live drains, so that a new one knows whether it is needed."""
    return spool.home / "locks/drains"


def turns_lock(repo: Repo) -> Path:
    """Held from reading `turns` until a run has stored there what it has started."""
    return home(repo) / "locks/turns"


def start_lock(repo: Repo) -> Path:
    """Held to add a run, or to change the order of the runs."""
    return home(repo) / "locks/start"


def ticket_lock(spool: Spool, ticket_id: str) -> Path:
    """Held by whoever repairs, resolves or discards a ticket."""
    return spool.home / "locks/tickets" / ticket_id


def at_the_gates(spool: Spool) -> Path:
    return spool.home / "at-the-gates.json"


def merger_lock(spool: Spool) -> Path:
    return spool.home / "locks/merger"


def commit_point_lock(spool: Spool) -> Path:
    """Held from the merger's last look at its tickets until their outcomes are stored."""
    return spool.home / "locks/commit-point"


def move_lock(repo: Repo) -> Path:
    """Held, also by git's own processes, while a target and its checkout move."""
    return home(repo) / "locks/move"


def remote_lock(repo: Repo) -> Path:
    return home(repo) / "locks/remote"


def trial_lock(repo: Repo) -> Path:
    """Held by `doctor --run`. Nobody waits for it."""
    return home(repo) / "locks/doctor"


def limits_lock(repo: Repo) -> Path:
    return home(repo) / "locks/limits"


def notes_lock(repo: Repo) -> Path:
    return home(repo) / "locks/notes"
