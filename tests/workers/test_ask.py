"""Command roles, and CLIs that misbehave in ways the real ones cannot be made to."""

import json
import shlex
import time
import tracemalloc
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from asking import asker
from conductor_workers import ask
from conductor_workers.agent import Agent, Unusable
from conductor_workers.runners.faults import banner, diagnose, reset_time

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
    monkeypatch.setattr("conductor_workers.runners.base.SHORT_PATIENCE", 0.5)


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
    assert (await asker(repo)(command("sleep 600"), silence=0.2)).trouble == "silence"
    assert (
        await asker(repo)(command("while echo .; do sleep 0.05; done"), timeout=0.3)
    ).trouble == "timeout"


@pytest.mark.parametrize(
    ("lines", "trouble"),
    [
        ([START], "error"),
        ([START, event("step_finish", part={"reason": "length"})], "error"),
        ([START, FINISH, START], "error"),
        ([START, OUTAGE, START, FINISH, "exit 1"], None),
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


async def test_what_a_cli_says_as_it_is_stopped_does_not_change_the_verdict(repo):
    opencode_that(
        repo, f"trap {shlex.quote(OUTAGE + '; exit')} INT", START, "while :; do sleep 0.05; done"
    )

    assert (await asker(repo)(OPENCODE, timeout=1)).trouble == "timeout"


async def test_a_cli_that_finishes_and_hangs_has_finished(repo, monkeypatch):
    monkeypatch.setattr(ask, "LINGER", 0.1)
    opencode_that(repo, START, FINISH, "sleep 600")
    reply = await asker(repo)(OPENCODE, timeout=600, silence=600)

    assert (reply.finished, reply.trouble, reply.tokens, reply.cost) == (True, None, 5, 1)


async def test_a_cli_that_retries_for_ever_is_stopped(repo, monkeypatch):
    monkeypatch.setattr("conductor_workers.runners.base.LONGEST_OUTAGE", 0.2)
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


@pytest.mark.parametrize("runner", ["opencode", "claude", "codex", "gemini"])
async def test_a_missing_cli_comes_with_the_remedy(repo, runner):
    with pytest.raises(Unusable, match="npm install"):
        ask.check(Agent("coder", runner), repo.path, repo.env)
    assert (await asker(repo)(Agent("coder", runner))).trouble == "unusable"
    assert ask.models(runner, repo.env) == []
    assert ask.logged_in(runner, repo.env) is None


@pytest.mark.parametrize(
    ("text", "trouble"),
    [
        ("Claude AI usage limit reached|1900000000", "limit"),
        ("5-hour limit reached \u2219 resets 3pm", "limit"),
        (
            "\x1b[31mERROR:\x1b[0m You've hit your usage limit.\nUpgrade, or try again at 9:15 AM.",
            "limit",
        ),
        (
            "[2030-01-01T10:00:00Z] error: Rate limit reached for some-model. Please try again in 20s.",
            "limit",
        ),
        ("API Error: 429 rate_limit_error", "limit"),
        ("Credit balance is too low", "limit"),
        ("Usage limit reached for this month", "limit"),
        ("ERROR 2030-01-01 service=llm message=You exceeded your current quota", "limit"),
        ("provider.RateLimitError: some-model says too many requests", "limit"),
        ("API key not valid. Please pass a valid API key.", "login"),
        ("AssertionError: no rate limit exceeded message", None),
        ("ERROR tests/test_api.py - rate limit exceeded", None),
        ("Error handling for the rate limit exceeded case is done.", None),
        ("Invalid API key \u00b7 Please run /login", "login"),
        ("Error: 401 Unauthorized", "login"),
        ("Added a rate limit of 100 requests a minute.", None),
        ("Rate limit exceeded responses now carry Retry-After.", None),
        ("Rate limited the login endpoint; clients retry after a minute.", None),
        ("Rate limit exceeded: now returns 429 with a Retry-After header.", None),
        ("Quota exceeded: handled, and the quota test passes.", None),
        ("Not logged in users are sent to /login.", None),
        ("Not logged in: the page redirects.", None),
        ("The endpoint now answers:\nRate limit exceeded. Try again in 60 seconds.", None),
        ("Cases covered\n- Invalid API key\n- Not logged in", None),
        ('"Usage limit reached" is shown when the quota is spent.', None),
    ],
)
def test_a_banner_is_not_a_report_about_one(text, trouble):
    assert getattr(banner(text), "trouble", None) == trouble


@pytest.mark.parametrize(
    ("text", "trouble"),
    [
        ("Reconnecting... 1/5 (unexpected status 503 Service Unavailable)", "limit"),
        ("status 400: Your credit balance is too low", "limit"),
        ("status 400: API key not valid", "login"),
        ("status 400: the prompt exceeds the limit of 500 tokens", "error"),
        ("status 404: no such model", "unusable"),
    ],
)
def test_errors_of_providers(text, trouble):
    assert diagnose(text).trouble == trouble


def test_the_time_at_which_a_limit_lifts():
    assert reset_time("limit reached|1900000000") == 1900000000
    assert reset_time("resets at 2030-03-17T17:46:40Z") == 1900000000
    assert reset_time("Try again in 2 days 3 hours and 30m.") == pytest.approx(
        time.time() + 185400, abs=600
    )
    then = datetime.fromtimestamp(reset_time("resets 3:30pm (Asia/Tokyo)"), ZoneInfo("Asia/Tokyo"))
    assert (then.hour, then.minute) == (15, 30)
    assert datetime.fromtimestamp(reset_time("try again at Mar 2nd, 2030 12:05 AM")).timetuple()[
        1:5
    ] == (3, 2, 0, 5)
    assert reset_time("try again later") is reset_time("resets 3pm (No/Where)") is None


@pytest.mark.parametrize(
    "line", ["plain words", '{"type": "of the user\'s own"}', '{"type": "text"', "[1]"]
)
def test_a_line_that_is_no_event_is_readable_as_it_is(line):
    assert ask.readable(line) == line
