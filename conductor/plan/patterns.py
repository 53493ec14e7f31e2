"""The `files` patterns of workstreams.

Libraries match a pattern with a path, but none matches a pattern with another pattern.
"""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import product
from posixpath import splitext

Glob = tuple[str, ...]
"""A pattern with no `{a,b}` in it, split at its slashes."""

_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_CHOICES = 256


def overlap(a: list[str], b: list[str]) -> bool:
    """Say whether some file could be named by both lists."""
    return any(_share_a_file(glob_a, glob_b) for glob_a, glob_b in product(_globs(a), _globs(b)))


def outside(patterns: list[str], paths: list[str]) -> list[str]:
    """Return the paths that no pattern covers. With no patterns, nothing is outside."""
    if not patterns:
        return []
    # A pattern that names a folder covers everything in it.
    globs = [(*glob, "**") for glob in _globs(patterns)]
    return [path for path in paths if not _is_covered(path, globs)]


def _is_covered(path: str, globs: list[Glob]) -> bool:
    names = path.split("/")
    return any(_paths_intersect(glob, names) for glob in globs)


def _globs(patterns: list[str]) -> list[Glob]:
    globs = []
    for pattern in patterns:
        globs += _expand(pattern)
    return globs


@lru_cache(maxsize=1 << 16)
def _expand(pattern: str) -> list[Glob]:
    """Return a glob for each choice in the pattern's `{a,b}`."""
    pending = [pattern.strip().replace("\\", "/")]
    globs: list[Glob] = []
    while pending:
        text = pending.pop()
        choice = _CHOICE.search(text)
        if choice and len(pending) + len(globs) < _MAX_CHOICES:
            for word in choice[1].split(","):
                pending.append(text[: choice.start()] + word.strip() + text[choice.end() :])
        else:
            globs.append(_to_glob(text))
    return globs


def _to_glob(text: str) -> Glob:
    # Choices are left in the text only if there were too many. `*` covers them all.
    names = [name for name in _CHOICE.sub("*", text).split("/") if name not in ("", ".")]
    if "/" not in text and _has_wildcard(text):
        # As in .gitignore, `*.md` matches in every folder.
        names.insert(0, "**")
    if not names or text.endswith("/") or _looks_like_folder(names[-1]):
        names.append("**")
    return tuple(names)


def _looks_like_folder(name: str) -> bool:
    suffix = splitext(name)[1]
    return not suffix and not _has_wildcard(name)


def _has_wildcard(name: str) -> bool:
    # Brackets are plain characters, since web frameworks name folders `[id]`.
    return "*" in name or "?" in name


def _share_a_file(a: Glob, b: Glob) -> bool:
    for name_a, name_b in zip(a, b, strict=False):
        if "**" in (name_a, name_b):
            # From here a name with a suffix counts as a file. If it could be a folder, `*.md` and
            # `x.py` would share `x.py/y.md`.
            return _paths_intersect(a, b)
        if not _names_intersect(name_a, name_b):
            return False
    # If one glob is longer, it goes on below the other, which is then a folder such as `conf.d`.
    return True


def _paths_intersect(a: Sequence[str], b: Sequence[str]) -> bool:
    return _intersect(a, b, "**", _names_intersect)


def _names_intersect(a: str, b: str) -> bool:
    if a == b:
        return True
    if _has_wildcard(a) or _has_wildcard(b):
        return _wildcard_names_intersect(a, b)
    return False


@lru_cache(maxsize=1 << 14)
def _wildcard_names_intersect(a: str, b: str) -> bool:
    return _intersect(a, b, "*", _characters_intersect)


def _characters_intersect(a: str, b: str) -> bool:
    return a == b or "?" in (a, b)


def _intersect(
    a: Sequence[str], b: Sequence[str], star: str, elements_intersect: Callable[[str, str], bool]
) -> bool:
    """Say whether some sequence matches both patterns, in which `star` matches any elements.

    This searches the pairs of positions in `a` and `b` for a way from both starts to both ends.
    """
    pending = [(0, 0)]
    visited = set()
    while pending:
        i, j = pending.pop()
        if i == len(a) and j == len(b):
            return True
        if (i, j) in visited or i > len(a) or j > len(b):
            continue
        visited.add((i, j))
        if star in a[i : i + 1] or star in b[j : j + 1]:
            # The star either ends here or takes in the other pattern's next element.
            pending.append((i + 1, j))
            pending.append((i, j + 1))
        elif i < len(a) and j < len(b) and elements_intersect(a[i], b[j]):
            pending.append((i + 1, j + 1))
    return False
