"""A cluster machine's own clone. Commits come in and go out only through the git remote."""

import hashlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import trio

from conductor_queue import files
from conductor_queue.locks import lock
from conductor_workers import slots, xdg
from conductor_workers.agent import Unusable
from conductor_workers.git import Done, Git, GitError, complaint
from conductor_workers.own_git import config
from conductor_workers.programs import missing_program
from conductor_workers.remote import lfs
from conductor_workers.remote.blanking import machines_blanker
from conductor_workers.slots import SlotPool

PREFIX = "refs/conductor/cluster/"
"""Under it on the remote, each run has `RUN/start/COMMIT`, `RUN/claim/TICKET/NAME` and
`RUN/work/TICKET/NAME`."""
FETCHED = "refs/conductor/fetched/"
SLOTS = 5
TIMEOUT = 1800
PUSH = ("push", "--porcelain", "--no-follow-tags", "--recurse-submodules=no")
PUSH_DELAYS = (0, 0.5, 2)
"""Seconds before each attempt to push a job's work."""
MACHINE_FILE = "machine.json"
SUBMODULES_FILE = "submodules.config"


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
    has_lfs: bool
    """Whether the coordinator has Git LFS set up."""
    slots: int = SLOTS
    required_filters: tuple[str, ...] = ()
    submodule_urls: dict[str, str | None] = field(default_factory=dict)
    """By name. None where the URL in `.gitmodules` will do."""

    @property
    def key(self) -> str:
        return hashlib.sha256(os.fsencode(self.url)).hexdigest()[:12]


@dataclass(frozen=True)
class UnpushedWork:
    """Work that has to stay on this machine."""

    ref: str
    reason: str
    has_secrets: bool


def slot_pool(origin: Origin) -> SlotPool:
    """Return the slots of this machine's clone, which is created on first use."""
    home = xdg.state_home().resolve() / "conductor" / f"cluster-{origin.key}"
    home.mkdir(parents=True, exist_ok=True)
    git = Git(home).at_git_directory(home / "clone.git").using(GIT_TERMINAL_PROMPT="0")
    with lock(home / "lock"):
        if not (git.cwd / MACHINE_FILE).exists():
            git.cwd.mkdir(exist_ok=True)
            git("init", "-q", "--bare", f"--object-format={origin.object_format}")
            git("config", "remote.origin.url", origin.url)
            files.write(git.cwd / MACHINE_FILE, {"id": os.urandom(8).hex()}, durable=True)
    if not git.maybe("-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"):
        name, email = origin.author
        git = git.using(GIT_AUTHOR_NAME=name, GIT_AUTHOR_EMAIL=email)
        git = git.using(GIT_COMMITTER_NAME=name, GIT_COMMITTER_EMAIL=email)
    return SlotPool(git, git.cwd, None, home, origin.prefix, origin.slots)


def introduce(origin: Origin, timeout: float) -> str:
    """Make the clone ready, check that the remote can be reached, and return the machine's id.

    Workers that share a clone are one machine.
    """
    pool = slot_pool(origin)
    pool.git("ls-remote", "origin", "HEAD", timeout=timeout)
    if origin.has_lfs:
        with lock(pool.folder / "lock"):
            lfs.set_up(pool.git)
    prepare_for_checkout(pool, origin)
    return str(files.read(pool.common / MACHINE_FILE)["id"])


def prepare_for_checkout(pool: SlotPool, origin: Origin) -> None:
    """Tell the clone where the submodules are. Raises Unusable if it lacks a filter."""
    for name in origin.required_filters:
        _check_filter(pool, name)
    if origin.submodule_urls:
        with lock(pool.folder / "lock"):
            _write_submodule_urls(pool, origin.submodule_urls)


def _write_submodule_urls(pool: SlotPool, urls: dict[str, str | None]) -> None:
    """Other submodules keep their URLs, since a job on another target may be about to use them."""
    path = pool.common / SUBMODULES_FILE
    earlier = config.read(pool.git, f"--file={path}") if path.exists() else []
    url_by_key: dict[str, str | None] = {entry.key: entry.value for entry in earlier}
    url_by_key |= {f"submodule.{name}.url": url for name, url in urls.items()}
    entries = [config.Entry(key, url) for key, url in url_by_key.items() if url]
    files.replace(path, config.as_file(entries))
    pool.git("config", "--fixed-value", "include.path", SUBMODULES_FILE, SUBMODULES_FILE)


def _check_filter(pool: SlotPool, name: str) -> None:
    """git skips a filter that it does not know, and would commit plain what should be encrypted."""
    process = pool.git.optional("config", f"filter.{name}.process")
    command = process or pool.git.optional("config", f"filter.{name}.clean")
    if name == "lfs" and (command is None or missing_program(command, pool.git.env)):
        raise Unusable("the repository needs Git LFS, and `git-lfs` is not on PATH")
    if command is None:
        raise Unusable(f"the repository needs the git filter `{name}`; set it up in {pool.common}")
    program = missing_program(command, pool.git.env)
    if program:
        raise Unusable(f"the git filter `{name}` needs `{program}`, which is not on PATH")


def fetch_start(pool: SlotPool, run: str, commit: str) -> None:
    """Fetch the commit that an attempt starts from."""
    local_ref = FETCHED + commit
    with lock(_fetch_lock(pool)):
        if pool.git.commit_of(local_ref):
            return
        # A fetch that was killed leaves git's lock file behind.
        (pool.common / f"{local_ref}.lock").unlink(missing_ok=True)
        pool.git(
            "fetch",
            "-q",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "--update-shallow",
            "origin",
            f"{PREFIX}{run}/start/{commit}:{local_ref}",
            timeout=TIMEOUT,
        )
        # A bare repository has its `.lfsconfig` only from HEAD.
        pool.git.maybe("update-ref", "--no-deref", "HEAD", commit)


def claim(git: Git, start: str, ref: str) -> bool:
    """Claim an attempt by creating `ref` on the remote. Return False if it is already claimed.

    Dask runs a task again when its worker has died, and an attempt must run only once.
    """
    # A new commit, because pushing the commit that the ref already has would succeed.
    message = f"Claim {os.urandom(8).hex()}"
    commit = git("commit-tree", "--no-gpg-sign", "-m", message, "-p", start, f"{start}^{{tree}}")
    only_if_absent = f"--force-with-lease={ref}:"
    done = _push(git, only_if_absent, "origin", f"{commit}:{ref}")
    if done.returncode == 0:
        return True
    if b"(stale info)" in done.stdout:
        return False
    raise GitError(complaint(done))


def push_work(pool: SlotPool, origin: Origin, pattern: str) -> list[UnpushedWork]:
    """Push the refs that match `pattern` and delete them here. Return those that have to stay."""
    git = pool.git
    unpushed = []
    for line in git("for-each-ref", "--format=%(refname) %(objectname)", pattern).splitlines():
        ref, commit = line.split()
        where = f"its work is kept in {pool.common} at {ref}"
        what_is_new = [commit, "--not", f"--glob={FETCHED}*"]
        new_commits = git("rev-list", *what_is_new).split()
        secrets = origin.screen(git, pool.common, new_commits)
        if secrets:
            reason = f"it adds {secrets}, which must not reach the shared remote; {where}"
            unpushed.append(UnpushedWork(ref, reason, has_secrets=True))
            continue
        try:
            lfs.upload(git, what_is_new)
            _push_with_retries(git, commit, ref)
        except GitError as error:
            unpushed.append(UnpushedWork(ref, f"{error}; {where}", has_secrets=False))
        else:
            git.maybe("update-ref", "-d", ref, commit)
    return unpushed


def _push_with_retries(git: Git, commit: str, ref: str) -> None:
    for delay in PUSH_DELAYS:
        time.sleep(delay)
        done = _push(git, "origin", f"+{commit}:{ref}")
        if done.returncode == 0:
            return
    raise GitError(complaint(done))


def _push(git: Git, *args: str) -> Done:
    """LFS's hook is left out, because `lfs.upload` does its work."""
    return git.using(GIT_LFS_SKIP_PUSH="1").run(*PUSH, *args, timeout=TIMEOUT)


def settle(origin: Origin, run: str, wait: bool, remove_worktrees: bool) -> list[str]:
    """Push what killed jobs left behind, and return why any of this run's work has to stay.

    With `wait`, first wait for this run's jobs to end.
    """
    pool = slot_pool(origin)
    awaited_run = run if wait else None
    trio.run(slots.recover, pool, awaited_run)
    unpushed = push_work(pool, origin, PREFIX)
    if remove_worktrees:
        trio.run(slots.remove_idle, pool)
    _prune_fetched(pool)
    reasons = [work.reason for work in unpushed if work.ref.startswith(f"{PREFIX}{run}/")]
    reasons += slots.undeletable_folders(pool)
    return list(map(machines_blanker().text, reasons))


def _prune_fetched(pool: SlotPool) -> None:
    """Delete the ref of each fetched commit that is an ancestor of another."""
    with lock(_fetch_lock(pool)):
        fetched = pool.git("for-each-ref", "--format=%(objectname)", FETCHED).split()
        if not fetched:
            return
        tips = pool.git("merge-base", "--independent", *fetched).split()
        deletions = [f"delete {FETCHED}{commit}\n" for commit in set(fetched) - set(tips)]
        pool.git("update-ref", "--stdin", stdin="".join(deletions).encode())


def _fetch_lock(pool: SlotPool) -> Path:
    return pool.state / "locks/fetch"
