"""`format-1-killed.tar.gz` is a project as format 1 left it. Never regenerate it.

It was made in /project, and holds:

- a run from a goal that was killed while an agent and two commands worked, with its worktrees;
- a conflict that a person has resolved in a worktree, and a ticket that is held for a secret;
- a goal that was planned and never started;
- a remote with a landed, a held and a waiting ticket.
"""

import hashlib
import json
import tarfile
from pathlib import Path

import pytest

from stubs import assert_nothing_left, slot_folders

PLANNED = "20261231-115542-791"
PLANNING = "20261231-115544-091"
KILLED = "20261231-115545-291"


def worktree_folder_name(root):
    return "repo-" + hashlib.sha256(bytes(root / "repo/.git")).hexdigest()[:10]


@pytest.fixture
def saved(repo):
    """The project as if it had been made in the test's folder."""
    root = repo.path.parent
    repo.path.rename(root / "unused")
    with tarfile.open(Path(__file__).with_name("format-1-killed.tar.gz")) as archive:
        archive.extractall(root, filter="data")
    old_name, new_name = worktree_folder_name(Path("/project")), worktree_folder_name(root)
    worktrees = repo.home / ".local/state/conductor"
    (worktrees / old_name).rename(worktrees / new_name)
    patterns = ["repo/.git/conductor/**/*.json*", "repo/.git/worktrees/*/gitdir", "home/**/.git"]
    for path in (path for pattern in patterns for path in root.glob(pattern)):
        text = path.read_text().replace("/project/", f"{root}/")
        path.write_text(text.replace(old_name, new_name))
    return repo


def answer(repo, *args):
    return json.loads(repo.conductor(*args, "--json").stdout)


def test_a_killed_run_resumes_with_its_worktrees_and_held_tickets(saved):
    assert saved.states() == {
        "first": "landed", "conflict": "held", "secret": "held",
        "agent": "waiting", "command": "waiting", "red": "waiting", "last": "waiting",
    }  # fmt: skip
    assert set(answer(saved, "cost")["roles"]) == {"strategist", "planner", "build", "architect"}
    assert answer(saved, "status", PLANNING)["run"] == KILLED

    (saved.outside / "again").touch()
    saved.conductor("resolve", "conflict", "--continue")
    saved.conductor("approve", "secret")
    # Its gate and its roles must outlast their file.
    saved.write({"conductor.toml": None})
    saved.conductor("resume", code=1)
    assert saved.show("README") == "hello\nfirst\nsecond\n"
    assert saved.show("agent") == "early\ndraft\n"
    assert (saved.show("command"), saved.show("last"), saved.show(".env")) == (
        "whole\n",
        "",
        "A=1\n",
    )
    assert (saved.show("bad"), saved.states()["red"]) == (None, "failed")
    saved.conductor("clean")
    assert_nothing_left(saved)


def test_clean_saves_the_work_in_its_worktrees_and_removes_them(saved):
    assert saved.kept("draft") == set()
    saved.conductor("clean")
    assert (saved.kept("early"), saved.kept("draft")) == ({"early\n"}, {"draft\n"})
    (persons_worktree,) = slot_folders(saved)
    assert persons_worktree.name.startswith("resolve-")
    assert len(saved.git("worktree", "list").splitlines()) == 2


def test_its_remote_tickets_go_on(saved):
    tickets = answer(saved, "queue", "--remote", "origin")["tickets"]
    assert [ticket["state"] for ticket in tickets] == ["landed", "held", "queued"]
    saved.conductor("approve", "remote-held", "--remote", "origin")
    saved.conductor("drain", "--remote", "origin")
    origin = saved.at(saved.path.with_name("origin.git"))
    assert sorted(origin.subjects()) == ["remote-held", "remote-landed", "remote-waiting"]


def test_its_plan_can_still_be_shown_and_started(saved):
    planned = answer(saved, "wait", PLANNED)
    assert (planned["kind"], planned["code"]) == ("goal", 0)
    assert "command: touch planned" in planned["plan"]
    saved.conductor("run", planned["plan_file"])
    assert saved.show("planned") == ""
    assert answer(saved, "status")["run"] == PLANNED
