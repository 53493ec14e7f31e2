import json
import shutil

import pytest

from conductor.config.detect import propose

PYTEST = ".venv/bin/python -m pytest -q"
TESTS = {"tests/test_app.py": ""}
PACKAGE = '[build-system]\n[project]\nname = "app"\n'
DEV_EXTRA = 'optional-dependencies.dev = ["pytest", "ruff"]\n'
TEST_GROUP = '[dependency-groups]\ntest = ["pytest>=8"]\n'
POETRY_DEV_GROUP = '[tool.poetry.group.dev.dependencies]\npytest = "*"\n'


def node(**scripts):
    return {"package.json": json.dumps({"scripts": scripts})}


@pytest.mark.parametrize(
    ("files", "gates", "setup"),
    [
        (
            TESTS | {"pyproject.toml": PACKAGE + DEV_EXTRA + "[tool.ruff]"},
            [".venv/bin/ruff check .", PYTEST],
            "python3 -m venv .venv && .venv/bin/pip install -q -e '.[dev]'",
        ),
        (
            TESTS | {"requirements.txt": "flask\n", "pyproject.toml": "[tool.ruff]"},
            [PYTEST],
            "python3 -m venv .venv && .venv/bin/pip install -q -r requirements.txt"
            " && .venv/bin/pip install -q pytest",
        ),
        (
            TESTS | {"uv.lock": "", "pyproject.toml": PACKAGE + TEST_GROUP},
            [PYTEST],
            "uv sync --locked --group test",
        ),
        (
            TESTS | {"poetry.lock": "", "pyproject.toml": POETRY_DEV_GROUP},
            [PYTEST],
            "python3 -m venv .venv && poetry install --no-interaction",
        ),
        (
            node(test="jest", lint="eslint --fix") | {"package-lock.json": ""},
            ["CI=true npm run test"],
            "npm ci",
        ),
        (
            node(build="tsc") | {"pnpm-lock.yaml": ""},
            ["pnpm run build"],
            "pnpm install --frozen-lockfile",
        ),
        (
            node(lint="eslint") | {"yarn.lock": "__metadata:"},
            ["yarn run lint"],
            "yarn install --immutable",
        ),
        (
            node(test='echo "Error: no test specified" && exit 1'),
            None,
            "npm install --no-package-lock",
        ),
        ({"Cargo.toml": "[workspace]", "Makefile": "test:\n"}, ["cargo test --workspace"], None),
        ({"Makefile": "test := 1\ncheck: all\n"}, ["make check"], None),
        ({"pyproject.toml": "[broken", "go.mod": ""}, ["go test ./..."], None),
        ({"package.json": '{"scripts": [1]}'}, None, "npm install --no-package-lock"),
        ({}, None, None),
    ],
)
def test_proposals(repo, files, gates, setup):
    repo.write(files)
    proposal = propose(repo.path)
    assert (proposal.get("gates"), proposal.get("setup")) == (gates, setup)


def test_a_setup_that_builds_runs_every_time(repo):
    repo.write(node(test="jest") | {"package-lock.json": ""})
    assert propose(repo.path)["setup_inputs"] == ["package.json", "package-lock.json"]
    repo.write({"pyproject.toml": '[build-system]\nrequires = ["maturin"]'})
    assert "setup_inputs" not in propose(repo.path)


@pytest.mark.skipif(not shutil.which("npm"), reason="needs npm")
def test_what_init_writes_catches_a_breaking_change(repo):
    manifest = {
        "name": "app",
        "scripts": {"test": "node test.js"},
        "dependencies": {"lib": "file:lib"},
    }
    test = "process.exit(require('lib') === 1 ? 0 : 1)"
    library = {
        "lib/package.json": '{"name": "lib", "version": "1.0.0"}',
        "lib/index.js": "module.exports = 1",
    }
    repo.commit({"package.json": json.dumps(manifest), "test.js": test, **library})
    repo.at(repo.home).write({".npmrc": "offline=true\naudit=false\nupdate-notifier=false\n"})
    repo.conductor("init", "--yes")
    good = {"id": "good", "command": "touch a"}
    bad = {"id": "bad", "command": "echo 'module.exports = 2' >lib/index.js"}
    repo.run(good, bad, code=1)
    assert repo.states() == {"good": "landed", "bad": "failed"}
