"""What stands between this machine and a run, each finding with its remedy."""

import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from conductor.agents.roles import Role, find_role, load_roles
from conductor.config.resolver import resolve_here
from conductor.config.role_names import canonical
from conductor.config.settings import Settings
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.opencode import installer, pack
from conductor.text import listing, near, plural
from conductor_queue.files import NewerFormat
from conductor_workers import ask
from conductor_workers.agent import Agent, Unusable
from conductor_workers.git import Git
from conductor_workers.process import job_environment
from conductor_workers.runners import CLI_NAMES, runner_class

OLDEST_GIT = (2, 39)


@dataclass(frozen=True)
class Finding:
    check: str
    status: Literal["ok", "warn", "fail"]
    message: str
    remedy: str = ""


def examine() -> Iterator[Finding]:
    yield _git()
    yield _on_path()
    repo = Repo.find_if_any()
    if not repo:
        yield Finding(
            "repository",
            "warn",
            "not in a git repository",
            "Run doctor in your project to check that too.",
        )
    try:
        config = resolve_here(repo)
        settings = config.settings
        roles = load_roles(config)
        find_role(roles, settings.conflict_resolution_agent)
    except (ConductorError, OSError) as error:
        yield Finding(
            "settings",
            "fail",
            str(error),
            getattr(error, "hint", "") or "Mend it and run doctor again.",
        )
        return
    yield Finding("settings", "ok", f"valid, with {plural(len(roles), 'role')}")
    if repo:
        yield from _project(repo, settings, roles)
    agents = [role.agent for role in roles.values() if role.agent.runner in CLI_NAMES]
    for runner in dict.fromkeys(agent.runner for agent in agents):
        yield from _runner(
            [agent for agent in agents if agent.runner == runner],
            (repo and repo.checkout) or Path.cwd(),
        )
    yield from _packs(repo)


def _git() -> Finding:
    version = (
        re.search(r"(\d+)\.(\d+)\S*", Git(Path("/")).maybe("--version") or "")
        if shutil.which("git")
        else None
    )
    if version and (int(version[1]), int(version[2])) >= OLDEST_GIT:
        return Finding("git", "ok", version[0])
    found = f"{version[0]} is too old" if version else "no working git on PATH"
    return Finding("git", "fail", found, "Install git {}.{} or later.".format(*OLDEST_GIT))


def _on_path() -> Finding:
    running = Path(sys.executable).with_name("conductor")
    remedy = f"Put {running.parent} first on PATH in your shell's profile, or install conductor with pipx or uv tool."
    if not (found := shutil.which("conductor")):
        return Finding(
            "PATH", "warn", "`conductor` is not on PATH, where /orchestrate looks for it", remedy
        )
    if not any(path.exists() and path.samefile(found) for path in (running, Path(sys.argv[0]))):
        return Finding(
            "PATH",
            "warn",
            f"/orchestrate would run {found}, which may be another conductor",
            remedy,
        )
    return Finding("PATH", "ok", found)


def _project(repo: Repo, settings: Settings, roles: Mapping[str, Role]) -> Iterator[Finding]:
    if settings.target and not repo.tip(settings.target):
        yield Finding(
            "target",
            "fail",
            f"there is no branch `{settings.target}`",
            "Create it, or change `target`.",
        )
    elif not settings.target and not repo.git.commit_of("HEAD"):
        yield Finding("target", "fail", "this branch has no commit yet", "Make a first commit.")
    if "escalation" in settings.model_fields_set:
        for name in sorted(set(map(canonical, settings.escalation.values())) - roles.keys()):
            yield Finding(
                "settings",
                "warn",
                f"`escalation` leads to `{name}`, which is no role",
                "Change it.",
            )
    if not settings.gates:
        yield Finding(
            "gates", "warn", "none, so work lands untested", "Run `conductor init`, or set `gates`."
        )
        return
    # Setup may put a gate's program in place, but not on PATH.
    commands = [*settings.gates, settings.setup or ""]
    if missing := sorted(
        {program for command in commands if (program := _missing_program(command))}
    ):
        remedy = "Install it, or have `setup` put it in the worktree and call it by path. No virtualenv is active there."
        yield Finding("gates", "fail", f"not on PATH: {listing(missing)}", remedy)
    else:
        yield Finding("gates", "ok", "; ".join(map(_program, settings.gates)))


def _program(command: str) -> str:
    """The first program of a command line, and none of its variables or arguments, which may be secrets."""
    try:
        return next((word for word in shlex.split(command) if not re.match(r"\w+=", word)), "sh")
    except ValueError:
        return "sh"


def _missing_program(command: str) -> str | None:
    if not re.fullmatch(r"[\w-][\w.-]*", program := _program(command)):
        return None
    # Only the shell knows its own keywords and built-in commands.
    known = subprocess.run(
        ["/bin/sh", "-c", 'command -v "$0"', program], env=job_environment(), capture_output=True
    )
    return program if known.returncode else None


def _runner(agents: list[Agent], cwd: Path) -> Iterator[Finding]:
    env, name = job_environment(), agents[0].runner
    runner = runner_class(name)
    if not (program := runner.find_program(env)):
        yield Finding(
            name,
            "fail",
            "not on PATH",
            f"Install it with `{runner.install}`, or set another `runner`.",
        )
        return
    yield Finding(name, "ok", program)
    if (login := ask.logged_in(name, env)) is None:
        yield Finding(
            f"{name} login", "warn", "cannot tell", f"If runs are refused: {runner.login}"
        )
    else:
        yield (
            Finding(f"{name} login", "ok", "found")
            if login
            else Finding(f"{name} login", "fail", "none", runner.login)
        )
    check = f"{name} model"
    try:
        used = sorted({ask.check(agent, cwd, env).model or "its default" for agent in agents})
        offered = runner.offered_models(cwd, env)
    except Unusable as error:
        # A CLI that cannot read its config prints that config, keys and all.
        if failed := re.match(r"`.*?` failed", str(error)):
            yield Finding(check, "fail", failed[0], "Run it yourself to see why.")
        else:
            yield Finding(
                check,
                "fail",
                str(error),
                "Set `model` in conductor.toml; `conductor init` offers a choice.",
            )
        return
    for model in used:
        if offered is None or model in offered or model.partition("#")[0] in offered:
            yield Finding(check, "ok", model)
        else:
            message = f"`{model}` is not on offer{near(model, offered)}"
            yield Finding(
                check,
                "fail",
                message,
                f"Choose one from `{runner.list_models}`, or log in to its provider.",
            )


def _packs(repo: Repo | None) -> Iterator[Finding]:
    places: list[tuple[Path, Repo | None, str]] = [
        (installer.user_folder(), None, "conductor install")
    ]
    if repo and repo.checkout:
        places.append((repo.checkout / ".opencode", repo, "conductor install --project"))
    installed = [place for place in places if (place[0] / installer.MANIFEST).exists()]
    if not installed:
        yield Finding(
            "pack",
            "warn",
            "not installed; only OpenCode's slash commands need it",
            "Run `conductor install`.",
        )
    for folder, owner, command in installed:
        try:
            wanted = pack.build(resolve_here(owner))
            actions = installer.install(folder, wanted, dry_run=True)
        except (ConductorError, NewerFormat, OSError) as error:
            yield Finding(
                "pack",
                "fail",
                str(error),
                getattr(error, "hint", "") or f"Mend that, then run `{command}`.",
            )
            continue
        if kept := [name for name, action in actions.items() if action == "keep"]:
            remedy = f"To have conductor's instead, move yours away and run `{command}`."
            yield Finding(
                "pack", "warn", f"your own files in {folder} stand in for: {listing(kept)}", remedy
            )
        if stale := len(actions) - len(kept):
            yield Finding(
                "pack",
                "warn",
                f"{plural(stale, 'file')} out of date in {folder}",
                f"Run `{command}`.",
            )
        elif not kept:
            yield Finding("pack", "ok", f"up to date in {folder}")
