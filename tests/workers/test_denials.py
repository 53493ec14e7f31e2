"""What a real CLI refuses to do for its agent."""

from asking import asker
from conductor_workers.agent import Agent
from scripted_model import script


async def test_each_of_claudes_denials_is_named_once(repo, agents):
    steps = script(
        {"write": [str(repo.path / ".npmrc"), "first\n"]},
        {"write": [str(repo.path / "allowed"), "yes\n"]},
        {"write": [str(repo.path / ".npmrc"), "second\n"]},
        {"write": [str(repo.path / ".husky/pre-commit"), "true\n"]},
        {"sh": "git stash\necho " + "long " * 100},
    )

    reply = await asker(repo)(Agent("coder", agents.use("claude")), steps)

    assert reply.finished, reply
    assert repo.git("status", "--porcelain") == "?? allowed"
    npmrc, hook, stash = reply.denied
    assert (npmrc, hook) == ("Write .npmrc", "Write .husky/pre-commit")
    assert stash.startswith("Bash git stash echo long")
    assert len(stash) <= 100
