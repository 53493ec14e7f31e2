"""What is stored of a slot."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from conductor_queue import files
from conductor_workers import folders
from conductor_workers.agent import StoredSession
from conductor_workers.git import NO_HOOKS
from conductor_workers.own_git.directory import OwnGit, follow_move
from conductor_workers.slots.pool import SlotPool


@dataclass(frozen=True)
class SlotRecord:
    path: str = ""
    directory: str = ""
    """The worktree's git directory, once the worktree is complete."""
    commit: str = ""
    """What was last checked out."""
    sparse_checkout: list[str] = field(default_factory=list)
    """The folders that each job starts with. With none, the whole tree."""
    kept: list[str] = field(default_factory=list)
    """What setup and `.worktreeinclude` put there."""
    setup: str = ""
    """A digest of the setup command and its inputs, while what it made is still good."""
    submodules: str = ""
    """A digest of the submodules' git directories, from before the job."""
    ref: str = ""
    """Where to pin whatever differs from `start`. Empty when there is nothing to save."""
    start: str = ""
    run: str = ""
    writable: list[str] | None = None
    """The `writable` setting of the job's sandbox, or None if it has no sandbox."""
    hidden_variables: list[str] = field(default_factory=list)
    """Kept from the job, and so also from the hooks and filters that it may have left."""
    mark: str = ""
    """In the environment of the job's processes. It is here for as long as one may be alive."""
    generation: int = 0
    """How many paths the slot has given up, because a stray process may still write to them."""


def own_git(pool: SlotPool, name: str) -> OwnGit:
    return OwnGit(pool.slots_folder / name)


def write(pool: SlotPool, name: str, record: SlotRecord) -> None:
    if record == SlotRecord():
        _file(pool, name).unlink(missing_ok=True)
    else:
        files.write(_file(pool, name), vars(record))


def read(pool: SlotPool, name: str) -> SlotRecord:
    record = SlotRecord(**files.read_optional(_file(pool, name)))
    directory = Path(record.directory)
    if not record.directory or directory.is_relative_to(pool.common):
        return record

    own = own_git(pool, name)
    is_of_format_1 = not own.home.exists()
    here = pool.common / "worktrees" / directory.name if is_of_format_1 else own.directory
    if not directory.exists():
        # The repository was moved.
        follow_move(own, pool.common)
        return replace(record, directory=str(here))
    # The repository was copied, and the worktree and its processes belong to the original.
    folders.delete(here if is_of_format_1 else own.home)
    pool.git.maybe(*NO_HOOKS, "update-ref", "-d", commit_ref(pool, name))
    write(pool, name, SlotRecord())
    return SlotRecord()


def recycled(pool: SlotPool) -> dict[str, SlotRecord]:
    """The records of the recycled slots that have a worktree."""
    names = [path.stem for path in pool.slots_folder.glob("[0-9]*.json")]
    records = {name: read(pool, name) for name in names}
    return {name: record for name, record in records.items() if record.path}


def write_session(pool: SlotPool, name: str, session: StoredSession) -> None:
    """It has a file of its own, which outlasts a power cut and the slot's removal."""
    files.write(_session_file(pool, name, session), vars(session), durable=True)


def remove_session(pool: SlotPool, name: str, session: StoredSession) -> None:
    _session_file(pool, name, session).unlink(missing_ok=True)


def read_sessions(pool: SlotPool, name: str) -> list[StoredSession]:
    records = map(files.read_optional, pool.slots_folder.glob(f"session.{name}.*.json"))
    return [StoredSession(**record) for record in records if record]


def slots_with_sessions(pool: SlotPool) -> set[str]:
    return {path.name.split(".")[1] for path in pool.slots_folder.glob("session.*.json")}


def commit_ref(pool: SlotPool, name: str) -> str:
    """Keeps the slot's commit from the user's `git gc`, which knows nothing of the slot."""
    return f"refs/conductor/slots{pool.user_suffix}/{name}"


def _file(pool: SlotPool, name: str) -> Path:
    return pool.slots_folder / f"{name}.json"


def _session_file(pool: SlotPool, name: str, session: StoredSession) -> Path:
    return pool.slots_folder / f"session.{name}.{session.id}.json"
