"""The secrets that commits add. Only their files are named; their content is never quoted."""

import os
from collections.abc import Callable, Iterator, Mapping, Set
from pathlib import Path

from conductor.git.objects import Change, Objects
from conductor.git.span import Span
from conductor.text import listing, unique
from conductor_workers import api_tokens, secret_text
from conductor_workers.git import Git, GitError, complaint

LARGEST_SEARCHED = 16 * 2**20
_KINDS_OF_KEY: dict[str, Callable[[bytes], Set[object]]] = {
    "a private key": secret_text.private_keys,
    "an API token": api_tokens.found_in_file,
}

SecretValues = Mapping[str, str]
"""Each secret value that conductor knows, with its included file or its variable."""


def secrets_in_span(
    objects: Objects, change: Span, steps: list[list[Change]], known: SecretValues
) -> str:
    """Name the secrets that any step adds. One that is removed later is still in history."""
    names = [name for changes in steps for name in _files_and_keys(objects, changes)]
    if known:
        names += _known_values(objects, change, steps, known)
    return listing(unique(names))


def secrets_in(git: Git, common: Path, commits: list[str]) -> str:
    """Name the secrets that commits add to their first parents. Asked before a cluster pushes."""
    objects = Objects(git, common)
    of_this_machine = secret_text.in_environment(os.environ)
    names: list[str] = []
    for id in commits:
        commit = objects.commit(id)
        parent = commit.parents[0] if commit.parents else None
        parent_tree = objects.commit(parent).tree if parent else None
        changes = list(objects.changes(parent_tree, commit.tree))
        names += _files_and_keys(objects, changes)
        if parent and of_this_machine:
            names += _known_values(objects, Span(parent, [id]), [changes], of_this_machine)
    return listing(unique(names))


def searchable(objects: Objects, change: Change, blob: str | None) -> bytes:
    """One side of a change, or nothing if that is no file or too large a one."""
    if blob is None or change.is_submodule or objects.size(blob) > LARGEST_SEARCHED:
        return b""
    return objects.read("blob", blob)


def _files_and_keys(objects: Objects, changes: list[Change]) -> Iterator[str]:
    old_blobs = {change.old for change in changes}
    for change in changes:
        is_new_file = change.old is None and not change.is_submodule
        if is_new_file and secret_text.is_environment_file(change.path):
            yield f"the environment file {change.path}"
        elif change.new not in old_blobs:
            yield from _new_keys(objects, change)


def _new_keys(objects: Objects, change: Change) -> Iterator[str]:
    content = searchable(objects, change, change.new)
    for kind, find in _KINDS_OF_KEY.items():
        keys = find(content)
        if keys and keys - find(searchable(objects, change, change.old)):
            yield f"{kind} in {change.path}"


def _known_values(
    objects: Objects, change: Span, steps: list[list[Change]], known: SecretValues
) -> list[str]:
    places_by_value: dict[str, list[str]] = {}
    for place, content in _texts(objects, change, steps):
        for value in known:
            if value.encode() in content:
                places_by_value.setdefault(value, []).append(place)
    names = []
    for value, places in places_by_value.items():
        if not _is_committed(objects.git, change.base, value):
            names += [f"a secret value from {known[value]} in {place}" for place in places]
    return names


def _texts(
    objects: Objects, change: Span, steps: list[list[Change]]
) -> Iterator[tuple[str, bytes]]:
    for commit in change.commits:
        yield "a commit's message", objects.commit(commit).message
    for changes in steps:
        for file in changes:
            yield file.path, searchable(objects, file, file.new)


def _is_committed(git: Git, commit: str, value: str) -> bool:
    """A value that the project already has, as a default for development, is no secret."""
    # It goes in on stdin, where other users cannot see it.
    done = git.run("grep", "-q", "-F", "-f", "-", commit, "--", ":/", stdin=value.encode())
    if done.returncode not in (0, 1):
        raise GitError(complaint(done))
    return done.returncode == 0
