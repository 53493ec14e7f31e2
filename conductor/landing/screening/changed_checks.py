"""Changes to what a gate or `verify` runs: its script, make target, package script or settings.

Each command is followed through the files of the base. To add to a script or a target is no
concern, unless the addition lets it pass regardless.
"""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatch
from itertools import pairwise

from conductor.git import committed
from conductor.git.contents import source_code
from conductor.git.objects import Change, Objects
from conductor.landing.screening import check_files
from conductor.landing.screening.weakened_tests import is_test_file
from conductor.text import unique

_SEPARATOR = re.compile(r"[;&|()\n`]+")
_WORD = re.compile(r"[^\s\"'<>]+")
_SHELLS = {"sh", "bash", "zsh", "dash", "source", "."}
_INTERPRETER = re.compile(r"python[\d.]*|node|tsx|deno|ruby|perl|php")
_NAME_OF_A_CHECK = re.compile(r"test|check|lint|verify|(^|/)(\.?ci|scripts|tools)/", re.I)
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}
_LETS_IT_PASS = re.compile(
    r"\bexit\b|\|\||set \+e|^-|^\.(IGNORE|ONESHELL)|--(ignore|deselect)|^(export )?\w+ *[:+?]?="
)


def changed_checks(
    objects: Objects, base: str, changes: list[Change], commands: Iterable[str]
) -> list[str]:
    search = _Search(objects, base, changes)
    found = []
    for command in commands:
        found += [f"it changes {what}, which `{command}` uses" for what in search.follow(command)]
    return unique(found)


class _Search:
    def __init__(self, objects: Objects, base: str, changes: list[Change]) -> None:
        self._objects = objects
        self._base = base
        self._changes = {file.path: file for file in changes}
        self._followed: set[tuple[str, str]] = set()

    def follow(self, command: str, folder: str = "") -> Iterator[str]:
        """Name each changed thing that the command uses, the first time that it is met."""
        for part in _SEPARATOR.split(command):
            words = _WORD.findall(part.lstrip("@+- \t"))
            if not words or words[0].startswith("#") or not self._is_new(folder, part):
                continue
            if words[0] == "cd" and len(words) > 1:
                folder = _join(folder, words[1])
            for number, word in enumerate(words):
                program = posixpath.basename(word)
                arguments = words[number + 1 :]
                if _is_run(word, words[:number]):
                    yield from self._script(_join(folder, word), folder)
                if program in ("make", "gmake"):
                    yield from self._make(arguments, folder)
                if program in _PACKAGE_MANAGERS:
                    yield from self._package_scripts(arguments, folder)
                yield from self._settings(program)

    def _script(self, path: str, folder: str) -> Iterator[str]:
        old, new = self._texts(path)
        if not old or not self._is_new("script", path):
            return
        is_shell = path.endswith((".sh", ".bash")) or re.match(r"#!.*\b(ba|z|da)?sh\b", old)
        # Any other program may be the very one that the task is about.
        is_a_check = is_shell or _NAME_OF_A_CHECK.search(path)
        is_judged_as_a_test = is_test_file(path) and not is_shell
        if is_a_check and not is_judged_as_a_test and _is_weaker(old, new):
            yield f"the script {path}"
        if is_shell:
            yield from self.follow(old, folder)

    def _make(self, arguments: list[str], folder: str) -> Iterator[str]:
        folder = _join(folder, _option(arguments, "-C") or "")
        named = _option(arguments, "-f")
        paths = [_join(folder, name) for name in ([named] if named else check_files.MAKEFILES)]
        old_texts, new_texts = zip(*map(self._texts, paths), strict=True)
        old = check_files.make_rules(next(filter(None, old_texts), ""), arguments)
        new = check_files.make_rules(next(filter(None, new_texts), ""), arguments)
        if old and _is_weaker(old, new):
            path = next(path for path in paths if path in self._changes)
            yield f"what make runs from {path}"
        yield from self.follow(old.replace("$(MAKE)", "make"), folder)

    def _package_scripts(self, arguments: list[str], folder: str) -> Iterator[str]:
        folder = _join(folder, _option(arguments, "--prefix", "-C", "--cwd") or "")
        path = _join(folder, "package.json")
        paths = [path, *(each for each in self._changes if each.endswith("/package.json"))]
        if not any(word.startswith(("-r", "-w", "--workspace", "--filter")) for word in arguments):
            paths = [path]
        for path in paths:
            old, new = map(check_files.package_scripts, self._texts(path))
            for name in [f"{when}{word}" for word in arguments for when in ("pre", "", "post")]:
                if name not in old or not self._is_new(path, name):
                    continue
                if _is_weaker(*(each.get(name, "").replace("&&", "\n") for each in (old, new))):
                    yield f"the script `{name}` of {path}"
                yield from self.follow(old[name], posixpath.dirname(path))

    def _settings(self, program: str) -> Iterator[str]:
        patterns = check_files.SETTINGS_BY_TOOL.get(program, ())
        if not patterns or not self._is_new("tool", program):
            return
        for path, file in self._changes.items():
            name = posixpath.basename(path)
            if not any(fnmatch(name, pattern) for pattern in patterns):
                continue
            old, new = (check_files.settings_of(program, name, text) for text in self._texts(path))
            is_new = file.old is None or not old
            if old != new and (not is_new or check_files.LEAVES_OUT.search(new)):
                yield f"the settings of {program} in {path}"

    def _is_new(self, kind: str, name: str) -> bool:
        was_followed = (kind, name) in self._followed
        self._followed.add((kind, name))
        return not was_followed

    def _texts(self, path: str) -> tuple[str, str]:
        """A file before and after the change. One that is missing is empty."""
        file = self._changes.get(path)
        if file:
            old = source_code(self._objects, file, file.old)
            new = source_code(self._objects, file, file.new)
        else:
            old = new = self._unchanged(path)
        return old.decode("utf-8-sig", "replace"), new.decode("utf-8-sig", "replace")

    def _unchanged(self, path: str) -> bytes:
        try:
            return committed.read_file(self._objects, self._base, path) or b""
        except committed.BrokenLink:
            return b""


def _is_run(word: str, words_before: list[str]) -> bool:
    """Whether a word names a script, where another might name a file that is only read."""
    programs = [each for each in words_before if "=" not in each and not each.startswith("-")]
    if not programs or programs[-1] in ("exec", "time", "do", "then", "if", "!", "run"):
        return "/" in word
    program = posixpath.basename(programs[-1]) or programs[-1]
    return program in _SHELLS or bool(_INTERPRETER.fullmatch(program))


def _is_weaker(old: str, new: str) -> bool:
    old_lines, new_lines = _lines(old), _lines(new)
    return bool(old_lines - new_lines) or any(map(_LETS_IT_PASS.search, new_lines - old_lines))


def _lines(script: str) -> Counter[str]:
    lines = [line.strip() for line in script.splitlines()]
    return Counter(line for line in lines if line and not line.startswith("#"))


def _option(arguments: list[str], *names: str) -> str | None:
    for name, value in pairwise(arguments):
        if name in names:
            return value
    return None


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined
