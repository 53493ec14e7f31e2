"""Runs on disk: `runs/RUN/` holds run.json, plan.json, settings.json, the journal and the logs."""

import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from conductor.errors import ConductorError
from conductor.git.repository import Repo
from conductor.state.journal import Event, Journal
from conductor.state.progress import Progress, Tally
from conductor.text import near
from conductor_queue import files
from conductor_queue.locks import Lock, is_held, lock, try_lock

if TYPE_CHECKING:
    from conductor.config.resolver import Config
    from conductor.config.settings import Settings
    from conductor.plan.model import Plan, Workstream

Listener = Callable[["Run", Event], None]


class MissingRun(ConductorError):
    pass


@dataclass(frozen=True)
class Header:
    kind: Literal["plan", "goal", "drain"]
    """`goal` only makes a plan. `drain` stands for a day's drains, and is the run of tickets that have none."""
    target: str = ""
    base: str = ""
    goal: str = ""
    source: str | None = None
    """The plan's file."""
    tag: str | None = None
    flags: dict[str, Any] = field(default_factory=dict)
    """The settings given on the command line."""
    options: dict[str, Any] = field(default_factory=dict)
    """Its other options."""
    created: float = field(default_factory=time.time)


class Run:
    def __init__(self, repo: Repo, id: str) -> None:
        self.repo = repo
        self.id = id
        self.folder = repo.state / "runs" / id
        self.listeners: list[Listener] = []
        self._journal = Journal(self.folder / "journal.jsonl")

    @cached_property
    def header(self) -> Header:
        return Header(**self._read("run.json"))

    @cached_property
    def plan(self) -> "Plan":
        from conductor.plan.model import Plan

        has_plan = self.header.kind == "plan"
        return (
            Plan.from_data(self._read("plan.json")["plan"])
            if has_plan
            else Plan.model_construct(workstreams=[])
        )

    @cached_property
    def workstreams(self) -> "dict[str, Workstream]":
        return (
            {each.id: each for each in self.plan.workstreams} if self.header.kind == "plan" else {}
        )

    @cached_property
    def config(self) -> "Config":
        from conductor.config.resolver import Config

        record = self._read("settings.json")
        settings = record["settings"]
        return Config.from_record({"reviewer_settings": settings, "files": {}, **record})

    @property
    def settings(self) -> "Settings":
        return self.config.settings

    def forget_plan(self) -> None:
        for name in ("plan", "workstreams"):
            vars(self).pop(name, None)

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return files.read(self.folder / name)
        except (FileNotFoundError, files.Damaged):
            raise MissingRun(
                f"the record of run {self.id} is missing or damaged ({self.folder / name})"
            ) from None

    def save(
        self, header: Header, config: "Config | None" = None, plan: "Plan | None" = None
    ) -> None:
        if plan:
            files.write(
                self.folder / "plan.json",
                {"plan": plan.as_data()},
                durable=True,
            )
            self.forget_plan()
            self.plan = plan
        if config:
            files.write(self.folder / "settings.json", config.as_record(), durable=True)
            self.config = config
        files.write(
            self.folder / "run.json", vars(header), durable=True
        )  # Last: it is what makes the run exist.
        self.header = header

    @cached_property
    def tally(self) -> Tally:
        tally = Tally()
        for event in self._journal.news():
            tally.add(event)
        return tally

    def of(self, id: str) -> Progress:
        return self.tally.workstreams.get(id) or Progress()

    def refresh(self) -> None:
        """Take in what has been recorded since the last look, by this process or another."""
        tally = self.tally
        for event in list(self._journal.news()):
            tally.add(event)
            for listener in self.listeners:
                listener(self, event)

    def record(self, event: str, /, **details: Any) -> None:
        self.tally  # noqa: B018 - Read the past first, so that listeners hear only what is new.
        self._journal.append({"time": time.time(), "by": os.getpid(), "event": event, **details})
        self.refresh()

    def new_log(self, label: str) -> tuple[str, Path]:
        key = f"{label}-{os.urandom(4).hex()}"
        return key, self.log(key)

    def log(self, key: str) -> Path:
        return self.folder / "logs" / f"{key}.log"

    def is_alive(self) -> bool:
        return is_held(self.folder / "lock", shared=self.id.endswith("-drain"))

    def claim(self) -> Lock:
        if self.header.kind == "drain":
            return lock(self.folder / "lock", shared=True)
        if held := try_lock(self.folder / "lock", patience=0.5):
            return held
        raise ConductorError(
            f"run {self.id} is still going",
            "Follow it with `conductor wait`, or end it with `conductor stop`.",
        )


def new(repo: Repo) -> Run:
    """Ids sort by age."""
    now = time.time()
    while True:
        run = Run(
            repo, f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 1000):03}"
        )
        try:
            run.folder.mkdir(parents=True)
            return run
        except FileExistsError:
            now += 0.001


def of_drains(repo: Repo) -> Run:
    """One run a day, so that cron neither litters the disk nor gets a fresh budget every minute."""
    run = Run(repo, f"{time.strftime('%Y%m%d', time.gmtime())}-drain")
    if not (run.folder / "run.json").exists():
        run.save(Header("drain"))
    return run


def ids(repo: Repo) -> list[str]:
    """Newest first."""
    folder = repo.state / "runs"
    return sorted(os.listdir(folder), reverse=True) if folder.is_dir() else []


def every(repo: Repo) -> Iterator[Run]:
    return (Run(repo, id) for id in ids(repo) if (repo.state / "runs" / id / "run.json").exists())


def find(repo: Repo, id: str | None = None, kinds: tuple[str, ...] = ("plan",)) -> Run:
    """The run with that id, or the one that its plan went on to. By default the latest of `kinds`, or else of any."""
    if id and id not in ids(repo):
        raise ConductorError(
            f"there is no run {id}{near(id, ids(repo))}", "`conductor runs` lists them."
        )
    latest = (
        run
        for run in every(repo)
        if run.header.kind in kinds or (run.header.kind == "goal" and run.is_alive())
    )
    if not (run := Run(repo, id) if id else next(latest, None) or next(every(repo), None)):
        raise ConductorError(
            "nothing has run in this repository yet", "Start with `conductor run PLAN`."
        )
    started = run.header.kind == "goal" and (run.tally.closed or {}).get("started")
    return Run(repo, started) if started else run


def current(repo: Repo, id: str | None = None) -> Run:
    """Without an id, the newest run that is going."""
    alive = (
        None
        if id
        else next(
            (run for run in every(repo) if run.is_alive() and run.header.kind != "drain"), None
        )
    )
    return alive or find(repo, id, ("plan", "goal"))
