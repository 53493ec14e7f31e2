"""Digests of conductor's source, which tell apart two builds with one version number."""

import functools
import hashlib
from importlib.util import find_spec
from pathlib import Path

from conductor_workers.agent import Unusable

Digests = dict[str, str]
"""By the file's path, starting with its package."""


def unchanged_digests(patterns: tuple[str, ...]) -> Digests:
    """Return `first_digests`, or raise Unusable if the files have changed since.

    A worker keeps the modules that it has loaded, while the processes that it starts read the disk.
    """
    digests = first_digests(patterns)
    if digests != _read_digests(patterns):
        raise Unusable("its conductor has changed since the worker loaded it; restart the worker")
    return digests


@functools.cache
def first_digests(patterns: tuple[str, ...]) -> Digests:
    """Return the digests of the files that match, as they were when this process first asked."""
    return _read_digests(patterns)


def _read_digests(patterns: tuple[str, ...]) -> Digests:
    digests = {}
    for pattern in patterns:
        package, _, pattern_inside = pattern.partition("/")
        spec = find_spec(package)
        assert spec and spec.origin
        folder = Path(spec.origin).parent
        for path in folder.glob(pattern_inside):
            name = path.relative_to(folder.parent).as_posix()
            digests[name] = hashlib.sha256(path.read_bytes()).hexdigest()
    return digests
