import json
import shutil
from pathlib import Path

import pytest

from conductor.opencode import installer

OLD = {"commands/a.md": "old a", "commands/gone.md": "gone", "skills/s/SKILL.md": "skill"}
NEW = {"commands/a.md": "new a", "agents/b.md": "b", "skills/s/SKILL.md": "skill"}


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def texts(folder):
    found = {name: data.decode() for name, data in snapshot(folder).items() if data}
    return {name: text for name, text in found.items() if name != installer.MANIFEST}


@pytest.fixture
def config(repo):
    """OpenCode's folder, with things of the user's own in it."""
    config = repo.at(repo.home / ".config/opencode")
    config.write(
        {"opencode.jsonc": '{\n  // mine\n  "model": "a/b",\n}\n', "commands/mine.md": "Mine."}
    )
    (config.path / "skills").mkdir()
    return config


def test_uninstall_leaves_the_folder_byte_for_byte(repo, config):
    before = snapshot(config.path)
    repo.conductor("install")
    assert "$ARGUMENTS" in texts(config.path)["commands/orchestrate.md"]
    assert before.items() <= snapshot(config.path).items()
    repo.conductor("uninstall")
    assert snapshot(config.path) == before
    assert "nothing to change" in repo.conductor("uninstall").text


def test_project_install_comes_and_goes_with_its_folder(repo):
    repo.write({".conductor/agents/dba.md": "You tune queries."})
    repo.conductor("install", "--project")
    assert "You tune queries." in (repo.path / ".opencode/agents/conductor-dba.md").read_text()
    repo.conductor("uninstall", "--project")
    assert not (repo.path / ".opencode").exists()
    assert not (repo.home / ".config/opencode").exists()


def test_a_users_install_needs_no_repository_and_takes_no_projects_roles(repo):
    repo.write({".conductor/agents/dba.md": "You tune queries."})
    repo.conductor("install", env={"OPENCODE_CONFIG_DIR": str(repo.outside / "oc")})
    again = repo.at(repo.outside).conductor(
        "install", env={"OPENCODE_CONFIG_DIR": str(repo.outside / "oc")}
    )
    assert "nothing to change" in again.text
    assert "agents/conductor-dba.md" not in texts(repo.outside / "oc")


def test_dry_runs_change_nothing(repo, config):
    before = snapshot(config.path)
    assert "commands/orchestrate.md" in repo.conductor("install", "--dry-run").text
    assert snapshot(config.path) == before
    repo.conductor("install")
    before = snapshot(config.path)
    repo.conductor("uninstall", "--dry-run")
    repo.conductor("install", "--rollback", "--dry-run")
    assert snapshot(config.path) == before


def test_files_that_the_user_wrote_or_edited_are_named_and_left(repo, config):
    config.write({"commands/test.md": "My own /test.", "command/fix.md": "My own /fix."})
    config.write({"opencode.json": '{"command": {"commit": {"template": "Mine."}}, /* note */}'})
    (config.path / "commands/plan.md").symlink_to("nowhere")
    first = repo.conductor("install").text
    assert all(
        name in first
        for name in ("commands/test.md", "command/fix.md", "commands/plan.md", "/commit")
    )
    assert not {"commands/fix.md", "commands/commit.md"} & texts(config.path).keys()

    config.write(
        {"agents/conductor-coder.md": "Edited.", "../conductor/agents/coder.md": "A newer prompt."}
    )
    for command in (["install"], ["uninstall"]):
        assert "agents/conductor-coder.md" in repo.conductor(*command).text
        assert texts(config.path)["agents/conductor-coder.md"] == "Edited."
        assert texts(config.path)["commands/test.md"] == "My own /test."
        assert (config.path / "commands/plan.md").is_symlink()


def test_a_users_copy_of_our_file_is_still_theirs(tmp_path):
    (tmp_path / "commands").mkdir()
    (tmp_path / "commands/a.md").write_text("old a")
    installer.install(tmp_path, OLD)
    installer.install(tmp_path, {})
    assert texts(tmp_path) == {"commands/a.md": "old a"}


def test_rollback_undoes_the_last_install_that_changed_something(repo, config):
    repo.conductor("install")
    first = texts(config.path)
    config.write(
        {
            "../conductor/config.toml": '[agents.coder]\nmodel = "a/c"\n[agents.git]\ndisabled = true\n'
        }
    )
    repo.conductor("install")
    assert 'model: "a/c"' in texts(config.path)["agents/conductor-coder.md"]
    assert not {"agents/conductor-git.md", "commands/commit.md"} & texts(config.path).keys()
    repo.conductor("install")
    repo.conductor("install", "--rollback")
    assert texts(config.path) == first
    assert "no change to roll back" in repo.conductor("install", "--rollback", code=2).text


def test_rolling_back_a_first_install_uninstalls(repo, config):
    before = snapshot(config.path)
    repo.conductor("install")
    repo.conductor("install", "--rollback")
    assert snapshot(config.path) == before


def test_rollback_leaves_an_edit_made_since(tmp_path):
    installer.install(tmp_path, OLD)
    installer.install(tmp_path, NEW)
    (tmp_path / "commands/a.md").write_text("edited")
    assert installer.rollback(tmp_path)["commands/a.md"] == "keep"
    assert texts(tmp_path) == OLD | {"commands/a.md": "edited"}


@pytest.mark.parametrize("cut", range(4))
@pytest.mark.parametrize("then", ["install", "uninstall", "rollback"])
def test_an_upgrade_that_was_cut_off_can_be_finished_or_undone(tmp_path, monkeypatch, cut, then):
    folder = tmp_path / "opencode"
    installer.install(folder, OLD)
    replace, allowed = Path.replace, iter(range(cut))

    def cut_off(draft, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return replace(draft, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", cut_off)
        installer.install(folder, NEW)
    if then == "install":
        assert "keep" not in installer.install(folder, NEW).values()
        assert texts(folder) == NEW
    if then != "uninstall" and (cut or then == "install"):
        installer.rollback(folder)
        assert texts(folder) == OLD
    installer.install(folder, {})
    assert not folder.exists()


def test_a_manifest_of_format_1_is_still_read(tmp_path):
    for name, text in NEW.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copy(Path(__file__).with_name("manifest-format-1.json"), tmp_path / installer.MANIFEST)
    installer.rollback(tmp_path)
    assert texts(tmp_path) == OLD


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ("{", "damaged"),
        ('{"format": 99}', "format 99"),
        (json.dumps({"format": 1, "previous": {"commands/../../planted.md": "x"}}), "damaged"),
    ],
)
def test_a_manifest_that_cannot_be_trusted_changes_nothing(repo, manifest, words):
    repo.write({f".opencode/{installer.MANIFEST}": manifest})
    before = snapshot(repo.path)
    for command in (["install"], ["install", "--rollback"], ["uninstall"]):
        assert words in repo.conductor(*command, "--project", code=2).text
    assert snapshot(repo.path) == before
