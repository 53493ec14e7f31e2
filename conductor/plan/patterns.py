"""The `files` patterns of workstreams.

Libraries match a pattern with a path, but none matches a pattern with another pattern.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import chain, product
from posixpath import splitext

Glob = tuple[str, ...]
"""A pattern with no `{a,b}` in it, split at its slashes."""

_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MAX_CHOICES = 256
_FILES_WITH_NO_SUFFIX = {
    "Makefile", "Dockerfile", "Containerfile", "Gemfile", "Rakefile", "Procfile", "Pipfile",
    "Podfile", "Jenkinsfile", "Justfile", "justfile", "README", "LICENSE", "NOTICE", "AUTHORS",
    "CHANGELOG", "CODEOWNERS", "VERSION", ".gitignore", ".gitattributes", ".dockerignore",
    ".editorconfig", ".npmrc", ".nvmrc", ".prettierrc", ".eslintrc",
}  # fmt: skip


def overlap(a: list[str], b: list[str]) -> bool:
    """Say whether some file could be named by both lists."""
    return any(_patterns_overlap(one, other) for one, other in product(a, b))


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


@lru_cache(maxsize=1 << 16)
def _patterns_overlap(a: str, b: str) -> bool:
    deep_a, shallow_a = _deep_and_shallow(a)
    deep_b, shallow_b = _deep_and_shallow(b)
    pairs = chain(
        product(set(map(_ends, deep_a)), set(map(_ends, deep_b))),
        product(deep_a, shallow_b),
        product(shallow_a, _expand(b)),
    )
    return any(_share_a_file(glob_a, glob_b) for glob_a, glob_b in pairs)


def _deep_and_shallow(pattern: str) -> tuple[list[Glob], list[Glob]]:
    """Return the pattern's globs that have a `**`, and those that have none."""
    globs = _expand(pattern)
    return [glob for glob in globs if "**" in glob], [glob for glob in globs if "**" not in glob]


def _ends(glob: Glob) -> Glob:
    """Leave out all between the first `**` and the last. Another glob's `**` would match it."""
    runs = _runs(glob, "**")
    return (*runs[0], "**", *runs[-1])


def _globs(patterns: list[str]) -> list[Glob]:
    globs = []
    for pattern in patterns:
        globs += _expand(pattern)
    return globs


@lru_cache(maxsize=1 << 16)
def _expand(pattern: str) -> list[Glob]:
    """Return a glob for each choice in the pattern's `{a,b}`, or one for all if they are many."""
    whole = pattern.strip().replace("\\", "/")
    pending = [whole]
    globs: list[Glob] = []
    while pending:
        text = pending.pop()
        choice = _CHOICE.search(text)
        if choice is None:
            globs.append(_to_glob(text))
            continue
        words = choice[1].split(",")
        if len(pending) + len(globs) + len(words) > _MAX_CHOICES:
            folder = whole.partition("{")[0].rpartition("/")[0]
            return [_to_glob(f"{folder}/**")]
        for word in words:
            pending.append(text[: choice.start()] + word.strip() + text[choice.end() :])
    return globs


def _to_glob(text: str) -> Glob:
    names = [name for name in text.split("/") if name not in ("", ".")]
    if "/" not in text and _has_wildcard(text):
        # As in .gitignore, `*.md` matches in every folder.
        names.insert(0, "**")
    if not names or text.endswith("/") or _looks_like_folder(names[-1]):
        names.append("**")
    return tuple(names)


def _looks_like_folder(name: str) -> bool:
    if name in _FILES_WITH_NO_SUFFIX:
        return False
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
    """Say whether some sequence matches both patterns, in which `star` matches any elements."""

    def agree(one: Iterable[str], other: Iterable[str]) -> bool:
        """Compare them as far as the shorter goes."""
        return all(map(elements_intersect, one, other))

    if star not in a:
        a, b = b, a
    if star not in a:
        return len(a) == len(b) and agree(a, b)
    first, *middle, last = _runs(a, star)
    if star in b:
        # Each one's stars can take in the other's middle, so only the ends can disagree.
        runs_of_b = _runs(b, star)
        return agree(first, runs_of_b[0]) and agree(reversed(last), reversed(runs_of_b[-1]))

    if not agree(first, b) or not agree(reversed(last), reversed(b)):
        return False
    # The earliest place that fits a run leaves the most room for the runs after it.
    place = len(first)
    end = len(b) - len(last)
    for run in middle:
        while place + len(run) <= end and not agree(run, b[place : place + len(run)]):
            place += 1
        place += len(run)
    return place <= end


def _runs(pattern: Sequence[str], star: str) -> list[list[str]]:
    """Split a pattern at its stars."""
    runs: list[list[str]] = [[]]
    for element in pattern:
        if element == star:
            runs.append([])
        else:
            runs[-1].append(element)
    return runs
