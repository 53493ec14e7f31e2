"""Which workers can run which role. The calls that ask workers block."""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from conductor.cluster.connection import Connection
from conductor.cluster.worker import Worker, classify
from conductor.errors import ConductorError
from conductor.text import listing, unique
from conductor_workers.agent import Agent, Unusable
from conductor_workers.remote import dask_task
from conductor_workers.remote.dask_task import Ability

CHECK_SECONDS = 300
MOST_SECONDS_BETWEEN_CHECKS = 10

AgentConfig = dict[str, bytes]
"""The agent CLIs' committed config files, by path."""
Answers = dict[Worker, Ability | Unusable]
"""A worker that was out of reach has no entry."""


class _Key(NamedTuple):
    """What stays the same in all of a role's jobs. Its model and its budget do not."""

    role: str
    runner: str
    command: str | None


@dataclass
class _Role:
    agent: Agent
    config: AgentConfig
    needs_program: bool
    """For a role that is a command. A program that no machine has may come from `setup`."""
    answers: Answers = field(default_factory=dict)
    priced: set[tuple[Worker, str | None]] = field(default_factory=set)
    """Each worker with a model whose cost it reports. Finding that out can take seconds."""
    refusals_since: float = field(default_factory=time.monotonic)

    def add(self, answers: Answers) -> None:
        for worker, answer in answers.items():
            if self.needs_program and isinstance(answer, Ability) and answer.missing_program:
                self.answers[worker] = Unusable(f"`{answer.missing_program}` is not on PATH")
            else:
                self.answers[worker] = answer

    def is_run_by(self, worker: Worker) -> bool:
        return isinstance(self.answers.get(worker), Ability)

    def warnings(self, workers: Collection[Worker]) -> list[str]:
        """Say which of these workers get none of its jobs, and why."""
        warnings = []
        for worker in workers:
            answer = self.answers.get(worker)
            if isinstance(answer, Unusable):
                name = worker.machine_name
                warnings.append(f"{name} gets no jobs of the role {self.agent.role}: {answer}")
        return warnings


class Roles:
    """The roles that have been checked, with each worker's answer."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        # Other threads change these and their answers, so only copies are iterated over.
        self._roles: dict[_Key, _Role] = {}
        self._given_warnings: set[str] = set()

    def check(self, agent: Agent, config: AgentConfig, workers: Collection[Worker]) -> Agent:
        """Return the agent with the model that all able machines agree on, or raise Unusable."""
        answers = self._ask(workers, agent, config, priced=False)
        abilities = self._at_least_one_ability(agent, answers)
        models = {worker.machine_name: each.agent.model for worker, each in abilities.items()}
        if len(set(models.values())) > 1:
            choices = ", ".join(f"{model} on {name}" for name, model in models.items())
            raise Unusable(
                f"the machines would choose different models ({choices}). "
                "Set `model` in conductor.toml."
            )
        checked = next(iter(abilities.values())).agent
        needs_program = any(not ability.missing_program for ability in abilities.values())
        role = _Role(checked, config, needs_program)
        role.add(answers)
        self._roles[_key_of(agent)] = role
        return checked

    def reports_cost(self, agent: Agent, workers: Collection[Worker]) -> bool:
        """Return whether every machine that can run a checked agent reports its cost."""
        role = self._roles[_key_of(agent)]
        # With none left that can run it, the others' answers say why.
        asked = self.able_workers(agent, workers) or workers
        if asked and all((worker, agent.model) in role.priced for worker in asked):
            return True
        answers = self._ask(asked, agent, role.config, priced=True)
        abilities = self._at_least_one_ability(agent, answers)
        for worker, ability in abilities.items():
            if ability.reports_cost:
                role.priced.add((worker, agent.model))
        return all(ability.reports_cost for ability in abilities.values())

    def is_checked(self, agent: Agent) -> bool:
        return _key_of(agent) in self._roles

    def able_workers(self, agent: Agent, workers: Collection[Worker]) -> list[Worker]:
        """Return those that have said that they can run a checked agent."""
        return list(filter(self._roles[_key_of(agent)].is_run_by, workers))

    def count_for(self, worker: Worker) -> int:
        """Return how many of the roles a worker can run."""
        return sum(role.is_run_by(worker) for role in self._all())

    def warnings(self, workers: Collection[Worker]) -> list[str]:
        return unique(warning for role in self._all() for warning in role.warnings(workers))

    def new_warnings(self, agent: Agent, workers: Collection[Worker]) -> list[str]:
        """As `warnings`, for one checked agent. Each is returned only once."""
        warnings = unique(self._roles[_key_of(agent)].warnings(workers))
        new = [warning for warning in warnings if warning not in self._given_warnings]
        self._given_warnings.update(new)
        return new

    def has_questions_for(self, worker: Worker) -> bool:
        """True for one that has joined, was out of reach, or has to be asked again."""
        return any(worker not in role.answers for role in self._all())

    def ask_open_questions(self, worker: Worker) -> list[str]:
        """Ask a worker about the roles for which it has no answer, and return warnings."""
        warnings = []
        for role in self._all():
            if worker not in role.answers:
                role.add(self._ask([worker], role.agent, role.config, priced=False))
                warnings += self.new_warnings(role.agent, [worker])
        return warnings

    def forget(self, worker: Worker) -> None:
        """It may come back with other programs."""
        for role in self._all():
            role.answers.pop(worker, None)

    def forget_old_refusals(self, agent: Agent) -> None:
        """Have the machines that could not run it asked again. Its CLI may be installed by now."""
        role = self._roles[_key_of(agent)]
        # A job waits for a worker only as long as the timeout, which must hold another check.
        interval = min(MOST_SECONDS_BETWEEN_CHECKS, self._connection.timeout / 3)
        if time.monotonic() - role.refusals_since < interval:
            return
        role.refusals_since = time.monotonic()
        for worker, answer in list(role.answers.items()):
            if isinstance(answer, Unusable):
                role.answers.pop(worker, None)

    def _all(self) -> list[_Role]:
        return list(self._roles.values())

    def _ask(
        self, workers: Collection[Worker], agent: Agent, config: AgentConfig, priced: bool
    ) -> Answers:
        addresses = [worker.address for worker in workers]
        replies = self._connection.call_in_thread(
            addresses, CHECK_SECONDS, dask_task.check, agent, config, priced
        )
        answers: Answers = {}
        for worker in workers:
            reply = replies[worker.address]
            if isinstance(reply, BaseException):
                reply = classify(reply)
            if isinstance(reply, Ability | Unusable):
                answers[worker] = reply
        return answers

    def _at_least_one_ability(self, agent: Agent, answers: Answers) -> dict[Worker, Ability]:
        if not answers:
            raise ConductorError(f"no worker of the cluster at {self._connection.address} answers")
        abilities = {worker: each for worker, each in answers.items() if isinstance(each, Ability)}
        if not abilities:
            raise Unusable(f"no machine can run the role {agent.role}. {_reasons(answers)}")
        return abilities


def _key_of(agent: Agent) -> _Key:
    return _Key(agent.role, agent.runner, agent.command)


def _reasons(answers: Answers) -> str:
    """Give each reason once, after the machines that it holds for."""
    names_by_reason: dict[str, set[str]] = {}
    for worker, answer in answers.items():
        names_by_reason.setdefault(str(answer), set()).add(worker.machine_name)
    lines = [f"On {listing(sorted(names))}: {reason}" for reason, names in names_by_reason.items()]
    return "\n".join(lines)
