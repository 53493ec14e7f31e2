"""The checks on a resolution. They read git's objects only, never the resolver's word."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from conductor.git.objects import Objects
from conductor.git.trees import MARKER_SIZE, merge_with_git
from conductor.landing.conflict.files import Conflicted
from conductor.text import listing, one_line

_MARKER = re.compile(rb"^(?:[<>|]{7,}(?: [^\r\n]*)?|={7})(?=\r?$)", re.MULTILINE)
_HUNK = re.compile(
    rb"^<{N}[^\n]*\n(.*?)^\|{N}[^\n]*\n(.*?)^={N}\r?\n(.*?)^>{N}[^\n]*\n".replace(
        b"N", b"%d" % MARKER_SIZE
    ),
    re.MULTILINE | re.DOTALL,
)
_SET_ASIDE = re.compile(r"~(HEAD|[0-9a-f]{7,}( \(.*\))?)$")
_WORD = re.compile(rb"[\w\x80-\xff]+")

Lines = Counter[bytes]


@dataclass
class Verdict:
    refusals: list[str] = field(default_factory=list)
    choices: list[str] = field(default_factory=list)
    """Where one side was preferred, which is allowed but must be said."""


def unresolved(
    objects: Objects, conflicted: Conflicted, tree: str, unstaged: Collection[str]
) -> Iterator[str]:
    """What no resolution may leave, not even a person's. `unstaged` are the paths still unmerged in the index."""
    for path, sides in conflicted.sides.items():
        before, after = _blob(objects, conflicted.tree, path), _blob(objects, tree, path)
        own = sum(
            (Counter(_MARKER.findall(_side(objects, sides, stage))) for stage in (2, 3)), Lines()
        )
        if Counter(_MARKER.findall(after or b"")) - own:
            yield f"conflict markers remain in {path}"
        elif after is not None and _SET_ASIDE.search(path):
            yield f"{path} is git's name for a file that met a folder; give it a name of its own, or remove it"
        elif path in unstaged and before == after:
            yield f"the conflict in {path} has no markers, and the file was neither edited, removed nor staged"


def check(
    objects: Objects, conflicted: Conflicted, tree: str, unstaged: Collection[str]
) -> Verdict:
    verdict = Verdict(list(unresolved(objects, conflicted, tree, unstaged)))
    if verdict.refusals:
        return verdict
    moved = {blob for sides in conflicted.sides.values() for blob in sides.values()}
    others = [
        change.path
        for change in objects.changes(conflicted.tree, tree)
        if change.path not in (*conflicted.sides, *conflicted.rebuilt)
        and not (change.old is None and change.new in moved)
    ]
    if others:
        verdict.refusals.append(f"it changes {listing(others)}, which had no conflict")
    merged, _ = merge_with_git(
        objects, conflicted.change.base, conflicted.tip, conflicted.change.head
    )
    for path, sides in conflicted.sides.items():
        parts, result = _HUNK.split(_blob(objects, merged, path) or b""), _blob(objects, tree, path)
        if len(parts) > 1:
            _check_hunks(
                path, parts, _lines(_side(objects, sides, 1)), _lines(result or b""), verdict
            )
            continue
        for stage, side in ((2, "the target's"), (3, "the ticket's")):
            if result == (_side(objects, sides, stage) if stage in sides else None):
                verdict.choices.append(f"chose {side} side of {path}")
                break
    return verdict


def _check_hunks(
    path: str, parts: list[bytes], original: Lines, result: Lines, verdict: Verdict
) -> None:
    clean = _lines(b"".join(parts[::4]))
    if lost := clean - result:
        verdict.refusals.append(f"{path} loses lines that had merged cleanly: {_quote(lost)}")
        return
    hunks = [
        [_lines(side) for side in parts[start : start + 3]] for start in range(1, len(parts), 4)
    ]
    spare, offered = (
        result - clean,
        _lines(b"".join(part for index, part in enumerate(parts) if index % 4)),
    )
    if back := Lines(
        line
        for line in spare
        if line in original and line not in clean + offered and _WORD.search(line)
    ):
        verdict.refusals.append(
            f"{path} brings back lines that one side had cleanly removed: {_quote(back)}"
        )
    # A line may also live on inside a new one, as when two imports are joined.
    reworked = set(_WORD.findall(b" ".join(spare - offered)))

    def missing(lines: Lines) -> Lines:
        return Lines(line for line in lines - spare if not set(_WORD.findall(line)) <= reworked)

    for ours, base, theirs in hunks:
        only_added = base <= ours and base <= theirs
        for side, own, other in (("the target's", ours, theirs), ("the ticket's", theirs, ours)):
            if only_added and (dropped := missing(own - base)):
                verdict.refusals.append(
                    f"{path} drops {side} added lines, though both sides only added: {_quote(dropped)}"
                )
            elif dropped := missing(own - base - other):
                verdict.choices.append(
                    f"chose against {side} side in {path}, dropping {_quote(dropped)}"
                )
            elif not own and other <= spare:
                verdict.choices.append(
                    f"chose against {side} side in {path}, keeping lines that it removed"
                )
        spare -= ours | theirs


def _lines(content: bytes) -> Lines:
    """Indentation and a final comma may have to change when two sides are joined."""
    return Counter(filter(None, (line.strip().rstrip(b",") for line in content.splitlines())))


def _quote(lines: Lines) -> str:
    return listing((f"`{one_line(line.decode(errors='replace'), 60)}`" for line in lines), 3)


def _side(objects: Objects, sides: dict[int, str], stage: int) -> bytes:
    done = objects.git.run("cat-file", "blob", sides[stage]) if stage in sides else None
    return b"" if done is None else done.stdout if done.returncode == 0 else sides[stage].encode()


def _blob(objects: Objects, tree: str, path: str) -> bytes | None:
    """A file's content, or a submodule's commit id."""
    entry = objects.git("--literal-pathspecs", "ls-tree", "--full-tree", tree, "--", path).split()
    if not entry or entry[1] == "tree":
        return None
    return objects.read("blob", entry[2]) if entry[1] == "blob" else entry[2].encode()
