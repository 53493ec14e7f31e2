"""Changes that wait for a person, whatever the gates say."""

import re
from collections.abc import Iterable
from pathlib import Path

from conductor.config.resolver import PROJECT_ROLES
from conductor.config.settings import FILE
from conductor.git.objects import Change, Objects
from conductor.git.pick import Span
from conductor.text import listing
from conductor_workers.git import Git

LARGEST_SEARCHED = 16 * 2**20

_ENV_FILE = re.compile(r"\.env([.-].+)?", re.IGNORECASE)
_TEMPLATE = re.compile(
    r"[.-](example|sample|template|tmpl|tpl|dist|defaults?|schema|j2)\b", re.IGNORECASE
)
# The header alone is not enough, because code that handles keys names it too. JSON and source files
# spell their newlines `\n`.
_PRIVATE_KEY = re.compile(
    rb"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[nr])+[A-Za-z0-9+/][^-]{0,400}"
    rb"|PuTTY-User-Key-File-\d: [^\0]{0,400}?Private-Lines"
)
_TEST_FILE = re.compile(
    r"(^|/)(tests?|__tests__|specs?)/|(^|/)test[_.-][^/]*$|[_.-](test|spec)s?\.\w+$|Tests?\.\w+$"
)


def objections(objects: Objects, change: Span, net_changes: list[Change]) -> list[str]:
    """Say why a change needs approval, if it does."""
    reasons = []
    secrets = secrets_in_span(objects, change, net_changes)
    if secrets:
        reasons.append(f"it adds {secrets}")
    configuration = [file.path for file in net_changes if _configures_conductor(file.path)]
    if configuration:
        reasons.append(f"it changes {listing(configuration)}")
    return reasons


def secrets_in_span(objects: Objects, change: Span, net_changes: list[Change]) -> str:
    """Name the secrets that any commit adds. One that is removed later is still in history."""
    steps = [net_changes]
    if len(change.commits) > 1:
        for commit in change.commits:
            parents = objects.commit(commit).parents
            if len(parents) == 1:
                steps.append(objects.changes_between(parents[0], commit))
    return _name_secrets(objects, steps)


def secrets_in(git: Git, common: Path, commits: list[str]) -> str:
    """Name the secrets that commits add to their first parents. Asked before a cluster pushes."""
    objects = Objects(git, common)
    steps = []
    for commit in map(objects.commit, commits):
        parent_tree = objects.commit(commit.parents[0]).tree if commit.parents else None
        steps.append(list(objects.changes(parent_tree, commit.tree)))
    return _name_secrets(objects, steps)


def deleted_tests(changes: list[Change]) -> list[str]:
    added_blobs = {change.new for change in changes if change.old is None}
    deleted = [change for change in changes if change.new is None and change.old not in added_blobs]
    return [change.path for change in deleted if _TEST_FILE.search(change.path)]


def _configures_conductor(path: str) -> bool:
    return path == FILE or path.startswith(f"{PROJECT_ROLES}/")


def _name_secrets(objects: Objects, steps: Iterable[list[Change]]) -> str:
    """Only the files are named. Their content is never quoted."""
    names = []
    for changes in steps:
        old_blobs = {change.old for change in changes}
        for change in changes:
            if _adds_environment_file(change):
                names.append(f"the environment file {change.path}")
            elif change.new not in old_blobs and _adds_private_key(objects, change):
                names.append(f"a private key in {change.path}")
    return listing(dict.fromkeys(names))


def _adds_environment_file(change: Change) -> bool:
    if change.old is not None or change.is_submodule:
        return False
    name = change.path.rpartition("/")[2]
    return bool(_ENV_FILE.fullmatch(name)) and not _TEMPLATE.search(name)


def _adds_private_key(objects: Objects, change: Change) -> bool:
    if change.new is None or change.is_submodule:
        return False
    keys = _private_keys(objects, change.new)
    if keys and change.old:
        keys -= _private_keys(objects, change.old)
    return bool(keys)


def _private_keys(objects: Objects, blob: str) -> set[bytes]:
    if objects.size(blob) > LARGEST_SEARCHED:
        return set()
    content = objects.read("blob", blob)
    if b"PRIVATE KEY" not in content and b"PuTTY" not in content:
        return set()
    return set(_PRIVATE_KEY.findall(content))
