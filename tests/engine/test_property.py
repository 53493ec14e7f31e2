"""Over random graphs, failures and conflicts, reports agree with git and no work is lost."""

import random

import pytest

from stubs import architect, assert_nothing_left, job, resolver

KINDS = {
    "own": "",
    "shared": "echo {id} >>README",
    "stubborn": "echo {id} >>stubborn",
    "commits": "git add -A; git commit -qm {id}; touch {id}.more",
    "fails": "exit 1",
    "red": "touch {id}.red",
    "secret": "touch .env.{id}",
}


@pytest.mark.parametrize("seed", range(6))
def test_states_agree_with_git_and_no_work_is_lost(repo, seed):
    chance = random.Random(seed)
    repo.commit({"stubborn": "start\n"})
    kinds, needs, workstreams = {}, {}, []
    for id in (f"w{number}" for number in range(14)):
        needs[id] = chance.sample(list(kinds), min(len(kinds), chance.choice([0, 0, 0, 1, 2])))
        kinds[id] = chance.choices(list(KINDS), [4, 4, 2, 2, 1, 1, 1])[0]
        inputs = "".join(f"test -e {need}.txt || touch $OUT/too-early; " for need in needs[id])
        pause = f"sleep {chance.random() / 5:.2f}"
        command = f"{inputs}touch $OUT/{id}; {pause}; echo {id} >{id}.txt; {KINDS[kinds[id]]}"
        workstreams.append(job(id, command.format(id=id), needs[id]))
    chance.shuffle(workstreams)
    gate = "git rev-parse HEAD^{tree} >tree; ! ls *.red 2>/dev/null && cat tree >>$OUT/green"
    stubs = architect(f"grep -q '<<<' stubborn || {{ {resolver()}; }}")
    done = repo.run(*workstreams, gates=[gate], **stubs, code=None)

    rows = repo.status()
    assert done.returncode == int(any(row["state"] != "landed" for row in rows.values()))
    assert not (repo.outside / "too-early").exists()
    for id, kind in kinds.items():
        row, free = rows[id], all(rows[need]["state"] == "landed" for need in needs[id])
        expected = {
            "fails": {"failed"},
            "red": {"failed"},
            "secret": {"held"},
            "stubborn": {"landed", "held"},
        }
        assert row["state"] in (expected.get(kind, {"landed"}) if free else {"blocked"}), row
        assert (repo.outside / id).exists() == free
        commits = repo.git("log", "--format=%H", "main", "--", f"{id}.txt").split()
        assert len(commits) == (row["state"] == "landed")
        if row["state"] in ("failed", "held"):
            assert repo.show(f"{id}.txt", row["ref"]) == f"{id}\n"
    appended = [
        id for id, kind in kinds.items() if kind == "shared" and rows[id]["state"] == "landed"
    ]
    assert sorted(repo.show("README").split()[1:]) == sorted(appended)
    moves = repo.git("reflog", "--grep-reflog=conductor", "--format=%T", "main").split()
    assert moves and set(moves) <= set((repo.outside / "green").read_text().split())
    assert repo.git("status", "--porcelain") == ""
    assert_nothing_left(repo)
