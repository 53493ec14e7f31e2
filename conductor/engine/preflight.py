"""What is settled and checked before a run starts, so that it does not fail ten minutes in."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping

from conductor.agents.roles import find_role, load_roles
from conductor.config.resolver import Config
from conductor.config.role_names import canonical
from conductor.config.settings import Settings
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.plan.model import Plan
from conductor.steps.launch import no_cost
from conductor.text import near
from conductor_workers.agent import Agent
from conductor_workers.job import Machines
from conductor_workers.runners import runner_class


def roles_of(config: Config, names: Mapping[str, str]) -> list[Agent]:
    """`names` maps each role to who needs it."""
    settings = config.settings
    roles = load_roles(config) if names else {}
    agents = []
    for name in (
        [*settings.escalation, *settings.escalation.values()]
        if "escalation" in settings.model_fields_set
        else ()
    ):
        if roles and canonical(name) not in roles and (suggestion := near(name, roles)):
            raise ConductorError(f"escalation names the unknown role `{name}`{suggestion}")
    for name, needed_by in names.items():
        try:
            agents.append(find_role(roles, name).agent)
        except ConductorError as error:
            raise ConductorError(f"{needed_by}: {error}", error.hint) from None
    return list(dict.fromkeys(agents))


def roles_named(plan: Plan, settings: Settings, ids: Iterable[str] | None = None) -> dict[str, str]:
    wanted = None if ids is None else set(ids)
    names = {
        each.role: f"workstream {each.id}"
        for each in plan.workstreams
        if each.role and (wanted is None or each.id in wanted)
    }
    return names | ({"reviewer": "review"} if names and settings.review else {})


def check_agents(machines: Machines, settings: Settings, agents: list[Agent]) -> list[Agent]:
    checked = [machines.check(agent) for agent in agents]
    if settings.budget_usd and (
        blind := next((each for each in checked if not machines.reports_cost(each)), None)
    ):
        raise ConductorError(
            no_cost(blind), "Use budget_tokens, or a runner and model that report their cost."
        )
    return checked


def budget_warnings(settings: Settings, agents: list[Agent]) -> list[str]:
    late = []
    for agent in agents:
        if settings.budget_tokens and not runner_class(agent.runner).reports_tokens_live:
            late.append(("budget_tokens", agent))
    for agent in agents:
        if settings.budget_usd and not runner_class(agent.runner).reports_cost_live:
            late.append(("budget_usd", agent))
    return [
        f"{budget} cannot stop {agent.role} midway: "
        f"{agent.runner} reports usage only at the end, if at all"
        for budget, agent in late
    ]


def check_git(repo: Repo, tip: str) -> list[str]:
    """Raises for what would stop every job, and returns warnings."""
    version = repo.git("version")
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < (2, 39):
        raise ConductorError(f"conductor needs git 2.39 or later, and found {version}")
    found = repo.git.maybe(
        "config", "-z", "--get-regexp", r"^(filter\..*\.(process|smudge|clean)|core\.hookspath)$"
    )
    config = dict(entry.partition("\n")[::2] for entry in (found or "").split("\0")[:-1])
    hooks = config.pop("core.hookspath", "")
    for key, command in config.items():
        name, program = key.split(".", 1)[1].rpartition(".")[0], _program(command)
        if (
            program
            and repo.git.maybe("grep", "-qwF", f"filter={name}", tip, "--", "*.gitattributes")
            is not None
        ):
            raise ConductorError(
                f"the git filter `{name}` needs `{program}`, which is not on PATH",
                "Install it first.",
            )
    relative = hooks and not os.path.isabs(os.path.expanduser(hooks))
    if relative and repo.git.maybe("cat-file", "-e", f"{tip}:{os.path.normpath(hooks)}") is None:
        return [
            f"the hooks in {hooks} are not committed, so they run in worktrees only if `setup` installs them"
        ]
    return []


def _program(command: str) -> str | None:
    """The program that a filter's command starts, if that is plain to see and it is missing."""
    try:
        word = shlex.split(command)[0]
    except (ValueError, IndexError):
        return None
    plain = re.fullmatch(r"/[\w./ -]+|[\w.-]+", word) and word not in (
        "exit",
        "exec",
        "if",
        "cd",
        "command",
        "eval",
    )
    return word if plain and not shutil.which(word) else None
