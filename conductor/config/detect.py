"""The gates, setup and lock files that a project's own files suggest.

Every command has to work in a fresh worktree, where nothing is installed and no virtualenv is active.
"""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from conductor.errors import ConductorError
from conductor.text import decode

DEVELOPMENT = ("dev", "test", "tests", "testing", "lint")
REQUIREMENTS = ["requirements.txt"] + [
    form.format(name)
    for name in DEVELOPMENT
    for form in (
        "requirements-{}.txt",
        "requirements_{}.txt",
        "{}-requirements.txt",
        "requirements/{}.txt",
    )
]
VENV = "python3 -m venv .venv"
PIP = ".venv/bin/pip install -q"
NOT_SOURCE = {"node_modules", "venv", "env", "build", "dist", "target", "vendor"}


@dataclass
class Toolchain:
    gates: list[str]
    setup: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    """Empty where setup builds from the source, and so has to run every time."""
    regenerate: dict[str, str] = field(default_factory=dict)


def propose(root: Path) -> dict[str, Any]:
    """Settings for the project at `root`; only the keys for which something was found."""
    found = [chain for look in (_python, _node, _rust, _go) if (chain := look(root))]
    installing = [chain for chain in found if chain.setup]
    plain = all(chain.inputs for chain in installing)
    settings = {
        "gates": [gate for chain in found for gate in chain.gates] or _make(root),
        "setup": " && ".join(step for chain in installing for step in chain.setup),
        "setup_inputs": [pattern for chain in installing for pattern in chain.inputs]
        if plain
        else [],
        "regenerate": {
            file: command for chain in found for file, command in chain.regenerate.items()
        },
    }
    return {key: value for key, value in settings.items() if value}


def _python(root: Path) -> Toolchain | None:
    project = _load(root / "pyproject.toml", tomllib.loads)
    tool = _table(project, "tool")
    requirements = _present(root, *REQUIREMENTS)
    marked = {"project", "build-system"} & project.keys() or _present(
        root, "setup.py", "uv.lock", "pytest.ini"
    )
    only_tests = [*root.glob("test_*.py"), *root.glob("tests/test_*.py")] and not _make(root)
    if not (marked or requirements or only_tests or "poetry" in tool):
        return None
    extras, groups = (
        {name: table[name] for name in DEVELOPMENT if name in table}
        for table in (
            _table(project, "project", "optional-dependencies"),
            _table(project, "dependency-groups"),
        )
    )
    chain = _python_install(root, project, [*extras], [*groups], requirements)

    listed = [_text(root / name).split() for name in requirements]
    declared = str(
        [
            _table(project, "project").get("dependencies"),
            extras,
            groups,
            _table(tool, "poetry"),
            listed,
        ]
    )
    if re.search(r"'ruff\b(?!-)", declared) and (
        "ruff" in tool or _present(root, "ruff.toml", ".ruff.toml")
    ):
        chain.gates.append(".venv/bin/ruff check .")
    if (root / "manage.py").is_file() and "pytest-django" not in declared:
        chain.gates.append(".venv/bin/python manage.py test")
    elif any(re.fullmatch(r"test_.*\.py|.*_test\.py", name) for name in _names(root)):
        chain.gates.append(".venv/bin/python -m pytest -q")
        if "'pytest" not in declared:
            chain.setup.append(
                f"{'uv pip install -q' if 'uv.lock' in chain.inputs else PIP} pytest"
            )
    if re.search(
        "maturin|scikit.build|meson|cython|ext.modules",
        f"{project}{_text(root / 'setup.py')}",
        re.I,
    ):
        chain.inputs = []
    return chain


def _python_install(
    root: Path,
    project: dict[str, Any],
    extras: list[str],
    groups: list[str],
    requirements: list[str],
) -> Toolchain:
    """Whatever the tool, the result is a `.venv` in the worktree."""
    with_extras = "".join(f" --extra {name}" for name in extras)
    with_groups = "".join(f" --group {name}" for name in groups)
    with_files = "".join(f" -r {name}" for name in requirements)
    if (root / "uv.lock").is_file():
        setup = [f"uv sync --locked{with_extras}{with_groups}"]
        return Toolchain([], setup, ["pyproject.toml", "uv.lock"], {"uv.lock": "uv lock"})
    if (root / "poetry.lock").is_file() or (
        "poetry" in _table(project, "tool") and "project" not in project
    ):
        # Poetry takes a `.venv` that is already there; its own would outlive the worktree.
        setup = [
            VENV,
            f"poetry install --no-interaction{with_extras.replace('--extra', '--extras')}",
        ]
        regenerate = dict.fromkeys(_present(root, "poetry.lock"), "poetry lock --no-interaction")
        return Toolchain([], setup, ["pyproject.toml", "poetry.lock"], regenerate)
    if (
        "build-system" in project
        or _present(root, "setup.py")
        or ("project" in project and (root / "src").is_dir())
    ):
        itself = f"'.[{','.join(extras)}]'" if extras else "."
        # The pip that comes with Python may be older than `--group`.
        setup = [f"{PIP} 'pip>=25.1'"] * bool(groups) + [
            f"{PIP}{with_files}{with_groups} -e {itself}"
        ]
    elif "project" in project:
        # An application, which may not build. pip cannot install only its dependencies.
        wanted = f"-r pyproject.toml{with_extras}{with_groups}{with_files}"
        setup = [f"{PIP} uv", f".venv/bin/uv pip install -q -p .venv {wanted}"]
    else:
        setup = [f"{PIP}{with_files}"] * bool(requirements)
    return Toolchain(
        [], [VENV, *setup], ["pyproject.toml", "setup.py", "setup.cfg", "*requirements*"]
    )


def _node(root: Path) -> Toolchain | None:
    if not (root / "package.json").is_file():
        return None
    package = _load(root / "package.json", json.loads)
    modern_yarn = (root / ".yarnrc.yml").is_file() or "__metadata:" in _text(root / "yarn.lock")
    managers = {
        "pnpm-lock.yaml": (
            "pnpm",
            "pnpm install --frozen-lockfile",
            "pnpm install --lockfile-only",
        ),
        "yarn.lock": (
            "yarn",
            f"yarn install --{'immutable' if modern_yarn else 'frozen-lockfile'}",
            "yarn install",
        ),
        "bun.lock": ("bun", "bun install --frozen-lockfile", "bun install --lockfile-only"),
        "package-lock.json": ("npm", "npm ci", "npm install --package-lock-only"),
    }
    locks = _present(root, *managers)[:1]
    manager, install, relock = (
        managers[locks[0]] if locks else ("npm", "npm install --no-package-lock", "")
    )
    scripts = _table(package, "scripts")
    # `npm init` writes a test script that always fails.
    names = [name for name in ("lint", "typecheck", "build", "test") if name in scripts]
    names = [
        name
        for name in names
        if not re.search("no test specified|--fix|--write", str(scripts[name]))
    ]
    # Test runners watch for changes, and never end, unless CI is set.
    gates = [f"{'CI=true ' * (name == 'test')}{manager} run {name}" for name in names]
    builds = {"prepare", "postinstall", "install"} & {
        name for name in scripts if "husky" not in str(scripts[name])
    }
    return Toolchain(
        gates, [install], [] if builds else ["package.json", *locks], dict.fromkeys(locks, relock)
    )


def _rust(root: Path) -> Toolchain | None:
    if not (root / "Cargo.toml").is_file():
        return None
    workspace = "workspace" in _load(root / "Cargo.toml", tomllib.loads)
    # Unlike `generate-lockfile`, this leaves the versions that are already locked alone.
    regenerate = dict.fromkeys(_present(root, "Cargo.lock"), "cargo update --workspace")
    return Toolchain(["cargo test" + " --workspace" * workspace], regenerate=regenerate)


def _go(root: Path) -> Toolchain | None:
    if not (root / "go.mod").is_file():
        return None
    return Toolchain(
        ["go test ./..."], [], [], dict.fromkeys(_present(root, "go.sum"), "go mod tidy")
    )


def _make(root: Path) -> list[str]:
    rules = "\n".join(_text(root / name) for name in ("GNUmakefile", "makefile", "Makefile"))
    return [
        f"make {goal}"
        for goal in ("test", "check")
        if re.search(rf"^{goal}\s*:(?!=)", rules, re.MULTILINE)
    ][:1]


def _present(root: Path, *names: str) -> list[str]:
    return [name for name in names if (root / name).is_file()]


def _names(folder: Path, depth: int = 4) -> Iterator[str]:
    for path in folder.glob("[!.]*"):
        yield path.name
        if depth and path.name not in NOT_SOURCE and path.is_dir():
            yield from _names(path, depth - 1)


def _text(file: Path) -> str:
    try:
        return decode(file.read_bytes(), file.name)
    except (OSError, ConductorError):
        return ""


def _load(file: Path, parse: Callable[[str], Any]) -> dict[str, Any]:
    """A file that cannot be read suggests nothing; the project's own tools will say what is wrong with it."""
    try:
        return _table(parse(_text(file)))
    except ValueError:
        return {}


def _table(value: Any, *keys: str) -> dict[str, Any]:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
