"""Recognising secrets: by a file's name, as a private key, or as a value that a job is given."""

import json
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from conductor_workers import api_tokens

LARGEST_SOURCE = 2**20
"""The size of the largest included file whose values are looked for."""
SHORTEST_VALUE = 8
SHORTEST_UNNAMED_VALUE = 20
REDACTED = "[a secret]"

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
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?P<name>[\w.-]{1,100})["']?[ \t]*[=:][ \t]*"""
    r"""(?:"(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s"'{\[][^\s"']*))"""
)
_SECRET_NAME = re.compile(
    r"secret|token(?!iz)|pass|pwd|credential|auth(?!or(?!iz))|key(?!board|word)|salt|private", re.I
)
# Stricter, because the environment is full of names such as PWD, GOPRIVATE and GIT_CONFIG_KEY_0.
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|_PASS|_PWD|_PAT)$", re.I)
_PUBLIC_NAME = re.compile(
    r"public|publishable|integrity|commit|revision"
    r"|(sha\d*|hash|id|host|port|domain|region|name|type|algorithm|file|path|dir)$",
    re.IGNORECASE,
)
_BASE64 = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[A-Za-z\d+/]{32,}=*")
_IN_A_URL = re.compile(r"://(?:[^\s/:@]*:)?([^\s/@]+)@|://[^\s\"']*/([\w-]{24,})(?![^\s\"'])")
_BEARER = re.compile(r"\b(?:Bearer|Basic) ([\w.+/=-]+)")
_RANDOM_RUN = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16}", re.IGNORECASE)
_NOT_A_VALUE = re.compile(
    r"[A-Z]?[a-z]*(?:[ _.:/-][A-Z]?[a-z]+)*|[A-Z_]+|[\d.]+"  # Words, a name or a number.
    r"|[\w.-]+:\d{1,5}"  # A host and its port.
    r"|[$<~./].*|\{.*\}|.*://.*|.*\.[a-z]{2,4}"  # A variable, a path, an address or a file.
)


def is_environment_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    return bool(_ENV_FILE.fullmatch(name)) and not _TEMPLATE.search(name)


def private_keys(content: bytes) -> set[bytes]:
    if b"PRIVATE KEY" not in content and b"PuTTY" not in content:
        return set()
    return set(_PRIVATE_KEY.findall(content))


class KnownSecrets:
    """The values that look like secrets in some files, now or when they were read before."""

    def __init__(self) -> None:
        self._file_by_value: dict[str, str] = {}
        self._versions_read: set[tuple[str, int, int]] = set()

    def in_files(self, checkout: Path, paths: Iterable[str]) -> dict[str, str]:
        """Each value with its file. A file is read again only if it has changed."""
        for path in paths:
            file = checkout / path
            if not file.is_file():
                continue
            stat = file.stat()
            version = (path, stat.st_mtime_ns, stat.st_size)
            if version not in self._versions_read and stat.st_size <= LARGEST_SOURCE:
                content = file.read_bytes()
                text = content.decode(json.detect_encoding(content), errors="replace")
                self._file_by_value.update(dict.fromkeys(values_in(text), path))
                self._versions_read.add(version)
        return dict(self._file_by_value)


def values_in(text: str) -> Iterator[str]:
    for match in _ASSIGNMENT.finditer(text):
        value = match["double"] or match["single"] or (match["bare"] or "").rstrip(",;")
        if _PUBLIC_NAME.search(match["name"]) or not _may_be_secret(value):
            continue
        if _SECRET_NAME.search(match["name"]) or _looks_random(value):
            yield value
    for password, last_part in _IN_A_URL.findall(text):
        if _may_be_secret(password) or _looks_random(last_part):
            yield password or last_part
    yield from filter(_may_be_secret, _BEARER.findall(text))
    if _looks_random(text.strip()) and "=" not in text.strip().rstrip("="):
        # The whole file is one token.
        yield text.strip()


def in_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Each value that looks like a secret, with its variable as `$NAME`."""
    variable_by_value = {}
    for name, padded_value in env.items():
        value = padded_value.strip()
        if not value.isprintable():
            # It has several lines, or bytes that are no text.
            continue
        for password, _ in _IN_A_URL.findall(value):
            if _may_be_secret(password):
                variable_by_value[password] = f"${name}"
        has_secret_name = _SECRET_VARIABLE.search(name) and not _PUBLIC_NAME.search(name)
        if has_secret_name and _may_be_secret(value) and not os.path.exists(value):
            variable_by_value[value] = f"${name}"
    return variable_by_value


def redact(text: str, values: Collection[str]) -> str:
    """Blank out these values, and any API token."""
    # The longest go first, because one may hold another.
    for value in sorted({*values, *api_tokens.found_in(text)}, key=len, reverse=True):
        text = text.replace(value, REDACTED)
    return text


def _may_be_secret(value: str) -> bool:
    if len(value) < SHORTEST_VALUE or len(value.split()) > 1:
        return False
    return bool(_BASE64.fullmatch(value)) or not _NOT_A_VALUE.fullmatch(value)


def _looks_random(value: str) -> bool:
    is_long = len(value) >= SHORTEST_UNNAMED_VALUE
    return is_long and _may_be_secret(value) and bool(_RANDOM_RUN.search(value))
