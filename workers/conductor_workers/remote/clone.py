"""A cluster machine's own clone. Commits come in and go out through the git remote, and by no other way."""

import hashlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import trio

from conductor_queue import files
from conductor_queue.locks import lock
from conductor_workers import slots, xdg
from conductor_workers.git import Git, GitError, complaint
from conductor_workers.slots import SlotPool

PREFIX = "refs/conductor/cluster/"
"""On the remote, each run has `RUN/start/COMMIT`, `RUN/claim/TICKET/NAME` and `RUN/work/TICKET/NAME` under it."""
FETCHED = "refs/conductor/fetched/"
SLOTS = 5
TIMEOUT = 1800
PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")


@dataclass(frozen=True)
class Origin:
    """All that a machine is told about the repository."""

    url: str
    object_format: str
    author: tuple[str, str]
    """A name and an email address, for a machine that has none."""
    prefix: str
    screen: Callable[[Git, Path, list[str]], str]
    """Names the secrets that some commits add."""

    @property
    def key(self) -> str:
        return hashlib.sha256(os.fsencode(self.url)).hexdigest()[:12]


def site_of(origin: Origin) -> SlotPool:
    home = xdg.state_home().resolve() / "conductor" / f"cluster-{origin.key}"
    home.mkdir(parents=True, exist_ok=True)
    git = Git(home).at_git_directory(home / "clone.git").using(GIT_TERMINAL_PROMPT="0")
    with lock(home / "lock"):
        if not (git.cwd / "machine.json").exists():
            git.cwd.mkdir(exist_ok=True)
            git("init", "-q", "--bare", f"--object-format={origin.object_format}")
            git("config", "remote.origin.url", origin.url)
            files.write(git.cwd / "machine.json", {"id": os.urandom(8).hex()}, durable=True)
    if not git.maybe("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"):
        given = dict(zip(("NAME", "EMAIL"), origin.author, strict=True))
        git = git.using(**{f"{who}{part}": given[part] for who in slots.IDENTITY for part in given})
    return SlotPool(git, git.cwd, None, home, origin.prefix, SLOTS)


def introduce(origin: Origin, timeout: float) -> str:
    """The machine's id, once it has reached the remote. Workers that share a clone are one machine."""
    site = site_of(origin)
    site.git("ls-remote", "origin", "HEAD", timeout=timeout)
    return str(files.read(site.common / "machine.json")["id"])


def claim(site: SlotPool, run: str, start: str, ref: str) -> bool:
    """Fetch an attempt's start, and take the attempt unless it is taken: Dask reruns a task whose worker died."""
    git = site.git
    with lock(site.state / "locks/fetch"):
        if not git.commit_of(FETCHED + start):
            (site.common / f"{FETCHED}{start}.lock").unlink(
                missing_ok=True
            )  # Left by a fetch that was killed.
            options = [
                "-q",
                "--no-tags",
                "--no-recurse-submodules",
                "--no-write-fetch-head",
                "--update-shallow",
            ]
            git(
                "fetch",
                *options,
                "origin",
                f"{PREFIX}{run}/start/{start}:{FETCHED}{start}",
                timeout=TIMEOUT,
            )
    # A commit of its own, because pushing the one that is already there succeeds.
    token = git(
        "commit-tree",
        "--no-gpg-sign",
        "-m",
        f"Claim {os.urandom(8).hex()}",
        "-p",
        start,
        f"{start}^{{tree}}",
    )
    done = git.run(*PUSH, f"--force-with-lease={ref}:", "origin", f"{token}:{ref}", timeout=TIMEOUT)
    if done.returncode and b"(stale info)" not in done.stdout:
        raise GitError(complaint(done))
    return not done.returncode


def hand_in(site: SlotPool, origin: Origin, pattern: str) -> dict[str, tuple[bool, str]]:
    """Push pinned work and forget it here. For each ref that has to stay: whether secrets are the cause, and why."""
    git, stays = site.git, {}
    for line in git("for-each-ref", "--format=%(refname) %(objectname)", pattern).splitlines():
        ref, commit = line.split()
        kept = f"its work is kept in {site.common} at {ref}"
        if found := origin.screen(
            git, site.common, git("rev-list", commit, "--not", f"--glob={FETCHED}*").split()
        ):
            stays[ref] = True, f"it adds {found}, which must not reach the shared remote; {kept}"
            continue
        for pause in (0, 0.5, 2):
            time.sleep(pause)
            if not (
                done := git.run(*PUSH, "origin", f"+{commit}:{ref}", timeout=TIMEOUT)
            ).returncode:
                git.maybe("update-ref", "-d", ref, commit)
                break
        else:
            stays[ref] = False, f"{complaint(done)}; {kept}"
    return stays


def settle(origin: Origin, run: str, wait: bool, remove_worktrees: bool) -> list[str]:
    """Hand in what killed jobs left, after waiting for the run's own to end. Returns why any of that run's stays."""
    site = site_of(origin)
    trio.run(slots.recover, site, run if wait else None)
    stays = hand_in(site, origin, PREFIX)
    if remove_worktrees:
        trio.run(slots.remove_idle, site)
    with lock(site.state / "locks/fetch"):
        if fetched := site.git("for-each-ref", "--format=%(objectname)", FETCHED).split():
            covered = set(fetched) - set(site.git("merge-base", "--independent", *fetched).split())
            site.git(
                "update-ref",
                "--stdin",
                stdin="".join(f"delete {FETCHED}{id}\n" for id in covered).encode(),
            )
    return [why for ref, (_, why) in stays.items() if ref.startswith(f"{PREFIX}{run}/")]
