import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from conductor.errors import ConductorError
from conductor.opencode import installer

OLD = {"commands/a.md": "old a", "commands/gone.md": "gone", "skills/s/SKILL.md": "skill"}
NEW = {"commands/a.md": "new a", "agents/b.md": "b", "skills/s/SKILL.md": "skill"}
# Installs into a folder, and is killed after it has replaced the given number of files.
INSTALL_UNTIL_KILLED = """
import json, os, signal, sys
from pathlib import Path
from conductor.opencode import installer

folder, wanted, cut = sys.argv[1:]
renames = []

def kill_before_rename(event, arguments):
    if event == "os.rename":
        if len(renames) == int(cut):
            os.kill(os.getpid(), signal.SIGKILL)
        renames.append(arguments)

sys.dont_write_bytecode = True  # Writing a .pyc file renames too.
sys.addaudithook(kill_before_rename)
installer.install(Path(folder), json.loads(wanted))
"""


def snapshot(folder):
    """Map everything in a folder to its bytes, or to None if it is not a file."""
    contents = {}
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
        contents[name] = path.read_bytes() if path.is_file() else None
    return contents


def texts(folder):
    contents = snapshot(folder)
    contents.pop(installer.MANIFEST, None)
    return {name: data.decode() for name, data in contents.items() if data}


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
    for name in ("commands/test.md", "command/fix.md", "commands/plan.md", "/commit"):
        assert name in first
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
    settings = '[agents.coder]\nmodel = "a/c"\n[agents.git]\ndisabled = true\n'
    config.write({"../conductor/config.toml": settings})
    repo.conductor("install")
    assert 'model: "a/c"' in texts(config.path)["agents/conductor-coder.md"]
    assert not {"agents/conductor-git.md", "commands/commit.md"} & texts(config.path).keys()
    repo.conductor("install")
    repo.conductor("install", "--rollback")
    assert texts(config.path) == first


def test_each_rollback_goes_one_install_further_back_as_far_as_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(installer, "MOST_ROLLBACKS", 3)
    versions = [{"commands/a.md": f"a {n}", f"agents/{n}.md": "only here"} for n in range(5)]
    for version in versions:
        installer.install(tmp_path, version)
    installer.rollback(tmp_path)
    installer.install(tmp_path, NEW)
    for number in (3, 2, 1):
        installer.rollback(tmp_path)
        assert texts(tmp_path) == versions[number]
    with pytest.raises(ConductorError, match="no change to roll back"):
        installer.rollback(tmp_path)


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
def test_an_upgrade_that_was_cut_off_can_be_finished_or_undone(tmp_path, cut, then):
    folder = tmp_path / "opencode"
    installer.install(folder, OLD)
    arguments = [folder, json.dumps(NEW), str(cut)]
    killed = subprocess.run([sys.executable, "-c", INSTALL_UNTIL_KILLED, *arguments])
    assert killed.returncode == -signal.SIGKILL
    assert list(folder.rglob(".*.draft"))

    if then == "install":
        assert "keep" not in installer.install(folder, NEW).values()
        assert texts(folder) == NEW
    # With no file replaced, the upgrade had not begun, and there is none to roll back.
    if then == "install" or (then == "rollback" and cut > 0):
        installer.rollback(folder)
        assert texts(folder) == OLD
    installer.install(folder, {})
    assert not folder.exists()


@pytest.mark.parametrize("is_upgraded", [False, True])
def test_a_manifest_of_format_1_is_still_read(tmp_path, is_upgraded):
    for name, text in NEW.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copy(Path(__file__).with_name("manifest-format-1.json"), tmp_path / installer.MANIFEST)
    if is_upgraded:
        installer.install(tmp_path, {"commands/a.md": "newest a"})
        installer.rollback(tmp_path)
        assert texts(tmp_path) == NEW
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
