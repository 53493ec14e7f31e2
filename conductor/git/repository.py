"""The user's repository."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from conductor.errors import ConductorError
from conductor_queue import sharing
from conductor_queue.sharing import Sharing
from conductor_workers.git import Git, complaint
from conductor_workers.own_git import repository_of_slot

_LOCATE = ("rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel")
_PLAIN_REF = re.compile(r"[\w-]+(/[\w-]+|\.\d+)*")
_LOOSE_REF = re.compile(rb"([0-9a-f]{40}|[0-9a-f]{64})\n")
_OWN_IDENTITY = {
    "GIT_AUTHOR_NAME": "conductor",
    "GIT_AUTHOR_EMAIL": "conductor@localhost",
    "GIT_COMMITTER_NAME": "conductor",
    "GIT_COMMITTER_EMAIL": "conductor@localhost",
}
_WITH_GROUP = Sharing(0o660)
_WITH_ALL = Sharing(0o664)
_BY_NUMBER = {0: None, 1: _WITH_GROUP, 2: _WITH_ALL}
"""`git init --shared` writes these. Any other number is a mode."""


@dataclass(frozen=True)
class Repo:
    common: Path
    """git's common directory."""
    checkout: Path | None
    """The top of the working tree that conductor was started in; None in a bare repository."""
    withheld: dict[str, str] = field(default_factory=dict, compare=False, repr=False)
    """The variables that `withhold` has taken from git."""

    @classmethod
    def find(cls, start: Path | None = None) -> "Repo":
        try:
            git = Git(start or Path.cwd())
            located = git.run(*_LOCATE)
        except FileNotFoundError as error:
            hint = "conductor needs git 2.39 or later on PATH."
            raise ConductorError(f"cannot run git: {error}", hint) from None
        if not located.stdout and "GIT_DIR" in os.environ:
            # Under `safe.bareRepository = explicit`, git opens a bare repository only by name.
            located = git.using(GIT_DIR=os.environ["GIT_DIR"]).run(*_LOCATE[:-1])
        if not located.stdout:
            hint = "Run conductor inside a git repository, or name a bare one with GIT_DIR."
            raise ConductorError(complaint(located), hint)
        common, top = os.fsdecode(located.stdout).split("\n")[:2]
        found = cls(Path(common).resolve(), Path(top) if top else None)
        users_common = repository_of_slot(found.common)
        if users_common:
            found = cls(users_common, cls(users_common, None).main_checkout)
        sharing.declare(found.common, lambda: found.shared_as)
        return found

    @classmethod
    def find_if_any(cls) -> "Repo | None":
        """For commands that also work outside a repository."""
        try:
            return cls.find()
        except ConductorError:
            return None

    @cached_property
    def git(self) -> Git:
        if self.checkout:
            return Git(self.checkout)
        return Git(self.common).at_git_directory(self.common)

    @cached_property
    def committing(self) -> Git:
        """git with an identity: the user's, or conductor's own on a machine that has none."""
        has_committer = self.git.maybe("var", "GIT_COMMITTER_IDENT")
        if has_committer and self.git.maybe("var", "GIT_AUTHOR_IDENT"):
            return self.git
        identity = {name: self.git.env.get(name) or own for name, own in _OWN_IDENTITY.items()}
        return self.git.using(**identity)

    def withhold(self, names: Iterable[str]) -> None:
        """From now on, keep these variables from git, and so from its hooks, filters and drivers.

        Those run unconfined in the user's checkout, which may hold an agent's scripts.
        """
        for name in names:
            if not self.git.env.get(name):
                continue
            self.withheld[name] = self.git.env[name]
            for git in (self.git, self.committing):
                assert isinstance(git.env, dict)
                # Removing it would upset a thread that is starting git at this moment.
                git.env[name] = ""

    @property
    def git_with_withheld(self) -> Git:
        """For commands that log in to a host, and run no hook."""
        return self.git.using(**self.withheld)

    @cached_property
    def shared_as(self) -> Sharing | None:
        """What `core.sharedRepository` asks for."""
        value = self.git.optional("config", "core.sharedRepository")
        if value is None or value == "umask":
            return None
        if value == "group":
            return _WITH_GROUP
        if value in ("all", "world", "everybody"):
            return _WITH_ALL
        if re.fullmatch(r"[0-7]+", value):
            number = int(value, 8)
            return _BY_NUMBER.get(number, Sharing(number & 0o666, overrides_umask=True))
        if self.git("config", "--type=bool", "core.sharedRepository") == "true":
            return _WITH_GROUP
        return None

    @property
    def main_checkout(self) -> Path | None:
        if self.common.name == ".git":
            return self.common.parent
        return None

    @property
    def key(self) -> str:
        """This repository's name in folders that several share."""
        name = (self.main_checkout or self.common).name
        plain_name = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:40]
        digest = hashlib.sha256(bytes(self.common)).hexdigest()[:10]
        return f"{plain_name}-{digest}"

    def tip(self, branch: str) -> str | None:
        ref = f"refs/heads/{branch}"
        return self._loose_ref(ref) or self.git.commit_at(ref)

    def _loose_ref(self, ref: str) -> str | None:
        """The id in a ref's own file, which git too reads first. None means "ask git".

        Each job and each landing reads the tip, and a branch that has just moved has such a file.
        """
        if not _PLAIN_REF.fullmatch(ref):
            return None
        try:
            found = _LOOSE_REF.fullmatch((self.common / ref).read_bytes())
        except OSError:
            return None
        return found[1].decode() if found else None

    def branches(self) -> list[str]:
        return self.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").splitlines()

    def current_branch(self) -> str | None:
        ref = self.git.optional("symbolic-ref", "-q", "HEAD")
        if ref is None:
            return None
        return ref.removeprefix("refs/heads/")

    def default_branch(self) -> str | None:
        """The remote's HEAD, else main, else master."""
        line_format = "--format=%(refname:lstrip=2) %(symref:lstrip=3)"
        lines = self.git("for-each-ref", line_format, "refs/remotes/*/HEAD").splitlines()
        remote_heads = dict(line.split(" ") for line in lines)
        for branch in [remote_heads.get("origin/HEAD"), *remote_heads.values(), "main", "master"]:
            if branch and self.tip(branch):
                return branch
        return None
