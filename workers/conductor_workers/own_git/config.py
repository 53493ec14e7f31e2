"""The user's git config, as a slot's own git directory gets it."""

import os
import re
import string
from collections.abc import Iterable
from typing import NamedTuple

from conductor_workers.git import Git

NOWHERE = "/dev/null/an agent cannot push/"
"""git prints this as the name of the repository that it cannot find."""
SIGNING_KEYS = ("commit.gpgsign", "tag.gpgsign", "tag.forcesignannotated")

_ABOUT_THE_USERS_FOLDERS = re.compile(
    r"core\.(bare|worktree|repositoryformatversion|sparsecheckout|sparsecheckoutcone)"
    r"|index\.sparse|extensions\.(?!objectformat$|partialclone$).*"
)
_INCLUDE = re.compile(r"include\.path|includeif\..*")
_IDENTITY = re.compile(r"(user|author|committer|gpg)\..*")
_PUSH_URL = re.compile(r"remote\..*\.pushurl")
_REMOTE_URL = re.compile(r"remote\.(.*)\.url")
_PUSH_REWRITE = re.compile(r"url\..*\.pushinsteadof")
_PROMISOR = re.compile(r"remote\..*\.promisor|extensions\.partialclone")


class Entry(NamedTuple):
    key: str
    value: str
    scope: str = "local"


def read(git: Git, *options: str) -> list[Entry]:
    """Every entry that applies, with those of included files, in the order of their priority."""
    fields = git.fields("config", "--list", "-z", "--show-scope", *options)
    entries = []
    for scope, key_and_value in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = key_and_value.partition("\n")
        entries.append(Entry(key, value if has_value else "true", scope))
    return entries


def last_value(entries: list[Entry], key: str) -> str | None:
    for entry in reversed(entries):
        if entry.key == key:
            return entry.value
    return None


def is_partial_clone(entries: list[Entry]) -> bool:
    return any(_PROMISOR.fullmatch(entry.key) for entry in entries)


def signing_turned_off(entries: list[Entry]) -> dict[str, str]:
    """The overrides for a sandbox, in which a signer cannot write to its own folder."""
    return {key: "false" for key in SIGNING_KEYS if last_value(entries, key) is not None}


def copied(entries: list[Entry], with_push_urls: bool) -> list[Entry]:
    """The entries of the user's repository that a git directory of conductor's takes over."""
    copies = []
    for entry in entries:
        if _INCLUDE.fullmatch(entry.key) or _ABOUT_THE_USERS_FOLDERS.fullmatch(entry.key):
            continue
        if _PUSH_URL.fullmatch(entry.key) and not with_push_urls:
            continue
        is_local = entry.scope in ("local", "worktree")
        # An `includeIf` may give an identity to the user's git directory or branch alone.
        is_identity = entry.scope in ("system", "global") and _IDENTITY.fullmatch(entry.key)
        if is_local or is_identity:
            copies.append(Entry(entry.key, entry.value))
    needs_extensions = any(entry.key.startswith("extensions.") for entry in copies)
    return [Entry("core.repositoryformatversion", "1" if needs_extensions else "0"), *copies]


def against_pushing(entries: list[Entry]) -> list[Entry]:
    """Entries that send every push to NOWHERE, whether it names a remote or a URL."""
    prefixes = [""]
    push_urls = []
    for entry in entries:
        remote = _REMOTE_URL.fullmatch(entry.key)
        if remote:
            push_urls.append(Entry(f"remote.{remote[1]}.pushurl", NOWHERE))
        if _PUSH_REWRITE.fullmatch(entry.key):
            # The longest prefix wins, so the user's own is outdone by one letter.
            letters = string.ascii_letters + string.digits + string.punctuation
            prefixes += [entry.value + letter for letter in letters]
    return push_urls + [Entry(f"url.{NOWHERE}.pushinsteadof", prefix) for prefix in prefixes]


def as_file(entries: Iterable[Entry]) -> bytes:
    lines = []
    last_heading = ""
    for entry in entries:
        section_and_subsection, _, name = entry.key.rpartition(".")
        section, has_subsection, subsection = section_and_subsection.partition(".")
        heading = f"[{section} {_quoted(subsection)}]" if has_subsection else f"[{section}]"
        if heading != last_heading:
            lines.append(heading)
            last_heading = heading
        lines.append(f"\t{name} = {_quoted(entry.value)}")
    return os.fsencode("".join(f"{line}\n" for line in lines))


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
