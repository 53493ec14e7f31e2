"""Opening the repository's own spool, whose folder `queue_directory` may have put elsewhere."""

import os
from pathlib import Path

from conductor.errors import ConductorError
from conductor.git import refs
from conductor.git.repository import Repo
from conductor.state import paths
from conductor_queue.spool import Spool


def open_spool(repo: Repo) -> Spool:
    spool = Spool(paths.home(repo))
    if not spool.folder.is_symlink():
        return spool
    folder = spool.folder.readlink()
    if not folder.exists():
        _forget_missing_folder(repo, spool, folder)
    elif folder.name != repo.key:
        # The link came with a copy or a move of the repository, and the original may still use it.
        spool.copy_home()
    return spool


def apply_queue_directory(repo: Repo, spool: Spool, queue_directory: str | None) -> None:
    if queue_directory:
        root = repo.checkout or repo.common
        spool.move_to(root / Path(queue_directory).expanduser() / repo.key)


def _forget_missing_folder(repo: Repo, spool: Spool, folder: Path) -> None:
    """Every open ticket has a ref. With no refs, the folder cannot have held one."""
    if refs.kept(repo.git):
        raise ConductorError(
            f"the queue's folder {folder} is missing, and may hold tickets",
            f"Bring it back, or go on with an empty queue: rm {os.fspath(spool.folder)}\n"
            f"The tickets' commits stay under {refs.PREFIX}.",
        )
    spool.folder.unlink(missing_ok=True)
