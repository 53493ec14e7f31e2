"""The secrets that commits add. Only their files are named; their content is never quoted."""

import codecs
import os
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from conductor.git.contents import NotDownloaded, published_pieces
from conductor.git.objects import Change, Objects
from conductor.git.span import Span
from conductor.text import listing, unique
from conductor_workers import api_tokens, secret_text
from conductor_workers.git import Git, GitError, complaint

OVERLAP = 2**16
"""A file is searched in pieces that share this many bytes, so that no secret falls between two."""
_KINDS_OF_KEY: dict[str, Callable[[bytes], set[bytes]]] = {
    "a private key": secret_text.private_keys,
    "an API token": api_tokens.found_in_file,
}

SecretValues = Mapping[str, str]
"""Each secret value that conductor knows, with its included file or its variable."""
_Secrets = dict[bytes, str]
"""Each secret with its kind, in the words of a message."""


def secrets_in_span(
    objects: Objects, change: Span, steps: list[list[Change]], known: SecretValues
) -> str:
    """Name the secrets that any step adds. One that is removed later is still in history."""
    return listing(_names(objects, change, steps, known))


def secrets_in(git: Git, common: Path, commits: list[str]) -> str:
    """Name the secrets that commits add to their first parents. Asked before a cluster pushes."""
    objects = Objects(git, common)
    of_this_machine = secret_text.in_environment(os.environ)
    names: list[str] = []
    for id in commits:
        commit = objects.commit(id)
        if commit.parents:
            base = commit.parents[0]
            changes = objects.changes_between(base, id)
        else:
            base = git("hash-object", "-t", "tree", "--stdin")  # The empty tree.
            changes = list(objects.changes(None, commit.tree))
        names += _names(objects, Span(base, [id]), [changes], of_this_machine)
    return listing(unique(names))


def _names(
    objects: Objects, change: Span, steps: list[list[Change]], known: SecretValues
) -> list[str]:
    kind_by_value = {value.encode(): f"a secret value from {known[value]}" for value in known}
    names = []
    found: list[tuple[str, _Secrets]] = []
    for file in _worth_searching(steps):
        if _is_new_environment_file(file):
            names.append(f"the environment file {file.path}")
            continue
        try:
            found.append((file.path, _new_secrets(objects, file, kind_by_value)))
        except NotDownloaded:
            names.append(f"an LFS file that could not be downloaded to be searched: {file.path}")
    for commit in change.commits:
        message = objects.commit(commit).message
        found.append(("a commit's message", _secrets_of(message, kind_by_value)))
    new_paths = [file.path for changes in steps for file in changes if file.old is None]
    found.append(("a file's name", _secrets_of(os.fsencode("\n".join(new_paths)), kind_by_value)))

    values = {secret for _, secrets in found for secret in secrets if secret in kind_by_value}
    committed = {value for value in values if _is_committed(objects.git, change.base, value)}
    for place, secrets in found:
        kinds = [kind for secret, kind in secrets.items() if secret not in committed]
        names += [f"{kind} in {place}" for kind in kinds]
    return unique(names)


def _worth_searching(steps: list[list[Change]]) -> list[Change]:
    """Each change once, less the files that were only moved."""
    files = []
    for changes in steps:
        old_blobs = {file.old for file in changes}
        files += [
            file for file in changes if file.new not in old_blobs or _is_new_environment_file(file)
        ]
    return list(dict.fromkeys(files))


def _is_new_environment_file(file: Change) -> bool:
    is_new = file.old is None and not file.is_submodule
    return is_new and secret_text.is_environment_file(file.path)


def _new_secrets(objects: Objects, file: Change, kind_by_value: _Secrets) -> _Secrets:
    secrets: _Secrets = {}
    for text in _texts(objects, file, file.new):
        secrets.update(_secrets_of(text, kind_by_value))
    if secrets:
        for text in _texts(objects, file, file.old):
            secrets = {secret: kind for secret, kind in secrets.items() if secret not in text}
    return secrets


def _secrets_of(text: bytes, kind_by_value: _Secrets) -> _Secrets:
    secrets: _Secrets = {}
    for kind, find in _KINDS_OF_KEY.items():
        secrets.update(dict.fromkeys(find(text), kind))
    secrets.update({value: kind for value, kind in kind_by_value.items() if value in text})
    return secrets


def _texts(objects: Objects, file: Change, blob: str | None) -> Iterator[bytes]:
    """One side of a change, in pieces that overlap."""
    text = b""
    is_utf16 = False
    for piece in published_pieces(objects, file, blob):
        if not text:
            is_utf16 = piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if is_utf16:
            # PowerShell saves text so. Without the zeros, its ASCII reads as in any other file.
            piece = piece.replace(b"\0", b"")
        text = text[-OVERLAP:] + piece
        yield text


def _is_committed(git: Git, commit: str, value: bytes) -> bool:
    """A value that the project already has, as a default for development, is no secret."""
    # It goes in on stdin, where other users cannot see it.
    done = git.run("grep", "-q", "-F", "-f", "-", commit, "--", ":/", stdin=value)
    if done.returncode not in (0, 1):
        raise GitError(complaint(done))
    return done.returncode == 0
