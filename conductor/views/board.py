"""The live board: a scene as lines that fit the terminal. All text goes through `_text`, so none of it is markup."""

import platform
import time
from collections import Counter

from rich.console import Console
from rich.text import Text

from conductor.state import usage as cost
from conductor.state.status import DONE, Row
from conductor.text import duration, listing, one_line
from conductor.views import summary
from conductor.views.board_model import Scene

# In the order in which they get the room that there is.
COLOURS = {
    "running": "cyan",
    "resolving": "magenta",
    "failed": "red",
    "held": "yellow",
    "queued": "blue",
    "waiting": "dim",
    "blocked": "dim red",
    "landed": "green",
    "unchanged": "green",
}
WIDE = 110


def draw(scene: Scene, columns: int, height: int) -> list[str]:
    """Each with its escape codes. rich leaves out the colours under NO_COLOR."""
    console = Console(force_terminal=True, width=columns, height=height)
    head, foot = _head(scene, columns, console.options.ascii_only), _foot(scene)
    room = height - len(head) - len(foot) - 3
    table = _table(scene, columns, max(room, 2)) if scene.rows else []
    lines = (
        [*head, Text(), *table, Text(), *foot] if room >= 2 else [*head, *table[1:], *foot][:height]
    )
    with console.capture() as captured:
        console.print(Text("\n").join(lines), no_wrap=True, overflow="ellipsis")
    return captured.get().split("\n")[:-1]


def _text(words: str, style: str = "") -> Text:
    return Text(one_line(words, 400), style)


def _head(scene: Scene, columns: int, ascii_only: bool) -> list[Text]:
    spent, counts = cost.total(scene.launches), Counter(str(row.state) for row in scene.rows)
    figures = [duration(time.time() - scene.since)]
    figures += [f"{spent.tokens:,} tokens"] if spent.tokens and columns >= WIDE else []
    figures += [f"cost {spent.dollars}"] if spent.launches else []
    right, title = "  " + "  ".join(figures), _text(scene.title, "bold")
    title.truncate(max(columns - len(right), 10), overflow="ellipsis", pad=True)

    done = Text(f"{sum(counts[state] for state in DONE)}/{len(scene.rows)} done", "bold")
    others = [state for state in COLOURS if counts[state] and state not in DONE]
    words = Text("  ").join(
        [done, *(Text(f"{counts[state]} {state}", COLOURS[state]) for state in others)]
    )
    whole, broken, empty = "#x-" if ascii_only else "━╍─"
    bar, filled, size = Text(), 0, max(min(columns // 4, columns - len(words) - 2), 5)
    for state in (*DONE, "failed", "held", "blocked"):
        filled += counts[state]
        length = size * filled // max(len(scene.rows), 1) - len(bar)
        bar.append((whole if state in DONE else broken) * length, COLOURS[state])
    return [
        Text.assemble(title, right),
        Text.assemble(bar, (empty * (size - len(bar)), "dim"), "  ", words),
    ]


def _table(scene: Scene, columns: int, room: int) -> list[Text]:
    rows, more = scene.rows, []
    if len(rows) > room:
        ranked = sorted(rows, key=lambda row: list(COLOURS).index(row.state))
        rows, more = ranked[: room - 1], [Text(f"and {summary.counts(ranked[room - 1 :])}", "dim")]
    # Each column's widest; the last takes what is left.
    widths = {
        "state": 9,
        "id": max(columns // 5, 12),
        "name": columns // 5,
        "role": 16,
        "machine": 16,
        "try": 3,
        "time": 7,
        "cost": 18,
    }
    cells = [_cells(scene, row, columns >= WIDE) for row in rows]
    hidden = ["name", "cost"] if columns < WIDE else []
    hidden += ["role", "machine", "try"] if columns < 60 else []
    names = [
        name
        for name in [*widths, "now"]
        if name not in hidden and any(each[name] for each in cells)
    ]
    cells.insert(0, {name: Text(name.upper(), "dim") for name in names})
    for name in widths.keys() & names:
        width = min(
            widths[name],
            max({"state": 9, "time": 5}.get(name, 0), *(each[name].cell_len for each in cells)),
        )
        for each in cells:
            each[name].truncate(width, overflow="ellipsis")
            each[name].align("right" if name in ("try", "time", "cost") else "left", width)
    return [*(Text("  ").join(each[name] for name in names) for each in cells), *more]


def _cells(scene: Scene, row: Row, wide: bool) -> dict[str, Text]:
    telling = [
        each for each in row.attempts if each.purpose in ("work", "plan") or each.key in scene.doing
    ]
    last, spent = next(reversed(telling or row.attempts), None), cost.total(row.attempts)
    seconds = sum(
        (each.ended or (time.time() if each.key in scene.doing else each.started)) - each.started
        for each in row.attempts
    )
    if last and last.key in scene.doing:
        now = _text(
            ("reviewing: " if last.purpose == "review" else "")
            + (scene.doing[last.key] or "starting")
        )
    elif row.state == "queued" and scene.gate and row.id in scene.gate.tickets:
        now = Text("at the gates")
    else:
        plain = f"as {row.commit[:10]}" if row.commit else "" if wide else row.name
        now = _text(
            row.reason or plain, COLOURS[row.state] if row.state in ("failed", "held") else "dim"
        )
    return {
        "state": Text(row.state, COLOURS[row.state]),
        "id": _text(row.id, "bold" if row.state in ("running", "resolving") else ""),
        "name": _text(row.name if row.name != row.id else ""),
        "role": _text(last.role or "command", "" if last.role else "dim") if last else Text(),
        "machine": _text(
            last.machine if last and last.machine and last.machine != platform.node() else ""
        ),
        "try": Text(str(last.attempt) if last else ""),
        "time": Text(duration(seconds) if last else ""),
        "cost": Text(spent.dollars if spent.launches else ""),
        "now": now,
    }


def _foot(scene: Scene) -> list[Text]:
    gate, testing = scene.gate, Text("idle", "dim")
    if gate:
        what = f"{listing(gate.tickets, 3) or 'the target by itself'} ({duration(time.time() - gate.started)})"
        testing = Text("  ").join([_text(what, "blue"), _text(scene.doing[gate.key])])
    queue = _text(listing(scene.queue, 4)) if scene.queue else Text("empty", "dim")
    lines = [Text.assemble(("queue  ", "dim"), queue), Text.assemble(("gates  ", "dim"), testing)]
    asked = {"pause": "pausing: running work finishes, and nothing more starts", "stop": "stopping"}
    return [*lines, Text(asked[scene.request], "yellow")] if scene.request else lines
