"""`demo`: a real run on a small sample project, with shell commands for workers."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from conductor.cli.app import command, say
from conductor.errors import ConductorError
from conductor_workers.git import Git

FILES = {
    ".gitignore": "__pycache__/\n",
    "CHANGES.md": "# Changes\n\n- Start a small library of unit conversions.\n",
    "test_changes.py": (
        "import pathlib\nimport unittest\n\n\nclass Changes(unittest.TestCase):\n"
        "    def test_every_line_is_an_entry(self):\n"
        '        for line in pathlib.Path("CHANGES.md").read_text().splitlines()[2:]:\n'
        '            self.assertTrue(line.startswith("- "), line)\n'
    ),
}
# Each module's code, a call with its right answer, and what it needs first.
MODULES: dict[str, tuple[str, str, str, list[str]]] = {
    "length": ("def km(miles):\n    return round(miles * 1.609344, 1)", "km(10)", "16.1", []),
    "heat": (
        "def celsius(fahrenheit):\n    return (fahrenheit - 32) * 5 / 9",
        "celsius(212)",
        "100",
        [],
    ),
    "weight": ("def kg(pounds):\n    return round(pounds * 0.45359237, 1)", "kg(10)", "4.5", []),
    "speed": (
        "from length import km\n\n\ndef kmh(mph):\n    return km(mph)",
        "kmh(60)",
        "96.6",
        ["length"],
    ),
}
KEEP_BOTH_SIDES = r"sed -e '/^|||||||/,/^=======/d' -e '/^<<<<<<< /d' -e '/^>>>>>>> /d' CHANGES.md >t && mv t CHANGES.md"


def _workstream(name: str) -> dict[str, object]:
    code, call, answer, needs = MODULES[name]
    test = f"import unittest\n\nimport {name}\n\n\nclass Test(unittest.TestCase):\n    def test_it(self):\n"
    test += f"        self.assertEqual({name}.{call}, {answer})"
    steps = [f"echo writing {name}.py and its test", "sleep 1"]
    steps += [f"echo {shlex.quote(code)} >{name}.py", f"echo {shlex.quote(test)} >test_{name}.py"]
    steps += [f"echo '- Convert {name}.' >>CHANGES.md"] if name in ("length", "heat") else []
    return {
        "id": name,
        "name": f"Convert {name}",
        "command": " && ".join(steps),
        "dependencies": needs,
    }


@command("Set up", "demo")
def demo(
    folder: Annotated[
        Path | None, typer.Argument(help="Make the sample here and keep it.", metavar="FOLDER")
    ] = None,
) -> None:
    """Run a plan on a sample project. It needs no key and no agent CLI."""
    if folder and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConductorError(f"{folder} is not an empty folder")
    say(
        "The workers and the architect in this demo are shell commands, not agents. The git work and tests are real."
    )
    say(
        "Three workstreams run side by side, two of them conflict in CHANGES.md, and a fourth depends on the first.\n"
    )
    with tempfile.TemporaryDirectory(prefix="conductor-demo-") as scratch:
        root = (folder or Path(scratch, "units")).resolve()
        git = _make_project(root)
        code = subprocess.call(
            [sys.executable, "-P", "-m", "conductor", "run", "plan.json"], cwd=root
        )
        say(f"\n$ git log --oneline\n{git('log', '--oneline', '--no-show-signature')}")
        say(f"\n$ cat CHANGES.md\n{git('show', 'main:CHANGES.md')}")
    if folder:
        say(
            f"\nThe sample is in {root}. There, try `conductor status`, `conductor logs heat` or `conductor report`."
        )
    raise typer.Exit(code)


def _make_project(root: Path) -> Git:
    plan = {
        "goal": "Add unit conversions",
        "target": "main",
        "gates": [f"{shlex.quote(sys.executable)} -m unittest"],
        "conflict_resolution_agent": "architect",
        "agents": {
            "architect": {
                "command": f"echo keeping both sides of CHANGES.md; sleep 1; {KEEP_BOTH_SIDES}"
            }
        },
        "workstreams": [_workstream(name) for name in MODULES],
    }
    root.mkdir(parents=True, exist_ok=True)
    for name, text in {**FILES, "plan.json": json.dumps(plan, indent=2) + "\n"}.items():
        (root / name).write_text(text)
    git = Git(root)
    git("init", "-q", "-b", "main", "--template=")
    own = {"user.name": "conductor demo", "user.email": "demo@localhost", "commit.gpgsign": "false"}
    for key, value in {**own, "core.hooksPath": "/dev/null"}.items():
        git("config", key, value)
    git("add", "-A")
    git("commit", "-q", "-m", "Start the project")
    return git
