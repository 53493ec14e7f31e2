"""What is the same on every host when the branches are in a fork. It is pure."""

from conductor.forge.address import Address
from conductor.forge.host import HostError

USE_A_FORK = "Ask an owner for write access, or name the remote of your fork with --push-remote."


def not_a_fork(fork: Address, upstream: Address) -> HostError:
    return HostError(
        f"{fork.path} is not a fork of {upstream.path}, so no pull request can come from it",
        "Name the remote that is to get the branch with --push-remote.",
    )
