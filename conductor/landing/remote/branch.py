"""A git remote: fetching into refs of our own, pushing, and one of its branches as a target."""

import hashlib
import os
import re
import sys
from collections.abc import Callable

from conductor.config.sources import ProjectFiles
from conductor.errors import ConductorError
from conductor.git.objects import Objects
from conductor.git.repository import Repo
from conductor.landing.checkout import NotNow
from conductor.landing.target import InTheWay
from conductor.text import near
from conductor_queue.locks import lock
from conductor_workers.git import GitError, complaint

TIMEOUT = 1800


class Remote:
    def __init__(self, repo: Repo, name: str) -> None:
        self.repo = repo
        self.name = name
        if name not in (known := repo.git("remote").splitlines()):
            raise ConductorError(
                f"there is no remote `{name}`{near(name, known)}", "Add it with `git remote add`."
            )
        mirrored = repo.git.maybe("config", "--type=bool", f"remote.{name}.mirror") == "true"
        if mirrored or "refs/*:refs/*" in (
            repo.git.maybe("config", "--get-all", f"remote.{name}.fetch") or ""
        ):
            reason = "this is a mirror clone, in which any plain fetch or push would rewind the queue and delete work"
            raise ConductorError(reason, "Use `git clone --bare` instead.")
        url = os.fsencode(repo.git("remote", "get-url", "--", name))
        self.key = f"{re.sub(r'[^A-Za-z0-9_-]', '_', name)}-{hashlib.sha256(url).hexdigest()[:8]}"
        self.prefix = f"refs/conductor/remotes/{self.key}"

    def _call(self, *args: str) -> str:
        """Returns git's complaint, if it has one. At a terminal git may ask for a password."""
        with lock(self.repo.state / "locks/remote"):
            for stale in (self.repo.common / self.prefix).rglob(
                "*.lock"
            ):  # Left by a fetch that was killed.
                stale.unlink(missing_ok=True)
            done = self.repo.git.run(
                *args, timeout=TIMEOUT, terminal=sys.stdin is not None and sys.stdin.isatty()
            )
        return complaint(done) if done.returncode else ""

    def fetch(self, *refs: str) -> None:
        """Copy refs, or patterns of them, to the same names under `prefix`, and touch nothing else."""
        options = [
            "-q",
            "--no-tags",
            "--prune",
            "--no-prune-tags",
            "--refmap=",
            "--no-write-fetch-head",
        ]
        specs = [f"+{ref}:{self.copy_of(ref)}" for ref in refs]
        if trouble := self._call(
            "fetch", *options, "--no-recurse-submodules", "--", self.name, *specs
        ):
            raise GitError(trouble)

    def copy_of(self, ref: str) -> str:
        return f"{self.prefix}/{ref.removeprefix('refs/')}"

    def push(self, *specs: str, options: tuple[str, ...] = ()) -> str:
        """Returns the host's refusal, or nothing."""
        return self._call(
            "push",
            "-q",
            "--no-follow-tags",
            "--recurse-submodules=no",
            *options,
            "--",
            self.name,
            *specs,
        )

    def default_branch(self) -> str:
        """Its HEAD, else main, else master."""
        listed = self.repo.git(
            "ls-remote", "--symref", "--", self.name, "HEAD", "main", "master", timeout=TIMEOUT
        )
        names = [
            *re.findall(r"ref: refs/heads/(\S+)\tHEAD", listed),
            *re.findall(r"\trefs/heads/(main|master)\b", listed),
        ]
        if not names:
            raise ConductorError(f"{self.name} has no default branch", "Name one with --target.")
        return str(names[0])


class RemoteBranch:
    def __init__(self, remote: Remote, name: str) -> None:
        self.remote = remote
        self.name = name
        self.ref = f"refs/heads/{name}"
        self.still_wanted: Callable[[], bool] = lambda: True

    def tip(self) -> str | None:
        """As of the last fetch."""
        return self.remote.repo.git.commit_of(self.remote.copy_of(self.ref))

    def project_files(self) -> ProjectFiles:
        return ProjectFiles(self.remote.repo, self.name, self.tip, is_remote=True)

    def survey(self) -> InTheWay:
        return lambda changes: ""

    def move(self, old: str, new: str, objects: Objects) -> bool:
        # `new` descends from `old`, so this is a fast-forward. The lease keeps it from restoring a commit that
        # was taken off the branch meanwhile. A refusal and a lost race look alike, until one fetches again.
        lease = (f"--force-with-lease={self.ref}:{old}",)
        try:
            if not self.still_wanted():
                return False
            for _ in range(3):
                refusal = self.remote.push(f"{new}:{self.ref}", options=lease)
                self.remote.fetch(self.ref)
                if not refusal or self.tip() != old:
                    return not refusal
        except GitError as error:
            raise NotNow(str(error)) from None
        raise NotNow(f"{self.remote.name} refused to move {self.name}: {refusal}")
