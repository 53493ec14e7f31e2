"""An agent gets what the host's page shows of a text, and nothing else."""

import pytest

from conductor.forge import visible_text

HIDING_PLACES = [
    "<!-- one\r\n\r\nSECRET -->",
    "a <!-- SECRET --> b",
    "<!-- SECRET",
    "<!-- a -- > SECRET -->",
    "<div>\n<!--\n\nSECRET\n\n<div>-->",
    "<?SECRET ?>",
    "<![CDATA[SECRET]]>",
    "<!SECRET>",
    "<SECRET>",
    "a <b SECRET>b</b>",
    '<div title="a > \n\nSECRET\n\n<div a="">',
    '<img alt="SECRET" src="a.png">',
    '<pre><code class="a SECRET" title="SECRET">a</code></pre>',
    "<pre><!-- SECRET --></pre>",
    "a <style>SECRET</style>",
    "<video>SECRET</video>",
    "<div><video></div>SECRET</video>",
    "<p hidden>SECRET</p>",
    '<span style="color: transparent">SECRET</span>',
    "![SECRET](a.png)",
    '![a](a.png "SECRET")',
    '[a](https://example.com "SECRET")',
    '[a](javascript:a "SECRET")',
    "[](https://example.com/SECRET)",
    "[a][SECRET]\n\n[SECRET]: https://example.com",
    "[//]: # (SECRET)",
    '# a\n[unused]: https://example.com\n  "SECRET"',
    "- a\n\n  > [SECRET]: a",
    "a\n[^1]: two SECRET\nSECRET\n\n    SECRET",
    "`[^1]`\n\n[^1]: two SECRET",
    "[^1]\n\n[^1]: the first\n[^1]: a SECRET",
    "| a |\n|---|\n| b | SECRET |",
    "```python SECRET\na\n```",
    "```SECRET-in-one-long-word\na\n```",
    "```mermaid\ngraph TD\n%% SECRET\n```",
    "```math\n\\phantom{SECRET}\n```",
    "a $\\color{white}{SECRET}$",
    "$$\na % SECRET\n$$",
    '# a {title="SECRET"}',
    "[[a|SECRET]]",
    "---\ngitea: none\na: SECRET\n---\nb",
    "> [a](https://example.com/SECRET)",
    "<b>" * 5000 + "<video>SECRET",
]


@pytest.mark.parametrize("text", HIDING_PLACES, ids=lambda text: text[:40])
def test_what_the_page_hides_is_left_out(text):
    seen = visible_text(f"{text}\n\n", has_addresses=True)
    assert "secret" not in seen.lower()


def test_only_a_trusted_persons_addresses_are_kept():
    text = "[the spec](https://example.com/a) ![a](b.png) <https://example.com/c>"
    assert visible_text(text) == "the spec [an image] https://example.com/c"
    assert visible_text(text, has_addresses=True) == (
        "[the spec](https://example.com/a) [an image](b.png) https://example.com/c"
    )


def test_invisible_characters_go_in_any_spelling():
    assert visible_text("a\U000e0041&#xE0042;&#8203;\ufe01\u200d\u200cb\u200dc") == "abc"
    persian = "\u0645\u06cc\u200c\u0631\u0648\u0645"
    assert visible_text(persian) == persian


@pytest.mark.parametrize(
    "text",
    [
        "Rename `<!-- a -->` in __init__.py, as 1 < 2 & *so* ~~on~~.\nDO: echo a >>b; c 'd' \"e\"",
        "## Steps\n\n3. one\n4. two\n\n- [ ] three\n- four\n\n> said\n>\n> twice",
        "```suggestion\n<!-- a -->\n\n\n\n    ![b](c 'd') &amp;\n```",
        "````\n```\n````",
        "It costs $5, or 10% of $HOME, and $x^2$. See `` ` `` and [[ -f a || -f b ]].",
    ],
)
def test_what_the_page_shows_stays_as_it_was_typed(text):
    assert visible_text(text) == text


def test_folded_text_tables_and_used_footnotes_are_kept():
    text = (
        "<details><summary>Log</summary>\n\nIt broke.[^a]\n</details>\n\n"
        "[^a]: On Monday.\n\n| a | b |\n|---|---|\n| 1 | 2 |"
    )
    assert visible_text(text) == (
        "Log\n\nIt broke.[^a]\n\n| a | b |\n| 1 | 2 |\n\n[^a]:\n\nOn Monday."
    )
