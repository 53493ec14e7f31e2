"""What holds for every command: help, JSON, and text that stays text."""

import json
import shlex
import sys
from importlib.metadata import version

import pytest
import typer
from typer.testing import CliRunner

from conductor import cli
from conductor.cli.app import app
from sealed import CONDUCTOR

MARKUP = "[/bold][red]x <b> $(touch $OUT/pwned) `touch $OUT/pwned`"
HOSTILE = f'--output=pwned {MARKUP} "]-->x \x1b]0;title\x07 \x1b[2J \x9b2J \x1bc \u202e end'


def obeyed(text):
    return [letter for letter in text if letter in "\x1b\x07\x9b\u202e"]


@pytest.fixture
def conductor(repo, monkeypatch, capfd):
    """The command in this process, where dozens of calls take no time."""
    monkeypatch.chdir(repo.path)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)

    def call(*args):
        monkeypatch.setattr(sys, "argv", ["conductor", *map(str, args)])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        assert exit.value.code in (0, 1), capfd.readouterr()
        return capfd.readouterr()

    return call


def leaves(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from leaves(command, (*path, name))
        elif not command.hidden:
            yield (*path, name), command


def test_help_is_grouped_whole_and_has_examples_that_parse(conductor):
    top = conductor("--help").out
    groups = ["Plan and run", "Watch", "Merge queue", "Step in", "Set up"]
    places = [top.index(f"─ {group} ─") for group in groups]
    assert places == sorted(places)
    assert "─ Commands ─" not in top
    assert top.index("│ run ") < top.index("│ import ")
    for path, command in leaves(typer.main.get_command(app)):
        shown = "".join(CliRunner().invoke(app, [*path, "--help"]).output.replace("│", "").split())
        options_help = [parameter.help or "" for parameter in command.params]
        for text in (command.help, command.epilog, *options_help):
            assert "".join(text.split()) in shown, path
        assert "[[" not in shown, path
        words = shlex.split(command.epilog.partition(" > ")[0])
        assert words[: 2 + len(path)] == ["Example:", "conductor", *path]
        command.make_context(path[-1], words[2 + len(path) :])


def test_version_and_completion(repo):
    assert repo.conductor("--version").stdout == f"conductor {version('worktree-conductor')}\n"
    script = repo.conductor(env={"_CONDUCTOR_COMPLETE": "source_bash"}).stdout
    complete = "COMP_WORDS=(conductor status --w); COMP_CWORD=2; "
    complete += '_conductor_completion "$0"; echo "${COMPREPLY[@]}"'
    assert repo.call("bash", "-c", f"{script}\n{complete}", CONDUCTOR).stdout == "--watch\n"


def test_hostile_text_stays_text_and_json_is_alone_on_stdout(repo, conductor):
    (repo.outside / "text").write_text(HOSTILE + "\n")
    say = 'cat "$OUT/text"'
    plan = repo.plan(
        {"id": "good", "name": HOSTILE, "description": HOSTILE, "acceptance_criteria": [HOSTILE]},
        {"id": "bad", "name": HOSTILE, "command": f"{say}; touch kept; exit 1"},
        goal=HOSTILE,
        agents={"build": {"command": f"{say}; touch made"}},
        retry_failed_workstreams=False,
    )
    repo.commit({"conductor.toml": f"gates = ['{say}; test ! -e red']\n"})
    branch = "x/$(touch${IFS}$OUT/pwned)<b>\u202e"
    repo.git("switch", "-qc", branch)
    repo.commit({"red": HOSTILE, "-rf \x1b[2J": ""}, HOSTILE)
    repo.git("switch", "-q", "main")

    def check(*args, shows=MARKUP[:15]):
        printed = "".join(conductor(*args))
        assert not obeyed(printed) and shows in printed, (args, printed)

    check("run", plan)
    subject = repo.subjects()[-1]
    assert subject.startswith("--output=pwned [/bold]") and not obeyed(subject)
    check("enqueue", branch, shows="$(touch")
    check("drain")
    ticket = json.loads(conductor("queue", "--json").out)["tickets"][0]["id"]
    conductor("memory", "add", "--", HOSTILE)
    quoting = [
        ["status"], ["status", "--watch"], ["wait"], ["runs"], ["logs", "good"], ["logs", ticket],
        ["queue"], ["diff", ticket], ["diff", "good"], ["graph", plan], ["run", plan, "--dry-run"],
        ["memory", "show"],
    ]  # fmt: skip
    for args in quoting:
        check(*args)
    others = [
        ["cost"], ["report"], ["agents"], ["doctor"], ["clean", "--dry-run"], ["drain"], ["resume"],
        ["retry", "bad"], ["enqueue", branch], ["undo", "good"],
    ]  # fmt: skip
    for args in [*quoting, *others]:
        printed = conductor(*args, "--json")
        assert isinstance(json.loads(printed.out), dict) and not obeyed("".join(printed)), args
    mermaid = conductor("graph", plan, "--mermaid").out
    assert "pwned" in mermaid
    assert not set(mermaid.replace("<br>", "")) & set("<`$(")
    assert mermaid.count('"') == 4
    assert not list(repo.path.parent.rglob("pwned"))


def test_errors_do_not_pass_on_escapes(repo):
    for args in (["logs", HOSTILE[2:]], ["status", "--", HOSTILE], ["graph", "--", HOSTILE]):
        printed = repo.conductor(*args, code=2).text
        assert "pwned" in printed and not obeyed(printed), args
