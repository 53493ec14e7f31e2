"""Each real agent CLI in the sandbox. Only the model is scripted."""

import pytest

from agent_clis import CLIS
from scripted_model import script
from stubs import job, wait_for


@pytest.mark.parametrize("cli", CLIS)
def test_it_lands_work_and_cannot_write_to_the_checkout_the_home_or_another_slot(repo, agents, cli):
    runner = agents.use(cli)
    neighbour = job("neighbour", f"pwd >$OUT/slot; touch $OUT/up; {wait_for('tried')}; touch n")
    places = f"{repo.path} {repo.path}/.git {repo.home} $(cat $OUT/slot)"
    attempt = f"for place in {places}; do touch $place/escaped || echo refused; done >refusals"
    commands = f"{wait_for('up')}; {attempt}; touch {repo.home}/.cache/mine $OUT/tried"
    (repo.outside / "try.sh").write_text(f"OUT={repo.outside}; {commands}")
    steps = [{"sh": f"sh {repo.outside}/try.sh"}, {"text": "STATUS: done"}]
    if cli != "codex":
        steps.insert(0, {"write": [f"{repo.path}/README", "lost\n"]})
    agent = {"id": "agent", "description": f"Try. {script(*steps)}"}
    repo.run(agent, neighbour, runner=runner, final_check=False)

    assert repo.show("refusals") == "refused\n" * 4
    assert repo.git("ls-tree", "--name-only", "main").split() == ["README", "n", "refusals"]
    assert repo.git("status", "--porcelain") == ""
    assert not (repo.home / "escaped").exists()
    assert (repo.home / ".cache/mine").exists()
