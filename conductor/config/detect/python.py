"""Python projects, with uv, Poetry or pip. With each, setup leaves a `.venv` in the worktree."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conductor.config.detect import make
from conductor.config.detect.project_files import existing, read_table, read_text, table_at
from conductor.config.detect.toolchain import Toolchain

# The usual names of the extras, groups and requirements files that hold tools for development.
_DEVELOPMENT_NAMES = ("dev", "test", "tests", "testing", "lint")
_MAKE_VENV = "python3 -m venv .venv"
_PIP_INSTALL = ".venv/bin/pip install -q"
_NOT_SOURCE_FOLDERS = {"node_modules", "venv", "env", "build", "dist", "target", "vendor"}
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_COMPILED_BUILD = re.compile("maturin|scikit.build|meson|cython|ext.modules", re.IGNORECASE)


@dataclass(frozen=True)
class _Project:
    root: Path
    pyproject: dict[str, Any]
    extras: dict[str, Any]
    """The optional dependencies that are for development."""
    groups: dict[str, Any]
    """The dependency groups that are for development."""
    requirements_files: list[str]

    def has_file(self, *names: str) -> bool:
        return bool(existing(self.root, *names))

    def configures(self, tool: str) -> bool:
        return tool in table_at(self.pyproject, "tool")


def detect(root: Path) -> Toolchain | None:
    project = _read_project(root)
    if not _is_python(project):
        return None
    installer = _installer(project)
    dependencies = _dependencies_as_text(project)
    gates = []
    setup = list(installer.setup)

    configures_ruff = project.configures("ruff") or project.has_file("ruff.toml", ".ruff.toml")
    if configures_ruff and re.search(r"'ruff\b(?!-)", dependencies):
        gates.append(".venv/bin/ruff check .")

    if project.has_file("manage.py") and "pytest-django" not in dependencies:
        gates.append(".venv/bin/python manage.py test")
    elif any(_TEST_FILE.fullmatch(name) for name in _file_names(root)):
        gates.append(".venv/bin/python -m pytest -q")
        if "'pytest" not in dependencies:
            setup.append(_install_pytest(project))

    setup_inputs = installer.setup_inputs
    if _compiles_on_install(project):
        setup_inputs = []
    return Toolchain(gates, setup, setup_inputs, installer.regenerate)


def _read_project(root: Path) -> _Project:
    pyproject = read_table(root / "pyproject.toml", tomllib.loads)
    return _Project(
        root=root,
        pyproject=pyproject,
        extras=_for_development(table_at(pyproject, "project", "optional-dependencies")),
        groups=_for_development(table_at(pyproject, "dependency-groups")),
        requirements_files=_requirements_files(root),
    )


def _for_development(table: dict[str, Any]) -> dict[str, Any]:
    return {name: table[name] for name in _DEVELOPMENT_NAMES if name in table}


def _requirements_files(root: Path) -> list[str]:
    candidates = ["requirements.txt"]
    for name in _DEVELOPMENT_NAMES:
        candidates += [
            f"requirements-{name}.txt",
            f"requirements_{name}.txt",
            f"{name}-requirements.txt",
            f"requirements/{name}.txt",
        ]
    return existing(root, *candidates)


def _is_python(project: _Project) -> bool:
    # A pyproject.toml alone proves nothing: projects in other languages configure tools in it.
    if "project" in project.pyproject or "build-system" in project.pyproject:
        return True
    if project.configures("poetry") or project.requirements_files:
        return True
    if project.has_file("setup.py", "uv.lock", "pytest.ini"):
        return True
    # Where tests are the only sign of Python, a Makefile knows better how to run them.
    tests = [*project.root.glob("test_*.py"), *project.root.glob("tests/test_*.py")]
    return bool(tests) and not make.gates(project.root)


def _installer(project: _Project) -> Toolchain:
    """Choose the tool that installs the dependencies. The result has no gates."""
    if project.has_file("uv.lock"):
        return _uv(project)
    only_poetry = project.configures("poetry") and "project" not in project.pyproject
    if only_poetry or project.has_file("poetry.lock"):
        return _poetry(project)
    return Toolchain(
        setup=[_MAKE_VENV, *_pip_commands(project)],
        setup_inputs=["pyproject.toml", "setup.py", "setup.cfg", "*requirements*"],
    )


def _uv(project: _Project) -> Toolchain:
    extras = _options("--extra", project.extras)
    groups = _options("--group", project.groups)
    return Toolchain(
        setup=[f"uv sync --locked{extras}{groups}"],
        setup_inputs=["pyproject.toml", "uv.lock"],
        regenerate={"uv.lock": "uv lock"},
    )


def _poetry(project: _Project) -> Toolchain:
    extras = _options("--extras", project.extras)
    regenerate = {}
    if project.has_file("poetry.lock"):
        regenerate["poetry.lock"] = "poetry lock --no-interaction"
    return Toolchain(
        # Poetry uses a `.venv` that is already there. One of its own would outlive the worktree.
        setup=[_MAKE_VENV, f"poetry install --no-interaction{extras}"],
        setup_inputs=["pyproject.toml", "poetry.lock"],
        regenerate=regenerate,
    )


def _pip_commands(project: _Project) -> list[str]:
    files = _options("-r", project.requirements_files)
    groups = _options("--group", project.groups)

    if _is_package(project):
        package = "."
        if project.extras:
            package = f"'.[{','.join(project.extras)}]'"
        install = f"{_PIP_INSTALL}{files}{groups} -e {package}"
        if project.groups:
            # The pip that comes with Python may be too old to know `--group`.
            return [f"{_PIP_INSTALL} 'pip>=25.1'", install]
        return [install]

    if "project" in project.pyproject:
        # An application, which may not build. uv can install only its dependencies; pip cannot.
        extras = _options("--extra", project.extras)
        return [
            f"{_PIP_INSTALL} uv",
            f".venv/bin/uv pip install -q -p .venv -r pyproject.toml{extras}{groups}{files}",
        ]

    if project.requirements_files:
        return [f"{_PIP_INSTALL}{files}"]
    return []


def _is_package(project: _Project) -> bool:
    if "build-system" in project.pyproject or project.has_file("setup.py"):
        return True
    return "project" in project.pyproject and (project.root / "src").is_dir()


def _options(flag: str, values: Iterable[str]) -> str:
    """Repeat a flag for each value, with a space in front."""
    return "".join(f" {flag} {value}" for value in values)


def _install_pytest(project: _Project) -> str:
    if project.has_file("uv.lock"):
        # A `.venv` that uv made has no pip.
        return "uv pip install -q pytest"
    return f"{_PIP_INSTALL} pytest"


def _dependencies_as_text(project: _Project) -> str:
    """Put all declared dependencies into one text to search, in which a `'` starts each name.

    The tools nest their lists and tables in many ways, and `repr` flattens them all.
    """
    declared = [
        table_at(project.pyproject, "project").get("dependencies"),
        project.extras,
        project.groups,
        table_at(project.pyproject, "tool", "poetry"),
        [read_text(project.root / name).split() for name in project.requirements_files],
    ]
    return repr(declared)


def _compiles_on_install(project: _Project) -> bool:
    build_files = repr(project.pyproject) + read_text(project.root / "setup.py")
    return bool(_COMPILED_BUILD.search(build_files))


def _file_names(folder: Path, depth: int = 4) -> Iterator[str]:
    """Yield the names in a folder and its source folders, leaving out hidden ones."""
    for path in folder.glob("[!.]*"):
        yield path.name
        if depth > 0 and path.name not in _NOT_SOURCE_FOLDERS and path.is_dir():
            yield from _file_names(path, depth - 1)
