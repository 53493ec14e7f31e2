"""Commits and trees as raw objects.

They go through pygit2 where it can open the repository, and otherwise through git.

A commit's author and message are UTF-8 in memory, whatever they are stored in. They are written in
the repository's `i18n.commitEncoding` if that can hold them, and otherwise in UTF-8.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pygit2
from pygit2.enums import ObjectType

from conductor.git.recent import Recent
from conductor_queue import sharing
from conductor_workers import commit_encoding
from conductor_workers.git import Git, GitError

Tree = dict[bytes, bytes]
"""Each name with its whole entry: mode, name and id, as git stores them."""
Differences = dict[bytes, tuple[bytes | None, bytes | None]]
"""Each name for which two trees differ, with its entry in the old one and in the new."""
_TreePair = tuple[str | None, str | None]
FOLDER = b"40000 "


@dataclass(frozen=True)
class Commit:
    tree: str
    parents: tuple[str, ...]
    author: bytes
    message: bytes
    signed: bool = False


class _StoredText(NamedTuple):
    author: bytes
    committer: bytes
    message: bytes
    encoding: str


class Change(NamedTuple):
    path: str
    old: str | None
    new: str | None
    """The blob, or a submodule's commit."""
    is_submodule: bool = False
    is_link: bool = False
    """Whether it is a symbolic link afterwards."""


class CannotSign(GitError):
    pass


class Objects:
    def __init__(self, git: Git, common: Path) -> None:
        self.git = git
        self.common = common
        self._folder = common / "objects"
        self.timeout: float = 120
        """For the user's own programs: signers and merge drivers."""
        try:
            self.odb: pygit2.Odb | None = pygit2.Repository(os.fsdecode(common)).odb
        except (pygit2.GitError, ValueError):  # reftable, SHA-256
            self.odb = None
        is_sha1 = self.odb is not None or git("rev-parse", "--show-object-format") == "sha1"
        self.id_size = 20 if is_sha1 else 32
        self._entry = re.compile(rb"[^\0]+\0.{%d}" % self.id_size, re.DOTALL)
        self._commits: dict[str, Commit] = {}
        self._sizes: Recent[str, int] = Recent()
        self._trees: Recent[str, Tree] = Recent()
        # Tickets share their bases, and screening and picking compare the same trees.
        self._entry_sets: Recent[str, set[bytes]] = Recent()
        self._differences: Recent[_TreePair, Differences] = Recent()

    def limit_timeout(self, seconds: float) -> None:
        self.timeout = min(self.timeout, seconds)

    def read(self, kind: str, id: str) -> bytes:
        if self.odb is not None:
            # In a partial clone, only git can fetch a missing object.
            with contextlib.suppress(KeyError, pygit2.GitError):
                return self.odb.read(id)[1]
        return self.git.raw("cat-file", kind, id)

    def size(self, id: str) -> int:
        return self._sizes.get(id, self._read_size)

    def _read_size(self, id: str) -> int:
        if self.odb is not None:
            with contextlib.suppress(KeyError, pygit2.GitError):
                return self.odb.read_header(id)[1]
        return int(self.git("cat-file", "-s", id))

    def commit(self, id: str) -> Commit:
        return self._commits.get(id) or self._commits.setdefault(id, self._read_commit(id))

    def _read_commit(self, id: str) -> Commit:
        head, _, message = self.read("commit", id).partition(b"\n\n")
        lines = [line for line in head.split(b"\n") if not line.startswith(b" ")]
        headers = [line.partition(b" ")[::2] for line in lines]
        fields = dict(headers)
        tree = fields[b"tree"].decode()
        parents = tuple(value.decode() for name, value in headers if name == b"parent")
        encoding = os.fsdecode(fields.get(b"encoding", b""))
        author, message = self._in_utf8(id, fields[b"author"], message, encoding)
        signed = any(name.startswith(b"gpgsig") for name in fields)
        return Commit(tree, parents, author, message, signed=signed)

    def _in_utf8(
        self, id: str, author: bytes, message: bytes, encoding: str
    ) -> tuple[bytes, bytes]:
        if not commit_encoding.is_utf8(encoding) and not commit_encoding.is_known(encoding):
            # git has iconv, which knows more encodings than Python.
            form = ["--encoding=UTF-8", "--date=raw", "--format=%an <%ae> %ad%n%B"]
            shown = self.git.raw("rev-list", "-1", "--no-commit-header", *form, id, "--")
            author, _, message = shown.removesuffix(b"\n").partition(b"\n")
        return commit_encoding.to_utf8(author, encoding), commit_encoding.to_utf8(message, encoding)

    def tree(self, id: str) -> Tree:
        return self._trees.get(id, self._read_tree)

    def _read_tree(self, id: str) -> Tree:
        return {_name_of(entry): entry for entry in self._entry.findall(self.read("tree", id))}

    def write_tree(self, tree: Tree) -> str:
        """Its entries must be in git's order."""
        id = self.write(ObjectType.TREE, b"".join(tree.values()))
        self._trees.put(id, tree)
        return id

    def differences(self, old: str | None, new: str | None) -> Differences:
        """Compare two trees, without entering their folders. None is the empty tree."""
        return self._differences.get((old, new), self._compare)

    def _compare(self, trees: _TreePair) -> Differences:
        before, after = map(self._entries_of, trees)
        removed = {_name_of(entry): entry for entry in before - after}
        added = {_name_of(entry): entry for entry in after - before}
        names = sorted({*removed, *added})
        return {name: (removed.get(name), added.get(name)) for name in names}

    def _entries_of(self, tree: str | None) -> set[bytes]:
        if tree is None:
            return set()
        return self._entry_sets.get(tree, self._read_entries)

    def _read_entries(self, tree: str) -> set[bytes]:
        return set(self._entry.findall(self.read("tree", tree)))

    def id_of(self, entry: bytes) -> str:
        return entry[-self.id_size :].hex()

    def changes(self, old: str | None, new: str | None, prefix: bytes = b"") -> Iterator[Change]:
        """Yield the files that differ between two trees.

        Unlike libgit2's diff, this never enters an unchanged folder.
        """
        for name, entries in self.differences(old, new).items():
            folders = [self._folder_id(entry) for entry in entries]
            was, now = (self._file_id(entry) for entry in entries)
            if was or now:
                submodule = any(entry and entry.startswith(b"160000") for entry in entries)
                is_link = (entries[1] or b"").startswith(b"120000")
                yield Change(os.fsdecode(prefix + name), was, now, submodule, is_link)
            if any(folders):
                yield from self.changes(folders[0], folders[1], prefix + name + b"/")

    def _folder_id(self, entry: bytes | None) -> str | None:
        if entry and entry.startswith(FOLDER):
            return self.id_of(entry)
        return None

    def _file_id(self, entry: bytes | None) -> str | None:
        if entry and not entry.startswith(FOLDER):
            return self.id_of(entry)
        return None

    def changes_between(self, old: str, new: str) -> list[Change]:
        return list(self.changes(self.commit(old).tree, self.commit(new).tree))

    @cached_property
    def signing(self) -> bool:
        return self.git.maybe("config", "--type=bool", "commit.gpgsign") == "true"

    @cached_property
    def _is_shared(self) -> bool:
        return sharing.of(self._folder) is not None

    @cached_property
    def _encoding(self) -> str:
        return self.git.optional("config", "i18n.commitEncoding") or "UTF-8"

    @cached_property
    def identity(self) -> bytes:
        """The committer, with the time at which this was first asked."""
        identity = self.git.raw("var", "GIT_COMMITTER_IDENT").strip()
        return commit_encoding.undeclared_to_utf8(identity, self._encoding)

    def write_commit(self, commit: Commit, sign: bool = True) -> str:
        text = self._stored_text(commit)
        if sign and self.signing:
            return self._write_signed(commit, text)
        lines = [b"tree " + commit.tree.encode()]
        lines += [b"parent " + parent.encode() for parent in commit.parents]
        lines += [b"author " + text.author, b"committer " + text.committer]
        if not commit_encoding.is_utf8(text.encoding):
            lines.append(b"encoding " + os.fsencode(text.encoding))
        raw = b"\n".join([*lines, b"", text.message])
        if self.odb is None:
            id = self.git("hash-object", "-w", "-t", "commit", "--stdin", stdin=raw)
        else:
            id = self.write(ObjectType.COMMIT, raw)
        # The next pick is made on top of it.
        self._commits[id] = Commit(commit.tree, commit.parents, commit.author, commit.message)
        return id

    def _stored_text(self, commit: Commit) -> _StoredText:
        in_utf8 = _StoredText(commit.author, self.identity, commit.message, "UTF-8")
        if commit_encoding.is_utf8(self._encoding):
            return in_utf8
        author = commit_encoding.from_utf8(commit.author, self._encoding)
        committer = commit_encoding.from_utf8(self.identity, self._encoding)
        message = commit_encoding.from_utf8(commit.message, self._encoding)
        if author is None or committer is None or message is None:
            return in_utf8
        return _StoredText(author, committer, message, self._encoding)

    def write(self, kind: ObjectType, raw: bytes) -> str:
        assert self.odb is not None
        try:
            id = str(self.odb.write(kind, raw))
        except pygit2.GitError as error:
            raise OSError(f"cannot write to the repository: {error}") from None
        if self._is_shared:
            # libgit2 ignores `core.sharedRepository` here.
            sharing.share(f"{self._folder}/{id[:2]}")
            sharing.share(f"{self._folder}/{id[:2]}/{id[2:]}")
        return id

    def _write_signed(self, commit: Commit, text: _StoredText) -> str:
        name, email, date = _split_identity(text.author)
        git = self.git.using(
            GIT_AUTHOR_NAME=name or email, GIT_AUTHOR_EMAIL=email, GIT_AUTHOR_DATE=f"@{date}"
        )
        name, email, _ = _split_identity(text.committer)
        git = git.using(GIT_COMMITTER_NAME=name, GIT_COMMITTER_EMAIL=email)
        encoding = f"i18n.commitEncoding={text.encoding}"
        links = [word for parent in commit.parents for word in ("-p", parent)]
        try:
            arguments = ["-c", encoding, "commit-tree", "-S", *links, commit.tree]
            return git(*arguments, stdin=text.message, timeout=self.timeout)
        except GitError as error:
            raise CannotSign(f"commit.gpgsign is set, and signing failed: {error}") from None

    def stand_in(self, of: str, parent: str) -> str:
        """Write an unsigned commit with the tree of `of`, directly on `parent`.

        git takes `parent` as the base when it merges two such commits.
        """
        return self.write_commit(replace(self.commit(of), parents=(parent,)), sign=False)


def _name_of(entry: bytes) -> bytes:
    return entry[entry.index(b" ") + 1 : entry.index(b"\0")]


def _split_identity(identity: bytes) -> tuple[str, str, str]:
    """The name, the email address and the date."""
    name, _, rest = os.fsdecode(identity).rpartition(" <")
    email, _, date = rest.partition("> ")
    return name, email, date
