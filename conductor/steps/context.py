"""What a step works with."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from conductor.agents.roles import Role, find_role, load_roles
from conductor.config.resolver import Config
from conductor.config.settings import Settings
from conductor.errors import Halt
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing.outcomes import Outcomes
from conductor.landing.target import Target
from conductor.state.run import Run
from conductor_queue.spool import Spool
from conductor_workers.agent import Agent
from conductor_workers.job import Workers

if TYPE_CHECKING:
    from conductor_workers.local_workers import LocalWorkers


class Later(Exception):
    """The step cannot start before `until`, in seconds since the epoch. It uses no attempt."""

    def __init__(self, reason: str, until: float) -> None:
        super().__init__(reason)
        self.until = until


@dataclass(frozen=True)
class StepContext:
    """One run's work on one target."""

    run: Run
    config: Config
    target: Target
    spool: Spool
    outcomes: Outcomes
    local_workers: "LocalWorkers"
    """For the roles that plan, review and resolve, which always run on this machine."""
    workers: Workers
    """For workstreams: a cluster, or else the same."""
    checked_agents: dict[tuple[str, Agent], Agent] = field(default_factory=dict)
    """A cache of `Workers.check`, by the workers' name."""

    @property
    def repo(self) -> Repo:
        return self.run.repo

    @property
    def settings(self) -> Settings:
        return self.config.settings

    @cached_property
    def roles(self) -> dict[str, Role]:
        return load_roles(self.config)

    def role(self, name: str) -> Role:
        return find_role(self.roles, name)

    def open_objects(self) -> Objects:
        return Objects(self.repo.committing, self.repo.common)

    def tip(self) -> str:
        tip = self.target.tip()
        if tip is None:
            raise Halt(f"the branch {self.target.name} is gone")
        return tip
