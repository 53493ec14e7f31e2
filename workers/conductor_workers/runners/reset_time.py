"""Reading from a provider's error when its limit lifts."""

import re
import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

AMOUNT = r"(\d+(?:\.\d+)?) ?(ms|[dhms])[a-z]*"
UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
ISO_TIME = r"\d{4}-\d\d-\d\d[T ][\d:.]*\d(?:Z|[+-]\d\d:\d\d)?"
MONTH_AND_DAY = r"\b(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\w* (\d\d?)"
CLOCK_ERROR = timedelta(minutes=10)
"""A time that passed less than this ago means that the clocks differ, and is not tomorrow's."""


def reset_time(text: str) -> float | None:
    """Return when the limit lifts, in seconds since the epoch, if the text says."""
    timestamp = re.search(r"(?:\||resets?_at\W+)(\d{10})\b", text)
    if timestamp:
        return float(timestamp[1])

    advice = re.search(r"(?:reset|try|again)\w*\W(.*)", text, re.IGNORECASE)
    if not advice:
        return None
    when = advice[1]

    duration = re.search(rf"\b(?:in|after):? ((?:{AMOUNT}[ ,]*(?:and )?)+)", when)
    if duration:
        return time.time() + _seconds(duration[1])

    iso_time = re.search(ISO_TIME, when)
    try:
        if iso_time:
            return datetime.fromisoformat(iso_time[0]).timestamp()
        return _twelve_hour_time(when)
    except (ValueError, KeyError, OSError):  # There is no such date or time zone.
        return None


def _seconds(duration: str) -> float:
    """Read a duration such as `2 days 3 hours and 30m`."""
    return sum(float(count) * UNIT_SECONDS[unit] for count, unit in re.findall(AMOUNT, duration))


def _twelve_hour_time(when: str) -> float | None:
    """Read a time such as `3pm (Europe/Oslo)` or `Jan 2nd, 2027 3:45 PM`."""
    clock = re.search(r"\b(\d\d?)(?::(\d\d))? ?([ap])m\b", when, re.IGNORECASE)
    if not clock:
        return None
    hour = int(clock[1]) % 12
    if clock[3].lower() == "p":
        hour += 12
    now = datetime.now(_time_zone(when))
    reset = now.replace(hour=hour, minute=int(clock[2] or 0), second=0, microsecond=0)

    date = re.search(MONTH_AND_DAY, when)
    if date:
        month = time.strptime(date[1], "%b").tm_mon
        year = now.year
        if month < now.month:
            year += 1
        reset = reset.replace(year=year, month=month, day=int(date[2]))
    elif reset <= now - CLOCK_ERROR:
        reset += timedelta(days=1)
    return reset.timestamp()


def _time_zone(when: str) -> ZoneInfo | None:
    name = re.search(r"\((\w+/[\w/-]+|UTC)\)", when)
    if not name:
        return None
    return ZoneInfo(name[1])
