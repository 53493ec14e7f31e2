"""A repository's slots, and what all of them get from its checkout."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conductor_queue import files, sharing
from conductor_workers import litter, secret_text
from conductor_workers.git import Git, config_variables
from conductor_workers.process import job_environment
from conductor_workers.python_path import imported_folders
from conductor_workers.runners import EXCLUDED_PATHS, INCLUDED_PATHS
from conductor_workers.sandbox import writable


@dataclass(frozen=True)
class SlotPool:
    git: Git
    common: Path
    checkout: Path | None
    folder: Path
    """Holds the worktrees."""
    prefix: str = "conductor"
    count: int = 5

    @cached_property
    def state(self) -> Path:
        return self.common / files.STATE_FOLDER

    @cached_property
    def slots_folder(self) -> Path:
        """Holds the slots' records and git directories."""
        return self.state / f"slots{self.user_suffix}"

    @cached_property
    def user_suffix(self) -> str:
        """Worktrees are in a user's home, so each user of a shared repository has their own."""
        first_users_folder = self.state / "slots"
        if sharing.of(first_users_folder) is None:
            return ""
        files.make_folder(first_users_folder)
        if first_users_folder.stat().st_uid == os.geteuid():
            return ""
        return f"-{os.geteuid()}"

    @cached_property
    def included(self) -> list[str]:
        """The checkout's untracked files that slots get too."""
        if self.checkout is None:
            return []
        git = self.git.at(self.checkout)
        paths = []
        if (self.checkout / ".worktreeinclude").is_file():
            options = ["--others", "--ignored", "--exclude-from=.worktreeinclude"]
            paths += git.fields("ls-files", "-z", *options)
        present = [name for name in INCLUDED_PATHS if (self.checkout / name).exists()]
        if present:
            exclusions = [f":!{name}" for name in EXCLUDED_PATHS]
            paths += git.fields("ls-files", "-z", "--others", "--", *present, *exclusions)
        return paths

    def forget_included(self) -> None:
        """Look through the checkout again, for the user may have added a file."""
        vars(self).pop("included", None)
        vars(self).pop("_secret_sources", None)

    @cached_property
    def _secret_sources(self) -> list[str]:
        return [path for path in self.included if not litter.folder_of(path)]

    @cached_property
    def _secrets(self) -> secret_text.KnownSecrets:
        return secret_text.KnownSecrets()

    @cached_property
    def _secret_variables(self) -> dict[str, str]:
        # Not git's environment, from which a host's token may have been taken out.
        return secret_text.in_environment(os.environ)

    def secret_values(self) -> dict[str, str]:
        """Each secret of the environment and the included files, with its variable or file."""
        if self.checkout is None:
            return self._secret_variables
        return self._secret_variables | self._secrets.in_files(self.checkout, self._secret_sources)

    @cached_property
    def tuning(self) -> dict[str, str]:
        """Variables for conductor's own git calls in a slot.

        git looks at a worktree's files with many threads. That only costs time where the slots
        already keep every core busy, so it is turned off there, unless the user has chosen.
        """
        has_spare_cores = (os.cpu_count() or 1) > self.count
        if has_spare_cores or self.git.optional("config", "core.preloadIndex") is not None:
            return {}
        return config_variables(self.git.env, {"core.preloadIndex": "false"})

    @cached_property
    def shared_paths(self) -> list[Path]:
        """What a job in a sandbox may write to, besides its slot and the `writable` setting."""
        return writable.shared_paths(self.git.env)

    @cached_property
    def python_folders(self) -> list[Path]:
        if self.checkout is None:
            return []
        return imported_folders(self.checkout, job_environment())
