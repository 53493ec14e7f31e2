"""Whose words on a host may reach an agent."""

from collections.abc import Callable

from conductor import forge

Trust = Callable[[str, bool], bool]
"""Takes a login, and whether that is a bot's."""


def trust_on(host: forge.Host, trusted_reviewers: list[str] | None) -> Trust:
    """With no list, it is people with write access. If the host will not say, they have none."""
    listed = {name.removeprefix("@").casefold() for name in trusted_reviewers or []}

    def is_trusted(login: str, is_bot: bool) -> bool:
        if trusted_reviewers is not None:
            return login.casefold() in listed
        # Bots have write access, and pass on what strangers tell them.
        return not is_bot and host.has_write_access(login) is True

    return is_trusted


def stranger_in(comment: forge.Comment, is_trusted: Trust) -> str | None:
    """Its author or its last editor, if that person is not trusted. Its words may be either's."""
    if not is_trusted(comment.author, comment.is_by_bot):
        return comment.author
    if comment.editor and not is_trusted(comment.editor, comment.is_edited_by_bot):
        return comment.editor
    return None
