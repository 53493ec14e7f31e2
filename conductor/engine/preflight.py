"""What is settled and checked before a run starts, so that it does not fail ten minutes in."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from conductor import cluster
from conductor.agents.roles import Role, find_role, load_roles
from conductor.config.resolver import Config, choose_target, resolve
from conductor.config.role_names import canonical
from conductor.config.settings import Layer, Settings
from conductor.config.settings_files import SettingsFiles
from conductor.config.sources import local_files
from conductor.config.sparse_checkout import left_out_warnings, refuse_missing_folders
from conductor.engine.git_checks import check_git
from conductor.engine.guessing import guess_settings
from conductor.engine.sandbox_checks import confines_whole_run, unprotected_folders
from conductor.errors import ConductorError
from conductor.git import branches
from conductor.git.history import history_since
from conductor.git.repository import Repo
from conductor.git.upstream import behind_warnings
from conductor.landing.remote.remote import Remote
from conductor.plan.model import Plan, Workstream
from conductor.plan.skipping import sort_out
from conductor.plan.verify_checks import broken_verifies
from conductor.state.landings import read_landings
from conductor.state.queue_folder import open_spool
from conductor.state.run import Header
from conductor.state.slots import local_workers
from conductor.steps import budget
from conductor.text import near, plural
from conductor_workers.agent import Agent
from conductor_workers.job import Machines


@dataclass(frozen=True)
class PreparedRun:
    """A run that could start. Preparing one changes nothing."""

    repo: Repo
    plan: Plan
    config: Config
    header: Header
    landed: dict[str, str]
    """The workstreams that are skipped because they are on the target, with their commits."""
    landed_before: set[str]
    """Those that are on the target, but have a dependency that is newer or has yet to run."""
    agents: list[Agent]
    warnings: list[str]
    cluster_description: str = ""

    @property
    def is_confined(self) -> bool:
        """Whether the sandbox covers all of it. An agent's may still cover the architect."""
        return confines_whole_run(self.config.settings, self.plan.workstreams)


def resolve_run(
    repo: Repo,
    header: Header,
    plan_settings: Layer,
    earlier: SettingsFiles | None,
    has_agents: bool,
) -> tuple[Config, str]:
    """Work out a run's config, which names its target, and that target's tip.

    `header` holds the command line. For a run that is opened again, it also has the target.
    """
    named = header.target or header.flags.get("target") or plan_settings.get("target")
    target = choose_target(repo, named, repo.current_branch())
    tip = repo.tip(target)
    start = None if tip else _start_of_pull_request(repo, header)
    config = resolve(
        local_files(repo, target, start),
        plan=plan_settings,
        flags=header.flags,
        default_model=header.options.default_model,
        earlier=earlier,
        guess=partial(guess_settings, repo, header, tip or start, plan_settings, earlier)
        if has_agents
        else dict,
    )
    may_create = "target" in header.flags and not header.base
    return config, start or branches.tip_or_start(repo, target, may_create)


def _start_of_pull_request(repo: Repo, header: Header) -> str | None:
    """The tip of its base, as last fetched. None for any other run."""
    destination = header.destination
    if destination is None:
        return None
    remote = Remote(repo, destination.remote)
    return repo.git.commit_at(remote.copy_of(f"refs/heads/{destination.base}"))


def _unpushed_warnings(repo: Repo, header: Header, tip: str) -> list[str]:
    destination = header.destination
    local_tip = repo.tip(destination.base) if destination else None
    if destination is None or local_tip is None or repo.tip(header.target):
        return []
    count = int(repo.git("rev-list", "--count", local_tip, f"^{tip}", "--"))
    if not count:
        return []
    return [
        f"your {destination.base} has {plural(count, 'commit')} that {destination.remote} lacks, "
        "which neither the workers nor the pull request get"
    ]


def prepare_run(
    repo: Repo, plan: Plan, header: Header, earlier: SettingsFiles | None = None
) -> PreparedRun:
    """`earlier` is what the settings files said when the run was last opened."""
    has_agents = any(workstream.role for workstream in plan.workstreams)
    config, tip = resolve_run(repo, header, plan.overrides, earlier, has_agents)
    assert config.settings.target
    refuse_missing_folders(repo, config.settings, tip)
    header = replace(header, target=config.settings.target, base=header.base or tip, goal=plan.goal)
    if header.options.fresh:
        history = history_since(repo.git, tip, [header.base])
    else:
        history = read_landings(repo, open_spool(repo), tip, None, plan.workstreams)
    earlier_work = sort_out(plan, history.sources)
    landed = {}
    to_run = []
    for workstream in plan.workstreams:
        if workstream.id in earlier_work.skipped:
            landed[workstream.id] = history.sources[workstream.source]
        elif workstream.id not in earlier_work.undecided:
            to_run.append(workstream)
    landed_before = earlier_work.undecided | earlier_work.outdated

    agents = agents_for(config, _needed_roles(to_run, config.settings))
    warnings = [
        *config.warnings,
        *check_git(repo, tip),
        *left_out_warnings(repo, config.settings, tip),
        *behind_warnings(repo, header.target),
        *_unpushed_warnings(repo, header, tip),
        *budget.late_usage_warnings(config.settings, agents),
    ]
    if not header.options.cluster:
        warnings += broken_verifies(to_run)
    if confines_whole_run(config.settings, plan.workstreams):
        warnings += unprotected_folders(repo, config.settings)
    return PreparedRun(repo, plan, config, header, landed, landed_before, agents, warnings)


def with_checked_agents(prepared: PreparedRun) -> PreparedRun:
    """Find each agent's CLI on the machines where it will run, and fill in its model."""
    settings = prepared.config.settings
    this_machine = local_workers(prepared.repo, settings)
    if prepared.is_confined:
        this_machine.check_sandbox()
    if not prepared.header.options.cluster:
        return replace(prepared, agents=check_agents(this_machine, settings, prepared.agents))

    workstreams = prepared.plan.workstreams
    worker_roles = {canonical(workstream.role) for workstream in workstreams if workstream.role}
    workers = [agent for agent in prepared.agents if agent.role in worker_roles]
    others = [agent for agent in prepared.agents if agent.role not in worker_roles]
    agents = check_agents(this_machine, settings, others)
    with cluster.connect(prepared.repo, prepared.header, settings) as machines:
        warnings = prepared.warnings + machines.admit_workers()
        if prepared.is_confined:
            machines.check_sandbox()
        agents += check_agents(machines, settings, workers)
        warnings += machines.role_warnings()
        description = machines.describe()
    return replace(prepared, agents=agents, warnings=warnings, cluster_description=description)


def agents_for(config: Config, needed_by: Mapping[str, str]) -> list[Agent]:
    """Look roles up. `needed_by` says for each who needs it, for the error."""
    if not needed_by:
        return []
    roles = load_roles(config)
    _refuse_misspelt_escalation(config.settings, roles)
    agents = []
    for name, user in needed_by.items():
        try:
            agent = find_role(roles, name).agent
        except ConductorError as error:
            raise ConductorError(f"{user}: {error}", error.hint) from None
        if agent not in agents:
            agents.append(agent)
    return agents


def check_agents(machines: Machines, settings: Settings, agents: list[Agent]) -> list[Agent]:
    checked = [machines.check(agent) for agent in agents]
    for agent in checked:
        if settings.budget_usd and not machines.reports_cost(agent):
            hint = "Use budget_tokens, or a runner and model that report their cost."
            raise ConductorError(budget.no_cost_message(agent), hint)
    return checked


def _needed_roles(workstreams: list[Workstream], settings: Settings) -> dict[str, str]:
    needed_by = {}
    for workstream in workstreams:
        if workstream.role:
            needed_by[workstream.role] = f"workstream {workstream.id}"
    if needed_by and settings.review:
        needed_by["reviewer"] = "review"
    return needed_by


def _refuse_misspelt_escalation(settings: Settings, roles: Mapping[str, Role]) -> None:
    """A role that is only disabled is skipped, so only a near miss is taken for a mistake."""
    if "escalation" not in settings.model_fields_set:
        return
    for name in [*settings.escalation, *settings.escalation.values()]:
        suggestion = near(name, roles)
        if canonical(name) not in roles and suggestion:
            raise ConductorError(f"escalation names the unknown role `{name}`{suggestion}")
