"""The parts of makefiles, package.json and tools' settings that decide what a check runs."""

import configparser
import json
import re
import tomllib
from typing import Any

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_PYTHON_FILES = ("pyproject.toml", "setup.cfg", "tox.ini")
SETTINGS_BY_TOOL = {
    "pytest": ("pytest.ini", ".pytest.ini", "pytest.toml", "conftest.py", *_PYTHON_FILES),
    "coverage": (".coveragerc", *_PYTHON_FILES),
    "tox": ("tox.toml", *_PYTHON_FILES),
    "nox": ("noxfile.py",),
    "mypy": ("mypy.ini", ".mypy.ini", *_PYTHON_FILES),
    "ruff": ("ruff.toml", ".ruff.toml", "pyproject.toml"),
    "flake8": (".flake8", *_PYTHON_FILES),
    "jest": ("jest.config.*", "package.json"),
    "vitest": ("vitest.config.*", "vitest.workspace.*", "vite.config.*"),
    "mocha": (".mocharc*", "package.json"),
    "ava": ("ava.config.*", "package.json"),
    "playwright": ("playwright.config.*",),
    "eslint": ("eslint.config.*", ".eslintrc*", ".eslintignore"),
    "tsc": ("tsconfig*.json",),
    "cargo": ("Cargo.toml",),
    "rspec": (".rspec",),
    "phpunit": ("phpunit.xml*",),
    "just": ("justfile", "Justfile"),
    "pre-commit": (".pre-commit-config.yaml",),
}
LEAVES_OUT = re.compile(
    r"--(ignore|deselect|collect-only)|collect_ignore|pytest_ignore_collect|modifyitems"
    r"|-[km] .?not |IgnorePatterns|\b(auto|doc)?tests? *= *false"
)
"""What makes even a new file of settings a concern."""

_RULE = re.compile(r"([^\s:=#][^:=#]*)::?(?![:=])(.*)")
_VARIABLE = re.compile(r"(?:export +|override +)?([\w.-]+) *[:+?!]*=")
_REFERENCE = re.compile(r"\$[({]([\w.-]+)")
_ALWAYS_IN_EFFECT = ("SHELL", ".SHELLFLAGS", "MAKEFLAGS", ".DEFAULT_GOAL", ".IGNORE", ".ONESHELL")


def make_rules(makefile: str, arguments: list[str]) -> str:
    """The prerequisites, recipes and variables that `make` with these arguments comes to."""
    lines_by_name: dict[str, list[str]] = {}
    recipes: dict[str, list[str]] = {}
    targets: list[str] = []
    current: list[str] = []
    recipe: list[str] = []
    for line in makefile.replace("\\\n", " ").splitlines():
        variable = _VARIABLE.match(line)
        rule = _RULE.match(line)
        if line.startswith("\t"):
            recipe.append(line)
            # A target's last recipe takes the place of any before it.
            recipes.update(dict.fromkeys(current, recipe))
        elif variable:
            lines_by_name.setdefault(variable[1], []).append(line)
        elif rule:
            current = rule[1].split()
            recipe = []
            targets += [name for name in current if not name.startswith(".")]
            # One to a line, so that one more is an addition.
            prerequisites = rule[2].partition("#")[0].split()
            for name in current:
                lines_by_name.setdefault(name, []).extend([name, *prerequisites])

    wanted = [word for word in arguments if word in targets] or targets[:1]
    wanted += _ALWAYS_IN_EFFECT
    found = []
    # The loop also visits what it appends.
    for name in wanted:
        for line in [*lines_by_name.get(name, []), *recipes.get(name, [])]:
            found.append(line)
            wanted += [each for each in [line, *_REFERENCE.findall(line)] if each not in wanted]
    return "\n".join(found)


def package_scripts(package_json: str) -> dict[str, str]:
    scripts = _parsed("package.json", package_json).get("scripts")
    if not isinstance(scripts, dict):
        return {}
    return {name: str(script) for name, script in scripts.items()}


def settings_of(tool: str, file_name: str, text: str) -> str:
    """The part of a file that configures a tool, in a form that can be compared."""
    if file_name in ("conftest.py", "Cargo.toml"):
        return "\n".join(line for line in text.splitlines() if LEAVES_OUT.search(line))
    if file_name.startswith("vite.config."):
        return "".join(re.findall(r"\btest *:.*", text, re.DOTALL))
    if file_name not in (*_PYTHON_FILES, "package.json") or (tool, file_name) == ("tox", "tox.ini"):
        return text
    tables = _parsed(file_name, text)
    if file_name == "pyproject.toml":
        tables = tables.get("tool", {})
    own = {name: table for name, table in tables.items() if tool in re.split("[:.-]", name)}
    return json.dumps(own, sort_keys=True, default=str) if own else ""


def _parsed(file_name: str, text: str) -> dict[str, Any]:
    """Empty for a file that its tool cannot read either, which then fails by itself."""
    try:
        if file_name.endswith(".toml"):
            return tomllib.loads(text)
        if file_name.endswith(".json"):
            return dict(json.loads(text))
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {name: dict(parser[name]) for name in parser.sections()}
    except (ValueError, TypeError, configparser.Error):
        return {}
