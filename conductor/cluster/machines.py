"""Which of the cluster's workers can take jobs, and what they can run. Calls block."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from platform import node
from typing import Any

from conductor.cluster.connection import Link, words
from conductor.cluster.transfer import public_url
from conductor.config.settings import Settings
from conductor.errors import ConductorError
from conductor.git.committed import read_file
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing.remote.remote import Remote
from conductor.landing.screen import secrets_in
from conductor.state.run import Header
from conductor.text import listing, plural
from conductor_workers.agent import Agent, Unusable
from conductor_workers.git import GitError
from conductor_workers.remote import clone, dask_task
from conductor_workers.runners import cli_runners

DISTRIBUTION = "worktree-conductor"
CHECK_SECONDS = 300


@dataclass(frozen=True)
class Member:
    """A Dask worker that has passed the checks."""

    address: str
    name: str
    machine: str
    threads: int


class Roster:
    def __init__(self, repo: Repo, header: Header, settings: Settings) -> None:
        self.remote = Remote(repo, header.options.remote or "")
        author = re.findall(r"(.*) <(.*)>", repo.committing("var", "GIT_AUTHOR_IDENT"))[0]
        kind = repo.git("rev-parse", "--show-object-format")
        self.origin = clone.Origin(
            public_url(self.remote), kind, author, settings.worktree_prefix, secrets_in
        )
        tip = repo.tip(header.target) or header.base
        config_files = [name for runner in cli_runners() for name in runner.config_files]
        self._project = {
            name: text
            for name in config_files
            if (text := read_file(Objects(repo.git, repo.common), tip, name))
        }
        self._needed: set[Agent] = set()
        self._names: dict[str, str] = {}
        self.members: dict[str, Member] = {}
        self.link = Link(header.options.cluster or "", settings.cluster_timeout_seconds)

    def admit_workers(self) -> list[str]:
        """Admit the workers that are there at the start. Raises for one that is unfit; returns warnings."""
        fit, unfit = self.examine(self.link.workers())
        self.members = fit
        if wrong := [f"{name}: {error}" for name, error in unfit if isinstance(error, Unusable)]:
            raise ConductorError(
                "\n".join(dict.fromkeys(wrong)), "Mend that, or take the worker out of the cluster."
            )
        if not fit:
            hint = f"Start one on each machine: dask worker {self.link.address} --nthreads 5"
            raise ConductorError(
                f"the cluster at {self.link.address} has no workers{' that answer' * bool(unfit)}",
                hint,
            )
        return [f"{name} is left out: {words(error)}" for name, error in unfit]

    def examine(
        self, listed: dict[str, dict[str, Any]]
    ) -> tuple[dict[str, Member], list[tuple[str, BaseException]]]:
        """The workers that are fit, by address, and the others' names with what is wrong."""
        names, unfit, patience = {address: address for address in listed}, [], self.link.patience

        def passed(answers: dict[str, Any]) -> dict[str, Any]:
            for address, answer in answers.items():
                if isinstance(answer, BaseException):
                    unfit.append((names.pop(address), _judged(answer)))
            return {address: answers[address] for address in names}

        # These two come from the standard library, so a worker can answer whatever conductor it has.
        for address, host in passed(self.link.each(names, patience, node)).items():
            given = listed[address]["name"]
            names[address] = given if isinstance(given, str) and given != address else host
        own = metadata.version(DISTRIBUTION)
        for address, version in passed(
            self.link.each(names, patience, metadata.version, DISTRIBUTION)
        ).items():
            if version != own:
                unfit.append(
                    (names.pop(address), Unusable(f"it has conductor {version}, and this is {own}"))
                )
        for agent in list(self._needed):
            passed(self.on(names, CHECK_SECONDS, dask_task.check, agent, self._project, False))
        ids = passed(self.on(names, 2 * patience, clone.introduce, self.origin, patience))
        for address, id in ids.items():
            taken = names[address] in (node(), *self._names.values())
            self._names.setdefault(id, f"{names[address]}-{id[:4]}" if taken else names[address])
        return {
            at: Member(at, self._names[id], id, listed[at]["nthreads"]) for at, id in ids.items()
        }, unfit

    def on(self, workers: Iterable[str], timeout: float, *call: Any) -> dict[str, Any]:
        return self.link.each(list(workers), timeout, dask_task.in_thread, *call)

    @property
    def slots(self) -> int:
        threads = Counter[str]()
        for member in self.members.values():
            threads[member.machine] += member.threads
        return sum(min(count, clone.SLOTS) for count in threads.values())

    def describe(self) -> str:
        names = sorted({member.name for member in self.members.values()})
        return f"{plural(self.slots, 'slot')} on {plural(len(names), 'machine')} ({listing(names)})"

    def close(self) -> None:
        self.link.close()

    def check(self, agent: Agent) -> Agent:
        found = {name: checked for name, (checked, _) in self._ask(agent, priced=False).items()}
        if len(set(found.values())) > 1:
            choices = ", ".join(f"{checked.model} on {name}" for name, checked in found.items())
            raise Unusable(
                f"the machines would choose different models ({choices}). Set `model` in conductor.toml."
            )
        self._needed.add(checked := next(iter(found.values())))
        return checked

    def reports_cost(self, agent: Agent) -> bool:
        return all(priced for _, priced in self._ask(agent, priced=True).values())

    def _ask(self, agent: Agent, priced: bool) -> dict[str, tuple[Agent, bool]]:
        members, found = self.members, {}
        for address, answer in self.on(
            members, CHECK_SECONDS, dask_task.check, agent, self._project, priced
        ).items():
            if not isinstance(answer, BaseException):
                found[members[address].name] = answer
            elif isinstance(error := _judged(answer), Unusable):
                raise Unusable(f"{members[address].name}: {error}")
        if not found:
            raise ConductorError(f"no worker of the cluster at {self.link.address} answers")
        return found


def _judged(error: BaseException) -> BaseException:
    """`Unusable` if the worker answered and is unfit, as opposed to being out of reach."""
    if isinstance(error, metadata.PackageNotFoundError):
        return Unusable("conductor is not installed in its Python environment")
    if isinstance(error, GitError):
        return Unusable(f"it cannot use the remote with its own login: {words(error)}")
    silent = isinstance(error, OSError) and not error.filename
    return error if silent or isinstance(error, Unusable) else Unusable(words(error))
