import sys
from pathlib import Path

from stubs import configure


def test_killed_at_every_step_of_a_landing_each_ticket_lands_once(repo):
    # Picked a second time, the first would conflict with the second, and the union would double
    # its line.
    repo.commit({".gitattributes": "log merge=union\n", "log": ""})
    configure(repo, gates=["true"])
    repo.enqueue(
        repo.branch("a", {"a": "1"}, {"a": "2", "log": "a\n"}),
        repo.branch("b", {"log": "b\n"}),
    )
    repo.write({"README": "mine\n"})
    script = Path(__file__).with_name("kill_each_step.py")
    done = repo.call(sys.executable, script, repo.path, repo.outside / "copies")
    codes = done.stdout.split()
    assert len(codes) > 40 and set(codes) == {"0"}, done.stderr
    for step in range(len(codes)):
        copy = repo.at(repo.outside / "copies" / str(step))
        assert copy.subjects()[2:] == ["a 1", "a 2", "b"], step
        assert copy.git("status", "--porcelain") == " M README", step
        assert (copy.path / "log").read_text() == "a\nb\n", step
        assert not list(copy.path.glob(".git/conductor/queue/waiting/[0-9]*")), step
        assert copy.git("for-each-ref", "refs/conductor/work") == "", step
