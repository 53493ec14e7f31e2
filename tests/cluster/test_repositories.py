"""Git LFS, other filters and submodules on workers."""

import os
import shutil

import pytest

from conductor.cluster import submodules
from machines import all_objects, on, remote_refs
from stubs import configure, job


@pytest.fixture
def lfs(repo):
    """The coordinator has LFS's filter but not its hooks, and the workers have neither."""
    if not shutil.which("git-lfs"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no git-lfs")
    repo.git("lfs", "install", "--skip-repo")
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "older\n"})
    repo.commit({"old.bin": "large\n"})
    (repo.path / ".git/hooks/pre-push").unlink(missing_ok=True)


def through_a_remote_of_its_own(repo, cluster):
    """Make the cluster's remote another than the project's `origin`."""
    repo.git("remote", "rename", "origin", "carrier")
    origin = repo.outside / "host/project.git"
    repo.git("init", "-q", "--bare", origin)
    repo.git("remote", "add", "origin", origin)
    return "--cluster", cluster.address, "--remote", "carrier"


@pytest.mark.parametrize("has_own_store", [False, True])
def test_lfs_files_reach_the_workers_and_come_back(repo, cluster, lfs, has_own_store):
    store = repo.remote.path
    if has_own_store:
        store = repo.outside / "store.git"
        repo.git("init", "-q", "--bare", store)
        repo.commit({".lfsconfig": f"[lfs]\nurl = file://{store}\n"})
    draft = "echo draft >new.bin; git add new.bin; git commit -qm draft"
    plan = repo.plan(
        job("one", f"{draft}; cat old.bin old.bin >new.bin"),
        job("two", "cat new.bin >copy", after=["one"]),
        gates=["grep -q large new.bin"],
        sandbox=True,
    )
    repo.conductor("run", plan, *through_a_remote_of_its_own(repo, cluster))

    assert repo.show("new.bin").startswith("version ")
    assert (repo.path / "new.bin").read_text() == "large\nlarge\n"
    assert repo.show("copy") == "large\nlarge\n"
    assert remote_refs(repo) == []
    shutil.rmtree(store)
    assert repo.git("cat-file", "--filters", "main~2:new.bin") == "draft"


def set_up_filter(repo):
    repo.git("config", "filter.crypt.clean", "tr a-z n-za-m")
    repo.git("config", "filter.crypt.smudge", "tr a-z n-za-m")
    repo.git("config", "filter.crypt.required", "true")


def test_a_machine_that_lacks_a_required_filter_is_refused(repo, cluster):
    set_up_filter(repo)
    repo.commit({".gitattributes": "*.secret filter=crypt\n"})
    plan = repo.plan(job("one", "echo hush >new.secret"))
    done = repo.conductor("run", plan, *on(cluster), code=2)
    assert "a: the repository needs the git filter `crypt`" in done.stderr
    assert remote_refs(repo) == []

    for name in "ab":
        set_up_filter(cluster.clone_of(name, repo))
    repo.conductor("run", plan, *on(cluster))
    assert repo.show("new.secret") == "uhfu\n"


def test_a_drain_checks_the_filters_of_all_its_targets(repo, cluster):
    set_up_filter(repo)
    configure(repo, gates=["true"])
    repo.branch("release", {".gitattributes": "*.secret filter=crypt\n"})
    repo.enqueue(repo.branch("one", {"one": ""}))
    repo.enqueue(repo.branch("two", {"two": ""}, start="release"), "--target", "release")
    flags = "--cluster", cluster.address, "--cluster-remote", "origin"
    assert "needs the git filter `crypt`" in repo.conductor("drain", *flags, code=2).stderr


def test_no_job_runs_without_a_filter_that_its_run_has_brought_in(repo, cluster):
    set_up_filter(repo)
    plan = repo.plan(
        job("one", "echo '*.secret filter=crypt' >.gitattributes"),
        job("two", "echo hush >new.secret", after=["one"]),
    )
    repo.conductor("run", plan, *on(cluster), code=1)
    assert "needs the git filter `crypt`" in repo.status()["two"]["reason"]
    assert b"hush" not in all_objects(repo.remote)


def test_a_drain_finds_the_submodules_of_a_later_target(repo, cluster):
    through_a_remote_of_its_own(repo, cluster)
    library = repo.at(repo.outside / "host/library")
    repo.git("init", "-q", library.path)
    library.commit({"code": "1\n"})
    configure(repo, gates=["test -e one || test -e lib/code"])
    repo.enqueue(repo.branch("one", {"one": ""}))
    repo.git("checkout", "-qb", "release")
    repo.git("submodule", "add", "-q", "../library", "lib")
    repo.git("commit", "-qm", "add lib")
    repo.enqueue(repo.branch("two", {"two": "2"}, start="release"), "--target", "release")
    repo.conductor("drain", "--cluster", cluster.address, "--cluster-remote", "carrier")
    assert repo.show("two", "release") == "2"


def test_submodules_are_found_beside_the_projects_own_remote(repo, cluster):
    flags = through_a_remote_of_its_own(repo, cluster)
    library = repo.at(repo.outside / "host/library")
    repo.git("init", "-q", library.path)
    first = library.commit({"code": "1\n"})
    second = library.commit({"code": "2\n"})
    repo.git("submodule", "add", "-q", "../library", "lib")
    repo.git("-C", "lib", "checkout", "-q", first)
    repo.git("commit", "-qam", "add lib")
    plan = repo.plan(
        job("edits", "echo precious >lib/code"),
        job("reads", "cp lib/code copy"),
        job("bumps", f"git -C lib checkout -q {second}", after=["reads"]),
        gates=["test -e lib/code"],
    )
    repo.conductor("run", plan, *flags, code=1)

    assert repo.states() == {"edits": "failed", "reads": "landed", "bumps": "landed"}
    assert (repo.show("copy"), repo.git("rev-parse", "main:lib")) == ("1\n", second)
    assert repo.kept("code") == {"precious\n"}
    assert remote_refs(repo) == []


@pytest.mark.parametrize(
    "base", ["https://git.invalid/a/b.git", "git@git.invalid:b.git", "git@git.invalid:a/b/", "/a/b"]
)
@pytest.mark.parametrize("relative", ["../lib.git", "./lib"])
def test_a_relative_url_is_resolved_as_git_does(repo, base, relative):
    repo.git("remote", "set-url", "origin", base)
    repo.write({".gitmodules": f'[submodule "lib"]\npath = lib\nurl = {relative}\n'})
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    repo.git("submodule", "init", "-q")
    assert submodules.resolve(base, relative) == repo.git("config", "submodule.lib.url")
