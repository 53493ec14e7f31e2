"""The user's words to a role that is a command."""

from dataclasses import replace

import trio

from conductor_workers.preparing import Setup
from conductor_workers.slots import Confinement
from steered import BRIEF, User, command_role, local_workers, new_job
from stubs import calls, is_running, roles, wait_for


def role(command):
    """It saves its Nth brief as $OUT/coder.N, and has N in $n."""
    return command_role(roles(coder=command)["agents"]["coder"]["command"])


def brief(repo, number):
    return (repo.outside / f"coder.{number}").read_text()


async def work(repo, user, task, **more):
    job = new_job(repo, task, **more)
    return await user.follow(local_workers(repo), job, repo.outside / "log")


async def test_it_starts_again_with_the_words_its_files_and_no_lock_or_process_left(repo):
    repo.commit({".gitignore": "cache\n"})
    first = (
        "echo kept >cache; setsid sleep 600 & echo $! >$OUT/pid; "
        "touch $(git rev-parse --git-path index.lock) $(git rev-parse --git-path HEAD.lock); "
        "touch draft; sleep 600"
    )
    second = "! test -e /proc/$(cat $OUT/pid) && cp cache copy && git add -A && git commit -qm Mine"
    user = User({"draft": "Use tabs."})

    result = await work(repo, user, role(f"if [ $n = 1 ]; then {first}; else {second}; fi"))

    assert (result.fault, result.words_heard) == (None, 1), result
    assert result.changed == ["copy", "draft"]
    assert repo.show("copy", result.head) == "kept\n"
    assert brief(repo, 1) == BRIEF
    assert brief(repo, 2).startswith("## From the User\n\nUse tabs.\n")
    assert "Your work so far" in brief(repo, 2)
    assert brief(repo, 2).endswith(BRIEF)
    assert user.events == ["placed", "began"]


async def test_every_start_has_all_the_words_under_one_heading(repo):
    earlier = f"## From the User\n\nOld words.\n\n## Task\n\n{BRIEF}"
    user = User({"turn1": "First.", "turn2": "Second."})

    agent = role("[ $n = 3 ] || { touch turn$n; sleep 600; }")
    result = await work(repo, user, agent, brief=earlier)

    assert (result.fault, result.words_heard) == (None, 2), result
    in_order = ["## From the User", "First.", "Second.", "Old words.", BRIEF]
    assert sorted(in_order, key=brief(repo, 3).index) == in_order
    assert brief(repo, 3).count("## From the User") == 1


async def test_words_that_come_during_setup_are_in_the_first_brief(repo):
    setup = Setup(f"touch $OUT/setting-up; {wait_for('sent')}")

    def while_setting_up():
        assert user.events == ["placed"]
        (repo.outside / "sent").touch()

    user = User({repo.outside / "setting-up": "Second."}, ("First.",), while_setting_up)
    result = await work(repo, user, role("touch work"), setup=setup)

    assert (result.words_heard, calls(repo, "coder")) == (2, 1), result
    assert brief(repo, 1).startswith("## From the User\n\nFirst.\n\nSecond.\n")
    assert "so far" not in brief(repo, 1)


async def test_words_that_come_during_verify_are_not_counted(repo):
    verifying = repo.outside / "verifying"
    user = User({verifying: "Too late."}, before_message=(repo.outside / "sent").touch)

    verify = f"touch {verifying}; {wait_for('sent')}"
    result = await work(repo, user, role("touch work"), verify=verify)

    assert (result.fault, result.words_heard, calls(repo, "coder")) == (None, 0, 1), result


async def test_words_are_not_counted_if_no_agent_gets_them(repo):
    for task in ("touch work", command_role("no-such-program")):
        result = await work(repo, User(early=("Use tabs.",)), task)
        assert result.words_heard == 0, result


async def test_cancelling_a_later_turn_ends_it_and_keeps_the_work(repo):
    job = new_job(repo, role("echo $$ >$OUT/pid; touch turn$n; sleep 600"))
    user = User({"turn1": "Use tabs."})

    async with trio.open_nursery() as nursery:
        nursery.start_soon(user.follow, local_workers(repo), job, repo.outside / "log")
        await user.wait_for_file("turn2")
        nursery.cancel_scope.cancel()

    assert not is_running((repo.outside / "pid").read_text())
    assert repo.git("ls-tree", "--name-only", job.ref).split() == ["README", "turn1", "turn2"]


async def test_the_path_is_right_when_a_slot_has_to_move(repo):
    # In a sandbox, a job may be unable to signal its shim.
    kills_shim = replace(new_job(repo, "kill -9 $PPID"), confinement=Confinement())
    first_user = User()
    await first_user.follow(local_workers(repo), kills_shim, repo.outside / "log")
    user = User()

    await work(repo, user, "pwd >$OUT/where")

    assert (repo.outside / "where").read_text() == f"{user.worktree}\n"
    assert user.worktree != first_user.worktree
