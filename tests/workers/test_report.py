"""Reading an agent's closing lines."""

import pytest

from conductor_workers.report import Report, read_report


@pytest.mark.parametrize(
    ("message", "status"),
    [
        ("STATUS: done", "done"),
        ("Fixed it.\r\n\r\nstatus: Done.\r\n", "done"),
        ("**STATUS:** done", "done"),
        ("**STATUS**: **DONE**", "done"),
        ("- **Status: done**", "done"),
        ("3. `STATUS: done`", "done"),
        ("## Status: \u2705 Complete", "done"),
        ("STATUS: done - all 12 tests pass\nNOTE: use make", "done"),
        ("```\ncode\n```\nSTATUS: done", "done"),
        ("STATUS: blocked\nThen I found the key.\nSTATUS: done", "done"),
        ("STATUS: partial", "partial"),
        ("STATUS: failed", "partial"),
        ("STATUS: not done", "partial"),
        ("STATUS: done, except for refunds", "partial"),
        ("STATUS: done | partial | blocked", "partial"),
        ("* STATUS: blocked (no API key)", "blocked"),
        ("BLOCKED: refunds are NOT implemented", "blocked"),
        ("Blocked: none\nSTATUS: done", "done"),
        ("All done.", None),
        ("I will end with STATUS: done when I am.", None),
        ("> STATUS: done", None),
        ('"STATUS: done"', None),
        ("```text\nSTATUS: done\n```", None),
        ("````\n```\nSTATUS: done\n```\n````", None),
        ("~~~\nSTATUS: done", None),
        ("Status: 200 OK", None),
        ("Status: doneness", None),
        ("STATUS: stuck", "partial"),
        ("STATUS: done (refunds are NOT implemented)", "partial"),
        ("**STATUS:**\n\nblocked", "blocked"),
    ],
)
def test_the_status(message, status):
    assert read_report(message).status == status


def test_the_other_lines_are_taken_out_of_the_words():
    message = """Which provider?
- **ASSUMED:** `*.md` counts as docs
assumed: none
**Follow-up: document __init__**
NOTE: run make
> ASSUMED: quoted
STATUS: blocked - I need a key"""
    words = "Which provider?\n> ASSUMED: quoted\nI need a key"
    lists = ["`*.md` counts as docs"], ["document __init__"], ["run make"]
    assert read_report(message) == Report("blocked", words, *lists)
