import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

from conductor.config.resolver import resolve
from conductor.git.repository import Repo
from conductor.state import runs
from conductor.state.events import GatesEnded, GatesStarted, LaunchEnded, LaunchStarted, PlanAdopted
from conductor.state.queue_folder import open_spool
from conductor.state.run import Header
from conductor.views import report, timeline

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
FLAGS = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --disable-sync --dump-dom"
SCRIPT = "<script>document.title = 'taken'</script>"
KEEP_BOTH = (
    "sed -e '/^|||||||/,/^=======/d' -e '/^<<<<<<< /d' -e '/^>>>>>>> /d' README >t && mv t README"
)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.texts.append(data.strip())


def in_chromium(path, repo):
    if not BROWSER:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH")
    flags = [*FLAGS.split(), f"--user-data-dir={repo.outside / 'browser'}"]
    if os.geteuid() == 0:
        flags.append("--no-sandbox")
    done = subprocess.run(
        [BROWSER, *flags, path.as_uri()], capture_output=True, text=True, timeout=120, check=True
    )
    return Page(done.stdout)


def test_report_in_chromium(repo):
    repo.run(
        {"id": "one", "name": SCRIPT, "command": "echo '<img src=x>' >>README"},
        {"id": "two", "command": "echo two >>README"},
        {
            "id": "red",
            "name": '"><b onclick=x>',
            "command": "touch red",
            "dependencies": ["one", "two"],
        },
        goal=SCRIPT,
        gates=["if [ -e red ]; then printf '\\033[31m<%s>so red\\n' u; exit 1; fi"],
        agents={"architect": {"command": f"[ $CONDUCTOR_ATTEMPT = 1 ] || {{ {KEEP_BOTH}; }}"}},
        retry_failed_workstreams=False,
        code=1,
    )
    path = Path(repo.conductor("report").stdout.strip())
    assert repo.git("status", "--porcelain", "--ignored") == ""
    page = in_chromium(path, repo)

    assert page.texts.count(SCRIPT) == 2 and '"><b onclick=x>' in page.texts
    assert not {"script", "img", "u", "link"} & set(page.tags)
    for name, value in page.attributes:
        assert name not in ("src", "onclick")
        assert name != "href" or value[0] == "#"
    for text in ("2 landed", "1 failed", "slot 1", "merger", "refused", "accepted", "unknown"):
        assert text in page.texts
    assert "red needs two" in page.texts
    # The conflict of each of the two tries, and the resolution that was refused.
    assert page.texts.count("+=======") == 3
    assert any(text.endswith("\n<u>so red") for text in page.texts)
    assert "$0" not in "".join(page.texts)
    assert "cannot write" in repo.conductor("report", "--output", repo.outside, code=2).stderr


def made_up(repo, count):
    run = runs.create(Repo.find(repo.path))
    workstreams = [
        {"id": f"w{n}", "command": "true", "dependencies": [f"w{n // 2}"] if n else []}
        for n in range(count)
    ]
    header = Header("main", repo.git("rev-parse", "HEAD"))
    run.record(PlanAdopted({"workstreams": workstreams}))
    run.save(header, resolve(None))
    return run


def test_large_run_gives_a_bounded_file_that_keeps_the_red_gate(repo):
    run = made_up(repo, 1200)
    run.paths.log("x").parent.mkdir()
    for number in range(400):
        run.paths.log(f"g{number}").write_text("<" * 20_000 + f"end of gate {number}")
        run.record(GatesStarted(key=f"g{number}", tickets=[f"w{number}"], commit="a" * 40))
        run.record(GatesEnded(key=f"g{number}", reason="it was red" if number >= 250 else ""))
    html = report.html(run, open_spool(run.repo))
    assert len(html) < 4_500_000
    assert "end of gate 250" in html and "left out to keep this file small" in html
    assert "200 more workstreams are left out" in html
    spots = re.findall(r'<rect x="(\d+)" y="(\d+)"', html)
    assert len(set(spots)) == len(spots) == 1000


def test_costs_add_up_and_unknown_is_not_zero(repo):
    run = made_up(repo, 1)
    for key, role, cost in (("a", "build", 1.25), ("b", "build", 1.0), ("c", "coder", None)):
        run.record(LaunchStarted(key, "w0", "w0-1", "work", "", role=role, runner="codex"))
        run.record(LaunchEnded(key, tokens=1000, cost=cost))
    written = json.loads(repo.conductor("report", "--json", "-o", "../r.html").stdout)
    texts = list(filter(None, Page(Path(written["file"]).read_text()).texts))
    assert texts[-8:] == ["build", "2", "2,000", "$2.25", "coder", "1", "1,000", "unknown"]
    assert "tokens 3,000, cost $2.25 + unknown" in texts


def test_timeline_names_machines_and_leaves_out_a_night():
    spans = [
        (timeline.Lane("here", 1), 1000, 1010),
        (timeline.Lane("there", 1), 1001, 1005),
        (None, 50_000, 50_003),
    ]
    first, second = timeline.timelines(
        [timeline.Bar(lane, "w", "work", start, end, "") for lane, start, end in spans]
    )
    assert (list(first.lanes), round(first.ended)) == (["here slot 1", "there slot 1"], 1010)
    assert (list(second.lanes), second.started) == (["merger"], 50_000)
