"""The sandbox on another machine."""

from machines import Cluster, on
from stubs import roles, task


def test_an_agent_is_confined_on_its_worker_and_cannot_push_to_the_remote(repo, root, tmp_path):
    remote = repo.at(repo.outside / "remote.git")
    repo.git("init", "-q", "--bare", remote.path)
    repo.git("remote", "add", "origin", remote.path)
    repo.write({"conductor.toml": 'writable = ["~/models"]'})
    build = "touch ~/escaped ~/models/mine; git push origin HEAD:refs/heads/leak; echo $MACHINE >a"
    (root / "cluster").mkdir()
    cluster = Cluster(root / "cluster")
    try:
        cluster.add("a", env={"TMPDIR": str(tmp_path), "OUT": str(repo.outside)})
        repo.conductor("run", repo.plan(task("a"), **roles(build=build)), *on(cluster))
    finally:
        cluster.close()
    workers_home = root / "cluster/a/home"
    assert repo.show("a") == "a\n"
    assert (workers_home / "models/mine").exists()
    assert not (workers_home / "escaped").exists()
    assert remote.git("for-each-ref") == ""
