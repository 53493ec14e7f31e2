"""Markdown on its way to a host, and from one. It is pure."""

import re

from conductor.forge.html_text import text_of
from conductor.git.inert import inert
from conductor.text import in_code_fence, printable
from conductor_workers.commit_message import defused, wrapped

# Unicode's "default ignorable" characters, and the blank of braille.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b\u200e\u200f\u202a-\u202e"
    "\u2060-\u206f\u2800\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# A single joiner between other characters than ASCII is part of Persian, Hindi or an emoji.
_IDLE_JOINERS = re.compile(
    "[\u200c\u200d]{2,}|(?<![^\x00-\x7f])[\u200c\u200d]|[\u200c\u200d](?![^\x00-\x7f])"
)


def fenced(text: str) -> str:
    """Show somebody's words so that they stay words, also in a squash's commit message."""
    return in_code_fence(inert(defused(wrapped(printable(text)))), "text")


def without_invisible_characters(text: str) -> str:
    return _IDLE_JOINERS.sub("", _INVISIBLE.sub("", text))


def visible_text(markdown: str, has_addresses: bool = False) -> str:
    """What the host's page shows of a text, as Markdown. Nobody has read the rest.

    The addresses of links and images can hold any words, so keep only a trusted person's.
    """
    # markdown-it is slow to import, and most runs read no comment.
    from conductor.forge.rendering import html_of

    text = text_of(html_of(markdown), has_addresses)
    # This comes last, because an entity can stand for any character.
    return printable(without_invisible_characters(text)).strip()
