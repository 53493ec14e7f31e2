"""The user's repository, and where conductor keeps things for it."""

import hashlib
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conductor.errors import ConductorError
from conductor_queue.spool import Spool
from conductor_workers.git import Git, complaint


def config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "conductor"


def state_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "conductor"


@dataclass(frozen=True)
class Repo:
    common: Path
    """git's common directory."""
    checkout: Path | None
    """The top of the working tree that conductor was started in; None in a bare repository."""

    @classmethod
    def find(cls, start: Path | None = None) -> "Repo":
        try:
            git = Git(start or Path.cwd())
            done = git.run(
                "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel"
            )
        except FileNotFoundError as error:
            raise ConductorError(
                f"cannot run git: {error}", "conductor needs git 2.39 or later on PATH."
            ) from None
        common, top, *_ = [*os.fsdecode(done.stdout).split("\n"), ""]
        if not common:
            raise ConductorError(complaint(done), "Run conductor inside a git repository.")
        return cls(Path(common).resolve(), Path(top) if top else None)

    @cached_property
    def git(self) -> Git:
        return Git(self.checkout or self.common)

    @cached_property
    def committing(self) -> Git:
        """git with an identity: the user's, or conductor's own on a machine that has none."""
        if self.git.maybe("var", "GIT_COMMITTER_IDENT") and self.git.maybe(
            "var", "GIT_AUTHOR_IDENT"
        ):
            return self.git
        own = {"NAME": "conductor", "EMAIL": "conductor@localhost"}
        names = {f"GIT_{who}_{part}": own[part] for who in ("AUTHOR", "COMMITTER") for part in own}
        return self.git.using(
            **{name: self.git.env.get(name) or value for name, value in names.items()}
        )

    @property
    def state(self) -> Path:
        return self.common / "conductor"

    @property
    def key(self) -> str:
        """Names this repository in folders that several share."""
        name = (self.common.parent if self.common.name == ".git" else self.common).name
        return f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)[:40]}-{hashlib.sha256(bytes(self.common)).hexdigest()[:10]}"

    @property
    def worktrees(self) -> Path:
        return state_home().resolve() / self.key

    @cached_property
    def spool(self) -> Spool:
        return Spool(self.state)

    def refuse_nesting(self) -> None:
        if os.environ.get("CONDUCTOR_REPOSITORY") == self.key or (
            self.checkout and self.checkout.parent == self.worktrees
        ):
            raise ConductorError(
                "this is one of conductor's own jobs or worktrees", "Run it from your own checkout."
            )

    def tip(self, branch: str) -> str | None:
        return self.git.commit_of(f"refs/heads/{branch}")

    def current_branch(self) -> str | None:
        ref = self.git.maybe("symbolic-ref", "-q", "HEAD")
        return ref.removeprefix("refs/heads/") if ref else None

    def default_branch(self) -> str | None:
        """The remote's HEAD, else main, else master."""
        heads = self.git(
            "for-each-ref", "--format=%(refname:lstrip=2) %(symref:lstrip=3)", "refs/remotes/*/HEAD"
        )
        named = dict(line.split(" ") for line in heads.splitlines())
        choices = [named.get("origin/HEAD"), *named.values(), "main", "master"]
        return next((branch for branch in choices if branch and self.tip(branch)), None)

    def project_file(self, path: str, target: str | None) -> bytes | None:
        """The checkout's copy, tracked or not, when the checkout is on the target; else the one at the target's tip."""
        if self.checkout and (
            target is None or target == self.current_branch() or not self.tip(target)
        ):
            return self.checkout_file(path)
        committed = self.committed_file(path, f"refs/heads/{target}" if target else "HEAD")
        # An untracked copy is the user's own and no ticket's, so its gates still hold where the target has none.
        main = self.common.parent if self.common.name == ".git" else None
        for folder in filter(None, [self.checkout, main] if committed is None else []):
            if (folder / path).is_file() and self.git.at(folder).maybe(
                "cat-file", "-e", f"HEAD:{path}"
            ) is None:
                return (folder / path).read_bytes()
        return committed

    def checkout_file(self, path: str) -> bytes | None:
        return (
            (self.checkout / path).read_bytes()
            if self.checkout and (self.checkout / path).is_file()
            else None
        )

    def committed_file(self, path: str, revision: str) -> bytes | None:
        done = self.git.run("cat-file", "blob", f"{revision}:{path}")
        return None if done.returncode else done.stdout
