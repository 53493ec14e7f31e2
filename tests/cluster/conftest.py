import pytest

from machines import Cluster


@pytest.fixture
def repo(repo):
    """With an empty `origin`, as `repo.remote`.

    Workers have their own $OUT, so in plans it is replaced with the test's own.
    """
    repo.remote = repo.at(repo.outside / "remote.git")
    repo.git("init", "-q", "--bare", repo.remote.path)
    repo.git("remote", "add", "origin", "../outside/remote.git")
    write = repo.plan

    def plan(*workstreams, **settings):
        path = write(*workstreams, **settings)
        path.write_text(path.read_text().replace("$OUT", str(repo.outside)))
        return path

    repo.plan = plan
    return repo


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    cluster = Cluster(tmp_path_factory.mktemp("cluster"))
    yield cluster
    cluster.close()


@pytest.fixture
def cluster(shared):
    """The machines `a`, which has no git identity, and `b`, reset after any earlier test."""
    for name in shared.workers.keys() - {"a", "b"}:
        shared.kill(name)
    for name in "ab":
        for program in shared.machine(name).bin.iterdir():
            program.unlink()
    missing = [name for name in "ab" if name not in shared.workers]
    return shared.add(*missing)
