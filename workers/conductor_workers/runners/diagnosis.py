"""Telling the provider's trouble from the task's, by status code or by wording."""

import re
from dataclasses import dataclass

from conductor_workers.agent import Trouble
from conductor_workers.ansi import strip_ansi
from conductor_workers.runners.reset_time import reset_time


@dataclass(frozen=True)
class Diagnosis:
    """Why an agent cannot go on."""

    trouble: Trouble
    text: str
    retry_at: float | None = None


QUOTA_SPENT = (
    r"you(?:['\u2019]ve| have)? (?:hit|reached|exceeded|exhausted) (?:your|the) "
    r"(?:[\w-]+ ){0,3}(?:limit|quota|cap)(?: on this model)?"
    r"|(?:usage|spend|session|daily|weekly|monthly|\d+-hour) limit "
    r"(?:has been )?(?:reached|exceeded|hit)"
    r"|quota (?:exceeded|exhausted)"
    r"|(?:you['\u2019]re )?out of (?:extra )?usage"
)
NO_CREDIT = (
    r"(?:your )?credit balance is too low"
    r"|insufficient[ _](?:quota|credits|balance)"
    r"|(?:you['\u2019]re |your workspace is )?out of credits"
)
# OpenAI's words for an account with no credit. Google uses the same for a rate limit.
NO_CREDIT_AT_OPENAI = (
    r"exceeded your current quota.*platform\.openai\.com"
    r"|quota exceeded\. check your plan and billing details"
)
RATE_LIMITED = (
    r"rate[ _-]limit(?:ed|[ _](?:reached|exceeded|error))"
    r"|too many requests|resource[ _]exhausted|overloaded"
)
NOT_LOGGED_IN = (
    r"(?:you are )?not (?:logged|signed) in"
    r"|(?:invalid|incorrect|missing) (?:x-)?api[ _-]key"
    r"|unauthorized"
    r"|api key (?:is )?(?:not valid|invalid|missing)"
    r"|authentication[ _](?:failed|required|error)"
    r"|failed to authenticate"
    r"|(?:oauth|access|refresh) token (?:has |was )?(?:expired|revoked)"
    r"|(?:your )?access token could not be refreshed"
    r"|please (?:run /login|(?:log|sign) ?in)"
)
PROVIDER_DOWN = (
    r"cannot connect|unable to connect|connection (?:error|refused|reset|failed)"
    r"|fetch failed|ECONN|ENOTFOUND|error sending request|stream disconnected"
    r"|waiting for network|high demand|database is locked"
    r"|at capacity|capacity is unavailable|request timed out"
)
NO_MODEL = r"model ?not ?found|model unavailable|agent not found|unknown model"

LOG_PREFIX = (
    r"(?:[^\w\"'`*#>|+-]"  # Punctuation, but none that starts a quotation, heading or list.
    r"|\d[\d:.TZ+-]*+"  # A time or a status code.
    r"|(?:\w*error|fatal|warn|warning|api|http|claude|ai|codex|gemini|the)\b)*"
)
ADVICE = (
    r"\b(?:resets?|try again|retry(?:ing)?|upgrade|billing|add credits|please|wait|contact"
    r"|run\b.*\blog ?in)\b(?!-)"
)
# A notice starts its line, after at most a log prefix, and is followed by nothing but advice.
NOTICE = re.compile(
    rf"{LOG_PREFIX}(?:(?P<limit>{QUOTA_SPENT}|{NO_CREDIT}|{RATE_LIMITED})|{NOT_LOGGED_IN})"
    r"(?:[\W\d]*$"  # Nothing more.
    r"|(?: +for(?: \S+){1,3})$"  # "... for this month"
    rf"|(?:\s*[^\w\s]|\s+for\b).*?{ADVICE}"  # "... for some-model. Please wait."
    rf"|\s+{ADVICE})",
    re.IGNORECASE | re.DOTALL,
)
# A logged error that names a limit anywhere in its line, unless it comes from a failed test.
LOGGED_LIMIT = re.compile(
    r"[\W\dTZ]*(?:ERROR\b|[\w.]*(?i:error):)"
    r"(?i:(?<!assertionerror:)(?!.*(?:\btests?[/_]|assert|expected))"
    rf".*?(?P<limit>{QUOTA_SPENT}|{NO_CREDIT}|{RATE_LIMITED}))"
)
NOTICE_LINES = 3
"""The most lines that a notice takes."""


def diagnose(text: str, status: object = None) -> Diagnosis:
    """Classify text that is known to be a CLI's error, and not an agent's own words."""
    text = " ".join(text[:2000].split())
    if not isinstance(status, int):
        status = _http_status_in(text)
    if _is_limit(text, status):
        return _limit_or_billing(text, status)
    if status in (401, 403) or mentions(NOT_LOGGED_IN, text):
        return Diagnosis("login", text)
    if status == 404 or mentions(NO_MODEL, text):
        return Diagnosis("unusable", text)
    return Diagnosis("error", text)


def _http_status_in(text: str) -> int:
    match = re.search(r"(?:status|error|code|http)\W{1,4}([45]\d\d)\b", text, re.IGNORECASE)
    if not match:
        return 0
    return int(match[1])


def _is_limit(text: str, status: int) -> bool:
    if status == 401:
        return False
    if status in (402, 408, 429) or status >= 500:
        return True
    return mentions(f"{QUOTA_SPENT}|{NO_CREDIT}|{RATE_LIMITED}|{PROVIDER_DOWN}", text)


def _limit_or_billing(text: str, status: int = 0) -> Diagnosis:
    """Tell a limit that will lift from an account that someone must pay into."""
    retry_at = reset_time(text)
    needs_payment = status == 402 or mentions(f"{NO_CREDIT}|{NO_CREDIT_AT_OPENAI}", text)
    if needs_payment and not retry_at:
        return Diagnosis("billing", text)
    return Diagnosis("limit", text, retry_at)


def find_notice(output: str, *, whole: bool = False) -> Diagnosis | None:
    """Find a provider's notice of a limit or a missing login at the end of the output.

    The output may be an agent's own words, so a notice that is quoted does not count. With
    `whole`, nothing may come before the notice.
    """
    lines = [line[:400] for line in strip_ansi(output[-4000:]).splitlines() if line.strip()]
    for start in range(max(len(lines) - NOTICE_LINES, 0), len(lines)):
        if start > 0 and whole:
            return None
        if start > 0 and _introduces_quotation(lines[start - 1]):
            continue
        diagnosis = _as_notice(lines[start:])
        if diagnosis:
            return diagnosis
    return None


def _introduces_quotation(line: str) -> bool:
    return line.rstrip().endswith((":", "```"))


def _as_notice(lines: list[str]) -> Diagnosis | None:
    text = "\n".join(lines)
    match = NOTICE.match(text)
    if not match and len(lines) == 1:
        match = LOGGED_LIMIT.match(text)
    if not match:
        return None
    text = " ".join(text.split())
    if match["limit"]:
        return _limit_or_billing(text)
    return Diagnosis("login", text)


def mentions(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None
