"""What a command says of folders that it could not remove."""

from conductor.config.settings import DEFAULTS
from conductor.git.repository import Repo
from conductor.state.slots import slot_pool
from conductor.views.terminal import say
from conductor_workers import slots


def warn_of_undeletable_folders(repo: Repo) -> None:
    for warning in slots.undeletable_folders(slot_pool(repo, DEFAULTS)):
        say(f"warning: {warning}", stderr=True)
