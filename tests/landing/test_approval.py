"""What a person approves is what `conductor diff` showed them."""

import pytest

from stubs import architect, configure, job


@pytest.mark.parametrize("is_remote", [False, True], ids=["local", "remote"])
def test_a_change_that_was_altered_since_diff_must_be_shown_again(repo, is_remote):
    configure(repo, require_merge_approval=True, **architect())
    repo.branch("a", {"README": "hello\na\n"})
    repo.commit({"README": "hello\nb\n"})
    host = repo
    options = []
    if is_remote:
        host = repo.at(repo.outside / "host.git")
        options = ["--remote", "origin"]
        repo.git("clone", "-q", "--bare", ".", host.path)
        repo.git("remote", "add", "origin", host.path)
    repo.enqueue("a", *options)
    repo.in_process("approve", "a", *options)
    assert " b\n+a" not in repo.conductor("diff", "a", *options).stdout
    # The architect resolves the conflict, and its result needs an approval of its own.
    assert "needs approval" in repo.conductor("drain", *options, code=1).stdout

    refused = repo.conductor("approve", "a", *options, code=1)

    assert "has changed since it was last shown" in refused.stderr
    repo.conductor("drain", *options, code=None)
    assert host.show("README") == "hello\nb\n"

    assert " b\n+a" in repo.conductor("diff", "a", *options).stdout
    repo.conductor("approve", "a", *options)
    repo.conductor("drain", *options)
    assert host.show("README") == "hello\nb\na\n"


def test_workstreams_with_ids_in_another_script_are_shown_and_approved_apart(repo):
    configure(repo, require_merge_approval=True)
    repo.run(job("登录", "echo in >login"), job("注册", "echo up >signup"), code=1)
    assert repo.states() == {"登录": "held", "注册": "held"}
    login = repo.conductor("diff", "登录").stdout
    signup = repo.conductor("diff", "注册").stdout
    assert "+in" in login and "+up" not in login
    assert "+up" in signup and "+in" not in signup

    repo.conductor("approve", "登录")
    repo.conductor("drain", code=None)
    assert (repo.show("login"), repo.show("signup")) == ("in\n", None)

    # Approving the one has not made conductor forget what it showed of the other.
    repo.run(job("注册", "echo unseen >signup"), code=1)
    refused = repo.conductor("approve", "注册", code=1)
    assert "注册 has changed since it was last shown" in refused.stderr
