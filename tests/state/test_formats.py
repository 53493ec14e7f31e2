"""`format-1/` is a queue and a run as format 1 stored them. Never regenerate it."""

import json
import shutil
from pathlib import Path

from conductor.config.resolver import Config, resolve
from conductor.config.sources import local_files
from conductor.git.repository import Repo
from conductor.state.format_1 import upgrade_settings

SAVED = Path(__file__).with_name("format-1")


def test_a_queue_and_run_of_format_1_open_whole_and_go_on(repo):
    repo.call(
        "git",
        "fast-import",
        "--force",
        "--quiet",
        stdin=(SAVED / "history.fast-import").read_text(),
    )
    repo.git("reset", "-q", "--hard")
    shutil.copytree(SAVED / "state", repo.path / ".git/conductor")
    assert repo.states() == {
        "agent": "landed", "first": "landed", "conflict": "held", "red": "failed", "secret": "held",
        "broken": "failed", "queued": "queued", "later": "waiting",
    }  # fmt: skip
    assert len(json.loads(repo.conductor("queue", "--json").stdout)["tickets"]) == 5
    assert "+half" in repo.conductor("diff", "broken").stdout
    assert "a saved note" in repo.conductor("memory", "show").stdout
    assert "NOTE" in repo.conductor("logs", "agent").stdout
    repo.conductor("report")

    (repo.outside / "mended").touch()
    repo.conductor("approve", "secret")
    repo.conductor("retry", "red", code=1)
    landed = [".env", "README", "agent", "later", "queued", "red", "topic"]
    assert repo.git("ls-tree", "--name-only", "main").split() == landed


def test_a_run_of_a_newer_format_is_refused_untouched(repo):
    repo.run({"id": "a", "command": "false"}, code=1)
    (header,) = repo.path.glob(".git/conductor/runs/*/run.json")
    header.write_text(header.read_text().replace('"format": 2', '"format": 3'))
    before = {path: path.read_bytes() for path in header.parent.glob("*.json*")}
    for command in ("status", "resume", "clean"):
        assert "format 3" in repo.conductor(command, code=2).stderr
    assert {path: path.read_bytes() for path in header.parent.glob("*.json*")} == before


def test_a_run_of_format_1_loses_only_the_checks_that_are_known_to_have_been_taken_out(repo):
    stored = {"gates": ["user's", "project's", "plan's"], "require_merge_approval": True}
    committed = {"gates": ["project's"], "require_merge_approval": False}
    record = upgrade_settings({"settings": stored}, committed, {"gates": ["plan's"]})
    earlier = Config.from_record(record).files
    project = local_files(Repo.find(repo.path), "main")
    repo.write({"conductor.toml": ""})
    settings = resolve(project, earlier=earlier).settings
    assert (settings.gates, settings.require_merge_approval) == (["user's"], True)
    repo.at(repo.home).write({".config/conductor/config.toml": ""})
    settings = resolve(project, earlier=earlier).settings
    assert (settings.gates, settings.require_merge_approval) == ([], False)
