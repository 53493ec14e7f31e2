"""A person's resolution of a conflict, in a worktree that stays until they are done with it."""

from dataclasses import replace
from pathlib import Path

from conductor.errors import ConductorError
from conductor.git import refs as pins
from conductor.git.pick import Span
from conductor.git.repository import Repo
from conductor.landing.conflict import checks as resolution
from conductor.landing.conflict import files as conflict
from conductor.landing.conflict.files import Conflicted
from conductor.steps.context import Context
from conductor.steps.resolve import MOST_REFUSALS, lacking
from conductor.text import listing
from conductor_queue import files
from conductor_queue.ticket import Outcome, Ticket
from conductor_workers import worktree


def _note(repo: Repo, id: str) -> Path:
    return repo.state / "resolving" / f"{id}.json"


def opened_ids(repo: Repo) -> set[str]:
    return {note.stem for note in repo.state.glob("resolving/*.json")}


def _opened(repo: Repo, ticket: Ticket) -> tuple[Path, Conflicted] | None:
    """None also if the worktree holds an earlier form of the change."""
    note = files.read_optional(_note(repo, ticket.id))
    if note.get("head") != ticket.head or not Path(note["path"]).is_dir():
        return None
    sides = {
        path: {int(stage): blob for stage, blob in each.items()}
        for path, each in note["sides"].items()
    }
    return Path(note["path"]), Conflicted(
        note["tip"], Span(**note["change"]), sides, note["rebuilt"], note["tree"]
    )


def open_conflict(context: Context, aside: Outcome) -> tuple[Path, Conflicted]:
    repo, ticket = context.repo, aside.ticket
    # From here on no architect takes it up.
    repo.spool.settle([replace(aside, kind="held", refusals=MOST_REFUSALS)])
    if opened := _opened(repo, ticket):
        return opened
    close(repo, ticket.id, keep=True)
    path, tip = repo.worktrees / f"resolve-{ticket.id}", context.tip()
    worktree.add(repo.git, repo.common, path, tip)
    git = repo.committing.at(path)
    worktree.check_out(git, tip, ())
    found = conflict.check_out(
        git, context.objects(), context.settings, lacking(context, ticket, tip), tip, ()
    )
    files.write(
        _note(repo, ticket.id),
        {**vars(found), "change": vars(found.change), "path": str(path), "head": ticket.head},
    )
    return path, found


def queue_resolution(context: Context, aside: Outcome) -> None:
    repo, ticket, objects = context.repo, aside.ticket, context.objects()
    if not (opened := _opened(repo, ticket)):
        raise ConductorError(
            f"{ticket.name} is not open in a worktree as it now is",
            f"Start with `conductor resolve {ticket.name}`.",
        )
    path, conflicted = opened
    git = repo.committing.at(path)
    tree = worktree.write_tree(git, ())
    if faults := list(resolution.unresolved(objects, conflicted, tree, conflict.unmerged(git))):
        raise ConductorError(listing(faults), f"Finish in {path}, and run this again.", code=1)
    if tree == objects.commit(conflicted.tip).tree:
        hint = f"If that is what you mean, `conductor discard {ticket.name}`."
        raise ConductorError("the resolution drops the ticket's whole change", hint, code=1)
    head = conflict.commit(
        objects, conflicted, tree, [f"Conflicts resolved by hand in {listing(aside.paths, 20)}."]
    )
    pins.pin(repo.git, {pins.new_ref(ticket.id, "resolve"): head})
    repo.spool.add(replace(ticket, base=conflicted.tip, head=head))
    close(repo, ticket.id, keep=False)


def close(repo: Repo, id: str, keep: bool) -> None:
    path = Path(
        files.read_optional(_note(repo, id)).get("path") or repo.worktrees / f"resolve-{id}"
    )
    if (
        keep and (path / ".git").exists()
    ):  # Under a name of its own, so that it outlasts the ticket's landing.
        pins.pin(
            repo.git,
            {
                pins.new_ref(f"{id}-by-hand", "resolve"): worktree.snapshot(
                    repo.committing.at(path), ()
                )
            },
        )
    worktree.remove(repo.common, path)
    _note(repo, id).unlink(missing_ok=True)
