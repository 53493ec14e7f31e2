"""What one `run` or `drain` process has open: the queue, its targets, and the runs that its tickets belong to."""

import contextlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from conductor.agents import memory as notes
from conductor.agents.roles import Role, load_roles
from conductor.config.resolver import Config, resolve, resolve_stored
from conductor.config.settings import Settings
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing.target import Branch, Target
from conductor.state import runs
from conductor.state.journal import Event
from conductor.state.runs import Listener, MissingRun, Run
from conductor_queue.spool import Spool
from conductor_queue.ticket import Outcome, Ticket
from conductor_workers.agent import Agent
from conductor_workers.job import LocalWorkers, Workers
from conductor_workers.slots import SlotPool


def site_of(repo: Repo, settings: Settings) -> SlotPool:
    count = settings.max_parallel_workstreams
    return SlotPool(
        repo.committing, repo.common, repo.checkout, repo.worktrees, settings.worktree_prefix, count
    )


def place_queue(repo: Repo, settings: Settings) -> None:
    if settings.queue_directory:
        repo.spool.move_to(
            (repo.checkout or repo.common) / Path(settings.queue_directory).expanduser() / repo.key
        )


class Session:
    def __init__(self, repo: Repo, *listeners: Listener) -> None:
        self.repo = repo
        self.spool: Spool = repo.spool
        self.target: Callable[[str], Target] = lambda name: Branch(repo, name)
        self.listeners = list(listeners)
        self.own: Run | None = None
        """The run that this process conducts; a drain has none."""
        self.outcomes: dict[str, Outcome] = {}
        """The latest of each ticket that this process has dealt with."""
        self.contexts: dict[tuple[str, str], Context] = {}
        self.held = contextlib.ExitStack()
        self._runs: dict[str, Run] = {}
        self._sites: dict[tuple[str, int], SlotPool] = {}

    def conduct(self, run: Run) -> "Context":
        self.own = self._open(run)
        return self.context(run, run.header.target)

    def _open(self, run: Run) -> Run:
        run.listeners.append(self._hear)
        return self._runs.setdefault(run.id, run)

    def _hear(self, run: Run, event: Event) -> None:
        if run is self.own or event["by"] == os.getpid():
            for listener in self.listeners:
                listener(run, event)

    def run(self, id: str) -> Run:
        return self._runs.get(id) or self._open(Run(self.repo, id))

    def run_of(self, ticket: Ticket) -> Run:
        with contextlib.suppress(MissingRun):
            if ticket.run and self.run(ticket.run).header:
                return self.run(ticket.run)
        today = runs.of_drains(self.repo)
        if today.id not in self._runs:
            self.held.enter_context(self._open(today).claim())
        return self._runs[today.id]

    def config(self, run: str | None, target: str) -> Config:
        project = self.target(target).project_files()
        return resolve_stored(self.run(run).config, project) if run else resolve(project)

    def rules(self, run: str | None, target: str) -> Settings:
        return self.config(run, target).settings

    def site(self, settings: Settings) -> SlotPool:
        key = settings.worktree_prefix, settings.max_parallel_workstreams
        return self._sites.get(key) or self._sites.setdefault(key, site_of(self.repo, settings))

    def context(self, run: Run, target: str) -> "Context":
        if (run.id, target) not in self.contexts:
            config = self.config(None if run.header.kind == "drain" else run.id, target)
            settings = config.settings
            workers = LocalWorkers(self.site(settings))
            self.contexts[run.id, target] = Context(self, run, config, self.target(target), workers)
        return self.contexts[run.id, target]

    def can_repair(self, ticket: Ticket) -> bool:
        workstream = self.run_of(ticket).workstreams.get(ticket.workstream or "")
        return bool(workstream and workstream.role)

    def settle(self, outcome: Outcome) -> None:
        for stored in self.spool.settle([outcome]):
            self.report(stored)

    def report(self, outcome: Outcome) -> None:
        ticket, run = outcome.ticket, self.run_of(outcome.ticket)
        self.outcomes[ticket.id] = outcome
        again = outcome.kind == "delayed" and run.of(ticket.name).settled == outcome.reason
        details = {
            "kind": outcome.kind,
            "reason": outcome.reason,
            "commit": outcome.commit,
            "target": ticket.target,
        }
        run.record(
            "settled", id=ticket.name, ticket=ticket.id, title=ticket.title, again=again, **details
        )
        built = run.of(ticket.name).built
        if outcome.kind == "landed" and built and built.notes:
            notes.add(self.repo, built.notes)


@dataclass
class Context:
    """One run's work on one target."""

    session: Session
    run: Run
    config: Config
    target: Target
    workers: Workers
    busy: set[str] = field(default_factory=set)
    """The workstreams and tickets that this process is working on."""
    at_home: set[str] = field(default_factory=set)
    """Those of them that are with the architect or the reviewer, who never run on a cluster."""
    halted: str = ""
    """Why nothing more may start."""
    checked: dict[tuple[Agent, bool], Agent] = field(default_factory=dict)

    @property
    def repo(self) -> Repo:
        return self.run.repo

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @property
    def site(self) -> SlotPool:
        return self.session.site(self.settings)

    @cached_property
    def roles(self) -> dict[str, Role]:
        return load_roles(self.config)

    def room(self, active: int, at_home: bool = False) -> int:
        """How many more may start, beside `active` ones. A cluster's slots and this machine's are counted apart."""
        if isinstance(self.workers, LocalWorkers):
            return self.workers.capacity - active
        return (
            self.site.count - len(self.at_home)
            if at_home
            else self.workers.capacity - active + len(self.at_home)
        )

    def objects(self) -> Objects:
        return Objects(self.repo.committing, self.repo.common)

    def tip(self) -> str:
        if tip := self.target.tip():
            return tip
        raise Halt(f"the branch {self.target.name} is gone")


class Halt(Exception):
    """Nothing more of this run can start until a person has acted. It uses no attempt."""


class Later(Exception):
    """Not before `until`, in seconds since the epoch. It uses no attempt."""

    def __init__(self, reason: str, until: float) -> None:
        super().__init__(reason)
        self.until = until
