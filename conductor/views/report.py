"""A run as one HTML file that needs nothing else. Each list has a limit, and the long texts share one budget."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from conductor.state import status
from conductor.state import usage as cost
from conductor.state.journal import Journal
from conductor.state.progress import Launch
from conductor.state.runs import Run
from conductor.text import clip, duration, one_line, printable
from conductor.views import drawing, summary

MOST_ROWS = 1000
MOST_BARS = 4000
MOST_LISTED = 300
BUDGET = 3_000_000


def html(run: Run) -> str:
    rows, tally = status.rows(run), run.tally
    events = list(Journal(run.folder / "journal.jsonl").news())[
        : tally.events
    ]  # A run that is going has more by now.
    shown = sorted(
        rows, key=lambda row: (row.state not in ("failed", "held"), row.state in status.DONE)
    )[:MOST_ROWS]
    ids, bars = {row.id for row in shown}, list(drawing.bars(tally, events))
    roles: dict[tuple[str, str], list[Launch]] = defaultdict(list)
    for launch in tally.launches.values():
        if launch.role:
            roles[launch.role, launch.model or ""].append(launch)

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: (
            printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
        ),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "duration": duration,
        "line": one_line,
        "usage": cost.total,
        "rationed": _ration(BUDGET),
    }
    pages.filters["when"] = lambda moment: time.strftime(
        "%Y-%m-%d %H:%M:%S %Z", time.localtime(moment)
    )
    return pages.get_template("report.html").render(
        run=run,
        total=len(rows),
        counts=summary.tally(rows),
        rows=shown,
        by_id={row.id: row for row in shown},
        roles=roles,
        timelines=list(drawing.timelines(bars[-MOST_BARS:])),
        bars_left_out=max(len(bars) - MOST_BARS, 0),
        graphs=drawing.graphs([row for row in rows if row.id in ids])
        if run.header.kind == "plan"
        else [],
        node=drawing.NODE,
        tries=[launch for launch in tally.launches.values() if launch.purpose == "resolve"],
        resolutions={
            event["key"]: event for event in events if event["event"] in ("resolved", "refused")
        },
        gates=sorted(tally.gates.values(), key=lambda gate: not gate.reason),
        output=partial(_output, run),
        most=MOST_LISTED,
    )


def _output(run: Run, key: str, size: int) -> str:
    try:
        with run.log(key).open("rb") as file:
            start = file.seek(max(run.log(key).stat().st_size - size, 0))
            return f"[... {start:,} bytes left out ...]\n" * bool(start) + file.read(size).decode(
                errors="replace"
            )
    except FileNotFoundError:
        return ""


def _ration(room: int) -> Callable[[str], str]:
    """First come, first served, so the page has what needs a person's eye at the top."""

    def rationed(text: str) -> str:
        nonlocal room
        text = printable(clip(text, 24_000))
        room -= len(escape(text).encode()) + 25 * text.count(
            "\n"
        )  # A line of a diff also has its tags.
        return (
            text
            if room >= 0
            else "[left out to keep this file small; see `conductor logs` and `conductor diff`]"
        )

    return rationed
