"""The manual against the product."""

import re
from pathlib import Path

import pytest

from conductor.config import settings
from conductor.plan.read import parse

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(*languages):
    for page in PAGES:
        for number, (language, text) in enumerate(
            re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.M | re.S)
        ):
            if language in languages:
                yield pytest.param(text, id=f"{page.name}-{number}")


def is_plan(text):
    return re.search(r'workstreams"?:|- \[ \]', text) and '"state"' not in text


@pytest.mark.parametrize(
    "text", [each for each in blocks("json", "yaml", "markdown") if is_plan(each.values[0])]
)
def test_every_plan_loads(text):
    assert parse(text, "the example").workstreams


@pytest.mark.parametrize("text", list(blocks("toml")))
def test_all_settings_load(text):
    assert settings.parse(text.encode(), "the example")


def test_every_setting_is_in_the_reference():
    listed = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/settings.md").read_text(), re.M)
    assert set(settings.Settings.model_fields) <= set(listed)


def test_every_link_leads_somewhere_and_the_readme_lists_every_page():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / file if file else page).read_text()
            headings = [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
                for title in re.findall(r"^#+ (.*)", text, re.M)
            ]
            assert not anchor or anchor in headings, f"{page.name}: {file}#{anchor}"
    assert all(f"docs/{page.name}" in PAGES[0].read_text() for page in PAGES[1:])


def test_the_tutorials_first_plan_runs(repo):
    repo.write(
        {
            "plan.json": re.findall(
                r"```json\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S
            )[0]
        }
    )
    repo.conductor("run", "plan.json", "--target", "trial")
    assert repo.show("both.txt", "trial") == "one\ntwo\n"
