"""Checks of each agent CLI that a role uses: its program, its login and its models."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from conductor.commands.doctor_checks.finding import Finding
from conductor.text import near
from conductor_workers import ask
from conductor_workers.agent import Agent, Unusable
from conductor_workers.process import job_environment
from conductor_workers.runners import CLI_NAMES, runner_class
from conductor_workers.runners.base import Runner
from conductor_workers.runners.calls import CallFailed, Env


def check_runners(agents: list[Agent], cwd: Path) -> Iterator[Finding]:
    agents_by_cli = defaultdict(list)
    for agent in agents:
        if agent.runner in CLI_NAMES:
            agents_by_cli[agent.runner].append(agent)

    env = job_environment()
    for name, its_agents in agents_by_cli.items():
        runner = runner_class(name)
        program = runner.find_program(env)
        if not program:
            yield Finding(name, "fail", "not on PATH", runner.install_hint())
            continue
        yield Finding(name, "ok", program)
        yield _check_login(runner, env)
        yield from _check_models(runner, its_agents, cwd, env)


def _check_login(runner: type[Runner], env: Env) -> Finding:
    check = f"{runner.name} login"
    logged_in = ask.logged_in(runner.name, env)
    if logged_in is None:
        return Finding(check, "warn", "cannot tell", f"If runs are refused: {runner.login_hint}")
    if not logged_in:
        return Finding(check, "fail", "none", runner.login_hint)
    return Finding(check, "ok", "found")


def _check_models(
    runner: type[Runner], agents: list[Agent], cwd: Path, env: Env
) -> Iterator[Finding]:
    check = f"{runner.name} model"
    try:
        used = {runner.choose_model(agent, cwd, env) or "its default" for agent in agents}
        offered = runner.offered_models(cwd, env)
    except CallFailed as error:
        # The cause is left out: a CLI that cannot read its config may quote it, with its keys.
        yield Finding(check, "fail", f"`{error.command}` failed", "Run it yourself to see why.")
        return
    except Unusable as error:
        remedy = "Set `model` in conductor.toml; `conductor init` offers a choice."
        yield Finding(check, "fail", str(error), remedy)
        return

    for model in sorted(used):
        without_variant = model.partition("#")[0]
        if offered is None or model in offered or without_variant in offered:
            yield Finding(check, "ok", model)
        else:
            message = f"`{model}` is not on offer{near(model, offered)}"
            remedy = f"Choose one from `{runner.models_command}`, or log in to its provider."
            yield Finding(check, "fail", message, remedy)
