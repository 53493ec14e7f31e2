"""Job in, commit out."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from conductor_workers.agent import Agent, Reply, Watcher
from conductor_workers.checks import CheckResults, Checks
from conductor_workers.ignored import IgnoredFiles
from conductor_workers.preparing import Setup
from conductor_workers.report import Report
from conductor_workers.slots import Confinement
from conductor_workers.steering import Inbox


@dataclass(frozen=True)
class Job:
    run: str
    workstream: str
    attempt: int
    base: str
    """The commit of the target that the work is measured from."""
    start: str
    """`base`, or earlier work on top of it."""
    ref: str
    """Where to pin the work, finished or not."""
    task: str | Agent | Checks
    """A shell command, the agent that gets `brief`, or the commands that test `start`."""
    confinement: Confinement
    brief: str = ""
    message: str = ""
    """For the commit of what the worker leaves uncommitted. An agent's report takes its place."""
    trailer: str = ""
    """Names the agent, at the end of that message."""
    earlier_report: str = ""
    is_squashed: bool = False
    """Its last commit must have that message, even if it is empty."""
    verify: str | None = None
    setup: Setup = field(default_factory=Setup)
    timeout: float = 7200
    agent_timeout: float | None = None
    """For the agent, in place of `timeout`, which still holds for `verify`."""
    silence: float = 1200
    commit_timeout: float = 600


Fault = Literal["work", "verify", "message", "environment", "lost"]
"""`work` and `verify` are the worker's doing. `message` is one that the `commit-msg` hook refused.
`lost` is a machine that went away."""


@dataclass(frozen=True)
class Result:
    head: str | None = None
    """The work, pinned."""
    is_committed: bool = False
    """Whether `head` is fit to land, and not a mere snapshot of the files."""
    changed: list[str] = field(default_factory=list)
    fault: Fault | None = None
    reason: str = ""
    output: str = ""
    reply: Reply | None = None
    report: Report | None = None
    """Of an agent that has ended its turn. Unless it says `done`, `verify` has not run."""
    litter: list[str] = field(default_factory=list)
    ignored: IgnoredFiles = field(default_factory=IgnoredFiles)
    has_files_that_do_not_land: bool = False
    """Whether it left any in its slot, apart from setup's and the included ones."""
    left_out: list[str] = field(default_factory=list)
    """The files of setup or `.worktreeinclude` that it changed. They are never committed."""
    made_refs: list[str] = field(default_factory=list)
    """The tags and branches that it made or moved in its own git directory."""
    may_hold_other_commits: bool = False
    borrowed_start: str | None = None
    """For these two, see `Committed`."""
    words_heard: int = 0
    """How many messages of the inbox the agent was given, counted from the first."""
    checked: CheckResults | None = None
    """What came of a task of `Checks`."""


Placed = Callable[[str, int, str], None]
"""Is told the machine, the slot and the path of its worktree there, when a job has one."""

Began = Callable[[], None]
"""Is called when setup is over and the task starts."""


class NoFreeSlot(Exception):
    """Every machine that can run an agent is busy, although others may have room."""

    def __init__(self, is_still_so: Callable[[], bool]) -> None:
        super().__init__()
        self.is_still_so = is_still_so


class Machines(Protocol):
    """What can be asked before any job starts. The calls block."""

    def check(self, agent: Agent) -> Agent:
        """Return the agent with its model filled in, or raise Unusable."""

    def reports_cost(self, agent: Agent) -> bool: ...

    def check_sandbox(self) -> None:
        """Raise Unusable unless jobs can be confined."""


class Workers(Machines, Protocol):
    """Where jobs run: this machine's slots, or a cluster's."""

    @property
    def name(self) -> str:
        """Workers with the same name share their slots."""

    @property
    def capacity(self) -> int: ...

    def reserve_slot(
        self, run_id: str, workstream: str, agent: Agent | None
    ) -> AbstractContextManager[None]:
        """Keep a slot for a workstream's next job, whose agent is checked. Raises NoFreeSlot."""

    async def work(
        self,
        job: Job,
        log: Path,
        placed: Placed,
        watcher: Watcher,
        inbox: Inbox | None = None,
        began: Began | None = None,
    ) -> Result:
        """Do a job. Cancelling this ends its processes, and leaves what it made at `job.ref`.

        Each message from `inbox` is passed on to the job's agent, unless that has ended.
        """
