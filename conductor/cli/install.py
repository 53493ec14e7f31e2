"""`install` and `uninstall`: conductor's commands, agents and skills in OpenCode."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from conductor.cli.app import command, say
from conductor.errors import ConductorError
from conductor.text import plural

Project = Annotated[
    bool,
    typer.Option("--project", help="Use this repository's .opencode/ instead of your own folder."),
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="List what would change, and change nothing.")
]


@command("Set up", "install")
def install(
    project: Project = False,
    dry_run: DryRun = False,
    rollback: Annotated[bool, typer.Option("--rollback", help="Undo the last install.")] = False,
) -> None:
    """Add /orchestrate and the other commands, agents and skills to OpenCode, or upgrade them."""
    import shutil

    from conductor.config.resolver import resolve_here
    from conductor.git.repository import Repo
    from conductor.opencode import installer, pack

    folder = _folder(project)
    if rollback:
        _show(folder, installer.rollback(folder, dry_run), dry_run)
        return
    repo = Repo.find() if project else None
    _show(folder, installer.install(folder, pack.build(resolve_here(repo)), dry_run), dry_run)
    if not shutil.which("conductor"):
        say(
            "`conductor` is not on PATH, and /orchestrate needs it there. `conductor doctor` says how."
        )
    elif not dry_run:
        say("Start OpenCode afresh in a repository and type: /orchestrate YOUR GOAL")


@command("Set up", "uninstall")
def uninstall(project: Project = False, dry_run: DryRun = False) -> None:
    """Take conductor's files out of OpenCode. Files that you wrote or edited stay."""
    from conductor.opencode import installer

    folder = _folder(project)
    _show(folder, installer.install(folder, {}, dry_run), dry_run)


def _folder(project: bool) -> Path:
    from conductor.git.repository import Repo
    from conductor.opencode.installer import user_folder

    if not project:
        return user_folder()
    if not (checkout := Repo.find().checkout):
        raise ConductorError("--project needs a checkout, and this repository is bare")
    return checkout / ".opencode"


def _show(folder: Path, actions: Mapping[str, str], dry_run: bool) -> None:
    for name, action in actions.items():
        if action == "keep":
            say(f"keep    {name}: you wrote or edited it")
        elif dry_run or action != "add":
            say(f"{action:8}{name}")
    done = {"add": "added", "update": "updated", "remove": "removed"}
    counts = Counter(action for action in actions.values() if action in done)
    parts = [
        f"{plural(count, 'file')} {'would be ' * dry_run}{done[action]}"
        for action, count in counts.items()
    ]
    say(f"{folder}: {', '.join(parts) or 'nothing to change'}")
