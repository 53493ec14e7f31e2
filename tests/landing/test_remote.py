import pytest

from sealed import CONDUCTOR, until
from stubs import architect, calls, configure, wait_for


@pytest.fixture
def machines(repo):
    """The submitter's clone, the host, and the build machine's bare clone."""
    gate = f"echo >>{repo.outside}/gates; [ -e slow ] && {wait_for('go')}; "
    gate += "test ! -e bad || { echo bad is bad; false; }"
    configure(repo, gates=[gate], **architect())
    host, builder = repo.at(repo.outside / "host.git"), repo.at(repo.outside / "builder.git")
    repo.git("clone", "-q", "--bare", ".", host.path)
    repo.git("clone", "-q", "--bare", host.path, builder.path)
    repo.git("remote", "add", "origin", host.path)
    return repo, host, builder


def submit(repo, name, files=None, *more, code=0):
    return repo.conductor(
        "enqueue", repo.branch(name, files or {name: name}), "--remote", "origin", *more, code=code
    )


def outcomes(repo):
    return repo.tickets("--remote", "origin")


def test_from_one_clone_through_a_bare_remote_to_a_drain_in_another(machines):
    repo, host, builder = machines
    repo.commit({"unpushed": ""}, "unpushed")
    repo.git("tag", "-am", "private", "private")
    repo.git("config", "push.followTags", "true")
    assert "unpushed" in submit(repo, "a", {"README": "hello\na\n"}).stdout
    submit(repo, "bad")
    submit(repo, "b", {"README": "hello\nb\n"})
    submit(repo, "regret")
    repo.conductor("discard", "regret", "--remote", "origin")
    before = repo.git("rev-parse", "main")

    environment = ["PATH=/usr/bin:/bin", f"HOME={repo.outside}", f"OUT={repo.outside}"]
    cron = ["env", "-i", *environment, CONDUCTOR, "drain", "--quiet", "--remote", "origin"]
    done = builder.call(*cron)
    assert done.returncode == 1 and "bad is bad" in done.stdout, done.stderr
    assert host.show("README") == "hello\na\nb\n"
    assert (host.show("bad"), host.show("regret"), host.git("tag")) == (None, None, "")
    states = {title: ticket["state"] for title, ticket in outcomes(repo).items()}
    assert states == {"a": "landed", "bad": "failed", "b": "landed", "regret": "discarded"}
    assert "bad is bad" in repo.conductor("queue", "--remote", "origin").stdout
    assert host.git("for-each-ref", "--format=%(subject)", "refs/conductor/inbox/work") == "bad"
    assert repo.git("rev-parse", "main") == before
    done = builder.call(*cron)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_a_tip_that_moves_is_gated_again_and_a_withdrawal_is_seen_in_time(machines):
    repo, host, builder = machines
    submit(repo, "slow")
    submit(repo, "regret")
    drain = builder.start("drain", "--remote", "origin")
    until(lambda: calls(repo, "gates"))
    repo.conductor("discard", "regret", "--remote", "origin")
    repo.commit({"direct": ""}, "direct")
    repo.git("push", "-q", "origin", "main")
    (repo.outside / "go").touch()
    assert drain.wait(60) == 0
    assert (host.subjects()[1:], calls(repo, "gates")) == (["direct", "slow"], 2)


def test_a_commit_that_was_taken_off_the_branch_is_not_restored(machines):
    repo, host, builder = machines
    submit(repo, "slow")
    repo.commit({"oops": ""}, "oops")
    repo.git("push", "-q", "origin", "main")
    drain = builder.start("drain", "--remote", "origin")
    until(lambda: calls(repo, "gates"))
    host.git("update-ref", "refs/heads/main", "main^")
    (repo.outside / "go").touch()
    assert drain.wait(60) == 0
    assert host.subjects()[1:] == ["slow"]


def test_a_protected_branch_keeps_the_tickets(machines):
    repo, host, builder = machines
    hook = "#!/bin/sh\n[ $1 != refs/heads/main ] || { echo main is protected; exit 1; }\n"
    host.write({"hooks/update": hook})
    (host.path / "hooks/update").chmod(0o755)
    submit(repo, "a")
    assert "main is protected" in builder.conductor("drain", "--remote", "origin", code=1).stdout
    log = host.git("rev-parse", "refs/conductor/inbox/log")
    another = {"GIT_COMMITTER_NAME": "Another"}
    again = builder.conductor("drain", "--remote", "origin", code=1, env=another)
    assert "main is protected" in again.stdout
    assert host.git("rev-parse", "refs/conductor/inbox/log") == log
    assert outcomes(repo)["a"]["state"] == "queued" and "protected" in outcomes(repo)["a"]["reason"]
    host.write({"hooks/update": None})
    builder.conductor("drain", "--remote", "origin")
    assert host.show("a") == "a"


def test_a_drain_lands_only_on_its_own_target_and_never_in_a_mirror(machines):
    repo, host, builder = machines
    host.git("branch", "release", "main")
    submit(repo, "a", None, "--target", "release")
    builder.conductor("drain", "--remote", "origin")
    assert (host.show("a"), host.show("a", "release")) == (None, None)
    mirror = repo.at(repo.outside / "mirror.git")
    repo.git("clone", "-q", "--mirror", host.path, mirror.path)
    assert "mirror clone" in mirror.conductor("drain", "--remote", "origin", code=2).stderr
    builder.conductor("drain", "--remote", "origin", "--target", "release")
    assert (host.show("a"), host.show("a", "release")) == (None, "a")


def test_a_secret_is_not_published_unasked_and_is_then_held_for_approval(machines):
    repo, host, builder = machines
    assert "environment file .env" in submit(repo, "env", {".env": "A=1"}, code=1).stderr
    assert host.git("for-each-ref", "refs/conductor") == ""
    repo.conductor("enqueue", "env", "--remote", "origin", "--allow-secrets")
    assert "needs approval" in builder.conductor("drain", "--remote", "origin", code=1).stdout
    assert host.show(".env") is None
    assert "+A=1" in repo.conductor("diff", "env", "--remote", "origin").stdout
    repo.conductor("approve", "env", "--remote", "origin")
    builder.conductor("drain", "--remote", "origin")
    assert host.show(".env") == "A=1"


def test_racing_submitters_and_drains_land_each_ticket_once(machines):
    repo, host, builder = machines
    names = [repo.branch(f"t{number}", {f"t{number}": ""}) for number in range(4)]
    clones = [repo.at(repo.outside / name) for name in names]
    for clone in clones:
        repo.git("clone", "-q", "--bare", ".", clone.path)
        clone.git("remote", "set-url", "origin", host.path)
    for step in (lambda name: ("enqueue", name), lambda name: ("drain",)):
        racing = [
            clone.start(*step(name), "--remote", "origin")
            for clone, name in zip(clones, names, strict=True)
        ]
        for process in racing:
            assert process.wait(60) == 0, process.log.read_text()
    assert host.subjects()[1:] == list(outcomes(builder)) and sorted(host.subjects()[1:]) == names


def test_the_submitter_learns_of_a_held_conflict(machines):
    repo, _, builder = machines
    submit(repo, "a", {"README": b"\0a"})
    submit(repo, "b", {"README": b"\0b"})
    builder.conductor("drain", "--remote", "origin", code=1)
    assert outcomes(repo)["b"]["state"] == "held"


def test_anyone_retries_a_failed_ticket_and_its_approval_and_its_child_follow_it(machines):
    repo, host, builder = machines
    configure(repo, gates=[f"test ! -e parent || test -e {repo.outside}/mended"])
    repo.git("push", "-q", "origin", "main")
    submit(repo, "parent", {"parent": "", ".env": "A=1"}, "--allow-secrets")
    repo.conductor("approve", "parent", "--remote", "origin")
    repo.branch("child", {"child": ""}, start="parent")
    repo.conductor("enqueue", "child", "--remote", "origin", "--allow-secrets")
    drained = builder.conductor("drain", "--remote", "origin", code=1)
    failed = outcomes(repo)["parent"]
    retry = f"conductor retry {failed['id']} --remote origin"
    assert failed["state"] == "failed" and retry in failed["next"] and retry in drained.stdout

    other = repo.at(repo.outside / "other.git")
    repo.git("clone", "-q", "--bare", host.path, other.path)
    other.conductor("retry", "parent", "--remote", "origin", "--fresh", code=2)
    other.conductor("retry", "parent", "mistyped", "--remote", "origin", code=2)
    other.conductor("retry", "parent", failed["id"], "--remote", "origin")
    log = host.git("rev-parse", "refs/conductor/inbox/log")
    other.conductor("retry", "parent", "--remote", "origin")
    assert host.git("rev-parse", "refs/conductor/inbox/log") == log
    (repo.outside / "mended").touch()
    builder.conductor("drain", "--remote", "origin")
    assert host.subjects()[-2:] == ["parent", "child"]
    assert host.git("for-each-ref", "refs/conductor/inbox/work") == ""


def test_a_retry_does_not_bring_back_a_ticket_that_is_withdrawn_in_that_moment(machines):
    repo, host, builder = machines
    submit(repo, "bad")
    builder.conductor("drain", "--remote", "origin", code=1)
    hook = f"#!/bin/sh\nrm $0; cd {builder.path}; {CONDUCTOR} discard bad --remote origin\n"
    repo.write({".git/hooks/pre-push": hook})
    (repo.path / ".git/hooks/pre-push").chmod(0o755)
    repo.conductor("retry", "bad", "--remote", "origin", code=1)
    assert outcomes(repo)["bad"]["state"] == "discarded"
    assert host.git("for-each-ref", "refs/conductor/inbox/work") == ""


def test_approving_a_superseded_ticket_closes_it_and_an_earlier_approval_does_not(machines):
    repo, host, builder = machines
    configure(repo, **architect("echo STATUS: superseded"))
    repo.git("push", "-q", "origin", "main")
    submit(repo, "a", {"README": "a\n"})
    submit(repo, "b", {"README": "b\n"})
    repo.conductor("approve", "b", "--remote", "origin")
    builder.conductor("drain", "--remote", "origin", code=1)
    assert "conductor approve" in outcomes(repo)["b"]["next"]
    assert "+b" in repo.conductor("diff", "b", "--remote", "origin").stdout
    repo.conductor("approve", "b", "--remote", "origin")
    builder.conductor("drain", "--remote", "origin")
    assert outcomes(repo)["b"]["state"] == "unchanged"
    assert (host.show("README"), calls(repo, "architect")) == ("a\n", 1)
    assert host.git("for-each-ref", "refs/conductor/inbox/work") == ""
