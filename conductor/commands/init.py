"""`conductor init`: a first `conductor.toml`."""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

from conductor.agents.roles import built_in_roles
from conductor.config import detect, draft, orxa, settings
from conductor.config.resolver import resolve
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.plan import jsontext
from conductor.text import decode, unique
from conductor.views.terminal import say
from conductor_workers.ask import models
from conductor_workers.process import job_environment
from conductor_workers.runners import CLI_NAMES

MOST_MODELS = 30


def main(
    runner: str | None, model: str | None, orxa_file: Path | None, no_orxa: bool, yes: bool
) -> int:
    root = Repo.find().checkout
    if root is None:
        raise ConductorError("init needs a checkout, and this repository is bare")
    file = root / settings.FILE
    exists = os.path.lexists(file)
    may_ask = sys.stdin.isatty() and not yes and not exists

    proposal = _runner_and_model(runner, model, may_ask) | detect.propose(root)
    orxa_file = orxa_file or orxa.locate(root)
    if orxa_file and not no_orxa:
        proposal = _with_orxa_settings(proposal, orxa_file)
    text = draft.render(proposal)
    content = text.encode(errors="replace")
    settings.parse(content, "the proposal")
    say(text)

    if exists:
        say(f"{file} exists and was left as it is. Copy from the proposal above what you want.")
        return 0
    if not yes and not (may_ask and _user_agrees()):
        hint = "`conductor init --yes` writes it without asking."
        raise ConductorError("nothing was written", hint)
    with file.open("xb") as new_file:
        new_file.write(content)
    say(f"Wrote {file}. Commit it to share it; `conductor doctor` checks the rest.")
    return 0


def _runner_and_model(runner: str | None, model: str | None, may_ask: bool) -> dict[str, Any]:
    """Propose each of them only where it is not the user's default anyway."""
    usual = resolve(None).settings.runner
    installed = [name for name in (usual, *CLI_NAMES) if shutil.which(name)]
    chosen = runner or next(iter(installed), usual)
    settings.validate({"runner": chosen}, "--runner")
    if may_ask and not model:
        model = _ask_for_model(chosen)
    proposal = {}
    if runner or chosen != usual:
        proposal["runner"] = chosen
    if model:
        proposal["model"] = model
    return proposal


def _with_orxa_settings(proposal: dict[str, Any], file: Path) -> dict[str, Any]:
    try:
        config = jsontext.load(decode(file.read_bytes(), str(file)), str(file))
    except ConductorError as error:
        raise ConductorError(str(error), f"{error.hint or 'Fix it.'} Or pass --no-orxa.") from None
    taken, left_out = orxa.take_over(config, str(file), built_in_roles())
    say(
        "\n".join(
            [f"Taking settings from {file}", *(f"  left out {line}" for line in left_out), ""]
        )
    )
    combined = proposal | taken
    gates = unique([*proposal.get("gates", []), *taken.get("gates", [])])
    if gates:
        combined["gates"] = gates
    return combined


def _ask_for_model(runner: str) -> str:
    offered = models(runner, job_environment())
    if not offered:
        return ""
    by_number = {str(number): name for number, name in enumerate(offered[:MOST_MODELS], 1)}
    for number, name in by_number.items():
        say(f"{number:>3}  {name}")
    if len(offered) > MOST_MODELS:
        say(f"     and {len(offered) - MOST_MODELS} more, which you can type by name")
    while True:
        answer = _ask(f"Model (a number or a name; Enter leaves the choice to {runner}): ")
        if answer in by_number:
            return by_number[answer]
        if not answer.isdigit():
            return answer


def _user_agrees() -> bool:
    return _ask(f"Write this to {settings.FILE}? [Y/n] ").lower() in ("", "y", "yes")


def _ask(question: str) -> str:
    try:
        return input(question).strip()
    except EOFError:
        raise ConductorError("there was no answer, so nothing was written") from None
