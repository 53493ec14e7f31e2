"""Setup, included files, and the environment of jobs and gates."""

import json
import shutil
import sys

import pytest

from stubs import architect, calls, configure, job, resolver, roles, task, wait_for


def test_included_files_and_setup_serve_jobs_gates_and_the_architect_and_never_land(repo):
    repo.commit(
        {
            ".gitignore": ".env\nnode_modules/\n.opencode/\n",
            ".worktreeinclude": ".env\nlocal/*.cfg\n",
            "lock": "1\n",
        }
    )
    repo.write({".env": "KEY=1\n", "local/a.cfg": "a\n", ".opencode/agents/x.md": "x\n"})
    setup = "ln -sfn $OUT node_modules; mkdir -p made; touch made/by-setup; echo rewritten >lock"
    ready = "cat .env local/a.cfg .opencode/agents/x.md made/by-setup && test -L node_modules"
    edit = f"{ready} && touch $OUT/$CONDUCTOR_WORKSTREAM && {wait_for('a')} && {wait_for('b')}"
    edit += " && echo $CONDUCTOR_WORKSTREAM >>README"
    repo.run(
        job("a", f"{edit} && touch made/by-hand"),
        job("b", f"{edit} && git add -A && git add -f .env && git commit -qm mine && touch b"),
        setup=setup, gates=[ready], **architect(f"{ready} && {resolver()}"),
    )  # fmt: skip
    ever = set(repo.git("log", "--format=", "--name-only", "HEAD^{/^change}..HEAD").split())
    assert ever == {"README", "made/by-hand", "b"}


def test_setup_runs_on_what_it_left_and_with_inputs_only_when_they_change(repo):
    repo.commit({".gitignore": "cache\njunk\n", "deps.txt": "1\n"})
    chain = [
        job("a", "cp cache a; touch junk"),
        job("b", "test ! -e junk && echo 2 >deps.txt", ["a"]),
        job("c", "cp cache c", ["b"]),
    ]
    settings = {"setup": "cat deps.txt >>cache", "max_parallel_workstreams": 1}
    repo.run(*chain, **settings, setup_inputs=["deps.txt"])
    assert repo.show("c") == "1\n2\n"
    repo.run(job("d", "touch d"), job("e", "cp cache e", ["d"]), **settings)
    assert repo.show("e") == "2\n2\n"


def test_a_failing_setup_starts_no_worker(repo):
    repo.run(job("a", "echo >>$OUT/ran"), setup="echo no network; test -e $OUT/online", code=1)
    assert "no network" in repo.status()["a"]["reason"] and not calls(repo, "ran")
    (repo.outside / "online").touch()
    repo.conductor("resume")


def test_jobs_get_neither_the_users_virtualenv_nor_gits_variables(repo):
    venv = repo.outside / "venv"
    (venv / "bin").mkdir(parents=True)
    env = {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin:{repo.env['PATH']}", "MINE": "kept"}
    env |= {"GIT_DIR": str(repo.path / ".git"), "GIT_INDEX_FILE": str(repo.path / ".git/index")}
    repo.conductor("run", repo.plan(job("a", "env >a"), gates=["env >$OUT/gate"]), env=env)
    for seen in (repo.show("a"), (repo.outside / "gate").read_text()):
        assert "MINE=kept" in seen and "CONDUCTOR_PORT=" in seen
        assert not any(word in seen for word in (str(venv), "GIT_DIR", "GIT_INDEX_FILE"))


# A build backend small enough to need no download.
BACKEND = """import os, zipfile
def build_editable(folder, *_, **__):
    with zipfile.ZipFile(f"{folder}/calc-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("calc.pth", os.path.abspath("src"))
        metadata = "Metadata-Version: 2.1\\nName: calc\\nVersion: 1\\n"
        wheel.writestr("calc-1.dist-info/METADATA", metadata)
        details = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
        wheel.writestr("calc-1.dist-info/WHEEL", details)
        wheel.writestr("calc-1.dist-info/RECORD", "")
    return "calc-1-py3-none-any.whl"
"""


def test_a_python_project_is_tested_in_the_worktree_though_the_checkout_is_installed(repo):
    project = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    files = {"pyproject.toml": project, "backend.py": BACKEND, "src/calc.py": "ANSWER = 42\n"}
    repo.commit({**files, ".gitignore": ".venv\n__pycache__\n"})
    python = sys.executable
    install = f"{python} -m venv --without-pip .venv && "
    install += f"{python} -m pip --python .venv/bin/python install -q --no-index -e ."
    assert repo.call("sh", "-c", install).returncode == 0
    gate = ". .venv/bin/activate && python -c 'import calc; assert calc.ANSWER == 42'"
    settings = {"setup": install, "setup_inputs": ["pyproject.toml"], "gates": [gate]}
    configure(repo, **settings, max_parallel_workstreams=1)
    active = {
        "VIRTUAL_ENV": f"{repo.path}/.venv",
        "PATH": f"{repo.path}/.venv/bin:{repo.env['PATH']}",
    }
    plan = repo.plan(job("fine"), job("breaks", "echo ANSWER = 410 >src/calc.py"))
    assert (
        f"the gate `{gate}` exited with 1" in repo.conductor("run", plan, env=active, code=1).stdout
    )
    assert repo.states() == {"fine": "landed", "breaks": "failed"}
    imported = repo.call(".venv/bin/python", "-c", "import calc; print(calc.__file__)")
    assert imported.stdout == f"{repo.path}/src/calc.py\n"


def test_a_node_project_gets_its_modules(repo):
    if not shutil.which("npm"):
        pytest.skip("no npm")
    package = {
        "name": "app",
        "scripts": {"test": "node test.js"},
        "dependencies": {"six": "file:vendor/six"},
    }
    repo.commit(
        {
            "package.json": json.dumps(package),
            ".gitignore": "node_modules/\n",
            "vendor/six/package.json": '{"name": "six", "version": "1.0.0"}',
            "vendor/six/index.js": "module.exports = 6",
            "app.js": "module.exports = require('six') * 7",
            "test.js": "require('assert').equal(require('./app'), 42)",
        }
    )
    plan = repo.plan(
        job("fine", "node -p 'require(\"./app\")' >fine"),
        job("breaks", "sed -i s/7/8/ app.js"),
        setup="npm install",
        setup_inputs=["package.json"],
        gates=["npm test"],
        max_parallel_workstreams=1,
    )
    offline = {
        "npm_config_offline": "true",
        "npm_config_audit": "false",
        "npm_config_update_notifier": "false",
    }
    repo.conductor("run", plan, env=offline, code=1)
    assert repo.states() == {"fine": "landed", "breaks": "failed"}
    assert repo.git("show", "--format=", "--name-only", "main") == "fine"


def test_what_setup_made_does_not_land_by_way_of_an_unfinished_attempt(repo):
    build = "[ $n = 1 ] && { touch early; git add -A; git commit -qm early; exit 1; }; touch late"
    repo.run(task("a"), setup="echo TOKEN >.npmrc", **roles(build=build))
    assert set(repo.git("log", "--format=", "--name-only").split()) == {"README", "early", "late"}


def test_a_change_to_what_setup_made_is_not_dropped_silently(repo):
    workstreams = job("only", "echo 2 >made"), job("also", "echo 2 >made; touch also")
    repo.run(*workstreams, setup="echo 1 >made", code=1)
    rows = repo.status()
    assert "changed made" in rows["only"]["reason"] and "changed made" in rows["also"]["remarks"][0]


def test_included_links_stay_links_where_they_can(repo):
    repo.commit({".worktreeinclude": "modules/\n.env\n", ".gitignore": "modules\n.env\n"})
    repo.write({"modules/tool/run": "tool\n", "../outside/real.env": "outside\n"})
    (repo.path / "modules/bin").symlink_to("tool/run")
    (repo.path / ".env").symlink_to("../outside/real.env")
    repo.run(job("a", "readlink modules/bin >a; cat .env >>a"))
    assert repo.show("a") == "tool/run\noutside\n"


@pytest.mark.parametrize("how", ["PYTHONPATH", "installed"])
def test_a_python_that_imports_the_checkout_tests_the_worktree_all_the_same(repo, how):
    repo.commit({"pyproject.toml": "", "src/calc.py": "ANSWER = 42\n"})
    conda = repo.outside / "conda"
    repo.call(sys.executable, "-m", "venv", "--without-pip", conda)
    env = {"PATH": f"{conda}/bin:{repo.env['PATH']}"}
    if how == "PYTHONPATH":
        env["PYTHONPATH"] = f"{repo.path}/src"
    else:
        (next(conda.glob("lib/*/site-packages")) / "calc.pth").write_text(f"{repo.path}/src")
    gates = ["python -Bc 'import calc; assert calc.ANSWER == 42'"]
    plan = repo.plan(job("fine"), job("breaks", "echo ANSWER = 0 >src/calc.py"), gates=gates)
    repo.conductor("run", plan, env=env, code=1)
    assert repo.states() == {"fine": "landed", "breaks": "failed"}
