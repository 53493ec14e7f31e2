"""One slot, as the process that holds its lock sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from conductor_queue.locks import Lock
from conductor_workers.agent import StoredSession, Unusable
from conductor_workers.cone import Cone, of_setting
from conductor_workers.folders import File
from conductor_workers.git import Git
from conductor_workers.own_git.snapshot import Snapshot
from conductor_workers.process import job_environment, strays
from conductor_workers.runners import runner_class
from conductor_workers.sandbox import Sandbox
from conductor_workers.sandbox.writable import expanded_paths
from conductor_workers.slots import record
from conductor_workers.slots.pool import SlotPool

GATES = "0"
"""The merger's first slot. Workers' are numbered from 1; a name that is no number is a person's."""
MORE_GATES_AFTER = 300
"""Its other slots are numbered above any worker's, because a slot's number gives its ports."""
TRIAL = "doctor"
"""The slot of `doctor --run`, which holds up neither the merger nor a worker."""


def gate_slots(count: int) -> tuple[str, ...]:
    return (GATES, *(str(MORE_GATES_AFTER + more) for more in range(1, count)))


@dataclass(frozen=True)
class Confinement:
    """What a job may do beyond its slot."""

    has_sandbox: bool = False
    writable: tuple[str, ...] = ()
    """More paths that it may write to in a sandbox."""
    may_push: bool = True
    hidden_variables: tuple[str, ...] = ()


class Slot:
    def __init__(self, pool: SlotPool, name: str, lock: Lock) -> None:
        self.pool = pool
        self.name = name
        self.lock = lock
        self.record = record.read(pool, name)
        self.own_git = record.own_git(pool, name)
        self.snapshot: Snapshot | None = None
        """The user's git directory when this process last checked a commit out here."""
        self.config_file: File | None = None
        """What it then wrote as the slot's config."""
        self.may_have_strays = bool(self.record.mark)
        """Whether a job's processes may have outlived their shim."""

    @property
    def is_recycled(self) -> bool:
        """False for a person's slot, which stays as it is until it is removed."""
        return self.name.isdigit()

    @property
    def has_own_git(self) -> bool:
        """False for a slot of format 1, which is a worktree of the user's git directory."""
        return not self.directory.is_relative_to(self.pool.common / "worktrees")

    @property
    def number(self) -> int:
        if self.is_recycled:
            return int(self.name)
        return self.pool.count + 1

    @property
    def path(self) -> Path:
        return Path(self.record.path)

    @property
    def directory(self) -> Path:
        """The worktree's git directory."""
        return Path(self.record.directory)

    @property
    def build_folder(self) -> Path:
        """See `build_state.py`."""
        return self.path.with_name(f"{self.path.name}.build")

    @property
    def kept(self) -> set[str]:
        return set(self.record.kept)

    @property
    def cone(self) -> Cone | None:
        """What each job starts with. It may widen its own."""
        return of_setting(self.record.sparse_checkout)

    @property
    def sandbox(self) -> Sandbox | None:
        if self.record.writable is None:
            return None
        own_folders = [self.path, self.build_folder, self.own_git.common]
        more = expanded_paths(self.pool.git.env, self.record.writable)
        return Sandbox((*own_folders, *self.pool.shared_paths, *more))

    @property
    def git(self) -> Git:
        """git in the worktree. The job's config and hooks apply there, so its sandbox does too."""
        git = self.users_git.at(self.path).using(**self.pool.tuning)
        return replace(git, env=self.without_hidden_variables(git.env), sandbox=self.sandbox)

    @property
    def users_git(self) -> Git:
        return replace(self.pool.git, holding=(self.lock.fd,))

    def without_hidden_variables(self, env: Mapping[str, str]) -> dict[str, str]:
        visible = dict(env)
        for name in self.record.hidden_variables:
            visible.pop(name, None)
        return visible

    def update(self, **changes: Any) -> None:
        """Change fields of the record."""
        self.store(replace(self.record, **changes))

    def store(self, new_record: record.SlotRecord) -> None:
        if new_record != self.record:
            record.write(self.pool, self.name, new_record)
            self.record = new_record

    def note_lost_shim(self) -> None:
        self.may_have_strays = True

    def end_strays(self) -> None:
        if self.may_have_strays and self.record.mark:
            strays.end(self.record.mark)

    def note_session(self, session: StoredSession) -> None:
        record.write_session(self.pool, self.name, session)

    def forget_session(self, session: StoredSession) -> None:
        record.remove_session(self.pool, self.name, session)

    def delete_left_sessions(self) -> None:
        """Delete the conversations of the jobs that were killed here. Blocks."""
        for session in record.read_sessions(self.pool, self.name):
            # A CLI that is still running would store its conversation again.
            self.end_strays()
            runner = runner_class(session.runner)
            env = job_environment()
            for name in runner.session_variables:
                env.pop(name, None)
            try:
                runner.delete_session(session.id, env | session.variables)
            except Unusable:
                if not runner.find_program(env):
                    # As under cron. A later process may have it on its PATH.
                    continue
            self.forget_session(session)
