"""Looking at runs. Nothing here changes one."""

import time
from dataclasses import asdict
from typing import Annotated

import typer

from conductor.cli.app import Json, command, say, say_json
from conductor.cli.run import RunId
from conductor.git.repository import Repo
from conductor.text import one_line

InRun = Annotated[
    str | None, typer.Option("--run", help="The run to look in; by default the latest that has it.")
]
POLL = 0.2


@command("Watch", "status --json")
def status(
    run_id: RunId = None,
    watch: Annotated[
        bool, typer.Option("--watch", "-w", help="Follow the run until it ends.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show where each workstream of a run stands."""
    from conductor.state import runs, status
    from conductor.views import summary, waiting

    run = waiting.watch(Repo.find(), run_id, as_json) if watch else runs.find(Repo.find(), run_id)
    rows = status.rows(run)
    say_json(summary.as_json(run, rows)) if as_json else say(
        summary.text(run, rows, everything=True)
    )


@command("Watch", "wait --timeout 60")
def wait(
    run_id: RunId = None,
    timeout: Annotated[
        float, typer.Option(help="Return after this many seconds at the latest.", min=0)
    ] = 60,
    as_json: Json = False,
) -> None:
    """Return on a run's next change, with a short summary."""
    from conductor.views import waiting

    news = waiting.next_change(Repo.find(), run_id, timeout)
    say_json(news.as_json()) if as_json else say(news.text())
    raise typer.Exit(news.code)


@command("Watch", "runs")
def runs(
    most: Annotated[int, typer.Option("--most", "-n", help="How many to list.", min=1)] = 20,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    from itertools import islice

    from conductor.state import runs, status
    from conductor.views import summary

    found = [(run, status.rows(run)) for run in islice(runs.every(Repo.find()), most)]
    if as_json:
        listed = [
            summary.as_json(run, []) | {"workstreams": summary.tally(rows)} for run, rows in found
        ]
        return say_json({"runs": listed})
    for run, rows in found:
        about = one_line(run.header.goal or run.header.source or "", 60)
        planned = (
            "planning"
            if run.is_alive()
            else "no plan"
            if (run.tally.closed or {"code": 1})["code"]
            else "planned"
        )
        stands = planned if run.header.kind == "goal" else summary.counts(rows)
        say(f"{run.id:<21}{stands}{' (going)' if run.is_alive() else ''}  {about}".rstrip())
    if not found:
        say("nothing has run in this repository yet")


@command("Watch", "logs login --follow")
def logs(
    id: Annotated[str, typer.Argument(help="A workstream or ticket.")],
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Go on until it has ended.")
    ] = False,
    raw: Annotated[
        bool, typer.Option("--raw", help="Leave agents' event streams as they are.")
    ] = False,
    run_id: InRun = None,
    as_json: Json = False,
) -> None:
    """Print what a workstream's workers, architect and gates printed."""
    from conductor.state import lookup, runs, status
    from conductor.views.logs import Reader, logs_of

    work = lookup.find(repo := Repo.find(), id, run_id)
    # A ticket that is at the gates for the first time is not yet among its drain's workstreams.
    if not (
        run := work.run
        or next((run for run in runs.every(repo) if run.header.kind == "drain"), None)
    ):
        return (
            say_json({"id": work.name, "logs": []})
            if as_json
            else say(f"nothing has run for {work.name} yet")
        )
    reader, events = Reader(run, raw), -1
    while follow and run.is_alive():
        for line in () if as_json else reader.news(work.name, to_the_end=False):
            say(line)
        run.refresh()
        if events != (events := run.tally.events):
            state = next((row.state for row in status.rows(run) if row.id == work.name), "queued")
            follow = state not in (*status.DONE, *status.STUCK)
        time.sleep(POLL)
    if as_json:
        found = [
            {"title": log.title, "lines": list(reader.lines(log))}
            for log in logs_of(run, work.name)
        ]
        return say_json({"id": work.name, "run": run.id, "logs": found})
    for line in reader.news(work.name):
        say(line)
    if not logs_of(run, work.name):
        say(f"nothing has run for {work.name} yet")


@command("Watch", "cost --json")
def cost(run_id: RunId = None, as_json: Json = False) -> None:
    """Show tokens and cost for each attempt and role, and for the run."""
    from conductor.state import runs
    from conductor.state import usage as cost

    run = runs.find(Repo.find(), run_id)
    attempts = [launch for launch in run.tally.launches.values() if launch.role]
    roles = {
        role: cost.total(each for each in attempts if each.role == role)
        for role in dict.fromkeys(a.role for a in attempts)
    }
    if as_json:
        keys = ("id", "purpose", "attempt", "role", "runner", "model", "tokens", "cost")
        each = [{key: getattr(launch, key) for key in keys} for launch in attempts]
        by_role = {role: asdict(usage) for role, usage in roles.items()}
        return say_json(
            {"run": run.id, **asdict(cost.total(attempts)), "roles": by_role, "attempts": each}
        )
    for launch in attempts:
        who = " on ".join(filter(None, [launch.role, launch.model]))
        say(f"{launch.id}, {launch.purpose} {launch.attempt} by {who}: {cost.total([launch])}")
    for role, usage in roles.items():
        say(f"role {role}: {usage}")
    say(f"run {run.id}: {cost.total(attempts) if attempts else 'no agent has run'}")
