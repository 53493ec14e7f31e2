"""Counting the whole-line comments that a diff adds."""

from pathlib import PurePosixPath

_SUFFIXES_BY_COMMENT_STARTS = {
    ("#",): ".py .sh .bash .rb .pl .r .ex .exs .nim .tf",
    ("//", "/*", "* ", "*/"): (
        ".js .jsx .mjs .cjs .ts .tsx .c .h .cc .cpp .hpp .cs .go .rs .java .kt .swift .php .scala"
    ),
    ("--",): ".sql .lua .hs",
}


def count_comments(diff: str) -> tuple[int, int]:
    """Count the added comments and all added lines, in the languages that are known."""
    comment_starts: tuple[str, ...] = ()
    comments = 0
    added = 0
    for line in diff.splitlines():
        if line.startswith("+++ "):
            comment_starts = _comment_starts(line.strip('"\t'))
            continue
        code = line[1:].strip()
        if comment_starts and line.startswith("+") and code:
            added += 1
            # The space lets a line that is only `*` match.
            if f"{code} ".startswith(comment_starts):
                comments += 1
    return comments, added


def _comment_starts(path: str) -> tuple[str, ...]:
    suffix = PurePosixPath(path).suffix.lower()
    for comment_starts, suffixes in _SUFFIXES_BY_COMMENT_STARTS.items():
        if suffix in suffixes.split():
            return comment_starts
    return ()
