"""Checks of a repository against its settings: the target, escalation and the gates."""

from collections.abc import Iterator, Mapping

from conductor.agents.roles import Role
from conductor.commands.doctor_checks.finding import Finding, failure_from
from conductor.config.role_names import canonical
from conductor.config.settings import Settings
from conductor.config.sparse_checkout import refuse_missing_folders
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.text import listing, plural, unique
from conductor_workers.process import job_environment
from conductor_workers.programs import missing_program
from conductor_workers.shell_commands import simple_commands, words_of


def check_project(repo: Repo, settings: Settings, roles: Mapping[str, Role]) -> Iterator[Finding]:
    yield from _check_target(repo, settings.target)
    yield from _check_sparse_checkout(repo, settings)
    yield from _check_escalation(settings, roles)
    yield _check_gates(settings)


def _check_target(repo: Repo, target: str | None) -> Iterator[Finding]:
    if target and not repo.tip(target):
        message = f"there is no branch `{target}`"
        yield Finding("target", "fail", message, "Create it, or change `target`.")
    if not target and not repo.git.commit_of("HEAD"):
        yield Finding("target", "fail", "this branch has no commit yet", "Make a first commit.")


def _check_sparse_checkout(repo: Repo, settings: Settings) -> Iterator[Finding]:
    if not settings.sparse_checkout:
        return
    tip = repo.tip(settings.target) if settings.target else repo.git.commit_of("HEAD")
    if tip is None:
        return
    try:
        refuse_missing_folders(repo, settings, tip)
    except ConductorError as error:
        yield failure_from("settings", error, "Change it.")


def _check_escalation(settings: Settings, roles: Mapping[str, Role]) -> Iterator[Finding]:
    if "escalation" not in settings.model_fields_set:
        return
    successors = {canonical(name) for name in settings.escalation.values()}
    for name in sorted(successors - roles.keys()):
        message = f"`escalation` leads to `{name}`, which is not a role"
        yield Finding("settings", "warn", message, "Change it.")


def _check_gates(settings: Settings) -> Finding:
    if not settings.gates:
        remedy = "Run `conductor init`, or set `gates`."
        return Finding("gates", "warn", "none, so work lands untested", remedy)

    env = job_environment()
    commands = filter(None, [settings.setup, *settings.gate_commands])
    missing = sorted({missing_program(command, env) or "" for command in commands} - {""})
    if missing:
        remedy = (
            "Install it, or have `setup` put it in the worktree and call it by path. "
            "No virtualenv is active there."
        )
        return Finding("gates", "fail", f"not on PATH: {listing(missing)}", remedy)
    programs = unique(map(_first_program, settings.gate_commands))
    count = plural(len(settings.gate_commands), "gate")
    return Finding("gates", "ok", f"{count}, using {listing(programs)}")


def _first_program(command: str) -> str:
    """Return a command's first program, without variables or arguments, which may be secrets."""
    for words in map(words_of, simple_commands(command)):
        if words and words[0] != "cd":
            return words[0]
    return "sh"
