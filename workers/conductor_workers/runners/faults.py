"""Telling the provider's trouble from the task's, by status code or by wording."""

import contextlib
import re
import time
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from conductor_workers.agent import Trouble


@dataclass(frozen=True)
class Fault:
    trouble: Trouble
    text: str
    retry_at: float | None = None


SPENT = (
    r"you(?:['\u2019]ve| have)? (?:hit|reached|exceeded|exhausted) (?:your|the) (?:[\w-]+ ){0,3}(?:limit|quota)"
    r"(?: on this model)?"
    r"|(?:usage|spend|session|daily|weekly|monthly|\d+-hour) limit (?:has been )?(?:reached|exceeded|hit)"
    r"|quota (?:exceeded|exhausted)|insufficient[ _](?:quota|credits|balance)|credit balance is too low"
    r"|(?:you['\u2019]re )?out of (?:credits|(?:extra )?usage)"
)
BUSY = r"rate[ _-]limit(?:ed|[ _](?:reached|exceeded|error))|too many requests|resource[ _]exhausted|overloaded"
LOGIN = (
    r"(?:you are )?not (?:logged|signed) in|(?:invalid|incorrect|missing) (?:x-)?api[ _-]key|unauthorized"
    r"|api key (?:is )?(?:not valid|invalid|missing)|authentication[ _](?:failed|required|error)"
    r"|failed to authenticate|(?:oauth|access|refresh) token (?:has |was )?(?:expired|revoked)"
    r"|please (?:run /login|(?:log|sign) ?in)"
)
DOWN = (
    r"cannot connect|unable to connect|connection (?:error|refused|reset|failed)|fetch failed|ECONN|ENOTFOUND"
    r"|error sending request|stream disconnected|waiting for network|high demand|database is locked"
)
NO_MODEL = r"model ?not ?found|model unavailable|agent not found|unknown model"

# A banner starts its line, after at most a log prefix, and is followed by nothing but advice.
PREFIX = r"(?:[^\w\"'`*#>|+-]|\d[\d:.TZ+-]*+|(?:\w*error|fatal|warn|warning|api|http|claude|ai|codex|gemini|the)\b)*"
ADVICE = r"\b(?:resets?|try again|retry(?:ing)?|upgrade|billing|please|wait|contact|run\b.*\blog ?in)\b(?!-)"
BANNER = re.compile(
    rf"{PREFIX}(?:(?P<limit>{SPENT}|{BUSY})|{LOGIN})"
    rf"(?:[\W\d]*$|(?: +for(?: \S+){{1,3}})$|(?:\s*[^\w\s]|\s+for\b).*?{ADVICE}|\s+{ADVICE})",
    re.IGNORECASE | re.DOTALL,
)
LOGGED_LIMIT = re.compile(
    rf"[\W\dTZ]*(?:ERROR\b|[\w.]*(?i:error):)(?i:(?<!assertionerror:)(?!.*(?:\btests?[/_]|assert|expected)).*?(?P<limit>{SPENT}|{BUSY}))"
)


def diagnose(text: str, status: object = None) -> Fault:
    """For words that are known to be a CLI's error, not an agent's."""
    text = " ".join(text[:2000].split())
    if not isinstance(status, int):
        found = re.search(r"(?:status|error|code|http)\W{1,4}([45]\d\d)\b", text, re.IGNORECASE)
        status = int(found[1]) if found else 0
    if status != 401 and (
        status in (402, 408, 429) or status >= 500 or says(f"{SPENT}|{BUSY}|{DOWN}", text)
    ):
        return Fault("limit", text, reset_time(text))
    if status in (401, 403) or says(LOGIN, text):
        return Fault("login", text)
    return Fault("unusable" if status == 404 or says(NO_MODEL, text) else "error", text)


def banner(output: str, *, whole: bool = False) -> Fault | None:
    """For words that may be an agent's own: only a notice that ends the output counts, and no quotation of one."""
    lines = [line[:400] for line in plain(output[-4000:]).splitlines() if line.strip()]
    for index in range(max(len(lines) - 3, 0), len(lines)):
        if whole and index:
            break
        text = "\n".join(lines[index:])
        introduced = index and lines[index - 1].rstrip().endswith((":", "```"))
        found = BANNER.match(text) or (
            LOGGED_LIMIT.match(text) if index == len(lines) - 1 else None
        )
        if found and not introduced:
            text = " ".join(text.split())
            return (
                Fault("limit", text, reset_time(text)) if found["limit"] else Fault("login", text)
            )
    return None


def says(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.IGNORECASE) is not None


def plain(text: str) -> str:
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)


def reset_time(text: str) -> float | None:
    if found := re.search(r"(?:\||resets?_at\W+)(\d{10})\b", text):
        return float(found[1])
    if not (found := re.search(r"(?:reset|try|again)\w*\W(.*)", text, re.IGNORECASE)):
        return None
    when = found[1]
    amount = r"(\d+(?:\.\d+)?) ?(ms|[dhms])[a-z]*"
    if found := re.search(rf"\b(?:in|after):? ((?:{amount}[ ,]*(?:and )?)+)", when):
        seconds = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
        return time.time() + sum(
            float(count) * seconds[unit] for count, unit in re.findall(amount, found[1])
        )
    with contextlib.suppress(ValueError, KeyError, OSError):
        if found := re.search(r"\d{4}-\d\d-\d\d[T ][\d:.]*\d(?:Z|[+-]\d\d:\d\d)?", when):
            return datetime.fromisoformat(found[0]).timestamp()
        return _on_the_clock(when)
    return None


def _on_the_clock(when: str) -> float | None:
    """As in `3pm (Europe/Oslo)` or `Jan 2nd, 2027 3:45 PM`."""
    if not (clock := re.search(r"\b(\d\d?)(?::(\d\d))? ?([ap])m\b", when, re.IGNORECASE)):
        return None
    zone = re.search(r"\((\w+/[\w/-]+|UTC)\)", when)
    now = datetime.now(ZoneInfo(zone[1]) if zone else None)
    hour = int(clock[1]) % 12 + (12 if clock[3] in "pP" else 0)
    then = now.replace(hour=hour, minute=int(clock[2] or 0), second=0, microsecond=0)
    if date := re.search(r"\b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\w* (\d\d?)", when):
        month = time.strptime(date[1], "%b").tm_mon
        return then.replace(
            year=now.year + (month < now.month), month=month, day=int(date[2])
        ).timestamp()
    # A time that has only just passed is a slow clock, not tomorrow.
    return (then if then > now - timedelta(minutes=10) else then + timedelta(days=1)).timestamp()
