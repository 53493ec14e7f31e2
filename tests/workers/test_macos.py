"""What differs on macOS, as far as it can be shown elsewhere."""

import os
import subprocess

from conductor_workers import git
from conductor_workers.sandbox import Sandbox


def test_no_path_becomes_part_of_the_sandboxs_profile(tmp_path):
    odd = tmp_path / '")) (allow file-write*'
    odd.mkdir()
    argv = Sandbox((odd, tmp_path / "missing")).under_sandbox_exec(["make", "test"])
    assert argv[1:4] == ["-D", f"PATH_0={odd}", "-p"]
    assert argv[4].endswith('(deny file-write*) (allow file-write* (subpath (param "PATH_0")))')
    assert argv[5:] == ["make", "test"]


def test_a_group_that_has_exited_is_no_error(monkeypatch):
    signalled = []

    def refuse(group, number):
        signalled.append(group)
        raise PermissionError

    monkeypatch.setattr(os, "killpg", refuse)
    with subprocess.Popen(["true"]) as process:
        git.terminate(process)
    assert signalled == [process.pid]
