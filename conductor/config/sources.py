"""Where the files with settings, roles and rules are read from.

Every read fails closed: only a file that is known not to exist is None.
"""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from conductor.errors import ConductorError
from conductor.git import committed
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor_workers import xdg
from conductor_workers.git import GitError


def user_folder() -> Path:
    return xdg.config_home() / "conductor"


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError as error:
        _raise_unless_absent(path, error)
    return None


def list_if_present(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError as error:
        _raise_unless_absent(folder, error)
    return []


def _raise_unless_absent(path: Path, error: OSError) -> None:
    if isinstance(error, FileNotFoundError | NotADirectoryError) and not os.path.lexists(path):
        return
    raise ConductorError(f"cannot read {path}: {error.strerror}", "Fix it or remove it.") from None


@dataclass(frozen=True)
class ProjectFiles:
    """The project's files as they apply to one target. A ticket's own copy never does."""

    repo: Repo
    branch: str | None
    """None stands for whatever is checked out."""
    tip: Callable[[], str | None]
    is_remote: bool = False

    def read(self, path: str) -> bytes | None:
        """Read the checkout's copy if that counts, else the target's, else an untracked one."""
        try:
            for read_copy in (self._checkouts_copy, self._targets_copy, self._untracked_copy):
                content = read_copy(path)
                if content is not None:
                    return content
        except GitError as error:
            raise ConductorError(f"cannot read {path}: {error}") from None
        return None

    def list_folder(self, path: str) -> list[str]:
        """The names in every copy of a folder. `read` knows which of them count."""
        names: set[str] = set()
        for checkout in self._checkouts():
            names.update(list_if_present(checkout / path))
        try:
            commit = self._commit()
            if commit:
                names.update(committed.list_folder(self._objects(), commit, path))
        except GitError as error:
            raise ConductorError(f"cannot read {path}: {error}") from None
        return sorted(names)

    def _checkouts_copy(self, path: str) -> bytes | None:
        checkout = self.repo.checkout
        if checkout is None or not os.path.lexists(checkout / path):
            # In a sparse checkout, for one, the target has the file all the same.
            return None
        if not self._checkout_is_on_target():
            return None
        content = read_if_present(checkout / path)
        if self.is_remote and content == self._committed_in(checkout, path):
            # The user has not edited it, and their branch may be far behind the remote's.
            return None
        return content

    def _checkout_is_on_target(self) -> bool:
        if self.branch is None or self.branch == self.repo.current_branch():
            return True
        # A new local target starts from the checkout.
        return not self.is_remote and self.tip() is None

    def _targets_copy(self, path: str) -> bytes | None:
        commit = self._commit()
        if commit is None:
            return None
        return committed.read_file(self._objects(), commit, path)

    def _untracked_copy(self, path: str) -> bytes | None:
        """An untracked file is the user's own and no ticket's, so it holds on every branch."""
        for checkout in self._checkouts():
            if os.path.lexists(checkout / path) and self._committed_in(checkout, path) is None:
                return read_if_present(checkout / path)
        return None

    def _committed_in(self, checkout: Path, path: str) -> bytes | None:
        head = self.repo.git.at(checkout).commit_at("HEAD")
        if head is None:
            return None
        return committed.read_file(self._objects(), head, path)

    def _commit(self) -> str | None:
        return self.tip() or self.repo.git.commit_at("HEAD")

    def _checkouts(self) -> list[Path]:
        return [folder for folder in (self.repo.checkout, self.repo.main_checkout) if folder]

    def _objects(self) -> Objects:
        return Objects(self.repo.git, self.repo.common)


def local_files(repo: Repo, branch: str | None) -> ProjectFiles:
    """The files for a branch of this repository, or with None for whatever is checked out."""
    if branch is None:
        return ProjectFiles(repo, None, lambda: None)
    return ProjectFiles(repo, branch, partial(repo.tip, branch))
