"""`init`: a first `conductor.toml`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from conductor.cli.app import command, say
from conductor.errors import ConductorError

MOST_MODELS = 30


@command("Set up", "init --yes --model PROVIDER/MODEL")
def init(
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="Write the proposal without asking.")
    ] = False,
    model: Annotated[str | None, typer.Option(help="The model for every role.")] = None,
    runner: Annotated[str | None, typer.Option(help="opencode, claude, codex or gemini.")] = None,
    orxa_file: Annotated[
        Path | None, typer.Option("--orxa", help="The orxa.json to take settings from.")
    ] = None,
    no_orxa: Annotated[
        bool, typer.Option("--no-orxa", help="Take nothing from an orxa.json.")
    ] = False,
) -> None:
    """Propose a conductor.toml with this project's gates and setup, a model, and Orxa settings."""
    import os

    from conductor.config import detect, draft, orxa, settings
    from conductor.git.repository import Repo

    if not (root := Repo.find().checkout):
        raise ConductorError("init needs a checkout, and this repository is bare")
    file = root / settings.FILE
    exists = os.path.lexists(file)
    asking = sys.stdin.isatty() and not yes and not exists
    proposal = _agent(runner, model, asking) | detect.propose(root)
    if not no_orxa and (source := orxa_file or orxa.locate(root)):
        taken, left = _take_over_orxa(source)
        gates = list(dict.fromkeys([*proposal.get("gates", []), *taken.pop("gates", [])]))
        proposal |= taken | ({"gates": gates} if gates else {})
        say(
            "\n".join(
                [f"Taking settings from {source}", *(f"  left out {line}" for line in left), ""]
            )
        )
    text = draft.render(proposal)
    data = text.encode(errors="replace")
    settings.parse(data, "the proposal")
    say(text)
    if exists:
        say(f"{file} exists and was left as it is. Copy from the proposal above what you want.")
        return
    if not (yes or (asking and typer.confirm(f"Write this to {settings.FILE}?", default=True))):
        raise ConductorError(
            "nothing was written", "`conductor init --yes` writes it without asking."
        )
    with file.open("xb") as new:
        new.write(data)
    say(f"Wrote {file}. Commit it to share it; `conductor doctor` checks the rest.")


def _take_over_orxa(file: Path) -> tuple[dict[str, Any], list[str]]:
    """Read an `orxa.json`. Return its settings, and a line for each entry that was left out."""
    from conductor.agents.roles import built_in_roles
    from conductor.config import orxa
    from conductor.plan import jsontext
    from conductor.text import decode

    name = str(file)
    try:
        config = jsontext.load(decode(file.read_bytes(), name), name)
    except ConductorError as error:
        hint = error.hint or "Fix it."
        raise ConductorError(str(error), f"{hint} Or pass --no-orxa.") from None
    return orxa.take_over(config, name, roles=built_in_roles())


def _agent(runner: str | None, model: str | None, asking: bool) -> dict[str, Any]:
    """The runner and the model, where they are not already the user's defaults."""
    import shutil
    from typing import get_args

    from conductor.config import settings
    from conductor.config.resolver import resolve

    usual = resolve(None).settings.runner
    choices = [usual, *get_args(settings.RunnerName)]
    chosen = resolve(
        None, flags={"runner": runner or next(filter(shutil.which, choices), usual)}
    ).settings.runner
    if asking and not model:
        model = _ask_for_model(chosen)
    keys = {"runner": chosen if runner or chosen != usual else None, "model": model}
    return {key: value for key, value in keys.items() if value}


def _ask_for_model(runner: str) -> str:
    from conductor_workers.ask import models
    from conductor_workers.process import job_environment

    found = models(runner, job_environment())
    if not found:
        return ""
    numbered = {str(number): name for number, name in enumerate(found[:MOST_MODELS], 1)}
    say("\n".join(f"{number:>3}  {name}" for number, name in numbered.items()))
    if len(found) > MOST_MODELS:
        say(f"     and {len(found) - MOST_MODELS} more, which you can type by name")
    while True:
        question = f"Model (a number or a name; Enter leaves the choice to {runner})"
        answer = str(typer.prompt(question, default="", show_default=False)).strip()
        if answer in numbered or not answer.isdigit():
            return numbered.get(answer, answer)
