"""A git remote: fetching into refs of conductor's own, and pushing."""

import hashlib
import os
import re
import sys

from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.landing.remote import pre_push
from conductor.landing.remote.refusals import NoAccess, raise_if_no_access
from conductor.state import paths
from conductor.text import near
from conductor_queue.locks import lock
from conductor_workers.git import NO_HOOKS, Done, GitError, complaint, config_variables

TIMEOUT = 1800
_FETCH = (
    *("fetch", "-q", "--no-tags", "--prune", "--no-prune-tags", "--refmap="),
    *("--no-write-fetch-head", "--no-recurse-submodules"),
)
_PUSH = ("push", "-q", "--no-follow-tags", "--recurse-submodules=no")
_CREDENTIAL_HELPER = (
    r"""!printf 'username=x-access-token\npassword=%s\n' "$CONDUCTOR_HOST_TOKEN" #"""
)


class Remote:
    def __init__(self, repo: Repo, name: str) -> None:
        _refuse_unusable(repo, name)
        self.repo = repo
        self.name = name
        self.url = repo.git("remote", "get-url", "--", name)
        """It may hold a token."""
        plain_name = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        self.key = f"{plain_name}-{hashlib.sha256(os.fsencode(self.url)).hexdigest()[:8]}"
        self.prefix = f"refs/conductor/remotes/{self.key}"
        self._login: dict[str, str] = {}

    def log_in(self, origin: str, token: str) -> None:
        """Have git give this token to that HTTP origin, in place of its own credentials."""
        login = {"CONDUCTOR_HOST_TOKEN": token}
        # The empty value turns off the user's helpers, which would store the token.
        for helper in ("", _CREDENTIAL_HELPER):
            env = {**self.repo.git.env, **login}
            login |= config_variables(env, {f"credential.{origin}.helper": helper})
        self._login = login

    def copy_of(self, ref: str) -> str:
        """The name under which `fetch` keeps one of the remote's refs."""
        return f"{self.prefix}/{ref.removeprefix('refs/')}"

    def fetch(self, *refs: str) -> None:
        """Copy refs, or patterns of them, and touch nothing else."""
        refspecs = [f"+{ref}:{self.copy_of(ref)}" for ref in refs]
        error = self._call(*_FETCH, "--", self.name, *refspecs)
        if error:
            raise GitError(error)

    def fetch_branch(self, name: str) -> str | None:
        """Return its tip, or None if the remote has no such branch."""
        ref = f"refs/heads/{name}"
        if not self.has_branch(name):
            return None
        self.fetch(ref)
        return self.repo.git.commit_at(self.copy_of(ref))

    def push(self, *refspecs: str, options: tuple[str, ...] = ()) -> str:
        """Push, and return the host's refusal if there is one. Raises NoAccess."""
        if self._gives_git_a_token and "--no-verify" not in options:
            refusal = self._prepare_push(refspecs)
            if refusal:
                return refusal
            options = (*options, "--no-verify")
        return self._call(*_PUSH, *options, "--", self.name, *refspecs)

    def check_push_access(self, commit: str) -> None:
        """Log in as a push does, and send nothing. Raises NoAccess."""
        refspec = f"+{commit}:refs/conductor/access"
        error = self.push(refspec, options=("--dry-run", "--no-verify"))
        if error:
            raise NoAccess(f"this account cannot push to {self.name}: {error}")

    def default_branch(self) -> str:
        """Its HEAD, else main, else master."""
        wanted = ["HEAD", "main", "master"]
        listed = self._list(*wanted)
        for pattern in (r"ref: refs/heads/(\S+)\tHEAD", r"\trefs/heads/(main|master)\b"):
            match = re.search(pattern, listed)
            if match:
                return match[1]
        raise ConductorError(f"{self.name} has no default branch", "Name one with --target.")

    def has_branch(self, name: str) -> bool:
        ref = f"refs/heads/{name}"
        return ref in self._list(ref).split()

    @property
    def _gives_git_a_token(self) -> bool:
        """git then runs no hook, since that would inherit the token."""
        return bool(self._login or self.repo.withheld)

    def _prepare_push(self, refspecs: tuple[str, ...]) -> str:
        """Run `pre-push` without the token, and Git LFS with it. Return any complaint."""
        git = self.repo.git
        updates = [self._update_of(refspec) for refspec in refspecs]
        is_sha1 = git("rev-parse", "--show-object-format") == "sha1"
        stdin = pre_push.as_input(updates, null_id="0" * (40 if is_sha1 else 64))
        arguments = [self.name, git("remote", "get-url", "--push", "--", self.name)]
        refusal = pre_push.run_hook(git, arguments, stdin, TIMEOUT, _has_terminal())
        if refusal or not pre_push.has_lfs_objects(self.repo):
            return refusal
        done = self._run("lfs", "pre-push", *arguments, stdin=stdin)
        return complaint(done) if done.returncode else ""

    def _update_of(self, refspec: str) -> pre_push.Update:
        source, _, ref = refspec.removeprefix("+").partition(":")
        git = self.repo.git
        new = git.commit_at(source) if source else None
        return pre_push.Update(ref, old=git.commit_at(self.copy_of(ref)), new=new)

    def _list(self, *patterns: str) -> str:
        done = self._run("ls-remote", "--symref", "--", self.name, *patterns)
        if done.returncode:
            raise GitError(complaint(done))
        return os.fsdecode(done.stdout)

    def _call(self, *args: str) -> str:
        """Run git, and return its complaint if it has one."""
        with lock(paths.remote_lock(self.repo)):
            for left_by_killed_fetch in (self.repo.common / self.prefix).rglob("*.lock"):
                left_by_killed_fetch.unlink(missing_ok=True)
            done = self._run(*args)
        return complaint(done) if done.returncode else ""

    def _run(self, *args: str, stdin: bytes = b"") -> Done:
        # Complaints are told apart by their English words.
        git = self.repo.git_with_withheld.using(LANGUAGE="en", **self._login)
        if self._gives_git_a_token:
            args = (*NO_HOOKS, *args)
        done = git.run(*args, stdin=stdin, timeout=TIMEOUT, terminal=_has_terminal())
        if done.returncode:
            raise_if_no_access(self.name, complaint(done))
        return done


def _has_terminal() -> bool:
    """Whether git may ask for a password."""
    return sys.stdin is not None and sys.stdin.isatty()


def _refuse_unusable(repo: Repo, name: str) -> None:
    known = repo.git("remote").splitlines()
    if name not in known:
        hint = "Add it with `git remote add`."
        raise ConductorError(f"there is no remote `{name}`{near(name, known)}", hint)
    mirror = repo.git.maybe("config", "--type=bool", f"remote.{name}.mirror")
    refspecs = repo.git.maybe("config", "--get-all", f"remote.{name}.fetch") or ""
    if mirror == "true" or "refs/*:refs/*" in refspecs:
        raise ConductorError(
            "this is a mirror clone, in which any plain fetch or push would rewind the queue "
            "and delete work",
            "Use `git clone --bare` instead.",
        )
