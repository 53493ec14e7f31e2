"""What runs in the user's checkout may be an agent's script, and so does not get the token."""

import shutil

import pytest

from proposing import doing
from sealed import until
from stubs import job

HOOKS = ("post-merge", "pre-push", "reference-transaction", "post-index-change")


def test_neither_hooks_nor_on_event_get_the_token(team, repo):
    project = team.start(on_event="env >>$OUT/env.on_event")
    repo.env["MY_COPY"] = team.token
    for name in HOOKS:
        # The test's own git commands have the token, and not this variable.
        repo.hook(name, f'[ -z "$GIT_CONFIG_COUNT" ] || env >>$OUT/env.{name}')
    team.propose(doing("one"))
    repo.git("switch", "-q", team.branch)
    project.comment(1, "DO: touch two")
    team.look("--detach")
    until(lambda: "still going" not in repo.conductor("wait").stdout)
    assert repo.show("two", team.head) == ""
    repo.conductor("undo", "comment-1")

    assert not (repo.path / "two").exists()
    for name in (*HOOKS, "on_event"):
        assert team.token not in (repo.outside / f"env.{name}").read_text(), name


@pytest.mark.parametrize("has_new_git", [False, True])
def test_pre_push_is_told_of_the_push_and_can_refuse_it(team, repo, has_new_git):
    if has_new_git:
        repo.use_new_git((2, 40))
    project = team.start()
    repo.hook("pre-push", 'echo "$@" $(cat) >>$OUT/pushes; echo not today; test -e $OUT/allowed')
    assert "not today" in team.propose(job("one"), code=1).stdout
    assert team.head is None

    (repo.outside / "allowed").touch()
    team.look()
    first = team.head
    project.comment(1, "DO: touch two")
    team.look()
    told = [line.split() for line in (repo.outside / "pushes").read_text().splitlines()]
    start = ["origin", project.url]
    ref = f"refs/heads/{team.branch}"
    new_branch = [*start, first, first, ref, "0" * 40]
    assert told == [new_branch, new_branch, [*start, team.head, team.head, ref, first]]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="no git-lfs")
def test_lfs_uploads_though_its_hook_has_no_token(team, repo):
    repo.commit({".gitattributes": "*.bin filter=lfs -text\n"})
    project = team.start(is_private=True)
    repo.git("lfs", "install")
    team.propose(job("one", "echo large >one.bin"))

    assert "git-lfs" in repo.show("one.bin", team.head)
    assert project.request("GET", "/media/one.bin", ref=team.head).text == "large\n"


def test_hooks_do_not_get_the_token_when_a_drain_lands_the_runs_work(team, repo):
    team.start()
    for name in HOOKS:
        repo.hook(name, f'[ -z "$GIT_CONFIG_COUNT" ] || env >>$OUT/env.{name}')
    team.propose(job("one", "touch .env"), code=1)
    repo.git("switch", "-q", team.branch)
    repo.conductor("approve", "one")
    repo.conductor("drain")
    repo.conductor("clean")

    assert (repo.path / ".env").exists()
    for written in repo.outside.glob("env.*"):
        assert team.token not in written.read_text(), written.name


def test_hooks_do_not_get_the_token_when_a_killed_runs_work_is_saved(team, repo):
    team.start()
    running = repo.start("run", repo.plan(job("one", "touch one $OUT/began; sleep 60")), "--pr")
    until((repo.outside / "began").exists)
    running.kill()
    running.wait()
    repo.hook("reference-transaction", '[ -z "$GIT_CONFIG_COUNT" ] || env >>$OUT/env')
    (repo.outside / "env").touch()
    until(lambda: repo.conductor("clean") and repo.kept("one"))

    assert team.token not in (repo.outside / "env").read_text()


def test_work_that_has_found_the_token_elsewhere_is_held(team, repo):
    team.start()
    (repo.outside / "profile").write_text(team.token)
    text = team.propose(job("one", "tee one <$OUT/profile"), code=1).text
    assert "from $GITEA_TOKEN in one" in text and team.head is None
    assert team.token not in repo.conductor("logs", "one").stdout
