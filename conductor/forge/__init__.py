"""Pull requests and issues on a git host. The rest of conductor uses only what is named here."""

from conductor.forge.address import Address, address_of, link_to_open
from conductor.forge.host import Check, Comment, Host, HostUnavailable, PullRequest, is_open
from conductor.forge.markdown import fenced, visible_text, without_invisible_characters
from conductor.forge.ssh_aliases import machine_behind
from conductor.forge.tokens import TOKEN_VARIABLES, Token, find_token

__all__ = [
    "TOKEN_VARIABLES",
    "Address",
    "Check",
    "Comment",
    "Host",
    "HostUnavailable",
    "PullRequest",
    "address_of",
    "fenced",
    "find_token",
    "is_open",
    "link_to_open",
    "machine_behind",
    "open_host",
    "visible_text",
    "without_invisible_characters",
]


def open_host(address: Address, token: Token, fork: Address | None = None) -> Host:
    """`fork` has the branches, if the repository itself does not. No request is made yet."""
    # httpx is slow to import, and most runs have no pull request.
    from conductor.forge.gitea import Gitea
    from conductor.forge.github import GitHub

    assert address.kind, "only a host of a known kind can be called"
    if address.kind == "gitea":
        return Gitea(address, token, fork)
    return GitHub(address, token, fork)
