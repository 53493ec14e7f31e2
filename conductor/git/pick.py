"""Cherry-picking a ticket in memory."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from conductor.git.objects import Commit, Objects
from conductor.git.trees import merge


@dataclass(frozen=True)
class Span:
    """The commits that a target lacks, oldest first, and the commit that they start from."""

    base: str
    commits: list[str]
    has_merges: bool = False

    @property
    def head(self) -> str:
        return self.commits[-1] if self.commits else self.base


@dataclass(frozen=True)
class Conflict:
    paths: list[str]


def span(objects: Objects, base: str, head: str, tip: str, landed: Collection[str] = ()) -> Span:
    """Find the commits of `base..head` that the target, which is at `tip`, lacks.

    `landed` are commits that the target holds, as they are or as picks. The span of a branch that
    is stacked on one of them starts there.
    """
    if head in landed:
        return Span(head, [])
    if objects.commit(head).parents == (base,):
        return Span(base, [head])

    def listed(*known: str) -> list[list[str]]:
        options = ["--reverse", "--topo-order", "--parents"]
        lines = objects.git("rev-list", *options, head, "--not", *known, "--")
        return [line.split() for line in lines.splitlines()]

    known = [base, tip]
    rows = listed(*known)
    if below := [row[0] for row in rows if row[0] in landed]:
        rows = listed(*(known := known + below))
    if not rows:
        return Span(head, [])
    if all(len(row) == 2 for row in rows):
        return Span(rows[0][1], [row[0] for row in rows])
    return Span(objects.git("merge-base", head, *known), [row[0] for row in rows], has_merges=True)


def pick(
    objects: Objects,
    change: Span,
    onto: str,
    reword: Callable[[bytes], bytes] = bytes,
    sign: bool = True,
) -> str | Conflict:
    """The new tip, which is `onto` itself if it already holds the whole change."""

    def apply(parent: str, commit: Commit, theirs: str, tip: str) -> str | Conflict:
        tree = merge(objects, parent, tip, theirs)
        if isinstance(tree, list):
            return Conflict(tree)
        if tree == objects.commit(tip).tree:
            return tip
        picked = replace(commit, tree=tree, parents=(tip,), message=reword(commit.message))
        return objects.write_commit(picked, sign)

    if not change.has_merges:
        tip: str | Conflict = onto
        for id in change.commits:
            if isinstance(tip, str):
                tip = apply(objects.commit(id).parents[0], objects.commit(id), id, tip)
        if isinstance(tip, str):
            return onto if objects.commit(tip).tree == objects.commit(onto).tree else tip
        if len(change.commits) == 1:
            return tip
    return apply(change.base, as_one(objects, change), change.head, onto)


def as_one(objects: Objects, change: Span) -> Commit:
    """Return the author and message for a span's net change.

    Every message is kept, and every other author is credited.
    """
    every = [objects.commit(id) for id in change.commits]
    commits = [commit for commit in every if len(commit.parents) == 1] or every
    first, *others = dict.fromkeys(commit.author.rsplit(b" ", 2)[0] for commit in commits)
    credits = b"\n".join(b"Co-authored-by: " + author for author in others if author != first)
    message = b"\n\n".join(filter(None, [*(commit.message.strip() for commit in commits), credits]))
    return replace(commits[0], message=message + b"\n")
