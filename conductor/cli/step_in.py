"""The options of the commands with which a person steps in."""

from typing import Annotated

import typer

from conductor import commands
from conductor.cli.help import Section
from conductor.cli.options import Detach, Id, Ids, InRun, Json, Remote

section = Section("Step in")


@section.command('tell login "Use the session store"')
def tell(
    id: Id,
    text: Annotated[str, typer.Argument(help="Your message, or - to read it from stdin.")],
    run_id: InRun = None,
    as_json: Json = False,
) -> int:
    """Answer or correct a workstream's agent. Its work is kept."""
    return commands.tell.main(id, text, run_id, as_json)


@section.command("diff login")
def diff(
    id: Annotated[
        str | None, typer.Argument(help="A workstream, ticket or run; by default the latest run.")
    ] = None,
    run_id: InRun = None,
    remote: Remote = None,
    as_json: Json = False,
) -> int:
    """Show the changes of a workstream, a ticket or a whole run."""
    return commands.diff.main(id, run_id, remote, as_json)


@section.command("approve login")
def approve(ids: Ids, remote: Remote = None) -> int:
    """Let a held change land. If it changes again, it needs a new approval."""
    return commands.approve.main(ids, remote)


@section.command("resolve login")
def resolve(
    id: Id,
    is_done: Annotated[bool, typer.Option("--continue", help="Queue your resolution.")] = False,
) -> int:
    """Open a held conflict in a worktree, to resolve it yourself."""
    return commands.resolve.main(id, is_done)


@section.command("retry login signup")
def retry(
    ids: Ids,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start from the target, without the earlier work.")
    ] = False,
    run_id: InRun = None,
    remote: Remote = None,
    detach: Detach = False,
    as_json: Json = False,
) -> int:
    """Try workstreams again, with any edits to the plan, and continue the run."""
    return commands.retry.main(ids, run_id, remote, fresh=fresh, detach=detach, as_json=as_json)


@section.command("discard login")
def discard(ids: Ids, run_id: InRun = None, remote: Remote = None) -> int:
    """Abandon work: stop it, withdraw its ticket and delete its refs."""
    return commands.discard.main(ids, run_id, remote)


@section.command("undo login")
def undo(
    id: Annotated[
        str | None, typer.Argument(help="A workstream, ticket or run; by default the latest run.")
    ] = None,
    run_id: InRun = None,
    as_json: Json = False,
) -> int:
    """Revert a workstream or a whole run, through the queue and its gates."""
    return commands.undo.main(id, run_id, as_json)


@section.command("clean --dry-run")
def clean(
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only list what would be removed.")
    ] = False,
    days: Annotated[
        float, typer.Option(help="Keep finished runs' records and logs for this many days.", min=0)
    ] = 14,
    as_json: Json = False,
) -> int:
    """Remove idle worktrees and old records. Work that has not landed always stays."""
    return commands.clean.main(days, dry_run=dry_run, as_json=as_json)
