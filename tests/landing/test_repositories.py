"""Repositories as people really have them."""

import os
import shutil

import pytest

from stubs import architect, assert_nothing_left, calls, job, wait_for


def append_together(path):
    """A command for the jobs `a` and `b`, which both start from one tip and so conflict."""
    meet = f"touch $OUT/$CONDUCTOR_WORKSTREAM; {wait_for('a')}; {wait_for('b')}"
    return f"{meet}; echo $CONDUCTOR_WORKSTREAM >>{path}"


def exercise(repo, path="README"):
    """A splice, a real merge, a conflict, and a gate that needs the whole tree."""
    append = append_together(path)
    workstreams = job("a", append), job("b", append), job("c", "echo c >>far/away")
    repo.run(*workstreams, gates=["test -e far/away"], **architect())
    assert sorted(repo.show(path).split()[-2:]) == ["a", "b"] and repo.show("far/away") == "x\nc\n"
    assert repo.git("status", "--porcelain") == ""
    assert repo.call("git", "fsck", "--no-dangling").returncode == 0


@pytest.mark.parametrize(
    "option", ["--object-format=sha256", "--ref-format=reftable", "--separate-git-dir=../apart"]
)
def test_other_formats(repo, option):
    if "reftable" in option:
        repo.use_new_git((2, 45))
    other = repo.at(repo.outside / "other")
    repo.git("-C", repo.outside, "init", "-q", option.replace("../", ""), other.path)
    other.commit({"README": "hello\n", "far/away": "x\n"})
    exercise(other)


@pytest.mark.parametrize("options", [["--depth=1"], ["--filter=blob:none", "--sparse"]])
def test_shallow_partial_and_sparse_clones(repo, options):
    repo.commit({"far/away": "x\n"})
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.at(repo.outside / "clone")
    repo.git("clone", "-q", *options, f"file://{repo.path}", clone.path)
    sparse = "--sparse" in options
    if sparse:
        clone.git("sparse-checkout", "set", "--sparse-index", "near")
    exercise(clone)
    assert (clone.path / "far").exists() != sparse


def test_from_a_subfolder_of_a_linked_worktree_with_a_space_in_its_name(repo):
    repo.commit({"far/away": "x\n"})
    repo.git("switch", "-qc", "elsewhere")
    repo.git("worktree", "add", "-q", repo.outside / "my tree", "main")
    exercise(repo.at(repo.outside / "my tree/far"))


def test_names_and_messages_that_are_not_utf8(repo):
    repo.commit({"far/away": "x\n", os.fsdecode(b"caf\xe9 *[x]"): "1\n"})
    name = "\"$(printf 'caf\\351 *[x]')\""
    append = append_together(name)
    latin = "touch -- -rf \"$(printf 'new\\nline')\"; git add -A; "
    latin += "printf 'd\\351j\\340' | git -c i18n.commitEncoding=latin1 commit -qF -"
    stubs = architect(f"sed -i '/^[<|=>]/d' {name}")
    repo.run(job("a", append), job("b", append), job("c", latin), **stubs)
    assert sorted((repo.path / os.fsdecode(b"caf\xe9 *[x]")).read_text().split()) == ["1", "a", "b"]
    assert "déjà" in repo.subjects() and (repo.path / "new\nline").exists()
    repo.conductor("status")


def test_a_machine_with_no_identity(repo):
    repo.commit({"far/away": "x\n"})
    (repo.home / ".gitconfig").write_text("[user]\nuseConfigOnly = true\n")
    exercise(repo)


def test_commit_hooks_run_and_a_refusal_keeps_the_work(repo):
    refuse = "test ! -e bad.txt || { echo not that; exit 1; }"
    tidy = "! grep -q ugly ugly.txt || { echo tidy >ugly.txt; exit 1; }"
    repo.hook("pre-commit", f"{refuse}; {tidy}")
    repo.hook("commit-msg", 'printf "\\nHooked: yes\\n" >>"$1"')
    repo.run(job("ugly"), job("bad"), code=1)
    assert repo.show("ugly.txt") == "tidy\n" and "Hooked: yes" in repo.git("log", "-1")
    assert "not that" in repo.status()["bad"]["reason"] and repo.kept("bad.txt") == {"bad\n"}


def test_hooks_that_worktrees_lack_get_a_warning(repo):
    repo.hook("pre-commit", "false", ".husky/_")
    repo.git("config", "core.hooksPath", ".husky/_")
    assert "warning: the hooks in .husky/_" in repo.run(job("a")).stdout


@pytest.fixture
def signing(repo):
    if not shutil.which("ssh-keygen"):
        pytest.skip("no ssh-keygen")
    key = repo.outside / "key"
    repo.call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key)
    (repo.outside / "signers").write_text(f"test@example.com {key.with_suffix('.pub').read_text()}")
    settings = {
        "gpg.format": "ssh",
        "user.signingkey": key,
        "gpg.ssh.allowedSignersFile": repo.outside / "signers",
    }
    for name, value in {**settings, "commit.gpgsign": "true"}.items():
        repo.git("config", name, value)
    return repo


def test_what_lands_is_signed(signing):
    signing.commit({"far/away": "x\n"})
    exercise(signing)
    assert signing.git("log", "-3", "--format=%G?").split() == ["G"] * 3


@pytest.mark.parametrize("signer", ["exit 1", "sleep 300"])
def test_a_signer_that_fails_or_hangs_lands_nothing_unsigned(signing, signer):
    repo = signing
    repo.write({"conductor.toml": "commit_timeout_minutes = 0.02"})
    repo.enqueue(repo.branch("b", {"b": ""}))
    repo.git("config", "gpg.ssh.program", repo.script("signer", signer))
    assert "`git commit`" in repo.run(job("a"), code=1).stdout
    assert "signing failed" in repo.conductor("drain", code=1).stdout
    assert (repo.subjects(), repo.kept("a.txt")) == ([], {"a\n"})
    repo.git("config", "--unset", "gpg.ssh.program")
    repo.conductor("resume")
    assert repo.git("log", "-2", "--format=%G?").split() == ["G"] * 2


def test_a_signature_that_cannot_be_carried_over_is_reported(signing):
    signing.enqueue(signing.branch("a", {"a": ""}))
    signing.git("config", "commit.gpgsign", "false")
    assert "commit.gpgsign" in signing.conductor("drain", "--quiet").stdout


def test_filters_apply_and_a_broken_or_missing_one_stops_before_the_worker(repo):
    for key, value in {"clean": "rot", "smudge": "rot", "required": "true"}.items():
        repo.git("config", f"filter.rot.{key}", value)
    repo.script("rot", "tr a-z n-za-m")
    repo.commit({".gitattributes": "*.secret filter=rot\n", "old.secret": "old\n"})
    copies = job("a", "cat old.secret >new.secret")
    repo.run(copies, job("b", "echo half >half.secret; false"), code=1)
    assert repo.show("new.secret") == "byq\n"
    assert (repo.path / "new.secret").read_text() == "old\n"
    assert repo.kept("half.secret") == {"unys\n"}
    repo.script("rot", "exit 1")
    assert "filter 'rot' failed" in repo.run(job("c", "echo >>$OUT/ran"), code=1).stdout
    assert not calls(repo, "ran")
    assert_nothing_left(repo)
    (repo.bin / "rot").unlink()
    assert "`rot`" in repo.run(job("c"), code=2).stderr


@pytest.mark.parametrize("sandbox", [None, True])
def test_lfs(repo, sandbox):
    if not shutil.which("git-lfs"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no git-lfs")
    repo.git("lfs", "install")
    repo.commit(
        {".gitattributes": "*.bin filter=lfs diff=lfs merge=lfs -text\n", "old.bin": "large\n"}
    )
    repo.run(
        job("a", "cat old.bin old.bin >new.bin"), gates=["grep -q large *.bin"], sandbox=sandbox
    )
    assert repo.show("new.bin").startswith("version ")
    assert (repo.path / "new.bin").read_text() == "large\nlarge\n"


def test_git_crypt(repo):
    if not shutil.which("git-crypt"):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no git-crypt")
    repo.call("git-crypt", "init")
    repo.commit({".gitattributes": "*.secret filter=git-crypt\n", "old.secret": "hush\n"})
    repo.run(job("a", "cat old.secret old.secret >new.secret"), sandbox=True)
    assert "GITCRYPT" in repo.git("cat-file", "blob", "main:new.secret")
    assert (repo.path / "new.secret").read_text() == "hush\nhush\n"


def test_submodules(repo):
    library = repo.at(repo.outside / "library")
    repo.git("init", "-q", library.path)
    first, second = library.commit({"code": "1\n"}), library.commit({"code": "2\n"})
    repo.git("submodule", "add", "-q", library.path, "lib")
    repo.git("-C", "lib", "checkout", "-q", first)
    repo.git("commit", "-qam", "add lib")
    repo.git("submodule", "deinit", "-q", "lib")
    config = (repo.path / ".git/config").read_bytes()
    repo.run(
        job("edits", "echo precious >lib/code"), job("reads", "cp lib/code copy"),
        job("bumps", f"git -C lib checkout -q {second}", ["reads"]),
        gates=["test -e lib/code"], max_parallel_workstreams=1, code=1,
    )  # fmt: skip
    assert repo.states() == {"edits": "failed", "reads": "landed", "bumps": "landed"}
    assert (repo.show("copy"), repo.git("rev-parse", "main:lib")) == ("1\n", second)
    assert repo.kept("code") == {"precious\n"}
    assert (repo.path / ".git/config").read_bytes() == config
    assert_nothing_left(repo)
