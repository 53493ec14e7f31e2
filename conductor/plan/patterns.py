"""The `files` patterns of workstreams. Libraries match a pattern with a path; none matches it with another pattern."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from posixpath import splitext

Parts = tuple[str, ...]
_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_MOST_CHOICES = 256


def overlap(a: list[str], b: list[str]) -> bool:
    """Whether some file could be named by both lists."""
    return any(
        _share_a_file(x, y) for one in a for other in b for x in _forms(one) for y in _forms(other)
    )


def outside(patterns: list[str], paths: list[str]) -> list[str]:
    """The paths that no pattern covers. No patterns means no claim, so nothing is outside."""
    forms = [(*form, "**") for pattern in patterns for form in _forms(pattern)]
    return [
        path
        for path in paths
        if forms and not any(_paths_meet(form, path.split("/")) for form in forms)
    ]


@lru_cache(maxsize=1 << 16)
def _forms(pattern: str) -> list[Parts]:
    """The pattern's parts, once for each choice in `{a,b}`."""
    pending = [pattern.strip().replace("\\", "/")]
    forms: list[Parts] = []
    while pending:
        text = pending.pop()
        if (choice := _CHOICE.search(text)) and len(pending) + len(forms) < _MOST_CHOICES:
            pending += [
                text[: choice.start()] + word.strip() + text[choice.end() :]
                for word in choice[1].split(",")
            ]
            continue
        parts = [part for part in _CHOICE.sub("*", text).split("/") if part not in ("", ".")]
        if "/" not in text and _is_wild(text):
            parts.insert(0, "**")
        if not parts or text.endswith("/") or not (splitext(parts[-1])[1] or _is_wild(parts[-1])):
            parts.append("**")
        forms.append(tuple(parts))
    return forms


def _is_wild(name: str) -> bool:
    # Brackets are plain characters, since web frameworks name folders `[id]`.
    return "*" in name or "?" in name


def _share_a_file(a: Parts, b: Parts) -> bool:
    # A name with a suffix is taken for a file, or `*.md` would meet `x.py` at `x.py/y.md`. It may still
    # be a folder, as `conf.d` is, when the other pattern goes on below it.
    for x, y in zip(a, b, strict=False):
        if "**" in (x, y):
            return _paths_meet(a, b)
        if not _names_meet(x, y):
            return False
    return True


def _paths_meet(a: Sequence[str], b: Sequence[str]) -> bool:
    return _meet(a, b, "**", _names_meet)


def _names_meet(a: str, b: str) -> bool:
    return a == b or ((_is_wild(a) or _is_wild(b)) and _wild_names_meet(a, b))


@lru_cache(maxsize=1 << 14)
def _wild_names_meet(a: str, b: str) -> bool:
    return _meet(a, b, "*", lambda x, y: x == y or "?" in (x, y))


def _meet(a: Sequence[str], b: Sequence[str], star: str, same: Callable[[str, str], bool]) -> bool:
    """Whether one sequence fits both patterns, in which `star` stands for any run of elements."""
    pending, seen = [(0, 0)], set()
    while pending:
        i, j = place = pending.pop()
        if place == (len(a), len(b)):
            return True
        if place in seen or i > len(a) or j > len(b):
            continue
        seen.add(place)
        if star in a[i : i + 1] or star in b[j : j + 1]:
            pending += [(i + 1, j), (i, j + 1)]
        elif i < len(a) and j < len(b) and same(a[i], b[j]):
            pending.append((i + 1, j + 1))
    return False
