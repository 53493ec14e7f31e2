"""Tests that a change deletes, empties, skips or strips of assertions.

Lines are counted in each file, so a test may be renamed or reworded. A line that the change puts
into another test file has only moved.
"""

import re
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath

from conductor.git.contents import source_code
from conductor.git.objects import Change, Objects
from conductor.text import listing, plural

_TEST_NAME = re.compile(r"^test[_.-]|[_.-](test|spec)s?\.|[a-z](Tests?|Spec)\.|^tests?\.|^conftest")
_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "specs", "testdata", "e2e"}
_CODE_SUFFIXES = {
    ".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".go", ".rs", ".rb",
    ".java", ".kt", ".scala", ".cs", ".swift", ".php", ".c", ".cc", ".cpp", ".exs", ".dart", ".lua",
    ".pl", ".t", ".sh", ".bash", ".bats",
}  # fmt: skip
_SHELL_SUFFIXES = {".sh", ".bash", ".bats"}
_RUST_TEST = re.compile(rb"#\[(\w+::)?test\b")

_COMMENT = re.compile(r"#(?!\[)|//(?!go:build)|/\*|\*(\s|/|$)|--\s")
_DEFINITION = re.compile(
    r"(async )?def test|func (Test|Example|Fuzz|test)|#\[(\w+::)?test\b|@(test|Test)\b"
    r"|\[(Fact|Theory|Test)\b|TEST(_\w+)?\(|(public )?function test"
    r"|[fx]?(it|test)(\.\w+)*(\(| [\"'])"
)
_ASSERTION = re.compile(
    r"(?<![a-zA-Z])(assert|Assert|ASSERT_|EXPECT_|XCTAssert|refute)|\bexpect(\w*[(<]|\.\w| \{)"
    r"|\.should\b|\b(pytest\.)?(raises|warns)\(|\brequire\.[A-Z]"
    r"|\bt\.(Error|Fatal|Fail|is\(|not|true|false|ok|equal|deepEqual|throws)"
)
_CANNOT_FAIL = re.compile(
    r"(self\.)?assert(True|\.ok|!)?[ (](True|true|1)\)?;?$|expect\((true|1)\)\."
    r"|.* or True$|.*\|\| (true|:)$|(true|:|pass|exit 0)$|(echo|printf) [^|&;]*$"
)
_SKIP = re.compile(
    r"mark\.(skip|xfail)|pytest\.(skip|xfail|importorskip)\(|unittest\.(skip|expectedFailure)"
    r"|^@skip|[sS]kipTest\b|__test__ = False|collect_ignore|pytest_ignore_collect"
    r"|pytest_collection_modifyitems"
    r"|\b(it|test|describe|suite|context|this|t)\.(skip|skipIf|only|todo|failing|fails|fixme)\b"
    r"|^[xf](it|test|describe|context)[( ]|\bskip: true|^(skip|pending)($|[( ][\"'])"
    r"|\bt\.Skip|^//go:build|#\[ignore|@(Disabled|Ignore)\b|Skip = \"|DISABLED_|markTestSkipped"
    r"|^exit 0$|^set \+e|^except( \(?(AssertionError|(Base)?Exception)\b.*)?:|suppress\(Assertion"
)
_SKIPS_OTHERS = re.compile(
    r"\.only|^f(it|describe)|describe|suite|context|pytestmark|module_level|^pytest\.importorskip"
    r"|__test__|collect|^exit|^set "
)
_DECORATOR = re.compile(r"^@|mark\.")
_TEST_CLASS = re.compile(r"^class (Test|\w+\(.*TestCase)")
_DOCSTRING = re.compile(r'(?<=:\n)[ \t]*""".*?"""', re.DOTALL)
_BARE_RETURN = re.compile(r"return( None)?;?$")
_FEWEST_SHARED_LINES = 0.5
"""The share of a deleted file's lines that a new one must have, to be that file moved."""


@dataclass(frozen=True)
class _TestFile:
    path: str
    old: list[str]
    new: list[str]
    """The lines of code, without comments or indentation."""
    is_deleted: bool = False


def is_test_file(path: str) -> bool:
    *folders, name = path.split("/")
    is_code = PurePosixPath(name).suffix in _CODE_SUFFIXES
    return (is_code and bool(_TEST_NAME.search(name))) or not _TEST_FOLDERS.isdisjoint(folders)


def weakened_tests(objects: Objects, changes: list[Change]) -> list[str]:
    files = _following_moves(
        [_read(objects, file) for file in changes if _has_tests(objects, file)]
    )
    arrived: Counter[str] = Counter()
    departed: Counter[str] = Counter()
    for file in files:
        arrived += Counter(file.new) - Counter(file.old)
        departed += Counter(file.old) - Counter(file.new)

    found = []
    deleted = []
    for file in files:
        if file.is_deleted:
            if not file.old or _checks(Counter(file.old) - arrived, file.path, every_line=True):
                deleted.append(file.path)
        elif file.old and PurePosixPath(file.path).suffix in _CODE_SUFFIXES:
            found += _weakenings(file, arrived, departed)
    if deleted:
        found.insert(0, f"it deletes {listing(deleted)}, among the tests")
    return found


def _has_tests(objects: Objects, file: Change) -> bool:
    if file.path.endswith(".rs") and not is_test_file(file.path):
        # Rust keeps unit tests beside the code.
        sides = (source_code(objects, file, blob) for blob in (file.old, file.new))
        return any(map(_RUST_TEST.search, sides))
    is_prose = file.path.endswith((".md", ".rst", "/__init__.py", ".gitkeep"))
    return is_test_file(file.path) and not is_prose


def _read(objects: Objects, file: Change) -> _TestFile:
    old = _lines_of_code(source_code(objects, file, file.old))
    new = _lines_of_code(source_code(objects, file, file.new))
    return _TestFile(file.path, old, new, is_deleted=file.new is None)


def _lines_of_code(content: bytes) -> list[str]:
    text = content.decode(errors="replace")
    lines = [line.strip() for line in _DOCSTRING.sub("", text).splitlines()]
    return [line for line in lines if line and not _COMMENT.match(line)]


def _following_moves(files: list[_TestFile]) -> list[_TestFile]:
    """Join each deleted file with the new one that has taken its place."""
    added = {file.path: set(file.new) for file in files if not file.old and not file.is_deleted}
    by_path = {file.path: file for file in files}
    for file in [file for file in files if file.is_deleted]:
        lines = set(file.old)
        alike = [
            path for path in added if len(lines & added[path]) >= len(lines) * _FEWEST_SHARED_LINES
        ]
        if not alike:
            continue
        path = max(alike, key=lambda path: len(lines & added[path]))
        del added[path]
        successor = by_path.pop(path)
        if _is_still_found(file.path, path):
            del by_path[file.path]
            by_path[path] = _TestFile(path, file.old, successor.new)
    return list(by_path.values())


def _is_still_found(old_path: str, new_path: str) -> bool:
    """To rename `test_a.py` to `test_a.py.off` or `a.py` is to delete it."""
    old, new = PurePosixPath(old_path), PurePosixPath(new_path)
    if old.suffix in _CODE_SUFFIXES and new.suffix not in _CODE_SUFFIXES:
        return False
    return bool(_TEST_NAME.search(new.name)) or not _TEST_NAME.search(old.name)


def _weakenings(file: _TestFile, arrived: Counter[str], departed: Counter[str]) -> list[str]:
    added = Counter(file.new) - Counter(file.old)
    removed = Counter(file.old) - Counter(file.new) - arrived
    found = []
    lost_tests = _count(removed, _DEFINITION) - _count(added, _DEFINITION)
    lost_checks = _checks(removed, file.path) - _checks(added, file.path)
    if lost_tests > 0:
        found.append(f"it removes {plural(lost_tests, 'test')} from {file.path}")
    elif _count(removed, _TEST_CLASS) > _count(added, _TEST_CLASS):
        found.append(f"it removes a class of tests from {file.path}")
    elif lost_checks > 0:
        found.append(f"it removes {plural(lost_checks, 'assertion')} from {file.path}")
    new_skips = added - departed
    if not _count(removed, _DEFINITION):
        # Otherwise a test that looks new may be an old one, renamed.
        new_skips -= _skips_of_new_tests(file.new, added)
    more_skips = _count(new_skips, _SKIP) > _count(removed, _SKIP)
    if more_skips or _tests_that_return_at_once(file.new) > _tests_that_return_at_once(file.old):
        found.append(f"it skips tests in {file.path}")
    return found


def _skips_of_new_tests(lines: list[str], added: Counter[str]) -> Counter[str]:
    """A new test may be for one platform only. That takes nothing away from the old ones."""
    definitions = [number for number, line in enumerate(lines) if _DEFINITION.match(line)]
    skips: Counter[str] = Counter()
    for number, line in enumerate(lines):
        if line not in added or not _SKIP.search(line) or _SKIPS_OTHERS.search(line):
            continue
        # A decorator comes before its test, and a call is inside it.
        index = bisect_right(definitions, number) - (0 if _DECORATOR.search(line) else 1)
        if 0 <= index < len(definitions) and lines[definitions[index]] in added:
            skips[line] += 1
    return skips


def _count(lines: Counter[str], pattern: re.Pattern[str]) -> int:
    find = pattern.match if pattern is _DEFINITION else pattern.search
    return sum(times for line, times in lines.items() if find(line))


def _checks(lines: Counter[str], path: str, every_line: bool = False) -> int:
    """Count the lines that can fail a test. In a shell script, any command can."""
    every_line = every_line or PurePosixPath(path).suffix in _SHELL_SUFFIXES
    count = 0
    for line, times in lines.items():
        is_import = line.startswith(("import ", "from ", "use "))
        if (every_line or _ASSERTION.search(line)) and not is_import:
            count += 0 if _CANNOT_FAIL.match(line) else times
    return count


def _tests_that_return_at_once(lines: list[str]) -> int:
    pairs = pairwise(lines)
    return sum(bool(_DEFINITION.match(line) and _BARE_RETURN.match(after)) for line, after in pairs)
