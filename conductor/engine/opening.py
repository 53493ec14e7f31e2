"""Opening a run, new or old, without repeating what is on the target or in the queue."""

import contextlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conductor.cluster.options import chosen
from conductor.config.resolver import Config, SettingsFiles, choose_target, resolve
from conductor.config.role_names import canonical
from conductor.config.settings import Settings
from conductor.config.sources import local_files
from conductor.engine import preflight
from conductor.errors import ConductorError
from conductor.git import branches, trailers
from conductor.git.repository import Repo
from conductor.plan.model import Plan, Workstream
from conductor.state import limits, runs, status
from conductor.state.runs import Header, MissingRun, Run
from conductor.steps.context import place_queue, site_of
from conductor.text import listing
from conductor_queue.locks import Lock, is_held, lock
from conductor_queue.ticket import Outcome
from conductor_workers.agent import Agent
from conductor_workers.job import LocalWorkers


@dataclass(frozen=True)
class Proposal:
    """A run that could start. Making one changes nothing."""

    repo: Repo
    plan: Plan
    config: Config
    header: Header
    landed: dict[str, str]
    """The workstreams that are already on the target, with their commits."""
    agents: list[Agent]
    warnings: list[str]
    cluster: str = ""
    """Its machines, once they have been checked."""

    @property
    def settings(self) -> Settings:
        return self.config.settings

    def checked(self) -> "Proposal":
        """With its agents' CLIs found and their models filled in."""
        here, settings = LocalWorkers(site_of(self.repo, self.settings)), self.settings
        if not self.header.options.get("cluster"):
            return replace(self, agents=preflight.check_agents(here, settings, self.agents))
        from conductor.cluster.machines import Roster

        working = {canonical(each.role) for each in self.plan.workstreams if each.role}
        agents = preflight.check_agents(
            here, settings, [each for each in self.agents if each.role not in working]
        )
        with contextlib.closing(Roster(self.repo, self.header, settings)) as roster:
            warnings = [*self.warnings, *roster.muster()]
            agents += preflight.check_agents(
                roster, settings, [each for each in self.agents if each.role in working]
            )
            return replace(self, agents=agents, warnings=warnings, cluster=roster.describe())


def propose(
    repo: Repo, plan: Plan, header: Header, earlier: SettingsFiles | None = None
) -> Proposal:
    """`header` holds the command line, and for a run that is taken up again its target and base."""
    named = header.target or header.flags.get("target") or plan.overrides.get("target")
    target = choose_target(repo, named, repo.current_branch())
    config = resolve(
        local_files(repo, target),
        plan=plan.overrides,
        flags=header.flags,
        default_model=header.options.get("default_model"),
        earlier=earlier,
    )
    settings = config.settings
    may_create = "target" in header.flags and not header.base
    tip = branches.tip_or_start(repo, target, may_create)
    header = replace(header, target=target, base=header.base or tip, goal=plan.goal)
    past = (
        trailers.history_since(repo.git, tip, [header.base])
        if header.options.get("fresh")
        else trailers.whole_history(repo.git, tip)
    )
    landed = {
        each.id: past.sources[each.source]
        for each in plan.workstreams
        if each.source in past.sources
    }
    to_run = [each.id for each in plan.workstreams if each.id not in landed]
    agents = preflight.roles_of(config, preflight.roles_named(plan, settings, to_run))
    warnings = [
        *config.warnings,
        *preflight.check_git(repo, tip),
        *preflight.budget_warnings(settings, agents),
    ]
    return Proposal(repo, plan, config, header, landed, agents, warnings)


def tick(header: Header, landed: list[Workstream]) -> None:
    if header.options.get("mark_done") and header.source:
        from conductor.plan.importers.checklist import mark_done

        mark_done(Path(header.source), {workstream.source for workstream in landed})


def refuse_if_landed(proposal: Proposal) -> None:
    if len(proposal.landed) == len(proposal.plan.workstreams):
        tick(proposal.header, proposal.plan.workstreams)
        message = f"every workstream of this plan has already landed on {proposal.header.target}"
        raise ConductorError(message, "To do them all again, add --fresh.")


def begin(proposal: Proposal, planning: Run | None = None) -> tuple[Run, Lock]:
    """`planning` made its plan, and counts toward its cost and budget."""
    repo = proposal.repo
    repo.spool.contents()  # State of a newer format is refused before anything is written.
    with lock(repo.state / "locks/start"):
        _refuse_double(proposal, None)
        branches.create_if_missing(repo, proposal.header.target, proposal.header.base)
        run = runs.new(repo)
        run.save(proposal.header, proposal.config, proposal.plan)
        claim = run.claim()
    _take_up(run, proposal)
    if planning:
        planning.refresh()
        run.record(
            "planned", launches=[vars(launch) for launch in planning.tally.launches.values()]
        )
        if planning.tally.request:
            run.record(planning.tally.request)
    return run, claim


def reopen(run: Run, flags: dict[str, Any], options: dict[str, Any] | None = None) -> Proposal:
    """For a run that the caller has claimed. The settings files are read again: they may be what was mended."""
    header = replace(
        run.header,
        flags={**run.header.flags, **flags},
        options=options or chosen(run.header.options),
    )
    proposal = propose(run.repo, run.plan, header, run.config.files)
    if header.options.get("cluster"):
        proposal = proposal.checked()
    _refuse_double(proposal, run)
    run.save(proposal.header, proposal.config)
    for id, progress in list(run.tally.workstreams.items()):
        if progress.verdict and progress.verdict.environment:
            run.record("continued", id=id)
            if (
                aside := run.repo.spool.contents().aside.get(progress.ticket or "")
            ) and aside.kind == "failed":
                run.repo.spool.settle([replace(aside, kind="red")])
    _take_up(run, proposal)
    return proposal


def _refuse_double(proposal: Proposal, own: Run | None) -> None:
    sources = {each.source for each in proposal.plan.workstreams}
    for other in runs.every(proposal.repo):
        if (
            is_held(other.folder / "lock")
            and (own is None or other.id != own.id)
            and other.header.target == proposal.header.target
        ):
            done = {row.id for row in status.rows(other) if row.state in status.DONE}
            if shared := [
                id
                for id, each in other.workstreams.items()
                if each.source in sources and id not in done
            ]:
                hint = "Follow it with `conductor wait`, or end it with `conductor stop`."
                raise ConductorError(
                    f"run {other.id} is already at work on {listing(shared)}", hint
                )


def _take_up(run: Run, proposal: Proposal) -> None:
    repo = run.repo
    place_queue(repo, run.settings)
    limits.forget(repo)
    run.record("opened")
    states = {row.id: row.state for row in status.rows(run)} if run.tally.workstreams else {}
    queue = repo.spool.contents()
    own = {progress.ticket for progress in run.tally.workstreams.values()}
    earlier = {
        t.workstream: t
        for t in queue.tickets()
        if t.target == run.header.target and t.id not in own
    }
    for id, workstream in run.workstreams.items():
        if id in proposal.landed:
            if states.get(id) not in status.DONE:
                reason = f"skipped: it is already on {run.header.target}"
                run.record(
                    "verdict", id=id, state="landed", reason=reason, commit=proposal.landed[id]
                )
        elif (
            (ticket := earlier.get(id))
            and states.get(id, "waiting") in ("waiting", "blocked")
            and run.of(id).ticket not in {*queue.waiting, *queue.aside}
            and _same_workstream(run, workstream, ticket.run, ticket.source)
        ):
            viable = ticket.id in queue.waiting or queue.aside[ticket.id].kind in (
                "unapproved",
                "conflict",
            )
            before = _earlier(run, ticket.run).get(id)
            same = ticket.source == workstream.source and (
                before is None or before.verify == workstream.verify
            )
            if viable and same and not run.header.options.get("fresh"):
                run.record("queued", id=id, ticket=ticket.id, head=ticket.head)
                repo.spool.add(replace(ticket, run=run.id))
            else:
                repo.spool.settle([Outcome(ticket, "superseded", f"run {run.id} started it again")])


def _earlier(run: Run, other: str | None) -> dict[str, Workstream]:
    with contextlib.suppress(MissingRun):
        return Run(run.repo, other).workstreams if other else {}
    return {}


def _same_workstream(run: Run, workstream: Workstream, other: str | None, source: str) -> bool:
    """The same task, or the same id in the same plan file."""
    try:
        same_file = (
            bool(other and run.header.source)
            and Run(run.repo, other or "").header.source == run.header.source
        )
    except MissingRun:
        same_file = False
    return source == workstream.source or same_file
