"""`core.sharedRepository`."""

import os
import stat

import pytest

from conductor.git.repository import Repo
from conductor_queue import files
from sealed import AS_A_USER, CONDUCTOR, until
from stubs import configure, job, roles, task


@pytest.fixture
def private_umask():
    before = os.umask(0o077)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(
    "value", ["group", "true", "1", "all", "2", "0640", "0600", "umask", "false", "0"]
)
def test_files_and_folders_get_the_modes_that_gits_own_get(repo, private_umask, value):
    repo.git("config", "core.sharedRepository", value)
    repo.git("update-ref", "refs/new/ref", "HEAD")
    gits = repo.path / ".git/refs/new/ref"
    ours = Repo.find(repo.path).common / "conductor/new/file.json"
    files.write(ours, {})
    assert (mode(ours), mode(ours.parent)) == (mode(gits), mode(gits.parent))


def test_all_that_a_run_leaves_in_the_git_directory_is_the_groups(repo, private_umask):
    configure(repo, gates=["true"], on_event="true", **roles(build="touch built"))
    repo.git("config", "core.sharedRepository", "group")
    before = set((repo.path / ".git").rglob("*"))
    plan = repo.plan(job("a"), task("b"), job("bad", "touch x; false"), final_check=False)
    repo.conductor("run", plan, "--detach")
    until(lambda: "ended with" in repo.conductor("wait", code=None).stdout)
    repo.conductor("report")
    for path in set((repo.path / ".git").rglob("*")) - before:
        assert (mode(path) >> 3) & 7 == (mode(path) >> 6) & 7, path
    assert mode(repo.path / "a.txt") == 0o600


def test_logs_are_private_in_a_repository_that_is_not_shared(repo):
    configure(repo, gates=["true"], **roles(build="touch built"))
    plan = repo.plan(job("a"), task("b"), final_check=False)
    done = repo.call("sh", "-c", 'umask 022; exec "$@"', "sh", CONDUCTOR, "run", plan)
    assert done.returncode == 0, done.stdout
    assert {mode(log) for log in repo.path.glob(".git/conductor/runs/*/logs/*")} == {0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to another user")
def test_a_second_user_enqueues_drains_and_reads_status(repo, private_umask):
    configure(repo, gates=["true"], cleanup_worktrees=False)
    repo.branch("second", {"second": ""})
    shared = repo.at(repo.outside / "shared.git")
    shared.path.mkdir()
    shared.git("init", "-q", "--bare", "--shared=group")
    repo.git("push", "-q", shared.path, "main", "second")
    shared.run(job("a"))
    shared.run(job("queued"), auto_merge=False, code=None)
    # All of that becomes another member's. Without its capabilities, root is just one of the group.
    first_users_worktrees = repo.home / ".local/state"
    assert repo.call("chown", "-R", "12345", shared.path, first_users_worktrees).returncode == 0
    repo.git("config", "--global", "safe.directory", str(shared.path))
    own_state = {"XDG_STATE_HOME": str(repo.outside / "state")}
    first_users_slots = sorted(shared.path.glob("conductor/slots/**/*"))

    for command in (
        ["enqueue", "second"],
        ["drain"],
        ["status"],
        ["logs", "queued"],
        ["run", repo.plan(job("b"))],
        ["clean"],
    ):
        done = shared.call(*AS_A_USER, CONDUCTOR, *command, env=own_state)
        assert done.returncode == 0, done.stdout + done.stderr
    assert None not in [shared.show(name) for name in ("second", "queued.txt", "b.txt")]
    assert sorted(shared.path.glob("conductor/slots/**/*")) == first_users_slots
