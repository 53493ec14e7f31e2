import json
import shutil

import pytest

from agent_clis import OPENCODES
from sealed import CONDUCTOR


@pytest.fixture
def root(protected_folder):
    return protected_folder


def troubles(repo, code):
    """Return the findings that are not ok, by check."""
    findings = json.loads(repo.conductor("doctor", "--json", code=code).stdout)["findings"]
    not_ok = [finding for finding in findings if finding["status"] != "ok"]
    assert all(finding["remedy"] for finding in not_ok)
    return {finding["check"]: f"{finding['message']} {finding['remedy']}" for finding in not_ok}


def test_a_bare_machine_gets_a_remedy_for_everything(repo):
    assert troubles(repo, 1).keys() == {"PATH", "gates", "opencode", "pack"}
    assert "npm install" in repo.conductor("doctor", code=1).text
    assert "repository" in troubles(repo.at(repo.outside), 1)


def test_an_old_or_missing_git_is_found(repo):
    repo.script(
        "git",
        f'[ "$1" = version ] && exec echo git version 2.38.1; exec {shutil.which("git")} "$@"',
    )
    assert "2.38.1" in troubles(repo, 1)["git"]
    assert "2.39" in repo.conductor("doctor", code=1, env={"PATH": str(repo.outside)}).text


@pytest.mark.parametrize(
    ("settings", "check", "words"),
    [
        ("gate = []", "settings", "did you mean `gates`"),
        ('conflict_resolution_agent = "architet"', "settings", "did you mean `architect`"),
        ('target = "trunk"', "target", "trunk"),
        (
            'gates = ["cd sub && true", ".venv/bin/x", "TOKEN=dummy-secret no-such-tool"]',
            "gates",
            "PATH: no-such-tool ",
        ),
    ],
)
def test_mistakes_in_the_settings_are_found(repo, settings, check, words):
    repo.write({"conductor.toml": settings})
    findings = troubles(repo, 1)
    assert words in findings[check]
    assert "dummy-secret" not in str(findings)


def test_a_stale_or_edited_pack_is_found(repo):
    repo.conductor("install", "--project")
    assert "pack" not in troubles(repo, 1)
    repo.write({".opencode/commands/fix.md": "Mine."})
    assert "commands/fix.md" in troubles(repo, 1)["pack"]
    repo.write({".opencode/commands/fix.md": None})
    assert "out of date" in troubles(repo, 1)["pack"]


@pytest.mark.parametrize("cli", OPENCODES)
def test_with_all_in_place_only_a_mistyped_model_is_found(repo, agents, cli):
    agents.use(cli)
    (repo.bin / "conductor").symlink_to(CONDUCTOR)
    repo.conductor("install")
    repo.write({"conductor.toml": 'gates = ["true"]\n[agents.coder]\nmodel = "mock/fre"'})
    findings = troubles(repo, 1)
    assert findings.keys() == {"opencode model"}
    assert "did you mean `mock/free`" in findings["opencode model"]


def test_a_broken_opencode_config_is_not_echoed(repo, agents):
    agents.use("opencode1")
    repo.at(repo.home).write(
        {".config/opencode/opencode.json": '{"provider": {"apiKey": "dummy-secret" oops'}
    )
    output = repo.conductor("doctor", code=1).text
    assert "opencode model" in output and "dummy-secret" not in output
    output = repo.run({"id": "a", "description": "Anything"}, code=2).text
    assert "not valid JSON" in output and "dummy-secret" not in output


def test_roles_that_are_all_commands_need_no_cli(repo):
    names = [row["name"] for row in json.loads(repo.conductor("agents", "--json").stdout)["agents"]]
    repo.write({"conductor.toml": "".join(f'agents.{name}.command = "true"\n' for name in names)})
    assert "opencode" not in troubles(repo, 0)
