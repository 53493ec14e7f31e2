"""Changes that wait for a person, whatever the gates say."""

import re
from collections.abc import Iterator
from pathlib import Path

from conductor.config import settings
from conductor.git.objects import Change, Objects
from conductor.git.pick import Span
from conductor.text import listing
from conductor_workers.git import Git

_ENV_FILE = re.compile(r"\.env([.-].+)?", re.IGNORECASE)
_TEMPLATE = re.compile(
    r"[.-](example|sample|template|tmpl|tpl|dist|defaults?|schema|j2)\b", re.IGNORECASE
)
# The header alone is not enough: code that handles keys names it too. JSON and source files spell newlines `\n`.
_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])+[A-Za-z0-9+/][^-]{0,400}"
    rb"|PuTTY-User-Key-File-\d: [^\0]{0,400}?Private-Lines"
)
ROLES = ".conductor/agents/"
LARGEST_SEARCHED = 16 * 2**20
_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|specs?)/|(^|/)test[_.-][^/]*$|[_.-](test|spec)s?\.\w+$|Tests?\.\w+$"
)


def objections(objects: Objects, change: Span, net: list[Change]) -> list[str]:
    found = [f"it adds {what}" for what in secrets(objects, change, net)]
    if governing := [
        entry.path for entry in net if entry.path == settings.FILE or entry.path.startswith(ROLES)
    ]:
        found.append(f"it changes {listing(governing)}")
    return found


def secrets(objects: Objects, change: Span, net: list[Change]) -> list[str]:
    """In any commit, since one that a later commit removes is still in the history. Never quotes the content."""
    commits = (
        [(id, objects.commit(id).parents) for id in change.commits]
        if len(change.commits) > 1
        else []
    )
    steps = [
        net,
        *(objects.changes_between(parents[0], id) for id, parents in commits if len(parents) == 1),
    ]
    found = list(dict.fromkeys(what for step in steps for what in _secrets(objects, step)))
    return [listing(found)] if found else []


def secrets_in(git: Git, common: Path, commits: list[str]) -> str:
    """What some commits add, each to its first parent. A cluster's machines call it before they push."""
    objects, found = Objects(git, common), list[str]()
    for commit in map(objects.commit, commits):
        before = objects.commit(commit.parents[0]).tree if commit.parents else None
        found += _secrets(objects, list(objects.changes(before, commit.tree)))
    return listing(list(dict.fromkeys(found)))


def _secrets(objects: Objects, changes: list[Change]) -> Iterator[str]:
    moved = {change.old for change in changes}
    for path, old, new, is_submodule in changes:
        if new is None or is_submodule:
            continue
        name = path.rpartition("/")[2]
        if old is None and _ENV_FILE.fullmatch(name) and not _TEMPLATE.search(name):
            yield f"the environment file {path}"
        elif (
            new not in moved
            and (keys := _keys(objects, new))
            and (old is None or keys - _keys(objects, old))
        ):
            yield f"a private key in {path}"


def _keys(objects: Objects, blob: str) -> set[bytes]:
    if objects.size(blob) > LARGEST_SEARCHED:
        return set()
    content = objects.read("blob", blob)
    return set(_KEY.findall(content)) if b"PRIVATE KEY" in content or b"PuTTY" in content else set()


def deleted_tests(changes: list[Change]) -> list[str]:
    moved = {change.new for change in changes if change.old is None}
    return [
        c.path
        for c in changes
        if c.new is None and c.old not in moved and _TEST_FILE.search(c.path)
    ]
