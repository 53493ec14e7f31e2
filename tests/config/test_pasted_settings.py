"""A settings file that was pasted from a page, or saved with old line ends."""

import pytest

from conductor.config.settings import parse
from conductor.errors import ConductorError


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("review = true\nmax_repairs =\xa01\n", "Line 2 has a no-break space"),
        ("```toml\nreview = true\n```\n", "Line 1 is a Markdown fence"),
        ("review = true\rmax_repairs = 1\r", "only a carriage return"),
    ],
)
def test_the_error_names_what_cannot_be_seen(text, cause):
    with pytest.raises(ConductorError) as raised:
        parse(text.encode(), "conductor.toml")
    assert cause in raised.value.hint
