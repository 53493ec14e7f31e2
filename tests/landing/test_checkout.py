"""Landing on a branch that the user has checked out, in whatever state."""

import os

import pytest

from stubs import configure, job


def picture(repo):
    """All that is the user's."""
    files = {
        path: path.read_bytes()
        for path in repo.path.rglob("*")
        if path.is_file() and ".git" not in path.parts
    }
    commands = ["ls-files --stage", "stash list", "config -l", "rev-parse HEAD"]
    return files, [repo.git(*command.split()) for command in commands]


@pytest.fixture
def queued(repo):
    repo.commit(
        {
            "edit": "old\n",
            "drop": "old\n",
            "other": "old\n",
            "folder/a": "a",
            ".gitignore": "*.log\n",
        }
    )
    incoming = {"edit": "new\n", "drop": None, "new/file": "new\n", "built.log": "new\n"}
    repo.enqueue(repo.branch("ticket", incoming))
    for setting in (
        "merge.autoStash true",
        "merge.verifySignatures true",
        "branch.main.mergeOptions --squash",
    ):
        repo.git("config", *setting.split())
    return repo


def test_unrelated_work_and_touched_files_are_kept(queued):
    repo = queued
    stash = "echo s >other; git stash -q"
    edit = "echo staged >other; git add other; echo dirty >>other; touch notes x.log"
    repo.call("sh", "-c", f"{stash}; {edit}")
    os.utime(repo.path / "edit", (1, 1))
    hook = "#!/bin/sh\ngit diff --name-only ORIG_HEAD HEAD >$OUT/merged\n"
    repo.write({".git/hooks/post-merge": hook})
    (repo.path / ".git/hooks/post-merge").chmod(0o755)
    repo.conductor("drain")
    assert repo.git("status", "--porcelain", "--ignored") == "MM other\n?? notes\n!! x.log"
    assert (repo.git("show", ":other"), (repo.path / "edit").read_text()) == ("staged", "new\n")
    assert len(repo.git("stash", "list").splitlines()) == 1
    assert "new/file" in (repo.outside / "merged").read_text()


DIVERGE = """git switch -qc side; echo side >other; git commit -qam side
git switch -q main; echo main >other; git commit -qam main"""


@pytest.mark.parametrize(
    ("state", "named", "way_out"),
    [
        ("echo mine >edit", "edit", "git checkout -q edit"),
        ("echo mine >drop; git add drop", "drop", "git reset -q --hard"),
        ("rm edit", "edit", "git checkout -q edit"),
        ("mkdir new; echo mine >new/file", "new/file", "rm -r new"),
        ("echo mine >new", "new", "rm new"),
        ("echo mine >built.log", "built.log", "rm built.log"),
        ("mkdir built.log; echo mine >built.log/x", "built.log/x", "rm -r built.log"),
        (
            f"{DIVERGE}; git merge --no-squash --no-verify-signatures side",
            "merge",
            "git merge --abort",
        ),
        (f"{DIVERGE}; git cherry-pick side", "cherry-pick", "git cherry-pick --abort"),
        (f"{DIVERGE}; git rebase side", "rebase", "git rebase --abort"),
        (f"{DIVERGE}; git revert -n HEAD", "revert", "git revert --abort"),
        (f"{DIVERGE}; git bisect start HEAD HEAD~2", "bisect", "git bisect reset"),
        ("touch .git/index.lock", "index.lock", "rm .git/index.lock"),
        ("touch .git/refs/heads/main.lock", "main.lock", "rm .git/refs/heads/main.lock"),
    ],
)
def test_it_waits_says_why_and_lands_at_the_next_drain(queued, state, named, way_out):
    repo = queued
    repo.call("sh", "-c", state)
    before, tip = picture(repo), repo.git("rev-parse", "main")
    first_line = repo.conductor("drain", "--quiet", code=1).stdout.splitlines()[0]
    assert named in first_line.partition(": ")[2]
    assert (picture(repo), repo.git("rev-parse", "main")) == (before, tip)
    assert repo.call("sh", "-c", way_out).returncode == 0
    repo.conductor("drain")
    assert ((repo.path / "edit").read_text(), repo.git("status", "--porcelain")) == ("new\n", "")


@pytest.mark.parametrize("gates", [[], ["true"]])
def test_only_unrelated_tickets_pass_one_that_waits(queued, gates):
    repo = queued
    configure(repo, gates=gates)
    repo.enqueue(
        repo.branch("related", {"drop": None, "r": ""}),
        repo.branch("unrelated", {"u": ""}),
    )
    repo.write({"edit": "mine\n"})
    assert "in the way: edit" in repo.conductor("drain", code=1).stdout
    repo.git("checkout", "edit")
    repo.conductor("drain")
    assert repo.subjects()[-3:] == ["unrelated", "ticket", "related"]


def test_a_file_that_is_edited_while_the_gates_run_is_safe(queued):
    configure(queued, gates=[f": >{queued.path}/edit"])
    assert "in the way: edit" in queued.conductor("drain", code=1).stdout
    assert queued.git("status", "--porcelain") == " M edit"


def test_on_another_branch_only_the_ref_moves(queued):
    queued.git("switch", "-qc", "elsewhere")
    queued.write({"edit": "mine\n"})
    before = picture(queued)
    queued.conductor("drain")
    assert (picture(queued), queued.show("edit")) == (before, "new\n")


def test_the_target_is_updated_in_whichever_worktree_has_it(queued):
    queued.git("switch", "-qc", "elsewhere")
    linked = queued.at(queued.outside / "linked tree")
    queued.git("worktree", "add", "-q", linked.path, "main")
    linked.write({"edit": "mine\n"})
    assert "linked tree are in the way: edit" in queued.conductor("drain", code=1).stdout
    linked.git("checkout", "edit")
    queued.conductor("drain")
    assert (linked.path / "edit").read_text() == "new\n"
    assert linked.git("status", "--porcelain") == ""


def test_a_tracked_folder_can_become_a_file_and_back(queued):
    queued.run(
        job("a", "rm -r folder; echo file >folder"),
        job("b", "rm folder; mkdir folder; touch folder/b", ["a"]),
    )
    assert (queued.git("status", "--porcelain"), os.listdir(queued.path / "folder")) == ("", ["b"])


def test_an_update_that_fails_halfway_is_taken_back(queued):
    repo = queued
    repo.write({".git/info/attributes": "new/file filter=broken\n"})
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        repo.git("config", f"filter.broken.{key}", value)
    before = picture(repo)
    assert "main could not be moved" in repo.conductor("drain", code=1).stdout
    assert picture(repo) == before


def test_an_update_that_is_killed_halfway_is_finished_and_later_edits_are_kept(queued):
    repo = queued
    # The filter kills read-tree, its shell, the transaction and conductor, as a power cut would.
    killer = repo.script(
        "killer",
        """parent() { cut -d' ' -f4 /proc/$1/stat; }
        pid=$$
        until grep -q drain /proc/$pid/cmdline; do chain="$pid $chain"; pid=$(parent $pid); done
        kill -STOP $pid; kill -9 $(cat /proc/$pid/task/*/children) $pid $chain""",
    )
    repo.write({".git/info/attributes": "new/file filter=killer\n"})
    repo.git("config", "filter.killer.smudge", killer)
    repo.conductor("drain", code=-9)
    assert (repo.path / "edit").read_text() == "new\n" and repo.show("edit") == "old\n"
    assert (repo.path / ".git/index.lock").exists()
    assert (repo.path / ".git/refs/heads/main.lock").exists()
    repo.git("config", "--unset", "filter.killer.smudge")
    repo.write({"other": "mine\n", "built.log": "edited since\n"})
    assert "built.log" in repo.conductor("drain", code=1).stdout
    assert repo.git("status", "--porcelain") == " M other"
    assert (repo.path / "built.log").read_text() == "edited since\n"
    repo.write({"built.log": None})
    repo.conductor("drain")
    assert (repo.git("status", "--porcelain"), repo.subjects().count("ticket")) == (" M other", 1)


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
def test_an_edit_that_git_was_told_to_overlook_is_in_the_way_too(queued, mark):
    queued.enqueue(queued.branch("unrelated", {"u": ""}))
    queued.git("update-index", mark, "edit")
    queued.write({"edit": "ne"})
    queued.conductor("drain", code=1)
    assert ((queued.path / "edit").read_text(), queued.subjects()[-1]) == ("ne", "unrelated")


def test_a_worktree_that_was_moved_is_not_left_behind(queued):
    queued.git("switch", "-qc", "elsewhere")
    queued.git("worktree", "add", "-q", queued.outside / "here", "main")
    moved = queued.at((queued.outside / "here").rename(queued.outside / "there"))
    assert "git worktree repair" in moved.conductor("drain", code=1).stdout
    moved.git("worktree", "repair")
    moved.conductor("drain")
    assert moved.git("status", "--porcelain") == ""
