"""Screening reads all of a file, however large it is and wherever it is kept."""

import os
import shutil

import pytest

from conductor.git.contents import LARGEST_SOURCE_FILE, PIECE
from stubs import job, roles, task

TOKEN = "ghp_" + "zq9f8e7d6c5b4a3928" * 2
VALUE = "made-up-9f8e7d6c5b4a39281706"
FILLER = ("." * 1023 + "\n") * (LARGEST_SOURCE_FILE // 1024)


def reason(repo, branch):
    return repo.tickets()[branch]["reason"]


def test_a_secret_and_markers_at_the_end_of_a_large_file_are_held(repo):
    repo.enqueue(repo.branch("dump", {"dump.sql": f"{FILLER}{TOKEN}\n>>>>>>> theirs\n"}))
    repo.conductor("drain", code=1)
    assert repo.show("dump.sql") is None
    assert "an API token in dump.sql" in reason(repo, "dump")
    assert "conflict markers in dump.sql" in reason(repo, "dump")


def test_a_secret_that_lies_across_two_pieces_is_held(repo):
    # A piece with no line end is twice the usual size.
    start = "." * (2 * PIECE - 10)
    repo.enqueue(repo.branch("split", {"token": start + TOKEN, "value": start + VALUE}))
    repo.conductor("drain", env={"SHOP_API_KEY": VALUE}, code=1)
    assert "an API token in token" in reason(repo, "split")
    assert "from $SHOP_API_KEY in value" in reason(repo, "split")


def test_a_token_that_a_large_file_already_had_passes_wherever_the_pieces_end(repo):
    longer_token = f"{TOKEN}k3j4h5"
    repo.commit({"dump.sql": f"{longer_token}\n"})
    start = "." * (2 * PIECE - len(TOKEN))
    repo.enqueue(repo.branch("grown", {"dump.sql": f"{start}{longer_token}\n"}))
    repo.conductor("drain")
    assert repo.show("dump.sql").startswith("...")


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_a_token_in_utf_16_is_held(repo, encoding):
    (repo.outside / "saved").write_text(f"\ufeff$key = '{TOKEN}'\r\n", encoding=encoding)
    repo.run(job("a", "cp $OUT/saved deploy.ps1"), code=1)
    assert "an API token in deploy.ps1" in repo.status()["a"]["reason"]


@pytest.fixture
def lfs_repo(repo):
    if not shutil.which("git-lfs"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no git-lfs")
    repo.git("lfs", "install")
    repo.commit({".gitattributes": "*.csv filter=lfs diff=lfs merge=lfs -text\n"})
    return repo


def test_a_secret_in_an_lfs_file_is_held_unless_it_was_there_before(lfs_repo):
    repo = lfs_repo
    repo.commit({"old.csv": f"{TOKEN},{VALUE}\n"})
    plan = repo.plan(job("adds", "cut -d, -f2 old.csv >new.csv"), job("edits", "echo 1 >>old.csv"))
    repo.conductor("run", plan, env={"SHOP_API_KEY": VALUE}, code=1)
    assert repo.states() == {"adds": "held", "edits": "landed"}
    assert "from $SHOP_API_KEY in new.csv" in repo.status()["adds"]["reason"]


def test_a_build_machine_downloads_lfs_files_and_holds_what_it_cannot_read(lfs_repo):
    repo = lfs_repo
    origin = repo.outside / "origin.git"
    repo.git("init", "-q", "--bare", origin)
    repo.git("remote", "add", "origin", origin.as_uri())
    repo.git("push", "-q", "origin", "main")
    for name, text in {"plain": "1,2\n", "secret": f"{TOKEN}\n", "lost": "3,4\n"}.items():
        repo.branch(name, {f"{name}.csv": text})
    refusal = repo.conductor("enqueue", "secret", "--remote", "origin", code=1).text
    assert "an API token in secret.csv" in refusal
    repo.conductor("enqueue", "plain", "secret", "lost", "--remote", "origin", "--allow-secrets")
    (lost,) = (file for file in origin.glob("lfs/objects/*/*/*") if file.read_text() == "3,4\n")
    lost.unlink()

    builder = repo.at(repo.outside / "builder.git")
    repo.git("clone", "-q", "--bare", origin.as_uri(), builder.path)
    hooks = set((builder.path / "hooks").iterdir())
    builder.conductor("drain", "--remote", "origin", env={"GIT_LFS_SKIP_SMUDGE": "1"}, code=1)

    files = repo.git("-C", origin, "ls-tree", "--name-only", "main").split()
    assert [file for file in files if file.endswith(".csv")] == ["plain.csv"]
    tickets = repo.tickets("--remote", "origin")
    assert "an API token in secret.csv" in tickets["secret"]["reason"]
    assert "could not be downloaded to be searched: lost.csv" in tickets["lost"]["reason"]
    assert set((builder.path / "hooks").iterdir()) == hooks


def test_an_lfs_file_is_downloaded_from_a_queues_remote_that_is_not_origin(lfs_repo):
    repo = lfs_repo
    urls = {name: (repo.outside / f"{name}.git").as_uri() for name in ("origin", "team")}
    for name, url in urls.items():
        repo.git("init", "-q", "--bare", repo.outside / f"{name}.git")
        repo.git("remote", "add", name, url)
        repo.git("push", "-q", name, "main")
    repo.enqueue(repo.branch("plain", {"plain.csv": "1,2\n"}), "--remote", "team")

    builder = repo.at(repo.outside / "builder")
    repo.git("clone", "-q", urls["origin"], builder.path)
    builder.git("remote", "add", "team", urls["team"])
    builder.conductor("drain", "--remote", "team")
    assert repo.at(repo.outside / "team.git").show("plain.csv")


@pytest.mark.parametrize("has_own_secret", [False, True])
def test_what_an_agent_merges_from_the_base_is_not_screened_as_its_own(lfs_repo, has_own_secret):
    repo = lfs_repo
    repo.branch("trial", {"trial": ""})
    repo.commit({"data.csv": "no longer stored\n"})
    shutil.rmtree(repo.path / ".git/lfs/objects")
    repo.commit({"data.csv": "1,2\n", ".env.test": "A=1\n"})
    own_work = f"echo {TOKEN if has_own_secret else 'plain'} >own"
    build = f"if [ $n = 1 ]; then git merge -q --no-edit main; {own_work}; fi"
    plan = repo.plan(task("a"), **roles(build=build))
    done = repo.conductor("run", plan, "--target", "trial", code=int(has_own_secret))
    if has_own_secret:
        assert "a: it adds an API token in own\n" in done.stdout
        assert repo.show("own", "trial") is None
    else:
        assert repo.git("rev-list", "main", "^trial") == ""
