"""Recognising a provider's trouble by its wording."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from conductor_workers.runners.diagnosis import diagnose, find_notice
from conductor_workers.runners.reset_time import reset_time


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
            "[2030-01-01T10:00:00Z] error: Rate limit reached for some-model. "
            "Please try again in 20s.",
            "limit",
        ),
        ("API Error: 429 rate_limit_error", "limit"),
        ("Credit balance is too low", "billing"),
        ("ERROR: Your workspace is out of credits. Add credits to continue.", "billing"),
        ("You're out of extra usage \u00b7 resets 3pm", "limit"),
        ("Insufficient balance errors now show a banner.", None),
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
def test_a_notice_is_not_a_report_about_one(text, trouble):
    assert getattr(find_notice(text), "trouble", None) == trouble


@pytest.mark.parametrize(
    ("text", "trouble"),
    [
        ("Reconnecting... 1/5 (unexpected status 503 Service Unavailable)", "limit"),
        ("status 400: Your credit balance is too low", "billing"),
        ("status 402: Payment Required", "billing"),
        ("status 402: Insufficient credits. They reset in 2 hours.", "limit"),
        ("You exceeded your current quota. See https://platform.openai.com/docs", "billing"),
        ("You exceeded your current quota. See https://ai.google.dev/gemini-api", "limit"),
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

    after_a_duration = reset_time("Try again in 2 days 3 hours and 30m.")
    assert after_a_duration == pytest.approx(time.time() + 185400, abs=600)

    tokyo = ZoneInfo("Asia/Tokyo")
    in_tokyo = datetime.fromtimestamp(reset_time("resets 3:30pm (Asia/Tokyo)"), tokyo)
    assert (in_tokyo.hour, in_tokyo.minute) == (15, 30)

    on_a_date = datetime.fromtimestamp(reset_time("try again at Mar 2nd, 2030 12:05 AM"))
    assert (on_a_date.month, on_a_date.day, on_a_date.hour, on_a_date.minute) == (3, 2, 0, 5)

    assert reset_time("try again later") is None
    assert reset_time("resets 3pm (No/Where)") is None
