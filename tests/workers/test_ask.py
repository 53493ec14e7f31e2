"""Command roles, and CLIs that misbehave in ways the real ones cannot be made to."""

import json
import pickle
import shlex
import subprocess
import sys
import time
import tracemalloc

import pytest

from asking import asker
from conductor_workers import ask
from conductor_workers.agent import Agent, Unusable
from conductor_workers.runners import CLI_NAMES, conversation, outage, runner_class
from conductor_workers.runners.calls import CallFailed

OPENCODE = Agent("coder", "opencode", "mock/m1")


def command(text):
    return Agent("coder", "command", command=text, prompt="not for commands")


def event(kind, **fields):
    return "echo " + shlex.quote(json.dumps({"type": kind, "sessionID": "ses", **fields}))


START = event("step_start")
FINISH = event(
    "step_finish", part={"reason": "stop", "cost": 1, "tokens": {"input": 2, "cache": {"read": 3}}}
)
LOGGED = 'level=ERROR message="stream error" small=false error.error="no"'
OUTAGE = event("error", error={"type": "provider.transport", "message": "gone"})


def opencode_that(repo, *lines):
    repo.script("opencode", '[ "$1" = run ] || { echo 1.0.0; exit; }\n' + "\n".join(lines))


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(outage, "SHORT_PATIENCE", 0.5)


async def test_a_command_reads_the_brief_and_answers_on_stdout(repo):
    brief = "h\u00e9llo\n" * 100_000
    reply = await asker(repo)(command("echo aside >&2; cat"), brief)

    assert (reply.finished, reply.trouble, reply.tokens, reply.cost) == (True, None, None, None)
    assert reply.message == brief


@pytest.mark.parametrize(
    ("text", "trouble"),
    [
        ("echo broke >&2; exit 3", "error"),
        ("no-such-program", "unusable"),
        ("./README", "unusable"),
        ('echo "You have hit your usage limit. Try again in 2 hours."', "limit"),
        ("echo working; echo 'Error: 429 Too Many Requests' >&2; exit 1", "limit"),
        ("printf 'Quota exceeded'; sleep 600", "limit"),
        ("echo 'Not logged in. Please run /login' >&2", "login"),
        ("echo 'Invalid API key'; sleep 600", "login"),
        ("echo 'Rate limit exceeded, retrying'; echo Done", None),
        ("echo 'Usage limit reached' >&2; echo working; sleep 600", "limit"),
        ("echo 'Usage limit reached' >&2; printf 'a\\nb\\nc\\n' >&2", None),
        ("echo 'FAILED test_quota: expected 429 Too Many Requests'; exit 1", "error"),
    ],
)
async def test_how_a_command_ends(repo, text, trouble):
    reply = await asker(repo)(command(text))

    assert (reply.finished, reply.trouble) == (trouble is None, trouble), reply
    assert bool(reply.detail) == bool(trouble)


async def test_silence_and_timeout_are_told_apart(repo):
    silent = await asker(repo)(command("sleep 600"), silence=0.2)
    talkative = await asker(repo)(command("while echo .; do sleep 0.05; done"), timeout=0.3)

    assert (silent.trouble, talkative.trouble) == ("silence", "timeout")


async def test_a_command_is_told_its_model(repo):
    agent = Agent("coder", "command", "some-model", command="echo $CONDUCTOR_MODEL")

    assert (await asker(repo)(agent)).message == "some-model\n"


@pytest.mark.parametrize(
    ("lines", "trouble"),
    [
        ([START], "error"),
        ([START, event("step_finish", part={"reason": "length"})], "error"),
        ([START, FINISH, START], "error"),
        ([START, OUTAGE, START, FINISH, "exit 1"], None),
        ([START, FINISH, OUTAGE, "exit 1"], "limit"),
        ([START, OUTAGE, "exit 1"], "limit"),
        (["echo 'agent not there. Falling back to default agent' >&2", START, FINISH], "unusable"),
        (["echo 'Configuration is invalid' >&2; exit 1"], "unusable"),
        (["echo 'Error: database is locked' >&2; exit 1"], "limit"),
        ([event("error", error={"status": 401}), "sleep 0.1", f"echo '{LOGGED}' >&2"], "login"),
        ([f"echo '{LOGGED}' >&2"], "limit"),
        (["echo 'Usage limit reached'"], "limit"),
        ([START, "echo 'ERROR quota exceeded' >&2; sleep 600"], "limit"),
        (["echo 'ERROR quota exceeded' >&2; sleep 0.05", START, "sleep 600"], "limit"),
        (
            [
                START,
                event("text", part={"text": "You've hit your limit \u00b7 resets 3pm"}),
                FINISH,
            ],
            "limit",
        ),
        ([START, event("text", part={"text": "Added the page.\nNot logged in"}), FINISH], None),
        (
            [
                event("step_finish", part=7),
                event("error", error=[]),
                "echo '{'; printf '\\377\\n'",
                FINISH,
            ],
            None,
        ),
    ],
)
async def test_how_a_cli_ends(repo, lines, trouble):
    opencode_that(repo, *lines)
    reply = await asker(repo)(OPENCODE)

    assert (reply.finished, reply.trouble) == (trouble is None, trouble), reply


@pytest.mark.parametrize(
    ("text", "trouble"),
    [
        ("request timed out", "limit"),
        ("Policy-restricted capacity is unavailable. Please try again later.", "limit"),
        ("Your input exceeds the context window of this model.", "error"),
    ],
)
async def test_how_a_turn_of_codex_fails(repo, text, trouble):
    repo.script("codex", event("turn.failed", error={"message": text}))

    assert (await asker(repo)(Agent("coder", "codex"))).trouble == trouble


async def test_what_a_cli_says_as_it_is_stopped_does_not_change_the_verdict(repo):
    opencode_that(
        repo, f"trap {shlex.quote(OUTAGE + '; exit')} INT", START, "while :; do sleep 0.05; done"
    )

    assert (await asker(repo)(OPENCODE, timeout=1)).trouble == "timeout"


async def test_a_cli_that_finishes_and_hangs_has_finished(repo, monkeypatch):
    monkeypatch.setattr(conversation, "LINGER", 0.1)
    says_so_when_stopped = f"trap {shlex.quote(OUTAGE + '; exit')} INT"
    opencode_that(repo, says_so_when_stopped, START, FINISH, "sleep 600")
    reply = await asker(repo)(OPENCODE, timeout=600, silence=600)

    assert (reply.finished, reply.trouble, reply.tokens, reply.cost) == (True, None, 5, 1)


async def test_a_cli_that_retries_for_ever_is_stopped(repo, monkeypatch):
    monkeypatch.setattr(outage, "LONGEST_OUTAGE", 0.2)
    opencode_that(repo, f"for i in $(seq 200); do {OUTAGE}; sleep 0.1; done", FINISH)

    assert (await asker(repo)(OPENCODE)).trouble == "limit"


async def test_a_retry_after_header_gives_the_time(repo):
    data = {"message": "slow down", "statusCode": 429, "responseHeaders": {"retry-after": "7200"}}
    opencode_that(repo, event("error", error={"name": "APIError", "data": data}))

    assert (await asker(repo)(OPENCODE)).retry_at == pytest.approx(time.time() + 7200, abs=600)


@pytest.mark.parametrize("runner", ["command", "opencode"])
async def test_an_endless_line_costs_bounded_memory(repo, runner):
    flood = "head -c 100000000 /dev/zero; echo"
    opencode_that(repo, flood, FINISH)
    tracemalloc.start()
    try:
        reply = await asker(repo)(OPENCODE if runner == "opencode" else command(flood))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert reply.finished
    assert peak < 30_000_000


@pytest.mark.parametrize("runner", CLI_NAMES)
async def test_a_missing_cli_comes_with_the_remedy(repo, runner):
    with pytest.raises(Unusable, match="npm install"):
        ask.check(Agent("coder", runner), repo.path, repo.env)
    assert (await asker(repo)(Agent("coder", runner))).trouble == "unusable"
    assert ask.models(runner, repo.env) == []
    assert ask.logged_in(runner, repo.env) is None


@pytest.mark.parametrize("name", [*CLI_NAMES, "command"])
def test_a_runner_has_the_name_that_it_is_registered_under(name):
    assert runner_class(name).name == name


def test_the_registry_imports_no_runner():
    code = "import sys, conductor_workers.runners; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60).split()

    assert "trio" not in modules


def test_a_failed_call_can_be_sent_home_from_a_cluster():
    error = pickle.loads(pickle.dumps(CallFailed("opencode models", "no config")))

    assert str(error).startswith("`opencode models` failed: no config.")


@pytest.mark.parametrize(
    "line", ["plain words", '{"type": "of the user\'s own"}', '{"type": "text"', "[1]"]
)
def test_a_line_that_is_no_event_is_readable_as_it_is(line):
    assert ask.readable(line) == line
