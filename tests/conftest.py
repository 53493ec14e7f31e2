import os
import shutil
from pathlib import Path

import pytest

from sandbox import Sandbox, sealed_environment

pytest_plugins = ["agent_clis"]

AGENT_CLIS = {"opencode", "claude", "codex", "gemini"}


@pytest.fixture(scope="session", autouse=True)
def system_programs(tmp_path_factory):
    """Links to the system's programs, less any agent CLI, so that no test can reach one by accident."""
    folder = tmp_path_factory.mktemp("system")
    programs = {path.name: path for place in ("/bin", "/usr/bin") for path in Path(place).iterdir()}
    programs |= {
        name: path
        for name in ("git", "git-lfs", "node", "npm", "tmux")
        if (path := shutil.which(name))
    }
    for name in programs.keys() - AGENT_CLIS:
        (folder / name).symlink_to(programs[name])
    os.environ["CONDUCTOR_TEST_PATH"] = str(folder)


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """A repository on main with one commit. The test's own process gets the sealed environment too."""
    env = sealed_environment(tmp_path / "home") | {"OUT": str(tmp_path / "outside")}
    for name in list(os.environ):
        if name.startswith(("GIT_", "XDG_", "CONDUCTOR_WORK", "CONDUCTOR_SLOT")):
            monkeypatch.delenv(name)
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    sandbox = Sandbox(tmp_path / "repo", env)
    sandbox.path.mkdir()
    sandbox.outside.mkdir()
    sandbox.git("init", "-q")
    sandbox.commit({"README": "hello\n"}, "start")
    yield sandbox
    for process in sandbox.started:
        process.kill()
        process.wait()
    assert sandbox.crashes() == ""
