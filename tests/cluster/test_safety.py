"""What is refused at the start, and what never leaves a machine."""

import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import conductor_workers
from conductor.cluster import shared_code, with_cluster_flags
from conductor.cluster.origin import public_url
from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.landing.remote.remote import Remote
from conductor.state.run import Options
from machines import Cluster, all_objects, on, remote_refs, wait_for_exit
from sealed import until
from stubs import job, task, wait_for


def refused(repo, *args, workstream=None, env=None, timeout=30):
    plan = repo.plan(workstream or job("one"), cluster_timeout_seconds=timeout)
    text = repo.conductor("run", plan, *args, code=2, env=env).stderr
    assert not (repo.path / ".git/conductor/runs").exists()
    assert remote_refs(repo) == []
    return text


@pytest.mark.parametrize(
    "address", ["tcp://build.invalid:8786", "192.0.2.1:8786", "tcp://127.0.0.1.invalid:1"]
)
def test_an_address_that_is_neither_tls_nor_loopback_needs_insecure(address, monkeypatch):
    for name in ("socket", "getaddrinfo", "gethostbyname"):
        monkeypatch.delattr(socket, name)
    with pytest.raises(ConductorError, match="neither TLS nor loopback"):
        with_cluster_flags(Options(), address, "origin", False)
    allowed = with_cluster_flags(Options(), address, "origin", True)
    assert with_cluster_flags(allowed, None, None, False) == allowed
    with pytest.raises(ConductorError, match="neither TLS nor loopback"):
        with_cluster_flags(allowed, "tcp://other.invalid:8786", None, False)


@pytest.mark.parametrize(
    "address", ["tls://build.invalid:1", "tcp://127.0.0.2:1", "tcp://[::1]:1", "tcp://localhost:1"]
)
def test_tls_and_loopback_need_no_flag(address):
    assert with_cluster_flags(Options(), address, "origin", False).cluster == address


@pytest.mark.parametrize(
    "address", ["", "localhost", "ws://localhost:1", "localhost:1@x.invalid:1", "localhost:99999"]
)
def test_what_is_no_address_is_named(address):
    with pytest.raises(ConductorError, match="not a scheduler's address"):
        with_cluster_flags(Options(), address, "origin", True)


def test_flags_that_go_together(repo):
    assert "needs --remote" in refused(repo, "--cluster", "localhost:1")
    assert "goes with --cluster" in refused(repo, "--remote", "origin")


def test_a_plain_run_imports_no_dask_and_a_missing_extra_is_named(repo):
    without = (
        "import sys; sys.modules.update(dask=None, distributed=None); "
        "from conductor.cli import main; main()"
    )
    command = sys.executable, "-c", without, "run", repo.plan(job("one"))
    done = repo.call(*command, "--cluster", "localhost:1", "--remote", "origin")
    assert done.returncode == 2
    assert "worktree-conductor[cluster]" in done.stderr
    assert repo.call(*command).returncode == 0


def test_a_scheduler_that_never_answers(repo):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        error = refused(repo, "--cluster", address, "--remote", "origin", timeout=1)
    assert f"cannot reach a scheduler at {address}" in error


def test_an_agent_cli_that_no_machine_has(repo, cluster):
    error = refused(repo, "--runner", "claude", *on(cluster), workstream=task("one"))
    assert "no machine can run the role build. On a, b: `claude` is not on PATH" in error


def test_machines_that_would_choose_different_models(repo, cluster):
    for name in "ab":
        cluster.machine(name).script(
            "opencode", """cat opencode.json 2>/dev/null || echo '{"model": "p/'$MACHINE'"}'"""
        )
    assert "p/b on b" in refused(repo, *on(cluster), workstream=task("one"))
    repo.commit({"opencode.json": '{"model": "p/project"}'})
    done = repo.conductor("run", repo.plan(task("one")), *on(cluster), code=1)
    assert "(opencode, p/project)" in done.text


def test_a_remote_that_the_workers_cannot_reach(repo, cluster):
    repo.git("remote", "set-url", "origin", repo.outside / "nowhere")
    assert "a: it cannot use the remote" in refused(repo, *on(cluster))


def test_another_version_of_conductor_is_left_out_of_a_run_and_stops_the_next(repo, cluster):
    run = repo.start("run", repo.plan(job("one", wait_for("go"))), *on(cluster))
    until(lambda: "running" in run.log.read_text())
    metadata = "Name: worktree-conductor\nVersion: 0.0.1\n"
    repo.at(repo.outside).write({"worktree_conductor-0.0.1.dist-info/METADATA": metadata})
    cluster.add("c", env={"PYTHONPATH": str(repo.outside)})
    until(lambda: "c is left out: it has conductor 0.0.1" in run.log.read_text())
    (repo.outside / "go").touch()
    wait_for_exit(repo, run, 0)
    done = repo.conductor("run", repo.plan(job("two")), *on(cluster), code=2)
    assert "c: it has conductor 0.0.1" in done.stderr


def test_another_build_with_the_same_version_number(repo, cluster):
    copy = repo.outside / "build/conductor_workers"
    shutil.copytree(Path(conductor_workers.__file__).parent, copy)
    source = (copy / "job.py").read_text()
    (copy / "job.py").write_text(f"{source}# Edited.\n")
    (copy / "remote/build.py").rename(repo.outside / "build.py")
    cluster.add("c", env={"PYTHONPATH": str(copy.parent)})
    assert "c: it has another build of conductor" in refused(repo, *on(cluster))

    (repo.outside / "build.py").rename(copy / "remote/build.py")
    error = refused(repo, *on(cluster))
    assert (
        "c: it has another build of conductor, which differs in conductor_workers/job.py;" in error
    )

    (copy / "job.py").write_text(source)
    assert "c: its conductor has changed since the worker loaded it" in refused(repo, *on(cluster))


def test_all_the_code_that_a_worker_loads_is_compared(repo):
    script = """if True:
        import importlib, pkgutil, sys
        import conductor.landing.screening.secrets, conductor_workers.remote as remote
        for module in pkgutil.iter_modules(remote.__path__, f"{remote.__name__}."):
            importlib.import_module(module.name)
        print(*(name for name in sys.modules if name.startswith("conductor")))
    """
    loaded = set(repo.call(sys.executable, "-c", script).stdout.split())
    paths = [path.removesuffix(".py").removesuffix("/__init__") for path in shared_code.OWN_DIGESTS]
    assert loaded
    assert loaded <= {path.replace("/", ".") for path in paths}


def certificate(folder):
    """Make a certificate, and return the variables with which every party uses it."""
    folder.mkdir()
    key = folder / "key.pem"
    cert = folder / "cert.pem"
    options = ["-x509", "-newkey", "rsa:2048", "-nodes", "-days", "1", "-subj", "/CN=conductor"]
    command = ["openssl", "req", *options, "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True, timeout=60)
    prefix = "DASK_DISTRIBUTED__COMM__TLS"
    variables = {f"{prefix}__CA_FILE": str(cert)}
    for party in ("SCHEDULER", "WORKER", "CLIENT"):
        variables[f"{prefix}__{party}__KEY"] = str(key)
        variables[f"{prefix}__{party}__CERT"] = str(cert)
    return variables


def test_tls_with_dasks_own_settings_and_a_cluster_with_no_workers(repo, tmp_path):
    ours = certificate(tmp_path / "ours")
    strangers = certificate(tmp_path / "strangers")
    cluster = Cluster(tmp_path / "cluster", "tls", **ours)
    try:
        assert cluster.address.startswith("tls://")
        assert "ca-file is not set" in refused(repo, *on(cluster))
        assert "TLS settings" in refused(repo, *on(cluster), env=strangers, timeout=1)
        assert "has no workers" in refused(repo, *on(cluster), env=ours)
        repo.conductor(
            "run", repo.plan(job("one", "echo $MACHINE >one")), *on(cluster.add("a")), env=ours
        )
    finally:
        cluster.close()
    assert repo.show("one") == "a\n"


def test_no_secret_is_sent_and_none_that_a_job_makes_reaches_the_remote(repo, cluster):
    repo.commit({".gitignore": "local.key\n", ".worktreeinclude": "local.key\n"})
    repo.write({"local.key": "hunter2\n"})
    (repo.remote.path / "hooks/post-receive").symlink_to(
        repo.script("note", f"cat >>{repo.outside}/pushed")
    )
    hidden = "echo hunter2 >.env; git add .env; git commit -qm oops; git rm -q .env; echo >leak"
    plan = repo.plan(job("look", "{ env; ls; } >seen"), job("leak", hidden))
    repo.conductor("run", plan, *on(cluster), code=1, env={"API_KEY": "hunter2"})

    assert "README" in repo.show("seen")
    assert "hunter2" not in repo.show("seen")
    assert "local.key" not in repo.show("seen")
    assert b"hunter2" not in all_objects(repo.remote)
    pushed = (repo.outside / "pushed").read_text().split()[2::3]
    assert {ref.split("/")[1] for ref in pushed} == {"conductor"}
    leak = repo.status()["leak"]
    assert "the environment file .env" in leak["reason"]
    assert cluster.clone_of(leak["attempts"][0]["machine"], repo).kept("leak") == {"\n"}


@pytest.mark.parametrize(
    ("url", "sent"),
    [
        ("https://me:p@ss@git.invalid/a.git", "https://git.invalid/a.git"),
        (
            "https://token@git.invalid:8443/a@b.git?private_token=x",
            "https://git.invalid:8443/a@b.git",
        ),
        ("ssh://git:secret@git.invalid/a.git", "ssh://git@git.invalid/a.git"),
        ("git@git.invalid:a.git", "git@git.invalid:a.git"),
    ],
)
def test_the_remotes_url_is_sent_without_credentials(repo, url, sent):
    repo.git("remote", "set-url", "origin", url)
    assert public_url(Remote(Repo.find(repo.path), "origin")) == sent
